"""Compiling by kernel: which kernels share a part, and that parts stay put."""

import re
import struct

import pytest

from harness import BUILD, ROOT, clang, toolkit_root
from harness.device_code import cuobjdump, machine_code
from harness.worker_client import Worker, toolkit_tools


@pytest.fixture
def parts(folder):
    """The texts into which a worker cuts a module."""
    with Worker(BUILD, folder, toolkit_tools(toolkit_root())) as worker:

        def split(module, arch="sm_80", **spec):
            result = worker.run("prepare", [module], arch=arch, split=True, **spec)
            assert result.status == "ok", result.message
            return [text.decode() for text in result.outputs]

        yield split


def kernel(name, body=""):
    return f"define ptx_kernel void @{name}(ptr %p) {{\n{body}\nret void\n}}\n"


def sharing(variable, space=0):
    body = f"store volatile ptr addrspace({space}) @v, ptr %p"
    return f"@v = {variable}\n" + kernel("a", body) + kernel("b", body) + kernel("c")


def grouping(texts):
    return sorted("".join(re.findall(r'@(\w+), !"kernel"', text)) for text in texts)


FUNCTION = "define internal void @f() noinline {\nstore volatile i8 0, ptr null\nret void\n}\n"
TOGETHER, APART = ["ab", "c"], ["a", "b", "c"]


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        pytest.param(sharing("internal global i32 0"), TOGETHER, id="mutable"),
        pytest.param(sharing("unnamed_addr constant i32 1"), TOGETHER, id="host-visible"),
        pytest.param(sharing("internal constant i32 1"), TOGETHER, id="address matters"),
        pytest.param(
            sharing("private unnamed_addr addrspace(4) constant i32 1", 4),
            TOGETHER,
            id="constant memory",
        ),
        pytest.param(sharing("private unnamed_addr constant i32 1"), APART, id="literal"),
        pytest.param(sharing("internal addrspace(3) global i32 undef", 3), APART, id="shared"),
        pytest.param(
            "@w = internal global i32 0\n"
            + sharing("private unnamed_addr constant [1 x ptr] [ptr @w]"),
            TOGETHER,
            id="mutable through a table",
        ),
        pytest.param(
            FUNCTION + kernel("a", "call void @f()") + kernel("b", "call void @f()") + kernel("c"),
            APART,
            id="callee",
        ),
        pytest.param(
            FUNCTION
            + kernel("a", "store ptr @f, ptr %p")
            + kernel("b", "%f = load ptr, ptr %p\ncall void %f()")
            + kernel("c"),
            TOGETHER,
            id="function pointer",
        ),
        pytest.param(
            "@v = global i32 1\n" + kernel("a") + kernel("b"), ["", "a", "b"], id="unused variable"
        ),
    ],
)
def test_kernels_that_share_state_stay_together(parts, module, expected):
    assert grouping(parts(module)) == expected


def test_constant_memory_is_in_one_part_only_where_nvvmd_joins_the_cubins(parts):
    module = "".join(
        f"@{name}_table = addrspace(4) global i32 1\n"
        + kernel(name, f"store ptr addrspace(4) @{name}_table, ptr %p")
        for name in "ab"
    )
    assert grouping(parts(module + kernel("c"))) == TOGETHER
    assert grouping(parts(module + kernel("c"), arch="sm_90")) == APART


def test_an_edit_moves_one_part(parts):
    def module(*sources, name):
        head = f'#line 1 "{name}"\nextern "C" __device__ int vprintf(const char *, const char *);\n'
        return clang(head + "\n".join(sources), "-fno-discard-value-names")

    first = '__global__ void first(int *p) { vprintf("one", 0); for (; *p; p++) *p = 1; }'
    edited = """struct Pair { short a, b; };
        __global__ void first(Pair *p) { vprintf("two", 0); vprintf("three", 0); p->b++; }"""
    second = """__global__ void second(float *p, int n) {
        vprintf("four", 0);
        while (n--) asm volatile("mov.f32 %0, 0f00000000;" : "=f"(p[n]));
    }"""
    before = parts(module(first, second, name="old.cu"))
    after = parts(module(edited, second, name="new.cu"))
    assert grouping(set(before) & set(after)) == ["_Z6secondPfi"]


def test_tiny_kernels_are_bundled_within_bounds_that_stay(parts):
    kernels = [kernel(f"k{i}", f"store i32 {i}, ptr %p") for i in range(400)]
    before = parts("".join(kernels))
    assert 400 / 16 < len(before) < 400 / 4
    assert parts("".join(reversed(kernels))) == before
    for changed in (kernels[1:], [*kernels, kernel("k17b")], [kernel("k0"), *kernels[1:]]):
        assert 1 <= len(set(parts("".join(changed))) - set(before)) <= 2


@pytest.mark.parametrize(
    "spec", [{"relocatable": True}, {"nvvm_options": ["-g"]}, {"backend": "llvm"}], ids=str
)
def test_what_could_not_be_joined_is_one_part(parts, spec):
    assert len(parts(kernel("a") + kernel("b"), **spec)) == 1


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_split_and_whole_have_the_same_kernels_and_variables(warm_daemon, arch):
    source = ROOT / "tests/sources/language.cu"
    module = clang(source, "-std=c++17", "-gline-tables-only")

    def contents(split):
        ptx = warm_daemon.compile(module, arch=arch, split=split).ok().output.decode()
        cubin = warm_daemon.compile(module, arch=arch, split=split, emit="cubin", report=True).ok()
        assert (cubin.get("parts", 1) > 1) == split
        kernels = {kernel["name"]: kernel.get("spill_stores") for kernel in cubin["kernels"]}
        return kernels, sorted(
            re.findall(r"^\.visible \.(?:global|const|entry) [^=(;]*", ptx, re.M)
        )

    assert contents(split=True) == contents(split=False)


PIECES = """
    extern "C" __device__ int vprintf(const char *, const char *);
    __device__ int count = 3, *where = &count, zeros[5];
    __device__ long others[3] = {1, 2, 3}, total;
    __constant__ short table[4] = {7, 8, 9};
    static __device__ __attribute__((noinline)) int deep(int *p) {
        volatile int own[20];
        own[*p] = 1;
        return own[p[1]];
    }
    #define KERNEL extern "C" __global__ void
    KERNEL first(int *p) { zeros[*p] = count++ + *where; vprintf("first", 0); }
    KERNEL second(int *p) { total += others[*p] + table[p[1]]; vprintf("second", 0); }
    KERNEL third(int *p) { *p = deep(p); }
    KERNEL fourth(float *p) { *p /= p[1]; }
    KERNEL fifth(float *p, int i) {
        __shared__ float tile[33];
        tile[i] = *p / 3.3f;
        __syncthreads();
        if (p[threadIdx.x] > 0)
            *p = __nvvm_shfl_sync_down_f32(-1, tile[i + 1], 1, 31);
    }
"""


def meaning_of(cubin):
    """Its attributes, relocations and variables, with names for the numbers of symbols."""
    dump = cuobjdump(cubin, "-elf")
    symbols = re.findall(r"^ *(0x\w+) +\S+ +(\S+) +(0x\w+) +(\S+) +\S+ +(\S+)$", dump, re.M)
    names = {number: name for number, *_, name in symbols}
    dump = re.sub(
        r"((?:PARAM_CBANK|MAX_STACK_SIZE)\s+\S+\s+\S+\s+Value:\s+)(\w+)",
        lambda m: m[1] + names[m[2]],
        dump,
    )
    facts = re.findall(r"Attribute:\s+(\w+)\s+Format.*\s+Value:(.*)", dump)
    facts += re.findall(r"^0x\w+ +(\S+) +(R_CUDA\w+)", dump, re.M)
    facts += [symbol[1:] for symbol in symbols]
    numbering = r"\(0x\w+\)|(?<=internal_)\d+|(\$\d+)+"
    return sorted(re.sub(numbering, "", " ".join(fact)) for fact in facts)


@pytest.mark.parametrize("arch", ["sm_75", "sm_86"])
def test_joined_cubins_equal_what_ptxas_makes_of_the_whole(warm_daemon, arch):
    module = clang(PIECES)
    meta = {"arch": arch, "emit": "cubin"}
    joined = warm_daemon.compile(module, split=True, **meta).ok()
    ptx = warm_daemon.compile(module, arch=arch, split=True).ok().output
    options = ["--position-independent-code=false"]
    whole = warm_daemon.compile(ptx, ptxas_options=options, **meta).ok().output

    assert joined["parts"] == 5
    assert joined.output != whole
    assert meaning_of(joined.output) == meaning_of(whole)
    assert "vprintf R_CUDA_ABS47_34" in meaning_of(whole)
    assert struct.pack("<3q", 1, 2, 3) in joined.output

    def code(cubin):
        return re.sub(r"(\$\d+)+", "", str(sorted(machine_code(cubin).items())))

    assert code(joined.output) == code(whole)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("flags", [[], ["-gline-tables-only"]], ids=str)
def test_a_shuffle_that_may_diverge_costs_no_more_in_a_part(warm_daemon, arch, flags):
    module = clang(PIECES, *flags)
    whole, split = (
        warm_daemon.compile(module, arch=arch, emit="cubin", split=on, report=True).ok()
        for on in (False, True)
    )
    assert machine_code(split.output)["fifth"] == machine_code(whole.output)["fifth"]
    assert len(split["kernels"]) == 5
    assert (b".debug_line" in split.output) == bool(flags)


@pytest.mark.parametrize("options", [["-e", "a"], ["--entry=b"], ["-c"], ["-ewp"]], ids=" ".join)
def test_ptxas_options_for_a_whole_module_mean_the_same_with_split(warm_daemon, options):
    request = {"arch": "sm_90", "emit": "cubin", "ptxas_options": options}
    whole, split = (
        warm_daemon.compile(kernel("a") + kernel("b"), split=split, **request).ok()
        for split in (False, True)
    )
    assert split.output == whole.output
