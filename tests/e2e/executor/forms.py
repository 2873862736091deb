"""Single instructions on constant operands, as PTX that the executor and ptxas both take."""

import random
import struct

from harness.executor import Launch, Pointer, execute

HEADER = ".version 8.7\n.target sm_90\n.address_size 64\n"
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}


def width(kind):
    """In bits. `count` is a small u32."""
    if kind in ("pred", "count"):
        return 32
    if kind.endswith("x2"):
        return 2 * width(kind[:-2])
    return 8 if kind.startswith("e") else int(kind.lstrip("bfstu"))


def float_operand(seeded, kind):
    """Mostly near 1 with few bits or many, so that results tie, cancel and carry."""
    exponent_bits, fraction_bits = FORMATS[kind]
    top = 2**exponent_bits - 1
    near = top // 2 + seeded.randrange(-13, 14)
    exponent = seeded.choice([0, 1, top - 1, top, seeded.randrange(top), *[near] * 6])
    fraction = seeded.choice(
        [0, 1, 2**fraction_bits - 1, 1 << seeded.randrange(fraction_bits)]
        + [seeded.getrandbits(fraction_bits)] * 3
    )
    return (seeded.getrandbits(1) << exponent_bits | exponent) << fraction_bits | fraction


def operand(seeded, kind):
    bits = width(kind)
    if kind in FORMATS:
        return float_operand(seeded, kind)
    if kind.endswith("x2"):
        return operand(seeded, kind[:-2]) << bits // 2 | operand(seeded, kind[:-2])
    if kind in ("pred", "count"):
        return seeded.choice([0, 1] if kind == "pred" else [0, 1, 31, 32, 33, 64, *range(0, 70, 3)])
    edges = [0, 1, 2 ** (bits - 1) - 1, 2 ** (bits - 1), 2**bits - 1]
    return seeded.choice([*edges, *(seeded.getrandbits(n) for n in (7, bits // 2, *[bits] * 4))])


class Form:
    """`text` is PTX that computes d from a, b, c and e, whose types `kinds` lists in that order."""

    def __init__(self, text, kinds):
        self.result, *self.sources = kinds.split()
        names = ", ".join("dabce"[: 1 + len(self.sources)])
        self.text = text if ";" in text else f"{text} {names};"

    def __str__(self):
        return self.text

    def operands(self, count):
        seeded = random.Random(self.text)
        return [[operand(seeded, kind) for kind in self.sources] for _ in range(count)]

    def ptx(self, values, offset):
        """Stores the result as two words."""
        lines = []
        for name, kind, value in zip(
            "dabce", [self.result, *self.sources], [0, *values], strict=False
        ):
            register = "pred" if kind == "pred" else f"b{max(width(kind), 16)}"
            lines.append(f".reg .{register} {name}; mov.{register} {name}, {value};")
        widen = (
            "selp.u64 w, 1, 0, d"
            if self.result == "pred"
            else f"cvt.u64.u{width(self.result)} w, d"
        )
        store = "st.volatile.global.u32"
        stores = f"{store} [out+{offset}], low; {store} [out+{offset + 4}], high;"
        return f"{{ {' '.join(lines)} {self.text} {widen}; mov.b64 {{low, high}}, w; {stores} }}\n"


def module(cases):
    """A kernel that stores the result of each (form, operands)."""
    body = "".join(form.ptx(values, 8 * i) for i, (form, values) in enumerate(cases))
    return f"""{HEADER}.visible .entry kernel(.param .u64 p) {{
        .reg .b64 out, w; .reg .b32 low, high;
        ld.param.u64 out, [p];
        {body} ret; }}"""


def results(cases):
    launch = Launch("kernel", [Pointer(0)])
    (data,) = execute(module(cases), [launch], [bytes(8 * len(cases))]).buffers
    return struct.unpack(f"<{len(cases)}Q", data)


def describe(form, values, got, expected):
    return f"{form} of {', '.join(map(hex, values))} is {got:#x}, not {expected:#x}"
