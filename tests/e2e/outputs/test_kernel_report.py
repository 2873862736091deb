"""Occupancy, kernels' places and SASS. tests/unit/test_occupancy.c has the arithmetic."""

import os
import re
from functools import cache

import pytest

from harness import clang, cuda_tool, run
from harness.command_line import compile_json, write

SOURCE = """\
template <int N> __global__ void __attribute__((launch_bounds(96))) tiled(float *p, int n) {
    __shared__ float tile[N];
    tile[threadIdx.x] = p[0];
    __syncthreads();
    p[1] = tile[n];
}
template __global__ void tiled<100>(float *, int);
template __global__ void tiled<10000>(float *, int);

#line 300 "/src/öther file.cuh"
extern "C" __global__ void __attribute__((launch_bounds(32))) waits() { asm("bar.sync 7;"); }
"""
BOUNDED = """.version 9.0
.target sm_75
.entry k() .reqntid 16, 4, 2 .minnctapersm {} {{ ret; }}
"""


@cache
def module():
    return clang(SOURCE, "-gline-tables-only", arch="sm_75")


@pytest.fixture
def with_nvdisasm():
    return {"PATH": f"{cuda_tool('nvdisasm').parent}:{os.environ['PATH']}"}


@pytest.mark.parametrize(
    ("arch", "large", "waiting"),
    [
        ("sm_75", (3, 9, "shared"), (16, 50, "blocks")),
        ("sm_90", (15, 23, "shared"), (8, 13, "barriers")),
        ("sm_120", (6, 13, "shared"), (3, 6, "barriers")),
    ],
)
def test_occupancy_and_places(warm_daemon, arch, large, waiting):
    reply = warm_daemon.compile(module(), arch=arch, emit="cubin", report=True)
    small, big, waits = sorted(reply.ok()["kernels"], key=lambda k: (k["line"], k["shared"]))
    assert [(k["block_size"], k["barriers"], k["line"]) for k in (small, big, waits)] == [
        (96, 1, 1),
        (96, 1, 1),
        (32, 8, 300),
    ]
    assert waits["file"] == "/src/öther file.cuh"
    assert small["limited_by"] == "warps"
    assert (big["warps"], big["occupancy"], big["limited_by"]) == large
    assert (waits["warps"], waits["occupancy"], waits["limited_by"]) == waiting


def test_places_survive_a_link(warm_daemon):
    other = BOUNDED.format(1).encode()
    reply = warm_daemon.compile(module(), other, arch="sm_90", emit="cubin", report=True)
    assert sorted(kernel.get("line", 0) for kernel in reply.ok()["kernels"]) == [0, 1, 1, 300]


def test_a_multiprocessor_has_as_many_warps_as_ptxas_says(warm_daemon):
    for arch in re.findall(r"sm_\d+", run(cuda_tool("nvcc"), "--list-gpu-code").stdout):

        def assemble(blocks, arch=arch):
            ptx = BOUNDED.format(blocks).encode()
            return warm_daemon.compile(ptx, arch=arch, emit="cubin", report=True).ok()

        (kernel,) = assemble(1)["kernels"]
        assert kernel["block_size"] == 128 and "file" not in kernel
        assert not assemble(kernel["max_warps"] // 4).get("diagnostics"), arch
        assert "out of range" in str(assemble(kernel["max_warps"] // 4 + 1)["diagnostics"])


def test_the_table_has_them(daemon, folder):
    (folder / "k.bc").write_bytes(module())
    table = daemon.nvvmc("compile", "-v", "-a", "sm_90", "-o", folder / "k.cubin", folder / "k.bc")
    assert re.search(r" 13 +32  barriers +sm_90 +waits at /src/öther file.cuh:300\n", table.stderr)


def test_sass_is_what_nvdisasm_prints(daemon, folder, with_nvdisasm):
    (folder / "k.bc").write_bytes(module())
    compile_json(daemon, "-o", folder / "k.cubin", folder / "k.bc")
    expected = run(cuda_tool("nvdisasm"), "-c", "-gi", folder / "k.cubin").stdout
    assert "BAR.SYNC" in expected and 'ther file.cuh", line 300' in expected

    report = compile_json(daemon, "-o", folder / "k.sass", folder / "k.bc", env=with_nvdisasm)
    assert (folder / "k.sass").read_text() == expected and len(report["kernels"]) == 3
    again = daemon.nvvmc("compile", "--emit", "sass", folder / "k.cubin", env=with_nvdisasm)
    assert again.stdout == expected


def test_sass_names_a_missing_nvdisasm(daemon, folder, toolkit):
    if (toolkit / "bin/nvdisasm").exists():
        pytest.skip("the toolkit has nvdisasm")
    source = write(folder / "k.ptx", BOUNDED.format(1))
    result = daemon.nvvmc("compile", "--emit", "sass", source, env={"PATH": ""}, status=3)
    assert "has no nvdisasm" in result.stderr


@pytest.mark.parametrize(("theirs", "jobs"), [("nvdisasm", 1), ("cuobjdump", 0)])
def test_a_shared_daemon_runs_only_the_users_own_nvdisasm(
    start_daemon, toolkit, folder, theirs, jobs
):
    def toolkit_with(name, nvdisasm):
        (folder / name / "bin").mkdir(parents=True)
        for part in ("nvvm", "bin/ptxas"):
            (folder / name / part).symlink_to(toolkit / part)
        (folder / name / "bin/nvdisasm").symlink_to(cuda_tool(nvdisasm))
        return folder / name

    daemon = start_daemon("--shared", config={"toolkits": {"theirs": toolkit_with("a", theirs)}})
    env = {"CUDA_HOME": toolkit_with("b", "nvdisasm"), "NVVMD_NO_START": 1}
    source = write(folder / "k.ptx", BOUNDED.format(1))
    daemon.nvvmc("compile", "--emit", "sass", source, env=env, status=0 if jobs else 3)
    assert daemon.stats()["steps"].get("sass", {}).get("jobs", 0) == jobs
