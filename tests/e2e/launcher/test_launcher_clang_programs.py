"""Programs that clang links, against a recording libcudart, and the code that --split gives."""

import struct

import pytest

from harness import ROOT, run
from harness.clang_launcher import lean_flags
from harness.device_code import cuobjdump, kernel_names, machine_code
from harness.executor import Launch, Pointer, execute
from harness.launcher import sections_of

SPLIT = {"NVVMD_SPLIT": 1}
ROUNDS = 500

BOTH = """\
template <class T> __device__ T count = 1;
template <class T> __attribute__((noinline)) __device__ T twice(T x) { return x * 2 + count<T>; }
template <class T> __global__ void generic(T *x) { *x = twice(*x); }
"""
MAIN = """\
extern __device__ int shared;
__device__ int helper(int);
void other();
static __global__ void local(int *x) { *x = twice(helper(shared)); }
extern "C" __global__ void named(int *x) { *x = 2; }
int main() { local<<<1, 2>>>(0); named<<<3, 4>>>(0); other(); }
"""
OTHER = """\
template __global__ void generic(int *);
__device__ int shared = 5;
__device__ int helper(int x) { return x * 3; }
static __global__ void local(int *x) { *x = shared; }
void other() { local<<<5, 6>>>(0); }
"""
HIDDEN = """\
template __global__ void generic(int *);
__device__ int unused = 1;
static __device__ int for_the_host;
namespace {
__constant__ int constant = 3;
__global__ void hidden(int *x) { *x = constant; }
}
void *addresses[] = {&for_the_host, &constant};
int main() { hidden<<<1, 1>>>(0); }
"""

# Together they are large enough to be worth parts.
KERNELS = """\
__constant__ unsigned factor = 3;
template <int N> __device__ unsigned mix(volatile unsigned *x) {
#pragma unroll
    for (int i = 0; i < ROUNDS; i++) {
        unsigned old = *x;
        *x = (old ^ old >> N) * 1664525 + i;
    }
    return *x;
}
extern "C" __global__ void first(unsigned *x) { *x = mix<1>(x); }
extern "C" __global__ void second(unsigned *x) { *x = mix<2>(x) * factor; }
extern "C" __global__ void third(unsigned *x) { *x = mix<3>(x) + 7; }
""".replace("ROUNDS", str(ROUNDS))


def command(*arguments):
    return [*lean_flags(), "-O2", "--offload-arch=sm_80", *arguments]


def mix(n, x):
    for i in range(ROUNDS):
        x = ((x ^ x >> n) * 1664525 + i) % 2**32
    return x


def fatbin_of(elf):
    (fatbin,) = (content for name, _, _, content in sections_of(elf) if name == ".nv_fatbin")
    return fatbin


@pytest.fixture
def recorder(folder):
    run("cc", "-c", "-fPIC", ROOT / "tests/programs/recorder.c", "-o", path := folder / "rt.o")
    return path


def calls_of(clang):
    return [line.split() for line in run(clang.out / "program").stdout.splitlines()]


@pytest.mark.parametrize("split", [False, True], ids=["own", "split"])
def test_the_link_registers_relocatable_kernels(clang, recorder, split):
    clang.write("main.cu", BOTH + MAIN)
    clang.write("other.cu", BOTH + OTHER)
    arguments = command("-fgpu-rdc", "main.cu", "other.cu", recorder, "-o", "out/program")
    expected = clang.plain(*arguments)
    assert expected.status == 0, expected.stderr
    calls = calls_of(clang)

    for outcome in ("miss", "hit"):
        launch = clang.launch(*arguments, env=SPLIT if split else {})
        assert (launch.outcome, launch.result.stderr) == (outcome, expected.stderr)
        assert ("cubin sm_80" in launch.explanation) == (split and outcome == "miss")
        assert calls_of(clang) == calls

    # Both static kernels have their unit's id in their names, on the host and on the device.
    launched = sorted(call[2] for call in calls if call[0] == "launch")
    assert len(set(launched)) == 3
    assert kernel_names(fatbin_of(launch.result.files["program"])) == sorted(
        [*launched, "_Z7genericIiEvPT_"]
    )
    assert ["variable", "0", "shared"] in [call[:3] for call in calls]


def test_compiling_and_linking_in_one_call(clang, recorder):
    clang.write("main.cpp", "int run(float *);\nint main() { return run(nullptr) - 7; }")
    arguments = [*command("-Iinclude", "k.cu", "main.cpp"), recorder, "-o", "out/program"]
    clang.write("include/lean.h", f'#ifdef __CUDA__\n#include "{lean_flags()[-1]}"\n#endif\n')
    arguments[arguments.index("-include") + 1] = "lean.h"
    expected = clang.plain(*arguments)
    for outcome in ("miss", "hit"):
        clang.check(*arguments, outcome=outcome, expected=expected)
    assert [call[3:5] for call in calls_of(clang) if call[0] == "launch"] == [
        ["1,1,1", "32,1,1"],
        ["1,1,1", "1,1,1"],
    ]

    arguments.remove(recorder)
    launch = clang.launch(*arguments)
    assert (launch.outcome, launch.result.status, launch.result.files) == ("failed", 1, {})
    assert launch.result.stderr.count("linker command failed") == 1


def test_split_code_computes_what_the_source_says(clang):
    clang.write("k.cu", KERNELS)
    arguments = command("k.cu", "--cuda-device-only", "-S", "-o", "out/k.ptx")
    launch = clang.launch(*arguments, env=SPLIT)
    ptx = launch.result.files["k.ptx"]
    assert b"NVIDIA NVVM Compiler" in ptx
    assert launch.jobs["codegen"] > 1

    names = ["first", "second", "third"]
    launches = [Launch(name, [Pointer(number)]) for number, name in enumerate(names)]
    result = execute(ptx, launches, [struct.pack("<I", 99)] * 3)
    expected = [mix(1, 99), mix(2, 99) * 3 % 2**32, (mix(3, 99) + 7) % 2**32]
    assert [struct.unpack("<I", buffer)[0] for buffer in result.buffers] == expected

    # Neither kind of result is taken for the other.
    clang.check(*arguments)


def test_split_code_follows_the_floating_point_flags(clang):
    """1 + 2^-12 squared has a bit that only a fused operation keeps."""
    body = "x[0] = x[0] * x[0] - 1; x[1] *= 2;"
    clang.write("k.cu", f'extern "C" __global__ void k(float *x) {{ {body} }}')
    for flags, expected in [
        ([], (2**-11 + 2**-24, 2**-139)),
        (["-ffp-contract=off", "-fgpu-flush-denormals-to-zero"], (2**-11, 0)),
    ]:
        arguments = command("k.cu", "--cuda-device-only", "-S", "-o", "out/k.ptx", *flags)
        launch = clang.launch(*arguments, env=SPLIT)
        assert launch.jobs["codegen"] == 1
        buffer = struct.pack("<2f", 1 + 2**-12, 2**-140)
        result = execute(launch.result.files["k.ptx"], [Launch("k", [Pointer(0)])], [buffer])
        assert struct.unpack("<2f", result.buffers[0]) == expected


def test_split_code_has_all_that_the_host_registers(clang, recorder):
    clang.write("k.cu", BOTH + HIDDEN)
    launch = clang.launch(*command("k.cu", "-g", recorder, "-o", "out/program"), env=SPLIT)
    assert "cubin sm_80" in launch.explanation

    names = {call[2] for call in calls_of(clang) if call[0] in ("function", "variable")}
    symbols = cuobjdump(fatbin_of(launch.result.files["program"]), "--dump-elf-symbols").split()
    assert len(names) == 5
    assert names <= set(symbols)


def test_split_compiles_only_the_edited_kernel(clang):
    def launch():
        result = clang.launch(*arguments, env=SPLIT)
        return result, machine_code(fatbin_of(result.result.files["k.o"]))

    clang.write("k.cu", KERNELS)
    arguments = command("k.cu", "-c", "-o", "out/k.o", "--no-offload-new-driver")
    cold, before = launch()
    assert cold.jobs["codegen"] > 1
    assert ".entry third" in cuobjdump(fatbin_of(cold.result.files["k.o"]), "--dump-ptx")

    clang.edit("k.cu", "+ 7;", "+ 8;")
    edited, after = launch()
    assert (edited.jobs["codegen"], edited.ran_host_compiler) == (1, False)
    assert [name for name in before if before[name] != after[name]] == ["third"]

    clang.edit("k.cu", "__constant__", "// no code\n__constant__")
    assert launch()[0].jobs == {}


@pytest.mark.parametrize("flags", ["-O0", "-mllvm -nvptx-sched4reg"])
def test_split_keeps_clangs_code_for_what_ir_cannot_say(clang, flags):
    arguments = command("-Iinclude", "k.cu", "-c", "-o", "out/k.o", *flags.split())
    assert "is not split, because of -" in clang.check(*arguments, env=SPLIT).explanation
