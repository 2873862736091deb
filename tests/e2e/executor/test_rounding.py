"""The executor rounds as exact arithmetic says, in every format and mode."""

import math
import operator
from fractions import Fraction

import pytest
from forms import FORMATS, Form, results, width

SAMPLES = 100
MODES = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
SMALL_FORMATS = {"e4m3": (4, 3, 448), "e5m2": (5, 2, 57344)}
OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "fma": lambda a, b, c: a * b + c,
    "rcp": lambda a: 1 / a,
    # An integer root and a half is on the same side of every rounding boundary as an inexact root.
    "sqrt": lambda a: Fraction(2 * (r := math.isqrt(n := int(a * 4**700))) + (r * r != n), 2**701),
}


def decode(kind, bits):
    """A Fraction, or an infinity or NaN."""
    if kind[0] in "su":
        return Fraction(bits - (bits >> width(kind) - 1 << width(kind) if kind[0] == "s" else 0))
    exponent_bits, fraction_bits, *_ = (FORMATS | SMALL_FORMATS)[kind]
    rest, fraction = divmod(bits, 2**fraction_bits)
    negative, exponent = divmod(rest, 2**exponent_bits)
    if exponent == 2**exponent_bits - 1 and (kind != "e4m3" or fraction == 7):
        return math.nan if fraction else (-1) ** negative * math.inf
    scale = max(exponent, 1) - (2 ** (exponent_bits - 1) - 1) - fraction_bits
    return (-1) ** negative * (fraction + (bool(exponent) << fraction_bits)) * Fraction(2) ** scale


def rounded(kind, exact, mode):
    exponent_bits, fraction_bits, *saturation = (FORMATS | SMALL_FORMATS)[kind]
    bias = 2 ** (exponent_bits - 1) - 1
    top = exact.numerator.bit_length() - exact.denominator.bit_length()
    top -= abs(exact) < Fraction(2) ** top
    unit = Fraction(2) ** (max(top, 1 - bias) - fraction_bits)
    value, sign = MODES[mode](exact / unit) * unit, -1 if exact < 0 else 1
    largest = saturation[0] if saturation else 2 ** (bias + 1) - 2 ** (bias - fraction_bits)
    if abs(value) <= largest:
        return value
    overflows = not saturation and mode in ("rn", "rm" if sign < 0 else "rp")
    return sign * (math.inf if overflows else largest)


def check(form, mode, function):
    """On those operands for which the exact result is a number."""
    cases = [(form, values) for values in form.operands(SAMPLES)]
    kind, compared = form.result.removesuffix("x2"), 0
    for (_, values), got in zip(cases, results(cases), strict=True):
        numbers = list(map(decode, form.sources, values))
        if all(isinstance(number, Fraction) for number in numbers):
            try:
                expected = rounded(kind, function(*numbers), mode)
            except (ZeroDivisionError, ValueError):
                continue
            compared += 1
            assert decode(kind, got % 2 ** width(kind)) == expected, f"{form} of {values}"
    assert compared > SAMPLES / 4


@pytest.mark.parametrize("name", OPERATIONS)
def test_arithmetic_rounds_once(name):
    sources = {"fma": 3, "rcp": 1, "sqrt": 1}.get(name, 2)
    shapes = [(kind, mode) for kind in ("f32", "f64") for mode in MODES]
    if name in ("add", "sub", "mul", "fma"):
        shapes += [("f16", "rn"), ("bf16", "rn")]
    for kind, mode in shapes:
        check(Form(f"{name}.{mode}.{kind}", f"{kind} " * (1 + sources)), mode, OPERATIONS[name])


@pytest.mark.parametrize("name", ["add", "sub", "fma"])
def test_mixed_precision_rounds_once(name):
    for short, mode in [("f16", "rn"), ("bf16", "rm")]:
        kinds = f"f32 {f'{short} ' * (2 if name == 'fma' else 1)} f32"
        check(Form(f"{name}.{mode}.f32.{short}", kinds), mode, OPERATIONS[name])


@pytest.mark.parametrize("mode", MODES)
def test_conversions_round_once(mode):
    for to in FORMATS:
        for source in ["s32", "s64", "u64", *(k for k in FORMATS if width(k) > width(to))]:
            check(Form(f"cvt.{mode}.{to}.{source}", f"{to} {source}"), mode, lambda a: a)


@pytest.mark.parametrize("kind", ["f16", "bf16", *SMALL_FORMATS])
def test_a_pair_has_its_second_source_in_the_low_half(kind):
    saturation = ".satfinite" if kind in SMALL_FORMATS else ""
    check(Form(f"cvt.rn{saturation}.{kind}x2.f32", f"{kind}x2 f32 f32"), "rn", lambda _, b: b)


@pytest.mark.parametrize(
    ("text", "kinds", "values", "expected"),
    [
        ("add.rm.f32", "f32 f32 f32", [0x3F800000, 0xBF800000], 0x80000000),
        ("add.rp.f32", "f32 f32 f32", [0x3F800000, 0xBF800000], 0),
        ("mul.rn.f32", "f32 f32 f32", [0xFFC00001, 0], 0x7FFFFFFF),
        ("min.f32", "f32 f32 f32", [0, 0x80000000], 0x80000000),
        ("max.f16x2", "f16x2 f16x2 f16x2", [0x7E003C00, 0xC0004000], 0xC0004000),
        ("neg.bf16x2", "bf16x2 bf16x2", [0x80003F80], 0x0000BF80),
        ("set.lt.f16x2.f16x2", "f16x2 f16x2 f16x2", [0x3C004000, 0x40003C00], 0x3C000000),
        ("cvt.rna.tf32.f32", "b32 f32", [0x3F801000], 0x3F802000),
        ("cvt.rzi.s32.f32", "s32 f32", [0x7FC00000], 0),
        ("cvt.rzi.s64.f32", "s64 f32", [0x7FC00000], 2**63),
        ("cvt.rzi.u32.f64", "u32 f64", [0x7FF8 << 48], 2**31),
        ("div.approx.f32", "f32 f32 f32", [0x7F000000, 0x7F000000], 0),
        (
            "dp4a.s32.u32",
            "s32 s32 u32 s32",
            [0xFF02FE01, 0xFF030405, 7],
            -255 + 6 - 8 + 5 + 7 + 2**32,
        ),
        ("dp2a.hi.u32.s32", "u32 u32 s32 u32", [0x00020003, 0x05FF0000, 1], 10 - 3 + 1),
        ("fns.b32", "b32 b32 u32 s32", [0xAAAAAAAA, 2, 2], 5),
        ("fns.b32", "b32 b32 u32 s32", [0xAAAAAAAA, 2, 2**32 - 1], 1),
    ],
)
def test_special_cases(text, kinds, values, expected):
    assert results([(Form(text, kinds), values)]) == (expected,)
