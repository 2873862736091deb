BENCH_PROGRAMS := $(TESTS)/contest $(TESTS)/oneshot

.PHONY: bench
test-programs: $(BENCH_PROGRAMS)

$(TESTS)/contest: $(CLIENT)
$(TESTS)/contest: LDLIBS += $(CLIENT_LIBS)
$(BENCH_PROGRAMS): $(TESTS)/%: $(OBJ)/tests/bench/%.o $(OBJ)/tests/bench/program.o $(PROTOCOL)
	@mkdir -p $(@D)
	$(link_test)

bench: setup-test ## measure speed; ROWS="NAME..." picks rows, CORPUS=DIR adds some, CHART=FILE
	@.ci/setup packages bench
	+@$(SUBMAKE) all $(BENCH_PROGRAMS)
	@$(RUN_PYTHON) tests/bench/main.py $(ROWS) $(CORPUS:%=--corpus %) \
		$(COMPILE_COMMANDS:%=--compile-commands %) \
		--chart $(or $(CHART),$(BUILD)/bench.svg)
