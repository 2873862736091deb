"""LLVM's types as the tests need them: seeded values, their bytes, and when two results agree."""

import math
import random
import re
import struct
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

# The bits of the exponent and of the fraction.
FORMATS = {"half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52)}


def power_of_two(least):
    return 1 << (least - 1).bit_length()


@dataclass(frozen=True)
class Integer:
    """A value is an unsigned int."""

    bits: int

    def __str__(self):
        return f"i{self.bits}"

    @property
    def stored(self):
        """The type that carries it in a test's buffers."""
        return Integer(max(8, power_of_two(self.bits)))

    def literal(self, value):
        return str(self.signed(value))

    def signed(self, value):
        return value - (value >> (self.bits - 1) << self.bits)

    def draw(self, seeded):
        top, power = 1 << (self.bits - 1), 1 << seeded.randrange(self.bits)
        value = seeded.choice(
            [
                seeded.choice([0, 1, 2, -1, top, top - 1, top + 1, self.bits]),
                seeded.getrandbits(self.bits),
                seeded.getrandbits(seeded.randint(1, self.bits)) * seeded.choice([1, -1]),
                power * seeded.choice([1, -1]) + seeded.randint(-1, 1),
                # On or just past a tie of some floating-point format.
                power + (power >> seeded.choice([8, 11, 24, 53])) + seeded.randint(0, 1),
            ]
        )
        return value % (2 * top)

    def agree(self, got, expected, _ulps):
        return got == expected


@dataclass(frozen=True)
class Real:
    """A value is its bits."""

    name: str
    exponent: int
    fraction: int

    def __str__(self):
        return self.name

    @property
    def bits(self):
        return 1 + self.exponent + self.fraction

    @property
    def stored(self):
        return self

    @property
    def sign(self):
        return 1 << (self.bits - 1)

    @property
    def infinity(self):
        return self.sign - (1 << self.fraction)

    @property
    def least_power(self):
        return 2 - (1 << (self.exponent - 1)) - self.fraction

    def literal(self, value):
        if self.name != "float":
            prefix = {"half": "H", "bfloat": "R", "double": ""}[self.name]
            return f"0x{prefix}{value:0{self.bits // 4}X}"
        # LLVM writes a float as the double of the same value, or with the same payload.
        double = Real("double", *FORMATS["double"])
        size = value % self.sign
        if size >= self.infinity:
            size = double.infinity | (size - self.infinity) << (double.fraction - self.fraction)
        else:
            size = int.from_bytes(struct.pack(">d", self.decode(size)), "big")
        return double.literal(size | (double.sign if value & self.sign else 0))

    def is_nan(self, value):
        return value % self.sign > self.infinity

    def is_signalling(self, value):
        return self.is_nan(value) and not value >> (self.fraction - 1) & 1

    def decode(self, value):
        exponent, digits = divmod(value % self.sign, 1 << self.fraction)
        if value % self.sign >= self.infinity:
            size = math.nan if digits else math.inf
        else:
            digits += bool(exponent) << self.fraction
            size = math.ldexp(digits, self.least_power + max(exponent - 1, 0))
        return -size if value & self.sign else size

    def encode(self, number):
        """The nearest value to an exact number, ties to even."""
        size = abs(Fraction(number)) / Fraction(2) ** self.least_power
        shift = max(int(size).bit_length() - self.fraction - 1, 0)
        bits = (shift << self.fraction) + round(size / 2**shift)
        return min(bits, self.infinity) | (self.sign if number < 0 else 0)

    def draw(self, seeded):
        normal = 1 << self.fraction
        edges = [0, 1, normal - 1, normal, self.infinity - 1, self.infinity, self.infinity + 1]
        kind = seeded.randrange(6)
        if kind == 0:
            size = seeded.choice([0, self.infinity + normal // 2, *edges])
        elif kind == 1:
            size = seeded.getrandbits(self.bits - 1)
        elif kind == 2:
            size = self.encode(seeded.randrange(12) / 2)
        elif kind == 3:
            size = self.encode(2 ** seeded.choice([0, 7, 8, 23, 24, 31, 32, 63, 64, 95, 127]))
            size += seeded.randint(-1, 0)
        elif kind == 4:  # on or beside a tie of bfloat
            size = self.encode(Fraction(seeded.randrange(257, 512, 2), 256)) + seeded.randint(-1, 1)
        else:
            size = self.encode(seeded.random() * 2 ** seeded.choice([0, 2, 4, 40, 100]))
        return size | seeded.choice([0, self.sign])

    def agree(self, got, expected, ulps):
        if self.is_nan(got) or self.is_nan(expected):
            return self.is_nan(got) and self.is_nan(expected)
        return abs(got - expected) <= ulps


@dataclass(frozen=True)
class Shape:
    """A scalar, or with `count` a vector. A value is a list of its lanes."""

    lane: Integer | Real
    count: int = 0

    def __str__(self):
        return f"<{self.count} x {self.lane}>" if self.count else str(self.lane)

    @property
    def stored(self):
        return Shape(self.lane.stored, self.count)

    @property
    def lanes(self):
        return range(self.count or 1)

    @property
    def is_real(self):
        return isinstance(self.lane, Real)

    @property
    def bits(self):
        return self.lane.bits * len(self.lanes)

    @property
    def size(self):
        """With its padding."""
        return power_of_two((self.bits + 7) // 8)

    @property
    def alignment(self):
        return self.size

    def draw(self, seeded):
        return seeded.choices(samples(self.lane), k=len(self.lanes))

    def literal(self, value):
        if not self.count:
            return self.lane.literal(value[0])
        return "<" + ", ".join(f"{self.lane} {self.lane.literal(lane)}" for lane in value) + ">"

    def splat(self, lane):
        text = self.lane.literal(lane % (1 << self.lane.bits))
        return f"splat ({self.lane} {text})" if self.count else text

    def image(self, value):
        """What a store writes: unlike in pack(), lanes lie bit to bit."""
        whole = sum(lane << i * self.lane.bits for i, lane in enumerate(value))
        return whole.to_bytes((self.bits + 7) // 8, "little")

    def of(self, lane):
        """The same shape with other lanes."""
        return Shape(shape(lane).lane, self.count)

    def pack(self, value):
        return b"".join(lane.to_bytes(self.lane.stored.bits // 8, "little") for lane in value)

    def unpack(self, data):
        size = self.lane.stored.bits // 8
        return [int.from_bytes(data[i * size : (i + 1) * size], "little") for i in self.lanes]


@cache
def samples(lane):
    seeded = random.Random(str(lane))
    return [lane.draw(seeded) for _ in range(1000)]


@cache
def shape(text):
    """From a type as LLVM writes it."""
    count, name = re.fullmatch(r"(?:<(\d+) x )?(\w+)>?", str(text)).groups()
    lane = Real(name, *FORMATS[name]) if name in FORMATS else Integer(int(name[1:]))
    return Shape(lane, int(count or 0))
