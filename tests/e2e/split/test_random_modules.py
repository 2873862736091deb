"""
Random modules, split against whole: what their PTX computes, and what their cubins hold. The cubins
are read here by NVIDIA's tools, and not as the worker's own check reads them.
SPLIT_SEEDS=N runs more of them.
"""

import os
import random
import re
import struct

import pytest

from harness.device_code import constants_read, cuobjdump, machine_code
from harness.executor import Launch, Pointer, execute
from harness.parts import UNOPTIMISED, clang_with_ballast

SEEDS = int(os.environ.get("SPLIT_SEEDS", "4"))
ARCHS = ["sm_80", "sm_90", "sm_120"]
THREADS, KERNELS, OF_EACH = 4, 5, 3
FRONT_END_FLAGS = [(), UNOPTIMISED, (), ("-gline-tables-only",), ("-fgpu-flush-denormals-to-zero",)]
# Those that protocol/tool_options.c holds to suit parts. Every other seed takes a third of them.
OPTIONS_FOR_PARTS = [
    """-allow-expensive-optimizations=false -dlcm=cg -dscm=wt -m64 -maxrregcount=40 -O2 -v
    -opt-fp-atomics -regUsageLevel=2 -suppress-stack-size-warning -warn-double-usage""",
    """-annotate -fmad=false -flcm=cg -fscm=cs -make-errors-visible-at-exit -no-bb-merge -O1
    -ret-end -suppress-async-bulk-multicast-advisory-warning -split-compile=2 -Werror""",
    """-disable-optimizer-consts -legacy-bar-warp-wide-behavior -lineinfo -maxntid=128
    -minnctapersm=2 -override-directive-values --regAllocOptLevel=2 -suppress-double-demote-warning
    -suppress-sparse-mma-advisory-info -w -warn-lmem-usage -warn-spills""",
]

# Each # is a number below OF_EACH. The values tell the constants apart.
DECLARATIONS = """
    __constant__ int constant# = 7000 + #;
    __constant__ int constants#[4] = {1, 2, 3, 4 + #};
    __device__ int global# = 10 + #, *pointer# = &global#;
    __device__ __attribute__((aligned(16))) char bytes#[5 + #];
    static __device__ int hidden# = 20;
    static __device__ const int table#[4] = {5, 6, 7, 8 + #};
    static __shared__ int tile#[8 + 4 * #];
    static __device__ int plain#(int x) { return 3 * x + #; }
    static __device__ __attribute__((noinline)) int called#(int x) { return x * x + #; }
    static __device__ __attribute__((noinline)) int tiled#(int x) {
        tile#[threadIdx.x] = x; __syncthreads(); x = tile#[x & 3]; __syncthreads(); return x;
    }
    static __device__ __attribute__((noinline)) int stacked#(int x) {
        volatile int own[8 + #] = {1, 2, 3, 4}; return own[x & 3];
    }
    static __device__ int apply#(int (*f)(int), int x) { return f(x); }
    __device__ int (*hook#)(int) = plain#;
"""
# A weight, and a statement. Those that tie kernels together are rarer, so that there are parts.
STATEMENTS = [
    (2, "x += constant#;"),
    (1, "x += constants#[x & 3];"),
    (1, "if (first) global# += x;"),
    (1, "if (first) x += *pointer#;"),
    (1, "if (first) x += ++bytes#[x & 3];"),
    (1, "if (first) x += hidden#++;"),
    (3, "x += table#[x & 3];"),
    (3, "x += plain#(x);"),
    (3, "x += called#(x);"),
    (3, "x += tiled#(x);"),
    (3, "x += stacked#(x);"),
    (2, "x += apply#(plain#, x);"),
    (1, "if (first) hook# = x & 1 ? called# : stacked#;"),
    (1, "if (first) x += hook#(x);"),
    (3, 'if (first) { int shown = x; vprintf("%d #\\n", &shown); }'),
    (2, "{ extern __shared__ int dynamic[]; dynamic[threadIdx.x] = x; __syncthreads();"
        " x += dynamic[x & 3]; __syncthreads(); }"),
    (2, "x += (int)(1000.0f / (float)((x & 63) + 1 + #));"),
    (2, "x += __nvvm_shfl_sync_bfly_i32(15, x, 1, 31);"),
    (2, "switch (x & 7) { case 0: x += 9; break; case 1: x *= 3; break; case 2: x ^= p[5]; break;"
        " case 3: x -= p[6]; break; case 5: x = p[7] * x; }"),
]  # fmt: skip
MAY_DIFFER = "constant|global|pointer|bytes|hidden|table|hook|vprintf|apply|called|stacked|tiled"


def random_source(choose):
    source = "".join(DECLARATIONS.replace("#", str(i)) for i in range(OF_EACH))
    weights, statements = zip(*STATEMENTS, strict=True)
    for i in range(KERNELS):
        chosen = choose.choices(statements, weights, k=choose.randint(1, 4))
        body = "\n".join(text.replace("#", str(choose.randrange(OF_EACH))) for text in chosen)
        source += f"""KERNEL k{i}(int *p) {{
            bool first = threadIdx.x == 0;
            int x = p[threadIdx.x];
            {body}
            p[threadIdx.x] = x;
        }}\n"""
    return source


def outcome(ptx):
    """Every kernel runs twice, so that each sees what the others have left."""
    shape = {"block": (THREADS, 1, 1), "shared": 4 * THREADS}
    launches = [Launch(f"k{i % KERNELS}", [Pointer(0)], **shape) for i in range(2 * KERNELS)]
    variables = {f"{name}{i}": None for name in ("global", "bytes") for i in range(OF_EACH)}
    result = execute(ptx, launches, [struct.pack("<8i", *range(1, 9))], variables)
    return result.buffers, result.variables, result.printed


def global_symbols(cubin):
    symbols = cuobjdump(cubin, "--dump-elf-symbols")
    return sorted(re.findall(r"(STT_OBJECT|STT_FUNC) +STB_GLOBAL .* (\w+)$", symbols, re.M))


def takes_addresses(source):
    return "? called" in source


def compare_cubins(whole, split, source):
    code = [machine_code(reply.output) for reply in (whole, split)]
    constants = constants_read(split.output, code[1])
    assert global_symbols(split.output) == global_symbols(whole.output)
    for theirs, ours in zip(whole["kernels"], split["kernels"], strict=True):
        name = ours["name"]
        body = source.split(f"KERNEL {name}")[1].split("KERNEL")[0]
        # Any kernel's dynamic shared memory makes ptxas round up that of all in its module.
        shared = [-(-kernel.get("shared", 0) // 16) for kernel in (theirs, ours)]
        assert (name, shared[1]) == (theirs["name"], shared[0])
        # A callee whose address is taken saves registers, and a part may need fewer saved.
        assert ours.get("stack") == theirs.get("stack") or takes_addresses(source), name
        wanted = {7000 + int(number) for number in re.findall(r"constant(\d)", body)}
        assert {value for value in constants[name] if value >= 7000} == wanted, name
        # In a part, an address is in the instruction, a constant has another place, and ptxas
        # may give a callee other registers.
        if not re.search(MAY_DIFFER, body):
            assert code[1][name] == code[0][name], name
            assert ours["registers"] == theirs["registers"]


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_split_equals_whole(warm_daemon, seed, arch):
    source = random_source(random.Random(f"{seed} {arch}"))
    flags = FRONT_END_FLAGS[(seed + ARCHS.index(arch)) % len(FRONT_END_FLAGS)]
    module = clang_with_ballast(source, "-fwrapv", *flags)
    options = OPTIONS_FOR_PARTS[(seed // 2 + ARCHS.index(arch)) % 3].split() * (seed % 2)

    def compile_both(**request):
        request |= {"arch": arch, "backend": "nvvm", "ptxas_options": options}
        return [warm_daemon.compile(module, split=on, **request).ok() for on in (False, True)]

    whole, split = compile_both()
    assert outcome(split.output) == outcome(whole.output)

    whole, split = compile_both(emit="cubin", report=True, explain=True)
    compare_cubins(whole, split, source)
    has_lines = "-gline-tables-only" in flags or "-lineinfo" in options
    refusals = [part["value"] for part in split["explain"] if "not joined" in part["value"]]
    assert split["parts"] > 1
    # From sm_100, nvlink may give a kernel the frames of functions that it never calls.
    if arch == "sm_120" and takes_addresses(source):
        refusals = [text for text in refusals if "bytes of stack" not in text]
    assert bool(refusals) == (has_lines and arch == "sm_80"), refusals
