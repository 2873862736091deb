CHAOS_SEED ?= 1

.PHONY: chaos flood

chaos: setup-test ## 100,000 requests from 200 clients, through kills, damage and a full disk
	+@$(SUBMAKE) all
	@CHAOS_REQUESTS=100000 CHAOS_CLIENTS=200 CHAOS_SEED=$(CHAOS_SEED) \
		$(PYTEST) -qs --timeout=0 tests/chaos

flood: setup-test ## measure one user's latency while another floods the daemon
	+@$(SUBMAKE) all
	@$(PYTEST) -qs tests/chaos/measure_flood.py
