"""The same kernels by nvcc, by the launcher and by both back ends: results, and run times."""

import random
import re
from functools import partial

import pytest

from driver import IS_REAL
from harness import cuda_tool, run
from harness.executor import Launch, Pointer
from harness.tools import nvcc_ptx
from harness.values import pack, unpack
from inputs import KERNELS, module

pytestmark = pytest.mark.thorough("they compile with CUDA's headers")

SOURCE = KERNELS / "workloads.cu"
NAMES = re.findall(r"^KERNEL\((\w+)\)", SOURCE.read_text(), re.MULTILINE)
BLOCKS, ROUNDS, REPEATS = (2048, 2048, 20) if IS_REAL else (2, 8, 1)
INPUT = pack("f", *random.Random(12).choices(range(8), k=65536))


def work(gpu, image, name, **options):
    arguments = [Pointer(0), Pointer(1), pack("i", ROUNDS)]
    launch = Launch(name, arguments, (BLOCKS, 1, 1), (256, 1, 1))
    return gpu.run(image, [launch], [INPUT, bytes(BLOCKS * 256 * 4)], **options)


@pytest.fixture(scope="module")
def by_nvcc(build, arch, tmp_path_factory):
    ptx = tmp_path_factory.mktemp("nvcc") / "workloads.ptx"
    ptx.write_bytes(nvcc_ptx(SOURCE, f"-arch={arch}"))
    return build(ptx)


@pytest.mark.parametrize("name", NAMES)
def test_run_time(gpu, build, by_nvcc, record_property, name):
    cubins = {"nvcc": by_nvcc}
    cubins |= {each: build(module("workloads"), backend=each) for each in ("nvvm", "llvm")}
    outcomes = {route: work(gpu, cubin, name, repeats=REPEATS) for route, cubin in cubins.items()}
    record_property("seconds", (name, {route: each.seconds for route, each in outcomes.items()}))

    right, *others = (unpack("f", each.buffers[1])[::7] for each in outcomes.values())
    assert any(right)
    assert others == [pytest.approx(right, rel=1e-4)] * 2


@pytest.fixture(params=["0", "1"], ids=["whole", "split"])
def launcher(request, compiler, arch, folder):
    command = [cuda_tool("nvcc"), f"-arch={arch}"]
    return partial(compiler.nvvmc, *command, cwd=folder, env={"NVVMD_SPLIT": request.param})


def test_the_launchers_cubin(gpu, build, by_nvcc, launcher, folder):
    for kind in ("ptx", "cubin"):
        assert not launcher(f"-{kind}", SOURCE).stderr
    build.record(cubin := (folder / "workloads.cubin").read_bytes(), folder / "workloads.ptx")
    for name in NAMES:
        assert work(gpu, cubin, name).buffers == work(gpu, by_nvcc, name).buffers, name


@pytest.mark.parametrize("flags", [[], ["-rdc=true"]], ids=["alone", "relocatable"])
def test_the_launchers_program(compiler, launcher, folder, flags):
    """The edit changes only device code, so the second program has the first one's host object."""
    text, counted = (KERNELS / "program.cu").read_text(), compiler.stats()["steps"]
    for factor in (3, 5):
        (folder / "program.cu").write_text(text.replace("FACTOR", str(factor)))
        assert not launcher(*flags, "-o", f"times{factor}", "program.cu").stderr
    assert compiler.stats()["steps"]["cicc"] != counted.get("cicc")
    if not IS_REAL:
        pytest.skip("needs a GPU: the programs were built, but libcudart needs the real driver")
    for factor in (3, 5):
        assert run(folder / f"times{factor}").stdout == f"{10 * factor + 7} 42 cudaSuccess\n"
