"""
One daemon for all of xdist's processes, and one child on the GPU for each.

With NVVMD_GPU=real that is the machine's GPU. Else it is the stand-in driver's, which runs PTX on
the CPU, and NVVMD_GPU is its architecture, by default 90.
"""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from driver import IS_REAL, KIND, LIBRARY
from harness import Daemon, run
from harness.daemon import temporary_daemon
from harness.stand_in_driver import install_driver, record_sources
from runner import Gpu

IS_THOROUGH = IS_REAL or "NVVMD_GPU_KIT" in os.environ


def pytest_configure(config):
    config.addinivalue_line("markers", "real_gpu(why): needs what only the real driver can do")
    config.addinivalue_line("markers", "thorough(why): slow, and only for a GPU or the kit")
    if hasattr(config, "workerinput"):
        return
    config.add_cleanup((stack := ExitStack()).close)
    env = {}
    if not IS_REAL:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="nvvmd-"))
        os.environ["NVVMD_GPU_DRIVER"] = folder
        env = install_driver(Path(folder), [int(KIND)])
    workers = len(os.sched_getaffinity(0))
    daemon = stack.enter_context(temporary_daemon("--workers", workers, env=env))
    os.environ["NVVMD_GPU_DAEMON"] = str(daemon.folder)


def pytest_runtest_setup(item):
    if not IS_REAL and (marker := item.get_closest_marker("real_gpu")):
        pytest.skip(f"needs a GPU: {marker.args[0]}")
    if not IS_THOROUGH and (marker := item.get_closest_marker("thorough")):
        pytest.skip(f"for a GPU or the kit: {marker.args[0]}")


@pytest.fixture(autouse=True)
def _programs_find_the_driver(monkeypatch):
    if not IS_REAL:
        monkeypatch.setenv("LD_LIBRARY_PATH", os.environ["NVVMD_GPU_DRIVER"], prepend=":")


@pytest.fixture(scope="session")
def compiler():
    return Daemon(Path(os.environ["NVVMD_GPU_DAEMON"]))


@pytest.fixture(scope="session")
def library():
    return LIBRARY if IS_REAL else f"{os.environ['NVVMD_GPU_DRIVER']}/{LIBRARY}"


@pytest.fixture(scope="session")
def arch(library):
    probe = Path(__file__).with_name("driver.py")
    found = run(sys.executable, probe, library, status=None if IS_REAL else 0)
    if found.returncode:
        pytest.skip(found.stderr.strip())
    return found.stdout.strip()


@pytest.fixture(scope="session")
def gpu(arch, library):
    yield (child := Gpu(library))
    child.close()


class Builder:
    """Compiles for the GPU, and tells a stand-in which PTX each image was made from."""

    def __init__(self, compiler, arch):
        self.compiler, self.arch = compiler, arch
        self.sources = {}

    def __call__(self, *inputs, **meta):
        """The output of a request, by default a cubin."""
        image = self.output(*inputs, **meta)
        self.record(image, *inputs, **meta)
        return image

    def output(self, *inputs, **meta):
        meta = {"arch": self.arch, "emit": "cubin", **meta}
        return self.compiler.compile(*inputs, **meta).ok().output

    def record(self, image, *inputs, **meta):
        """Its inputs that are PTX or earlier outputs stand for themselves, and IR for its PTX."""
        if IS_REAL:
            return
        ptx = [module for item in inputs for module in self.known_sources(item)]
        ir = [item for item in inputs if not self.known_sources(item)]
        if meta.get("emit") == "ptx":
            ptx = [image]
        elif ir:
            meta |= {"emit": "ptx", "jit": False} | ({"relocatable": True} if ptx else {})
            ptx.append(self.output(*ir, **meta))
        self.sources[image] = ptx
        record_sources(Path(os.environ["NVVMD_GPU_DRIVER"]), image, ptx)

    def known_sources(self, item):
        if isinstance(item, Path) and item.suffix == ".ptx":
            return [item.read_bytes()]
        return self.sources.get(item, [])


@pytest.fixture(scope="session")
def build(compiler, arch):
    return Builder(compiler, arch)


@pytest.fixture(params=["nvvm", "llvm"])
def backend(request):
    return request.param


def pytest_terminal_summary(terminalreporter):
    reports = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    notes = [note for report in reports for note in getattr(report, "user_properties", [])]
    left = sorted(kernel for verdict, kernel in notes if verdict == "not compared")
    verdicts = [verdict for verdict, _ in notes]
    if total := len(left) + sum(verdict.startswith("compared") for verdict in verdicts):
        terminalreporter.line(
            f"corpus: {total - len(left)} of {total} kernels compared, "
            f"{verdicts.count('compared with llc')} of them also with llc"
        )
    for kernel in left:
        terminalreporter.line(f"  faulted or wrote nothing on every filling: {kernel}")
