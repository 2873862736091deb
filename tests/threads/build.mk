# ThreadSanitizer, over the tests in which the daemon's and the library's threads meet. The workers
# have none of their own, and are the plain build's.

THREADS_BUILD := $(BUILD)-tsan
THREADS_UNITS := test_cache_disk test_cache_eviction test_engine
THREADS_PROGRAMS := bin/nvvmd bin/nvvmc \
	$(addprefix tests/,library-user without-calls $(THREADS_UNITS))
THREADS_TESTS := tests/chaos/test_chaos.py \
	$(THREADS_UNITS:%='tests/unit/test_cmocka.py::test_program[%]') \
	$(addprefix tests/e2e/, \
		daemon/test_surroundings.py \
		daemon/test_configuration.py::test_check_passes_a_store_that_answers \
		daemon/test_operations.py::test_sighup_reloads_without_losing_work \
		daemon/test_operations.py::test_verify_cache_removes_what_is_damaged \
		daemon/test_fairness.py::test_a_cancelled_request_is_charged_until_its_bytes_are_gone \
		cache/test_remote.py::test_a_second_machine_compiles_nothing \
		cache/test_remote.py::test_a_cancelled_holder_lets_go_at_once \
		cache/test_remote_faults.py::test_stopping_the_server_in_mid_run_fails_nothing \
		cache/test_transfer.py::test_a_warm_cache_travels \
		cli/test_cli_connect.py::test_busy_is_waited_out)

.PHONY: test-threads run-thread-tests

test-threads: setup-test ## run the tests of threads under ThreadSanitizer
	+@$(SUBMAKE) all
	+@$(SUBMAKE) BUILD=$(THREADS_BUILD) SANITIZE_THREADS=1 PLAIN_BUILD=$(BUILD) run-thread-tests

# GCC 12's runtime cannot start where the kernel randomises addresses with more than 28 bits.
run-thread-tests: $(addprefix $(BUILD)/,$(THREADS_PROGRAMS))
	@cp -R --remove-destination $(PLAIN_BUILD)/libexec $(BUILD)
	@CHAOS_REQUESTS=1000 setarch --addr-no-randomize \
		env $(PYTEST) -q -n $(JOBS) $(THREADS_TESTS) $(PYTEST_FLAGS)
