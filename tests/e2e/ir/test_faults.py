"""
Each input in faults/ is compiled by every route, assembled, and executed. harness/faults.py reads
from its comments what is right. A file that says nothing there has a test of its own below.
"""

import itertools
import re
import struct

import pytest

from harness import clang
from harness.executor import Fault, Launch, Pointer, execute
from harness.faults import (
    FAULTS,
    assert_it_computes,
    comment,
    fault,
    faults_with,
    is_excused,
    run_kernel,
)

BACKENDS = ["nvvm", "llvm"]
ARCHS = pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
ROUTES = pytest.mark.parametrize(
    "route",
    [{"backend": backend, "arch": arch} for backend in BACKENDS for arch in ("sm_80", "sm_100")],
    ids=lambda route: "-".join(route.values()),
)


def assembled(daemon, *modules, **meta):
    """The PTX, once ptxas has taken it."""
    daemon.compile(*modules, emit="cubin", **meta).ok()
    return daemon.compile(*modules, **meta).ok().output.decode()


@ROUTES
@pytest.mark.parametrize("name", faults_with("(?:expect|ptx)"))
def test_the_kernel_computes_what_it_says(warm_daemon, name, route):
    text = fault(name)
    if is_excused(text, warm_daemon.compile(text, **route)):
        return

    ptx = assembled(warm_daemon, text, **route)
    assert re.search(comment(text, "ptx"), ptx, re.DOTALL)
    if comment(text, "expect"):
        assert_it_computes(text, ptx)


@ROUTES
def test_endless_recursion_does_not_end(warm_daemon, route):
    ptx = assembled(warm_daemon, fault("endless-recursion.ll"), **route)
    assert run_kernel(ptx, [2**64 - 6])[0] == 5
    with pytest.raises(Fault, match=r"^(steps|stack)"):
        run_kernel(ptx, [1], steps=10**4)


@ROUTES
def test_a_virtual_call_takes_a_small_structure(warm_daemon, route):
    module = clang(FAULTS / "virtual-call-small-struct.cu", headers=True)
    launches = [Launch("make", [Pointer(0)]), Launch("k", [Pointer(0), Pointer(1, 1), Pointer(2)])]
    ptx = assembled(warm_daemon, module, **route)
    assert execute(ptx, launches, [bytes(8), b"\1\2\3\4", bytes(4)]).buffers[2] == b"\2\0\0\0"


def linked(daemon, caller, callee, arch):
    """The PTX of two objects by each pair of back ends, once they have linked."""
    for backends in itertools.product(BACKENDS, repeat=2):
        parts = [
            daemon.compile(module, arch=arch, backend=backend, relocatable=True).ok().output
            for module, backend in zip((caller, callee), backends, strict=True)
        ]
        daemon.compile(*parts, arch=arch, emit="cubin").ok()
        yield [part.decode() for part in parts]


@ARCHS
def test_objects_of_both_back_ends_pass_halves_to_each_other(warm_daemon, arch):
    arguments = [struct.pack("<H", bits) for bits in (0x3C00, 0x1111, 0x2222)]
    for ptx in linked(warm_daemon, fault("half-caller.ll"), fault("half-callee.ll"), arch):
        assert run_kernel(ptx, arguments=arguments)[0] == 0x2222_4400


@ARCHS
def test_a_wide_result_crosses_objects(warm_daemon, arch):
    caller = """declare <32 x double> @ramp(double)
        define ptx_kernel void @k(ptr %p) {
          %v = call <32 x double> @ramp(double 2.0)
          store <32 x double> %v, ptr %p, align 8
          ret void
        }"""
    for ptx in linked(warm_daemon, caller, fault("wide-result.ll"), arch):
        assert run_kernel(ptx, [1] * 32)[:32] == [0] * 31 + [0x4000 << 48]


def two_words(kind, cast="bitcast", place="%p"):
    return f"""%next = getelementptr inbounds i64, ptr {place}, i64 1
        %a = load {kind}, ptr {place}, align 16
        %b = load {kind}, ptr %next
        %x = {cast} {kind} %a to i64
        %y = {cast} {kind} %b to i64"""


def two_halves(kind):
    return f"""%whole = load {kind}, ptr %p, align 16
        %pair = bitcast {kind} %whole to <2 x i64>
        %x = extractelement <2 x i64> %pair, i32 0
        %y = extractelement <2 x i64> %pair, i32 1"""


WORDS = {
    "i64": two_words("i64"),
    "parameter": two_words("i64", place="%given"),
    "double": two_words("double"),
    "ptr": two_words("ptr", "ptrtoint"),
    "vector": two_halves("<2 x i64>"),
    "doubles": two_halves("<2 x double>"),
    "i128": two_halves("i128"),
}


@ROUTES
@pytest.mark.parametrize("kind", WORDS)
def test_a_sum_with_the_low_half_of_a_word_keeps_its_shift(warm_daemon, kind, route):
    text = f"""define ptx_kernel void @k(ptr %p, ptr byval([2 x i64]) align 16 %given) {{
          {WORDS[kind]}
          %third = getelementptr inbounds i64, ptr %p, i64 2
          %fourth = getelementptr inbounds i64, ptr %p, i64 3
          %word = load i32, ptr %third
          %small = lshr i32 %word, 20
          %low = trunc i64 %x to i32
          %sum = add i32 %small, %low
          %shifted = ashr i32 %sum, 7
          store i32 %shifted, ptr %third
          store i64 %y, ptr %fourth
          ret void
        }}"""
    ptx = assembled(warm_daemon, text, **route)
    got = run_kernel(ptx, [0x1000, 5, 0x8000_0000], [struct.pack("<2Q", 0x1000, 5)])
    assert got[2:4] == [0x30, 5]


@ROUTES
@pytest.mark.parametrize("kind", ["half", "float", "double", "<2 x double>"])
def test_a_choice_between_zeros_keeps_the_sign(warm_daemon, kind, route):
    sign = 1 << {"half": 15, "float": 31}.get(kind, 63)
    tests = ["ogt", "oge", "olt", "ole", "ugt", "uge", "ult", "ule"]
    cases = [*itertools.product(tests, [0, sign], [0, sign], [1, -1], [1, -1])]
    for batch in (cases[:64], cases[64:]):
        lines, given, expected = [], [], []
        for i, (test, x, zero, operands, arms) in enumerate(batch):
            constant = "-0.0" if zero else "0.0"
            is_vector = "x" in kind
            pair = [f"%x{i}", f"splat (double {constant})" if is_vector else constant]
            lines += [
                f"%p{i} = getelementptr i128, ptr %p, i64 {i}",
                f"%x{i} = load {kind}, ptr %p{i}",
                f"%c{i} = fcmp {test} {kind} {', '.join(pair[::operands])}",
                f"%y{i} = select {'<2 x i1>' if is_vector else 'i1'} %c{i}, "
                + ", ".join(f"{kind} {arm}" for arm in pair[::arms]),
                f"store {kind} %y{i}, ptr %p{i}",
            ]
            given += [x, 0]
            expected.append([x, zero][::arms][not test.endswith("e")])
        text = "\n".join(["define ptx_kernel void @k(ptr %p) {", *lines, "ret void", "}"])
        assert run_kernel(assembled(warm_daemon, text, **route), given)[::2] == expected


@ROUTES
@pytest.mark.parametrize(
    "choice",
    [
        """%below = fcmp olt float %x, 0.0
           br i1 %below, label %keep, label %join
         keep: br label %join
         join: %y = phi float [%x, %keep], [0.0, %0]""",
        """%slot = alloca float
           store float %x, ptr %slot
           %above = fcmp uge float %x, 0.0
           br i1 %above, label %clear, label %join
         clear: store float 0.0, ptr %slot
           br label %join
         join: %y = load float, ptr %slot""",
        "%y = call float @lesser(float %x, float 0.0)",
        """%below = fcmp olt float %x, 0.0
           %y = call float @choose(i1 %below, float %x, float 0.0)""",
    ],
    ids=["branch", "variable", "zero-passed", "comparison-passed"],
)
def test_a_choice_between_zeros_may_appear_late(warm_daemon, choice, route):
    text = f"""define internal float @choose(i1 %first, float %a, float %b) {{
          %r = select i1 %first, float %a, float %b
          ret float %r
        }}
        define internal float @lesser(float %a, float %b) {{
          %below = fcmp olt float %a, %b
          %r = select i1 %below, float %a, float %b
          ret float %r
        }}
        define ptx_kernel void @k(ptr %p) {{
          %x = load float, ptr %p
          {choice}
          store float %y, ptr %p
          ret void
        }}"""
    assert run_kernel(assembled(warm_daemon, text, **route), [0x8000_0000])[0] == 0


NEGATED_FLAGS = {
    "variable": """store i32 %flag, ptr %slot
        %kept = load i32, ptr %slot
        %index = sub i32 0, %kept""",
    "member": """%member = getelementptr i32, ptr %pair, i32 1
        store i32 %flag, ptr %member
        %kept = load i32, ptr %member
        %index = sub i32 0, %kept""",
    "update": """%clear = xor i32 %flag, 1
        store i32 %clear, ptr %slot
        %kept = load i32, ptr %slot
        %less = add i32 %kept, -1
        store i32 %less, ptr %slot
        %index = load i32, ptr %slot""",
    "argument": "%index = call i32 @negate(i32 %flag)",
    "result": """%kept = call i32 @widen(i1 %is_set)
        %index = sub i32 0, %kept""",
    "branch": """br i1 %is_set, label %set, label %join
        set: br label %join
        join: %index = phi i32 [-1, %set], [0, %0]""",
    "assignment": """store i32 0, ptr %slot
        br i1 %is_set, label %set, label %join
        set: store i32 -1, ptr %slot
        br label %join
        join: %index = load i32, ptr %slot""",
}


@ROUTES
@pytest.mark.parametrize("way", NEGATED_FLAGS)
def test_an_index_may_become_a_negated_flag_late(warm_daemon, way, route):
    text = fault("negated-flag-as-two-indexes.ll")
    text = text.replace("%x = load", "%slot = alloca i32 %pair = alloca [2 x i32] %x = load")
    text = text.replace("%index = sub i32 0, %flag", NEGATED_FLAGS[way])
    text += """define internal i32 @negate(i32 %x) { %r = sub i32 0, %x  ret i32 %r }
        define internal i32 @widen(i1 %x) { %r = zext i1 %x to i32  ret i32 %r }"""
    assert_it_computes(text, assembled(warm_daemon, text, **route))


@pytest.mark.parametrize("reason", ["call", "size"])
def test_a_result_may_become_an_argument_late(warm_daemon, reason):
    """The function is not `noinline`, and libNVVM has another reason not to inline it."""
    text = fault("call-that-returns-its-argument.ll").replace(") noinline {", ") {")
    ending = "%slot = alloca i16  store i16 %p2, ptr %slot  %r = load i16, ptr %slot  ret i16 %r"
    if reason == "call":
        text = text.replace("i16 %2)\n", "i16 %2) noinline\n")
    else:
        ending = "store volatile i32 0, ptr addrspace(1) @sink\n" * 20000 + ending
        text += "@sink = addrspace(1) global i32 0  @kept = addrspace(1) global ptr @v23"
    text = text.replace("ret i16 %p2", ending)
    ptx = warm_daemon.compile(text, backend="nvvm", arch="sm_80").ok().output.decode()
    assert_it_computes(text, ptx)


@ROUTES
def test_two_strides_may_meet_late(warm_daemon, route):
    text = fault("one-index-at-two-strides.ll").replace(
        "%word = getelementptr inbounds i32, ptr %table, i64 %wide",
        """%slot = alloca ptr
        store ptr %table, ptr %slot
        %kept = load ptr, ptr %slot
        %word = call ptr @word_at(ptr %kept, i32 %i)""",
    )
    text += """define internal ptr @word_at(ptr %words, i32 %i) {
          %wide = zext i32 %i to i64
          %at = getelementptr inbounds i32, ptr %words, i64 %wide
          ret ptr %at
        }"""
    assert_it_computes(text, assembled(warm_daemon, text, **route))


@ROUTES
@pytest.mark.parametrize(
    ("kind", "x", "step"), [("i8", 127, 1), ("i16", 32767, 1), ("i32", 2**31 + 1, 2 - 2**31)]
)
def test_an_index_may_wrap(warm_daemon, kind, x, step, route):
    text = f"""define ptx_kernel void @k(ptr %p, {kind} %x, {kind} %rounds, i64 %offset) {{
          %base = getelementptr i8, ptr %p, i64 %offset
          br label %round
        round:
          %i = phi {kind} [0, %0], [%next, %round]
          %y = xor {kind} %x, %i
          %sum = add {kind} %y, {step}
          %index = sext {kind} %sum to i64
          %pair = getelementptr inbounds [2 x i64], ptr %base, i64 %index
          %second = getelementptr inbounds i64, ptr %pair, i64 1
          %a = load i64, ptr %pair
          %b = load i16, ptr %second
          %next = add {kind} %i, 1
          %is_last = icmp eq {kind} %next, %rounds
          br i1 %is_last, label %end, label %round
        end:
          %other = getelementptr i64, ptr %p, i64 1
          store i64 %a, ptr %p
          store i16 %b, ptr %other
          ret void
        }}"""
    size = int(kind[1:]) // 8
    index = int.from_bytes(((x + step) % 256**size).to_bytes(size, "little"), "little", signed=True)
    arguments = [n.to_bytes(size, "little") for n in (x, 1)] + [struct.pack("q", 16 - 16 * index)]
    ptx = assembled(warm_daemon, text, **route)
    assert run_kernel(ptx, [0, 0, 7, 8], arguments)[:2] == [7, 8]


DESCENDING_INDEXES = {
    "factor": "%down = mul nsw i32 %x, -3  %index = add nsw i32 %down, 20",
    "factor-passed": "%down = call i32 @times(i32 %x, i32 -3)  %index = add nsw i32 %down, 20",
    "factor-of-a-negation": """%ones = call i32 @llvm.ctpop(i32 %x)
        %minus = sub i32 0, %ones
        %down = mul i32 %minus, 3
        %index = add i32 %down, 20""",
    "factor-of-a-long": """%high = shl i32 %x, 28
        %signed = ashr i32 %high, 28
        %long = sext i32 %signed to i64
        %down = mul i64 %long, -3
        %place = add i64 %down, 20
        %index = trunc i64 %place to i32""",
    "product-subtracted": "%up = mul i32 %small, 3  %index = sub i32 20, %up",
    "product-returned": "%up = call i32 @times(i32 3, i32 %small)  %index = sub i32 20, %up",
    "sum-subtracted": "%up = mul i32 %small, 3  %more = add i32 %up, 1  %index = sub i32 21, %more",
    "subtracted-often": """%once = sub i32 20, %small
        %twice = sub i32 %once, %small
        %index = sub i32 %twice, %small""",
    "subtracted-in-a-loop": """br label %round
        round: %i = phi i32 [0, %0], [%next, %round]
        %before = phi i32 [20, %0], [%index, %round]
        %index = sub i32 %before, %small
        %next = add i32 %i, 1
        %is_last = icmp eq i32 %next, 3
        br i1 %is_last, label %end, label %round
        end:""",
}


@ROUTES
@pytest.mark.parametrize("way", DESCENDING_INDEXES)
def test_a_store_at_a_descending_index_reaches_its_neighbour(warm_daemon, way, route):
    """Before sm_100, libNVVM takes p[20 - 3 * x] and p[17] to be apart."""
    text = f"""define internal i32 @times(i32 %a, i32 %b) {{ %r = mul nsw i32 %a, %b  ret i32 %r }}
        define ptx_kernel void @k(ptr %p) {{
          %x = load i32, ptr %p
          %small = and i32 %x, 7
          {DESCENDING_INDEXES[way]}
          %fixed = getelementptr i64, ptr %p, i64 17
          %chosen = getelementptr i64, ptr %p, i32 %index
          store i64 5, ptr %fixed
          store i64 7, ptr %chosen
          %found = load i64, ptr %fixed
          store i64 %found, ptr %p
          ret void
        }}"""
    assert run_kernel(assembled(warm_daemon, text, **route), [1])[0] == 7
