"""Floating point is as exact as the IR says: fusing, rounding, signs and approximations."""

import math
import operator
import re
import struct
from fractions import Fraction

import pytest

from harness.executor import Launch, Pointer, execute
from meaning.case import Case, module
from meaning.catalogue import intrinsic
from meaning.routes import ROUTES, Route, check, verdicts
from meaning.shapes import FORMATS, shape

STRICT = 'metadata !"fpexcept.strict"'
NVVM_IR = "\n!nvvmir.version = !{!0}\n!0 = !{i32 2, i32 0}"
DIRECTIONS = {"towardzero": math.trunc, "downward": math.floor, "upward": math.ceil}
by_route = pytest.mark.parametrize("route", ROUTES, ids=str)


def fuses(daemon, route, body, kind="float", more="", **options):
    """Whether `body`, which adds %c to the square of %a, kept the square's lowest bits."""
    real = shape(kind).lane
    a = 1 + Fraction(1, 2 ** (real.fraction // 2 + 2))
    data = [real.encode(a), 0, real.encode(-real.decode(real.encode(a * a)))]
    case = Case("square", [kind] * 3, [kind], body.replace("T", kind))
    reply = daemon.compile(module([case]) + more, **route._asdict(), **options).ok()
    given = b"".join(struct.pack("<Q56x", value) for value in data)
    outcome = execute(reply.output, [Launch("k0", [Pointer(0), Pointer(1)])], [given, bytes(64)])
    return any(outcome.buffers[1][: real.bits // 8])


def square_and_sum(product_flags="", sum_flags=""):
    return f"%m = fmul {product_flags} T %a, %a\n%r0 = fadd {sum_flags} T %m, %c"


@by_route
@pytest.mark.parametrize("kind", ["float", "double", "half", "<2 x half>", "<3 x float>"])
def test_only_what_may_be_contracted_is_fused(warm_daemon, route, kind):
    assert fuses(warm_daemon, route, square_and_sum("contract", "contract"), kind)
    for flags in [("", ""), ("contract", ""), ("", "contract")]:
        assert not fuses(warm_daemon, route, square_and_sum(*flags), kind), flags


@by_route
def test_nvvm_ir_and_options_decide_for_a_whole_module(warm_daemon, route):
    plain, allowed = square_and_sum(), square_and_sum("contract", "contract")
    assert fuses(warm_daemon, route, plain, more=NVVM_IR)
    assert fuses(warm_daemon, route, plain, nvvm_options=["-fma=1"])
    assert not fuses(warm_daemon, route, plain, more=NVVM_IR, nvvm_options=["-fma=0"])
    assert not fuses(warm_daemon, route, allowed, nvvm_options=["-fma=0"])


@by_route
@pytest.mark.parametrize("kind", ["float", "double", "half"])
def test_nothing_is_fused_across_a_fence_or_when_strict(warm_daemon, route, kind):
    fenced = """%m = fmul fast T %a, %a
        %f = call T @llvm.arithmetic.fence(T %m)
        %r0 = fadd fast T %f, %c"""
    strict = f"""
        %m = call T @llvm.experimental.constrained.fmul(T %a, T %a,
                                                        metadata !"round.dynamic", {STRICT})
        %r0 = fadd fast T %m, %c"""
    for body in [fenced, strict]:
        assert not fuses(warm_daemon, route, body, kind, nvvm_options=["-fma=1"])


def test_each_module_keeps_its_own_rules(warm_daemon):
    def function(name):
        return f"""define float @{name}(float %a, float %c) {{
              {square_and_sum().replace("T", "float")}
              ret float %r0
            }}"""

    modules = function("strict"), function("loose") + NVVM_IR
    ptx = warm_daemon.compile(*modules, relocatable=True).ok().output
    assert ptx.count(b"fma.rn.f32") == ptx.count(b"mul.rn.f32") == 1


@pytest.mark.parametrize(("mode", "fused"), [("fast", True), ("on", False), ("off", False)])
def test_the_command_line_spells_it_as_llc_does(daemon, mode, fused):
    ir = module([Case("square", ["float"] * 3, ["float"], square_and_sum().replace("T", "float"))])
    ptx = daemon.nvvmc("compile", f"-fp-contract={mode}", "-", "-o", "-", input=ir).stdout
    assert ("fma.rn.f32" in ptx) == fused


def rounded(real, exact, direction):
    """The bits of an exact number that is not zero."""
    bits = min(real.encode(abs(exact)), real.infinity - 1)
    outwards = direction == ("upward" if exact > 0 else "downward")
    error = Fraction(real.decode(bits)) - abs(exact)
    bits += (outwards and error < 0) - (not outwards and error > 0)
    return bits | real.sign * (exact < 0)


def directed(name, kinds, result, compute, direction):
    """Operands and exact results are finite and not zero."""
    real, lanes = shape(result).lane, [shape(kind).lane for kind in kinds]

    def numbers(values):
        def number(lane, value):
            if hasattr(lane, "decode"):
                return lane.decode(value)
            return lane.signed(value) if name == "sitofp" else value

        return list(map(number, lanes, values))

    def admit(*values):
        given = numbers(values)
        return all(map(math.isfinite, given)) and all(given) and exact(values) and values

    def exact(values):
        return compute(*map(Fraction, numbers(values)))

    modes = [f'metadata !"round.{direction}"'] + [STRICT] * (name != "fptrunc.round")
    return intrinsic(
        name if name == "fptrunc.round" else f"experimental.constrained.{name}",
        [result],
        kinds,
        modes,
        admit=admit,
        oracle=lambda *values: rounded(real, exact(values), direction),
    )


def root(x):
    """Close enough to round as the root does, and zero, which is not admitted, if there is none."""
    scale = 2**1200
    whole = math.isqrt(int(max(x, 0) * scale**2))
    return Fraction(2 * whole + (x > 0 and whole**2 != x * scale**2), 2 * scale)


def directed_cases(direction):
    for kind in [*FORMATS, "<2 x float>"]:
        for name in ["add", "sub", "mul", "div"]:
            compute = getattr(operator, name.replace("div", "truediv"))
            yield directed(f"f{name}", [kind] * 2, kind, compute, direction)
        yield directed("fma", [kind] * 3, kind, lambda a, b, c: a * b + c, direction)
        yield directed("sqrt", [kind], kind, root, direction)
        yield directed("rint", [kind], kind, DIRECTIONS[direction], direction)
    for kind in FORMATS:
        yield directed("sitofp", ["i40"], kind, operator.pos, direction)
        yield directed("uitofp", ["i64"], kind, operator.pos, direction)
    for kind in ["half", "bfloat", "float"]:
        yield directed("fptrunc", ["double"], kind, operator.pos, direction)
        yield directed("fptrunc.round", ["double"], kind, operator.pos, direction)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_stated_rounding_mode_is_used(warm_daemon, direction):
    cases = list(directed_cases(direction))
    for route in [Route("nvvm", "sm_80"), Route("nvvm", "sm_100"), Route("llvm", "sm_90")]:
        assert not any(verdicts(warm_daemon, route, cases, [b"by the oracle"] * len(cases)))


def test_a_mode_that_ptx_lacks_is_refused(warm_daemon):
    modes = ['metadata !"round.tonearestaway"', STRICT]
    case = intrinsic("experimental.constrained.fadd", ["float"], ["float"] * 2, modes)
    reply = warm_daemon.compile(module([case]))
    assert reply.status == "compile_error"
    assert "constrained.fadd.f32 with this rounding mode" in reply.message


def test_a_sign_changes_no_other_bit_of_a_nan(warm_daemon):
    cases = []
    for kind in map(shape, [*FORMATS, "<2 x half>", "<3 x float>"]):
        bits, real = kind.of(f"i{kind.lane.bits}"), kind.lane
        for change, oracle in [
            (f"fneg {kind} %a", lambda a, sign=real.sign: a ^ sign),
            (f"call {kind} @llvm.fabs({kind} %a)", lambda a, sign=real.sign: a & ~sign),
        ]:
            body = f"%x = {change}\n%r0 = bitcast {kind} %x to {bits}"
            admit = lambda a, real=real: (a | real.infinity * (a % 2),)  # noqa: E731
            cases.append(Case(change, [kind], [bits], body, admit=admit, oracle=oracle))
    check(warm_daemon, cases)


@by_route
def test_a_sign_in_arithmetic_costs_nothing(warm_daemon, route):
    body = "%n = fneg float %a\n%m = call float @llvm.fabs(float %b)\n%r0 = fmul float %n, %m"
    ir = module([Case("signs", ["float"] * 2, ["float"], body)])
    assert not re.search(rb"xor|and\.", warm_daemon.compile(ir, **route._asdict()).ok().output)


@by_route
@pytest.mark.parametrize(
    ("flags", "options", "words"),
    [
        ("", [], ["sqrt.rn.f32", "div.rn.f32"]),
        ("nnan ninf nsz contract", [], ["sqrt.rn.f32", "div.rn.f32"]),
        ("afn", [], ["sqrt.approx.f32", "div.approx.f32"]),
        ("afn", ["-ftz=1"], ["sqrt.approx.ftz.f32", "div.approx.ftz.f32"]),
    ],
)
def test_flags_allow_approximations(warm_daemon, route, flags, options, words):
    body = f"%s = call {flags} float @llvm.sqrt(float %a)\n%r0 = fdiv {flags} float %s, %b"
    ir = module([Case("root", ["float"] * 2, ["float"], body)])
    ptx = warm_daemon.compile(ir, nvvm_options=options, **route._asdict()).ok().output.decode()
    assert re.findall(r"(?:sqrt|div)\.\S+", ptx) == words
