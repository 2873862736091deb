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
    BACKENDS,
    FAULTS,
    ROUTES,
    assembled,
    assert_it_computes,
    comment,
    fault,
    faults_with,
    is_excused,
    run_kernel,
)

ARCHS = pytest.mark.parametrize("arch", ["sm_80", "sm_100"])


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


OTHER_CALLERS = {
    "direct": "%first = call i32 @get(ptr %pair)",
    "indirect": """%slot = alloca ptr  store ptr @get, ptr %slot  %callee = load ptr, ptr %slot
        %first = call i32 %callee(ptr %pair)""",
    "many": "call i32 @get(ptr %p)\n" * 1100 + "%first = call i32 @get(ptr %pair)",
}


@ROUTES
@pytest.mark.parametrize("way", OTHER_CALLERS)
def test_a_sum_with_a_member_that_a_callee_loads_keeps_its_shift(warm_daemon, way, route):
    text = fault("shift-of-a-sum-with-a-member.ll")
    text = text.replace("%first = load i32, ptr %pair", OTHER_CALLERS[way])
    text = text.replace("load i32, ptr %third", "call i32 @get(ptr %third)")
    text += "define internal i32 @get(ptr %from) { %x = load i32, ptr %from  ret i32 %x }"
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
