# Each tests/unit/test_NAME.c is a cmocka program, linked with the protocol layer. A tests/*/build.mk
# gives it more objects and libraries, and adds what end-to-end tests run:
#
#   $(TESTS)/test_NAME: $(CACHE)
#   $(TESTS)/test_NAME: LDLIBS += $(CACHE_LIBS)
#   test-programs: $(TESTS)/HELPER

TESTS := $(BUILD)/tests
UNIT_TESTS := $(patsubst tests/unit/%.c,$(TESTS)/%,$(wildcard tests/unit/test_*.c))

PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
WITH_TOOLKIT = CUDA_HOME="$$(realpath .deps/toolkit)"
RUN_PYTHON = $(WITH_TOOLKIT) NVVMD_BUILD=$(abspath $(BUILD)) PYTHONPATH=$(CURDIR)/tests $(PYTHON)
PYTEST = $(RUN_PYTHON) -m pytest
# A make of its own sees what set-up has just installed.
SUBMAKE = $(MAKE) --no-print-directory --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: setup setup-test demo test test-sanitize test-programs lint
test-programs: all $(UNIT_TESTS)

link_test = $(LINK) -o $@ $(filter %.o,$^) $(filter-out $(PROTOCOL),$(filter %.a %.so,$^)) \
	$(PROTOCOL) $(LDLIBS) $(PROTOCOL_LIBS)

$(UNIT_TESTS): $(TESTS)/%: $(OBJ)/tests/unit/%.o $(PROTOCOL)
	@mkdir -p $(@D)
	$(link_test) -lcmocka

setup: ## install what the build needs, and a CUDA toolkit if there is none
setup-test: ## the same, and what the tests and the linters need
setup: ROLE := build
setup-test: ROLE := test
setup setup-test:
	@.ci/setup packages $(ROLE)
	+@$(SUBMAKE) $(TESTS)/find-toolkit
	@.ci/setup tools $(ROLE) $(TESTS)/find-toolkit

demo: setup ## set up, build, and show the cache and the launcher at work
	+@$(SUBMAKE) all
	@$(WITH_TOOLKIT) PATH="$(abspath $(BUILD))/bin:$$PATH" docs/examples/demo/demo.sh

test: setup-test ## set up, build, and run the unit and end-to-end tests
	+@$(SUBMAKE) test-programs
	@$(PYTEST) -q -n $(JOBS) tests/chaos tests/unit tests/e2e tests/gpu $(PYTEST_FLAGS)

test-sanitize: ## the same under ASan and UBSan
	+@$(SUBMAKE) BUILD=$(BUILD)-asan SANITIZE=1 test

C_FILES = $(shell find cache client daemon docs protocol tests -name '*.[ch]')
TIDY_FLAGS = -std=gnu11 $(PROJECT_CPPFLAGS) -isystem $$($(LLVM_CONFIG) --includedir) \
	-isystem .deps/toolkit/include $(LINT_FLAGS)

lint: setup-test ## check the format and the layers, and run clang-tidy, ruff, mypy and the compiler's warnings
	clang-format-22 --dry-run --Werror $(C_FILES)
	$(PYTHON) tests/layers.py
	.deps/bin/ruff check --quiet tests client docs/examples
	.deps/bin/ruff format --quiet --diff tests client docs/examples
	PYTHONPATH=.deps/mypy MYPYPATH=client/python python3 -m mypy --strict --ignore-missing-imports \
		--cache-dir $(BUILD)-lint/mypy $(call files_below,client docs,*.py)
	+$(WITH_TOOLKIT) $(SUBMAKE) BUILD=$(BUILD)-lint WERROR=1 test-programs
	printf '%s\n' $(filter-out $(LINT_SKIP),$(filter %.c,$(C_FILES))) | \
		xargs -P $(JOBS) -I {} clang-tidy-22 --quiet {} -- $(TIDY_FLAGS)
