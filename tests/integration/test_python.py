"""Real Python programs give the same bytes under `nvvmc run`, and a second process only hits."""

import tempfile
from pathlib import Path

import pytest

from harness import BUILD, ROOT, kernels, run
from harness.stand_in_driver import install_driver
from harness.system import python_with_binding

PYTHON = ROOT / ".deps/integration/bin/python"
PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def compare(daemon, folder):
    """Returns the program's output, and how many requests one process makes."""

    def python(*prefix, arguments, env):
        # Triton's own cache would hide ours.
        env = {"TRITON_CACHE_DIR": tempfile.mkdtemp(dir=folder), "PYTHONHASHSEED": 0} | env
        return run(*prefix, PYTHON, *arguments, env=env).stdout

    def compare(program, *files, **env):
        how = {"arguments": [PROGRAMS / program, *files], "env": env}
        expected = python(**how)
        assert python(BUILD / "bin/nvvmc", "run", "--", **how) == expected
        first = daemon.stats()
        assert first["jobs"] > 0
        assert python(BUILD / "bin/nvvmc", "run", "--", **how) == expected
        second = daemon.stats()
        assert (second["requests"], second["jobs"]) == (2 * first["requests"], first["jobs"])
        return expected, first["requests"]

    return compare


def test_numba_cuda(compare):
    output, requests = compare("use_numba.py")
    assert len(output.splitlines()) == 7
    assert requests >= 14


def test_cuda_pythons_binding(compare, folder):
    (folder / "good.ll").write_text(kernels.small())
    (folder / "bad.ll").write_text("define nonsense")
    output, requests = compare("use_bindings.py", folder / "good.ll", folder / "bad.ll")
    assert ".entry kernel" in output
    assert "bad.ll (1, 7)" in output
    assert requests == 4


def test_triton(compare):
    output, requests = compare("use_triton.py")
    assert len(output.splitlines()) == requests == 3


def test_triton_with_a_ptxas_of_the_users_choice(compare, toolkit):
    ptxas = toolkit / "bin/ptxas"
    _, requests = compare(
        "use_triton.py", TRITON_PTXAS_PATH=ptxas, TRITON_PTXAS_BLACKWELL_PATH=ptxas
    )
    assert requests == 3


def test_jax(compare, toolkit):
    env = {"JAX_PLATFORMS": "cpu", "LD_LIBRARY_PATH": f"{toolkit}/lib64:{toolkit}/lib"}
    output, requests = compare("use_jax.py", **env)
    assert "cubins: 1" in output
    assert requests == 1


def test_the_example_runs_a_kernel_of_llvmlite_that_plain_libnvvm_refuses(daemon, folder):
    example, env = ROOT / "docs/examples/python/clamp.py", python_with_binding()
    driver = install_driver(folder / "driver")["LD_LIBRARY_PATH"]
    env["LD_LIBRARY_PATH"] = f"{driver}:{env['LD_LIBRARY_PATH']}"
    assert run(PYTHON, example, env=env).stdout == "3 5 5 1\n"

    show = f"import runpy; print(runpy.run_path('{example}')['build_kernel']())"
    plain = daemon.compile(run(PYTHON, "-c", show, env=env).stdout, arch="sm_75", raw=True)
    assert plain.status == "compile_error"
