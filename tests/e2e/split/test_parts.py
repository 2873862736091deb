"""Compiling by kernel: which kernels share a part, and that parts stay put."""

import re

import pytest

from harness import BUILD, toolkit_root
from harness.executor import Launch, Pointer, execute
from harness.parts import UNOPTIMISED, clang_with_ballast, with_ballast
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
    return sorted("".join(sorted(re.findall(r'@(\w+), !"kernel"', text))) for text in texts)


FUNCTION = "define internal i8 @f() noinline {\nstore volatile i8 0, ptr null\nret i8 0\n}\n"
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
        pytest.param(
            sharing("private unnamed_addr constant [4096 x i8] zeroinitializer"),
            TOGETHER,
            id="large table",
        ),
        pytest.param(
            "@w = private unnamed_addr constant [4096 x i8] zeroinitializer\n"
            + sharing("private unnamed_addr constant [1 x ptr] [ptr @w]"),
            TOGETHER,
            id="large through a table",
        ),
        pytest.param(
            "@v = global i32 1\n"
            + kernel("a", "store i32 2, ptr @v")
            + kernel("b", 'call void asm sideeffect "st.global.u32 [v], 3;", ""()')
            + kernel("c"),
            TOGETHER,
            id="named in inline PTX",
        ),
        pytest.param(sharing("internal addrspace(3) global i32 undef", 3), APART, id="shared"),
        pytest.param(
            "@w = internal global i32 0\n"
            + sharing("private unnamed_addr constant [1 x ptr] [ptr @w]"),
            TOGETHER,
            id="mutable through a table",
        ),
        pytest.param(
            FUNCTION + kernel("a", "call i8 @f()") + kernel("b", "call i8 @f()") + kernel("c"),
            APART,
            id="callee",
        ),
        pytest.param(
            FUNCTION
            + kernel("a", "store ptr @f, ptr %p")
            + kernel("b", "%f = load ptr, ptr %p\ncall i8 %f()")
            + kernel("c"),
            TOGETHER,
            id="function pointer",
        ),
        pytest.param(
            "@v = global i32 1\n" + kernel("a") + kernel("b"), ["a", "b"], id="unused variable"
        ),
    ],
)
def test_kernels_that_share_state_stay_together(parts, module, expected):
    assert [group for group in grouping(parts(with_ballast(module))) if group] == expected


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
def test_one_part_has_all_constant_memory(parts, arch):
    module = "".join(
        f"@{name}_table = addrspace(4) global i32 1\n"
        + kernel(name, f"store ptr addrspace(4) @{name}_table, ptr %p")
        for name in "ab"
    )
    assert grouping(parts(with_ballast(module + kernel("c")), arch=arch)) == TOGETHER


FOLDING = """
    static __device__ int twice(int x) { return 2 * x; }
    static __device__ int next(int x) { return x + 1; }
    static __device__ int apply(int (*f)(int), int x) { return f(x); }
    struct Shape { virtual __device__ int area(int x) const { return x * x; } };
    template <int n> struct Tag {};
    template <int n> inline constexpr Tag<n> constant;
    template <int n> static __device__ int read(const Tag<n> &) { return n; }
    __device__ int (*chosen)(int);

    KERNEL a(int *p) { constexpr auto f = twice; p[0] = f(3) + read(constant<1>); }
    KERNEL b(int *p) { p[1] = apply(twice, 4) + read(constant<1>); }
    KERNEL c(int *p) { Shape shape, &some = shape; p[2] = some.area(5) + apply(next, 0); }
    KERNEL d(int *p) { chosen = p[0] ? next : twice; }
    KERNEL e(int *p) { p[3] = chosen(40); }
"""


@pytest.mark.parametrize("flags", [UNOPTIMISED, ["-O0"]], ids=" ".join)
def test_an_address_that_folds_away_ties_nothing(parts, warm_daemon, flags):
    module = clang_with_ballast(FOLDING, *flags)
    assert [group for group in grouping(parts(module)) if group] == ["a", "b", "c", "de"]

    request = {"split": True, "backend": "nvvm"}
    ptx = warm_daemon.compile(module, **request).ok().output
    (numbers,) = execute(ptx, [Launch(name, [Pointer(0)]) for name in "abcde"], [bytes(16)]).buffers
    assert list(memoryview(numbers).cast("i")) == [7, 9, 26, 41]
    warm_daemon.compile(module, emit="cubin", **request).ok()


def test_a_large_table_is_in_the_cubin_once(warm_daemon):
    source = f"static __device__ const int table[] = {{{str(list(range(9000)))[1:-1]}}};\n"
    source += "".join(f"KERNEL k{i}(int *p) {{ *p = table[p[{i}]]; }}\n" for i in range(4))
    cubin = warm_daemon.compile(clang_with_ballast(source), emit="cubin", split=True).ok().output
    assert 36_000 < len(cubin) < 2 * 36_000


@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_flushing_denormals_does_not_stop_a_split(warm_daemon, arch):
    source = "KERNEL a(float *p) { p[0] *= p[1]; } KERNEL b(float *p) { p[2] *= p[3]; }"
    module = clang_with_ballast(source, "-fgpu-flush-denormals-to-zero")
    reply = warm_daemon.compile(module, arch=arch, split=True).ok()
    assert (reply["parts"], reply["backend"]) == (2, "nvvm")

    launches = [Launch(name, [Pointer(0)]) for name in "ab"]
    denormal, two = b"\1\0\0\0", b"\0\0\0\x40"
    (products,) = execute(reply.output, launches, [(denormal + two) * 2]).buffers
    assert products == (bytes(4) + two) * 2


def test_an_edit_moves_one_part(parts):
    def module(*sources, name):
        head = f'#line 1 "{name}"\n'
        return clang_with_ballast(head + "\n".join(sources), "-fno-discard-value-names")

    first = 'KERNEL first(int *p) { vprintf("one", 0); for (; *p; p++) *p = 1; }'
    edited = """struct Pair { short a, b; };
        KERNEL first(Pair *p) { vprintf("two", 0); vprintf("three", 0); p->b++; }"""
    second = """KERNEL second(float *p, int n) {
        vprintf("four", 0);
        while (n--) asm volatile("mov.f32 %0, 0f00000000;" : "=f"(p[n]));
    }"""
    before = parts(module(first, second, name="old.cu"))
    after = parts(module(edited, second, name="new.cu"))
    assert grouping(set(before) & set(after)) == ["second"]


def test_tiny_kernels_are_bundled_within_bounds_that_stay(parts):
    kernels = [kernel(f"k{i}", f"store i32 {i}, ptr %p") for i in range(2000)]
    before = parts("".join(kernels))
    assert 2000 / 200 < len(before) < 2000 / 50
    assert parts("".join(reversed(kernels))) == before
    for changed in (kernels[1:], [*kernels, kernel("k17b")], [kernel("k0"), *kernels[1:]]):
        assert 1 <= len(set(parts("".join(changed))) - set(before)) <= 3
    assert len(parts("".join(kernels[:20]))) == 1


def test_parts_are_few_where_each_would_repeat_much_code(parts):
    def module(callee):
        body = "store volatile i8 0, ptr %p\n" * 1000
        text = "".join(kernel(f"k{i}", f"call void @f{callee(i)}(ptr %p)") for i in range(30))
        return text + "".join(
            f"define internal void @f{i}(ptr %p) noinline {{\n{body}ret void\n}}\n"
            for i in range(30)
        )

    assert len(parts(module(lambda i: 0))) * 3 < len(parts(module(lambda i: i)))


@pytest.mark.parametrize(
    "spec", [{"relocatable": True}, {"nvvm_options": ["-g"]}, {"backend": "llvm"}], ids=str
)
def test_what_could_not_be_joined_is_one_part(parts, spec):
    assert len(parts(with_ballast(kernel("a") + kernel("b")), **spec)) == 1
