.PHONY: test-gpu gpu-inputs gpu-kit

gpu-inputs: all $(TESTS)/cpu-runtime.so
	$(RUN_PYTHON) tests/gpu/inputs.py $(CORPUS)

test-gpu: ## run kernels on a GPU and check their numbers; CORPUS=DIR adds a corpus's kernels
	+@$(PYTHON) tests/gpu/driver.py 2>&1 || exit 0; \
	$(SUBMAKE) setup-test && $(SUBMAKE) gpu-inputs && \
	NVVMD_GPU=real CORPUS=$(abspath $(CORPUS)) $(PYTEST) -q -n $(JOBS) tests/gpu $(PYTEST_FLAGS)

GPU_KIT := $(BUILD)/nvvmd-gpu-kit

gpu-kit: setup-test ## pack the bundle, these tests and their inputs as build/nvvmd-gpu-kit.tar.xz
	+@$(SUBMAKE) bundle-tree gpu-inputs $(TESTS)/libptx.a
	+@$(SUBMAKE) $(AS_BUNDLED) $(BUILD)/bundled/tests/find-toolkit
	@BUILD=$(BUILD) tests/gpu/pack_kit.sh $(GPU_KIT) $(BUNDLE) $(CORPUS)
	$(PACK) $(GPU_KIT).tar.xz -C $(BUILD) $(notdir $(GPU_KIT))

# Device code, and a source that needs a generated header.
LINT_SKIP += tests/gpu/kernels/printf.c $(wildcard docs/examples/host-object/*.c)
