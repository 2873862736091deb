"""Every kind of output loads and runs."""

import json
import math
from pathlib import Path

import pytest

from driver import GpuError
from harness import children_of, cuda_tool, kernels, run
from harness.examples import EXAMPLES, cudart_flags, library_path
from harness.executor import Launch, Pointer
from harness.values import pack, unpack
from inputs import INPUTS, KERNELS, OLDEST_ARCH, module

LINK_TIME_CODE = pytest.mark.real_gpu("the linker makes the code")
DEVICE_RUNTIME = pytest.mark.real_gpu("cudadevrt calls into the driver")
RUNTIME = pytest.mark.real_gpu("libcudart needs the real driver")

CALLER = kernels.module(
    "  %y = call float @triple(float %x)", declarations="declare float @triple(float)"
)
CALLEE = "define float @triple(float %x) {\n  %y = fmul float %x, 3.0\n  ret float %y\n}\n"


def apply(gpu, image, value, *names):
    """What kernels of harness.kernels make of a float."""
    launches = [Launch(name, [Pointer(0)]) for name in names or ["kernel"]]
    return unpack("f", gpu.run(image, launches, [pack("f", value)]).buffers[0])[0]


@pytest.mark.parametrize(
    "flags",
    [
        "--emit ptx",
        "--emit cubin -a native",
        "--emit cubin -a native --raw",
        "--emit cubin -a native --backend llvm",
        "--emit cubin -a native --jit",
        "--emit cubin --jit",
        "--emit cubin --jit --device 0",
        "--emit fatbin -a native",
        f"--emit fatbin -a {OLDEST_ARCH}",
        f"--emit fatbin -a {OLDEST_ARCH} -a sm_80 -a sm_90 -a sm_100 -a sm_120",
    ],
)
def test_an_output_runs_and_its_repeat_is_a_hit(gpu, compiler, build, folder, flags):
    (source := folder / "sine.ll").write_text(kernels.with_libdevice())
    command = ["compile", *flags.split(), "--json", "-o", folder / "out", source]
    compiler.nvvmc(*command)
    image = (folder / "out").read_bytes()
    build.record(image, source, backend="llvm" if "llvm" in flags else "auto")
    assert apply(gpu, image, 1) == pytest.approx(math.sin(1))
    assert json.loads(compiler.nvvmc(*command).stdout)["cache"] == "hit"


@pytest.mark.parametrize("emit", ["cubin", "fatbin"])
def test_an_image_for_a_later_gpu_does_not_load(gpu, build, arch, emit):
    if int(arch[3:]) >= 120:
        pytest.skip("there is no later GPU")
    with pytest.raises(GpuError, match="cuModuleLoadData: error 209"):
        apply(gpu, build(kernels.small(), emit=emit, arch="sm_120"), 1)


def test_a_fault_is_reported(gpu, build):
    with pytest.raises(GpuError, match="cuCtxSynchronize: error 716"):
        gpu.run(build(kernels.small()), [Launch("kernel", [Pointer(0, 1)])], [bytes(8)])


def test_the_driver_reports_kernels_and_errors(compiler, arch):
    reply = compiler.compile(kernels.unique(), arch=arch, emit="cubin", jit=True, report=True).ok()
    assert [(kernel["name"], kernel["registers"] > 0) for kernel in reply["kernels"]] == [
        ("kernel", True)
    ]
    ptx = compiler.compile(kernels.small(), arch=arch).ok().output.replace(b"ret;", b"frobnicate;")
    refusal = compiler.compile(ptx, arch=arch, emit="cubin", jit=True)
    assert (refusal.status, "frobnicate" in refusal.log) == ("compile_error", True), refusal.log


def test_jit_works_inside_the_sandbox(gpu, build, start_daemon, arch):
    daemon = start_daemon()
    cubin = daemon.compile(kernels.small(3), arch=arch, emit="cubin", jit=True).ok().output
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in children_of(daemon.pid)]
    [status] = [text for text in statuses if "nvvmd-driver" in text]
    assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status
    build.record(cubin, kernels.small(3))
    assert apply(gpu, cubin, 2) == 6


def test_hidden_gpus_are_not_native(gpu, compiler):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    result = compiler.nvvmc(
        "compile", "-a", "native", "-", input=kernels.small(), env=hidden, status=3
    )
    assert "CUDA_VISIBLE_DEVICES" in result.stderr


@pytest.mark.parametrize(
    ("caller", "callee", "jit"),
    [
        *((kind, kind, False) for kind in ("ir", "ptx", "cubin")),
        pytest.param("ltoir", "ltoir", False, marks=LINK_TIME_CODE),
        pytest.param("ir", "ltoir", False, marks=LINK_TIME_CODE),
        pytest.param("ltoir", "cubin", False, marks=LINK_TIME_CODE),
        ("ptx", "fatbin", False),
        ("cubin", "object", False),
        ("ptx", "cubin", True),
    ],
)
def test_a_link_runs(gpu, build, caller, callee, jit):
    parts = [
        text if kind == "ir" else build(text, emit=kind, relocatable=True)
        for text, kind in ((CALLER, caller), (CALLEE, callee))
    ]
    assert apply(gpu, build(*parts, jit=jit), 7) == 21


GRID_SYNC = """
    declare i64 @cudaCGGetIntrinsicHandle(i32)
    declare i32 @cudaCGSynchronize(i64, i32)
    define ptx_kernel void @census(ptr %count, ptr %seen) {
      %old = atomicrmw add ptr %count, i32 1 monotonic
      %grid = call i64 @cudaCGGetIntrinsicHandle(i32 1)
      %status = call i32 @cudaCGSynchronize(i64 %grid, i32 0)
      %all = load volatile i32, ptr %count
      %at = getelementptr i32, ptr %seen, i32 %old
      store i32 %all, ptr %at
      ret void
    }
"""
NESTED_LAUNCH = """
    __global__ void child(int *out) { out[threadIdx.x] = threadIdx.x + 5; }
    extern "C" __global__ void parent(int *out) { child<<<1, 3>>>(out); }
"""


@pytest.fixture
def cudadevrt(toolkit):
    return next(toolkit.glob("lib*/libcudadevrt.a"))


@DEVICE_RUNTIME
def test_a_grid_synchronises(gpu, build, cudadevrt):
    launch = Launch("census", [Pointer(0), Pointer(1)], (16, 1, 1), (32, 1, 1), cooperative=True)
    outcome = gpu.run(build(GRID_SYNC, cudadevrt), [launch], [bytes(4), bytes(4 * 512)])
    assert unpack("i", outcome.buffers[1]) == [512] * 512


@DEVICE_RUNTIME
def test_a_kernel_launches_a_kernel(gpu, build, arch, folder, cudadevrt):
    (folder / "nested.cu").write_text(NESTED_LAUNCH)
    run(cuda_tool("nvcc"), f"-arch={arch}", "-rdc=true", "-ptx", "nested.cu", cwd=folder)
    cubin = build(folder / "nested.ptx", cudadevrt)
    outcome = gpu.run(cubin, [Launch("parent", [Pointer(0)])], [bytes(12)])
    assert unpack("i", outcome.buffers[0]) == [5, 6, 7]


@RUNTIME
@pytest.mark.parametrize("relocatable", [False, True], ids=["whole", "relocatable"])
def test_host_objects_launch_and_share_variables(compiler, arch, folder, backend, relocatable):
    meta = {"arch": arch, "backend": backend, "relocatable": relocatable, "header": True}
    for i, source in enumerate([module("features"), KERNELS / "managed.ll"]):
        reply = compiler.compile(source, emit="object", **meta).ok()
        (folder / f"module{i}.o").write_bytes(reply.output)
        (folder / f"module{i}.h").write_bytes(reply.header)
    if relocatable:
        link = ["-dlink", f"-arch={arch}", "-o", folder / "link.o"]
        run(cuda_tool("nvcc"), *link, *folder.glob("*.o"))
    sources = [KERNELS / "host_program.cc", *folder.glob("*.o")]
    run("c++", "-I", folder, *sources, *cudart_flags(), "-o", folder / "program")
    assert run(folder / "program").stdout == "898 793 688 883 41 967 cudaSuccess\n"


@RUNTIME
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_prints_its_squares(gpu, compiler, name):
    libraries = library_path()
    assert run(INPUTS / name / "squares", env=compiler.env | libraries).stdout == EXAMPLES[name]
