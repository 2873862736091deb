# Each tests/fuzz/NAME.c is a libFuzzer target. What it finds stays in $(BUILD)-fuzz/tests/, where
# the next run goes on from it.

FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 10

.PHONY: fuzz

fuzz: setup-test ## fuzz each parser for FUZZ_SECONDS
	+@$(SUBMAKE) BUILD=$(BUILD)-fuzz CC=clang-22 SANITIZE=1 \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' $(FUZZERS:%=run-fuzz-%)

$(FUZZERS:%=$(TESTS)/fuzz-%): $(TESTS)/fuzz-%: $(OBJ)/tests/fuzz/%.o $(CACHE) $(PROTOCOL)
	@mkdir -p $@-corpus
	$(link_test) $(CACHE_LIBS) -fsanitize=fuzzer

run-fuzz-%: $(TESTS)/fuzz-%
	$< -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$<- $<-corpus \
		$(wildcard tests/fuzz/seeds/$*) 2>$<.log || { tail -n 60 $<.log; exit 1; }
	echo "fuzz $*: $$(tail -n 1 $<.log)"

$(TESTS)/fuzz-device_code $(TESTS)/fuzz-join: $(WORKER)
$(TESTS)/fuzz-device_code $(TESTS)/fuzz-join: LDLIBS += $(DRIVER_WORKER_LIBS)

$(OBJ)/tests/fuzz/ir_text.o: PROJECT_CPPFLAGS += $(LLVM_CPPFLAGS)
$(TESTS)/fuzz-ir_text: $(WORKER)
$(TESTS)/fuzz-ir_text: LDLIBS += $(WORKER_LIBS)
