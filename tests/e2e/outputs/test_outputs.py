"""Fatbins, the device link, LTO and the kernel report, through the daemon."""

import json
import re
from functools import cache

import pytest

from harness import clang, cuda_tool, kernels, run
from harness.device_code import ASSEMBLY, cuobjdump, kernel_names, machine_code, ptxas
from harness.parts import clang_with_ballast

CALLER = kernels.module(
    "  %y = call float @_Z5twicef(float %x)", declarations="declare float @_Z5twicef(float)"
)
CALLEE = """\
target triple = "nvptx64-nvidia-cuda"
define float @_Z5twicef(float %x) {
  %y = fmul float %x, 2.0
  ret float %y
}
"""


def images(fatbin):
    listing = cuobjdump(fatbin, "--list-elf", "--list-ptx")
    return re.findall(r"\.(sm_\w+\.\w+)$", listing, re.MULTILINE)


def named(*names):
    return [{"name": name} for name in names]


@pytest.fixture
def relocatable(warm_daemon):
    def make(module, emit, arch="sm_80"):
        return warm_daemon.compile(module, emit=emit, arch=arch, relocatable=True).ok().output

    return make


def test_one_fatbin_for_all_architectures(daemon, folder):
    (source := folder / "k.ll").write_text(kernels.with_libdevice())
    output = folder / "k.fatbin"

    daemon.nvvmc("compile", "-a", "sm_120", "-a", "sm_80", "-o", output, source)
    assert images(output.read_bytes()) == ["sm_120.cubin", "sm_80.cubin", "sm_120.ptx"]
    daemon.nvvmc("compile", "-a", "sm_80", "-a", "sm_90a", "-a", "sm_120", "-o", output, source)
    fatbin = output.read_bytes()
    assert images(fatbin) == ["sm_80.cubin", "sm_90a.cubin", "sm_120.cubin", "sm_120.ptx"]
    assert kernel_names(fatbin) == ["kernel"] * 3

    steps = daemon.stats()["steps"]
    assert [steps[step]["jobs"] for step in ("codegen", "assemble", "pack")] == [3, 3, 2]


@pytest.mark.parametrize(
    ("archs", "ptx"),
    [
        ("sm_80 sm_90a", "sm_80"),
        ("sm_100f sm_89 sm_80", "sm_89"),
        ("sm_90a sm_90", "sm_90"),
        ("sm_120a sm_100f", "sm_100"),
    ],
)
def test_a_fatbin_has_the_ptx_that_most_later_gpus_can_load(warm_daemon, archs, ptx):
    fatbin = warm_daemon.compile(kernels.small(), emit="fatbin", arch=None, archs=archs.split())
    [image] = [name for name in images(fatbin.ok().output) if name.endswith(".ptx")]
    assert image.replace("f.", ".") == f"{ptx}.ptx"


def test_a_finished_cubin_is_packed_only_as_what_it_is(warm_daemon):
    cubin, _ = ptxas(ASSEMBLY, "-arch=sm_90a")
    assert images(warm_daemon.compile(cubin, emit="fatbin", arch=None).ok().output) == [
        "sm_90a.cubin"
    ]
    reply = warm_daemon.compile(cubin, emit="fatbin", inputs=named("k.cubin"))
    assert reply.message == "k.cubin is a cubin for sm_90, not for sm_80"


def test_an_architecture_that_the_toolkit_lacks_leaves_no_output(warm_daemon, folder):
    (source := folder / "k.ll").write_text(kernels.small())
    output = folder / "k.fatbin"
    failed = warm_daemon.nvvmc("compile", "-a", "80", "-a", "77", "-o", output, source, status=2)
    assert "no architecture sm_77" in failed.stderr
    assert not list(folder.glob("*fatbin*"))


@pytest.mark.parametrize("callee", ["ptx", "cubin", "ltoir", "fatbin", "object"])
@pytest.mark.parametrize("caller", ["ir", "cubin", "ltoir"])
def test_any_two_kinds_link(warm_daemon, relocatable, caller, callee):
    first = CALLER if caller == "ir" else relocatable(CALLER, caller)
    reply = warm_daemon.compile(first, relocatable(CALLEE, callee), emit="cubin", report=True).ok()
    assert [kernel["name"] for kernel in reply["kernels"]] == ["kernel"]

    symbols = cuobjdump(reply.output, "--dump-elf-symbols")
    inlined = callee == "ltoir" and caller != "cubin"
    assert ("_Z5twicef" not in symbols) == inlined
    assert " U " not in symbols


def test_lto_takes_libnvvms_options(warm_daemon, relocatable):
    modules = relocatable(CALLER, "ltoir"), relocatable(CALLEE, "ltoir")
    for options, flushes in (([], False), (["-ftz=1"], True)):
        cubin = warm_daemon.compile(*modules, emit="cubin", nvvm_options=options).ok().output
        assert any(".FTZ" in line for line in machine_code(cubin)["kernel"]) == flushes


@pytest.mark.parametrize(("flag", "roundings"), [("", 2), ("contract", 1)])
def test_lto_fuses_only_what_the_ir_allows(warm_daemon, flag, roundings):
    module = f"""
        target triple = "nvptx64-nvidia-cuda"
        define ptx_kernel void @kernel(ptr %out, float %x, float %y, float %z) {{
          %product = fmul {flag} float %x, %y
          %sum = fadd {flag} float %product, %z
          store float %sum, ptr %out
          ret void
        }}"""
    ltoir = warm_daemon.compile(module, emit="ltoir").ok().output
    code = machine_code(warm_daemon.compile(ltoir, emit="cubin").ok().output)["kernel"]
    assert sum(line.startswith(("FMUL", "FADD", "FFMA")) for line in code) == roundings


def test_lto_keeps_the_variables_that_the_host_may_set(warm_daemon, relocatable):
    body = "  %y = load float, float addrspace(4)* @scale"
    module = kernels.module(body, declarations="@scale = addrspace(4) global float 0.0")
    cubin = warm_daemon.compile(relocatable(module, "ltoir"), emit="cubin").ok().output
    assert " scale" in cuobjdump(cubin, "--dump-elf-symbols")
    assert any("c[0x3]" in line for line in machine_code(cubin)["kernel"])


def test_lto_that_loses_every_kernel_is_no_success(warm_daemon):
    unprepared = warm_daemon.compile(kernels.small(), emit="ltoir", raw=True).ok().output
    reply = warm_daemon.compile(unprepared, emit="cubin")
    assert reply.status == "compile_error"
    assert "llvm.used" in reply.message


def test_a_relocatable_link_can_be_linked_again(warm_daemon, relocatable):
    first = warm_daemon.compile(CALLER, ASSEMBLY, emit="cubin", relocatable=True).ok().output
    linked = warm_daemon.compile(first, relocatable(CALLEE, "cubin"), emit="cubin", arch=None).ok()
    assert kernel_names(linked.output) == ["k", "kernel"]


# What Numba emits for cuda.cg.this_grid().sync(), and clang for a launch from a kernel.
GRID_SYNC = kernels.module(
    """\
  %grid = call i64 @cudaCGGetIntrinsicHandle(i32 1)
  %status = call i32 @cudaCGSynchronize(i64 %grid, i32 0)
  %y = fadd float %x, %x""",
    declarations="declare i64 @cudaCGGetIntrinsicHandle(i32)\n"
    "declare i32 @cudaCGSynchronize(i64, i32)",
)
DEVICE_LAUNCH = """
struct Dim { unsigned x, y, z; };
extern "C" __device__ void *__cudaCDP2GetParameterBufferV2(void *, Dim, Dim, unsigned);
extern "C" __device__ int __cudaCDP2LaunchDeviceV2(void *, void *);
extern "C" __global__ void child(float *p) { *p = 1; }
extern "C" __global__ void kernel(float *p) {
    void *buffer = __cudaCDP2GetParameterBufferV2((void *)child, {1, 1, 1}, {32, 1, 1}, 0);
    *(float **)buffer = p;
    __cudaCDP2LaunchDeviceV2(buffer, 0);
}
"""


@pytest.mark.parametrize("lto", [False, True])
@pytest.mark.parametrize("needs", ["cudaCGSynchronize", "__cudaCDP2LaunchDeviceV2"])
def test_cudadevrt_links(warm_daemon, relocatable, toolkit, needs, lto):
    module = GRID_SYNC if needs == "cudaCGSynchronize" else clang(DEVICE_LAUNCH, "-fgpu-rdc")
    runtime = next(toolkit.glob("lib*/libcudadevrt.a"))
    first = relocatable(module, "ltoir") if lto else module
    cubin = warm_daemon.compile(first, runtime, emit="cubin").ok().output
    assert "kernel" in kernel_names(cubin)
    assert re.search(rf"STT_FUNC +\S+ +\S+ +{needs}$", cuobjdump(cubin, "-symbols"), re.MULTILINE)


@pytest.mark.parametrize("kind", ["cubin", "ltoir"])
def test_undefined_and_doubly_defined_symbols_are_named(warm_daemon, relocatable, kind):
    caller, callee = relocatable(CALLER, kind), relocatable(CALLEE, "cubin")
    undefined = warm_daemon.compile(caller, ASSEMBLY, emit="cubin")
    assert undefined.status == "compile_error"
    assert "Undefined reference to 'twice(float)'" in undefined.message

    twice = warm_daemon.compile(caller, callee, callee, emit="cubin", inputs=named("a", "b", "c"))
    assert twice.status == "compile_error"
    assert "Multiple definition of 'twice(float)' in 'c'" in twice.message


@pytest.mark.parametrize("beside", ["cubin", "ltoir"])
def test_a_bad_link_input_is_named(warm_daemon, relocatable, toolkit, folder, beside):
    def whole(emit):
        return warm_daemon.compile(kernels.small(name="other"), emit=emit).ok().output

    def half(data):
        return data[: len(data) // 2]

    many_sections = "".join(f".section s{i}\nlabel{i}:\n" for i in range(66000))
    run("as", "-o", folder / "host.o", input=many_sections)
    (folder / "whole.cubin").write_bytes(whole("cubin"))
    image = "--image3=kind=elf,sm=80,file=whole.cubin"
    run(cuda_tool("fatbinary"), "--create=small.fatbin", "--compress-all", image, cwd=folder)

    cases = [(half(relocatable(CALLEE, kind)), "cut off") for kind in ("cubin", "fatbin", "object")]
    cases += [(whole(kind), "not relocatable") for kind in ("cubin", "fatbin", "object")]
    cases += [
        (half(next(toolkit.glob("lib*/libcudadevrt.a")).read_bytes()), "cut off"),
        (half(relocatable(CALLEE, "ltoir")), ""),
        (folder / "host.o", "no device code"),
        (folder / "small.fatbin", "not relocatable"),
        (relocatable(CALLEE, "cubin", "sm_90"), "sm_80"),
        (relocatable(CALLEE, "fatbin", "sm_90"), "sm_80"),
        (ASSEMBLY.replace("ret;", "rot;"), ":8: Not a name"),
    ]
    good = relocatable(kernels.small(), beside)
    for bad, cause in cases:
        reply = warm_daemon.compile(good, bad, emit="cubin", inputs=named("good", "the bad one"))
        assert reply.status in ("invalid_input", "compile_error"), reply.message
        assert "the bad one" in reply.message
        assert cause in reply.message
        assert not reply.output


@cache
def hungry_module():
    """Kernels that use each resource, and spill values of several widths."""
    return clang("""
__constant__ float table[100];
template <class T, int N> __device__ void churn(T *p, int n) {
    T a[N];
    _Pragma("unroll") for (int i = 0; i < N; i++) a[i] = p[i * n];
    _Pragma("nounroll") for (int j = 0; j < n; j++)
        _Pragma("unroll") for (int i = 0; i < N; i++) a[i] = a[i] * a[(i + 7) % N] + p[j];
    _Pragma("unroll") for (int i = 0; i < N; i++) p[i] = a[i];
}
__attribute__((noinline)) __device__ void callee(float *p, int n) { churn<float, 40>(p, n); }
__global__ void calls(float *p, int n) { callee(p, n); }
__global__ void spills(double *p, int n) { churn<double, 20>(p, n); }
namespace space {
__global__ void tiles(float *p, int n) {
    __shared__ float tile[250];
    volatile float local[12];
    local[n] = tile[threadIdx.x] = p[0];
    __syncthreads();
    p[1] = tile[n] + local[n / 2];
}
}
__global__ void looks_up(float *p, int n) { *p = table[n]; }
""")


def figures_in(log):
    """What ptxas -v says of each kernel and of the callees that follow it."""
    figures = {}
    for text in log.split("Compiling entry function '")[1:]:

        def numbers(label, text=text):
            return [0, *map(int, re.findall(rf"(\d+) {label}", text))]

        figures[text.partition("'")[0]] = {
            "registers": max(numbers("registers")),
            "spill_stores": sum(numbers("bytes spill stores")),
            "spill_loads": sum(numbers("bytes spill loads")),
            "stack": max(numbers("bytes (?:stack frame|cumulative stack)")),
            "shared": max(numbers("bytes smem")),
        }
    return figures


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
def test_the_report_agrees_with_ptxas_and_leaves_the_cubin_alone(warm_daemon, arch):
    ptx = warm_daemon.compile(hungry_module(), arch=arch).ok().output
    options = ["-maxrregcount=32"]
    reply = warm_daemon.compile(ptx, arch=arch, emit="cubin", ptxas_options=options, report=True)
    assert reply.ok().output == ptxas(ptx, f"-arch={arch}", *options)[0]

    expected = figures_in(ptxas(ptx, f"-arch={arch}", "-v", *options)[1])
    assert sum(figures["spill_stores"] > 0 for figures in expected.values()) == 2
    assert len(reply["kernels"]) == len(expected) == 4
    for kernel in reply["kernels"]:
        figures = expected[kernel["name"]] | {"constant": 400, "arch": arch}
        assert {key: kernel.get(key, 0) for key in figures} == figures


def test_the_report_survives_splitting_and_linking(warm_daemon):
    def report(*more, **request):
        request |= {"emit": "cubin", "report": True, "ptxas_options": ["-maxrregcount=32"]}
        reply = warm_daemon.compile(hungry_module(), *more, **request).ok()
        keys = ("registers", "spill_stores", "spill_loads", "stack", "shared")
        return {k["demangled"]: [k.get(key, 0) for key in keys] for k in reply["kernels"]}

    whole, linked = report(), report(ASSEMBLY)
    assert report(split=True) == whole
    assert linked["space::tiles(float*, int)"][3:] == [48, 1000]
    assert min(linked["calls(float*, int)"][1:4]) > 0


def test_split_ptx_is_one_ordinary_module_with_line_tables(warm_daemon):
    source = """

static __attribute__((noinline)) __device__ float scale(float x, int n) { return x * n + 1; }
static __device__ float square(float x) { return x * x; }
KERNEL one(float *p) { *p = scale(square(*p), 1); vprintf("one", 0); }
KERNEL two(float *p, int n) { *p = scale(square(p[1]), n); vprintf("two", 0); }
"""
    module = clang_with_ballast(source, "-gline-tables-only")
    whole, split = (warm_daemon.compile(module, split=on).ok() for on in (False, True))
    assert split["parts"] == 2

    def lines(reply):
        return set(re.findall(rb"\.loc\s+\d+ ([1-9]\d*)", reply.output))

    assert lines(split) == lines(whole) >= {b"3", b"5", b"6"}
    assert kernel_names(ptxas(split.output, "-arch=sm_80")[0]) == ["one", "two"]


def test_the_command_reports_on_hits_too(warm_daemon, folder):
    name = "_RNvNtCs1234_7mycrate3gpu5saxpy"
    (source := folder / "k.ll").write_text(kernels.unique(name))
    arguments = ["compile", "-a", "sm_80", "-a", "sm_90", "-o", folder / "k.fatbin", source]
    miss, hit = (json.loads(warm_daemon.nvvmc(*arguments, "--json").stdout) for _ in range(2))
    assert (miss["cache"], hit["cache"]) == ("miss", "hit")
    assert hit["kernels"] == miss["kernels"]
    assert [(k["demangled"], k["arch"]) for k in hit["kernels"]] == [
        ("mycrate::gpu::saxpy", "sm_80"),
        ("mycrate::gpu::saxpy", "sm_90"),
    ]
    assert "mycrate::gpu::saxpy" in warm_daemon.nvvmc(*arguments, "-v").stderr
