.PHONY: corpus

corpus: setup-test ## compile the programs in CORPUS=DIR, beside plain libNVVM, llc and nvcc
	$(if $(CORPUS),,$(error name the corpus's folder: make corpus CORPUS=DIR))
	+@$(SUBMAKE) all
	@$(RUN_PYTHON) tests/corpus/report.py $(CORPUS) $(if $(PROGRAMS),--programs)
	$(if $(CORPUS_SOURCES),+@$(SUBMAKE) corpus-quality SOURCES="$(CORPUS_SOURCES)")

CORPUS_SOURCES = $(strip $(wildcard $(CORPUS)/src/*.cu) $(SOURCES))

.PHONY: corpus-quality
corpus-quality: setup-test ## compare the code of the CUDA files or lists in SOURCES with nvcc's
	+@$(SUBMAKE) test-programs
	@$(RUN_PYTHON) tests/corpus/quality.py $(or $(SOURCES),$(error name CUDA files: SOURCES=...)) \
		$(if $(PROGRAMS),--kernels) $(if $(ARCH),--arch $(ARCH)) $(if $(KEEP),--cache $(KEEP))

.PHONY: corpus-split
corpus-split: setup-test ## compare the code of CORPUS=DIR with and without --split, at ARCHS if given
	+@$(SUBMAKE) all
	@$(RUN_PYTHON) tests/corpus/split.py $(or $(CORPUS),$(error name a CORPUS=DIR)) $(ARCHS)
