# Other projects' programs, unmodified, and every way to install. The packages take 3 GB.
INTEGRATION_ENV := .deps/integration

.PHONY: test-integration
test-integration: setup-test $(INTEGRATION_ENV)/installed ## test with numba-cuda, cuda-python, Triton, JAX, S3 and BuildGrid, and each way to install
	@.ci/setup conda seaweedfs seaweedfs=4.18 curl
	@.ci/setup conda buildgrid python=3.12 pip postgresql
	@.deps/conda/buildgrid/bin/pip install --quiet 'buildgrid[database]==0.8.16'
	@.ci/setup conda oldest sysroot_linux-64=2.34 libuv=1.43
	@.ci/setup bare-root
	+@$(SUBMAKE) bundle wheel gpu-kit
	@$(PYTEST) -q tests/integration $(PYTEST_FLAGS)

$(INTEGRATION_ENV)/installed: tests/integration/requirements.txt | setup-test
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --upgrade --requirement $<
	touch $@
