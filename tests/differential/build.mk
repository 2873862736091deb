.PHONY: differential

DIFFERENTIAL_FLAGS ?= --count 500 --seconds 60

differential: setup-test ## compare random programs' PTX with the CPU, for a minute or by DIFFERENTIAL_FLAGS
	+@$(SUBMAKE) test-programs
	@$(RUN_PYTHON) -m differential $(DIFFERENTIAL_FLAGS)
