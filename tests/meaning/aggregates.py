"""Structures, arrays and pointers, laid out as on a GPU and on x86-64 alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

GENERIC, GLOBAL, SHARED, CONSTANT, LOCAL = 0, 1, 3, 4, 5


def round_up(number, unit):
    return -(-number // unit) * unit


@dataclass(frozen=True)
class Pointer:
    space: int = GENERIC
    origin: int | None = None  # the space that it points into, where that is known
    size = alignment = 8

    def __str__(self):
        return f"ptr addrspace({self.space})" if self.space else "ptr"


class Aggregate:
    """A value is a list of its members' values."""

    packed = False

    @cached_property
    def alignment(self):
        return 1 if self.packed else max(member.alignment for member in self.members)

    @cached_property
    def offsets(self):
        """Of each member, and of the last one's end."""
        offsets, end = [], 0
        for member in self.members:
            offsets.append(round_up(end, 1 if self.packed else member.alignment))
            end = offsets[-1] + member.size
        return [*offsets, end]

    @property
    def size(self):
        return round_up(self.offsets[-1], self.alignment)

    def draw(self, seeded):
        return [member.draw(seeded) for member in self.members]

    def literal(self, value):
        pairs = zip(self.members, value, strict=True)
        return self.enclose(", ".join(f"{member} {member.literal(part)}" for member, part in pairs))


@dataclass(frozen=True)
class Struct(Aggregate):
    members: tuple
    packed: bool = False

    def __str__(self):
        return self.enclose(", ".join(map(str, self.members)))

    def enclose(self, text):
        return f"<{{{text}}}>" if self.packed else f"{{{text}}}"


@dataclass(frozen=True)
class Array(Aggregate):
    count: int
    element: object

    def __str__(self):
        return f"[{self.count} x {self.element}]"

    @property
    def members(self):
        return (self.element,) * self.count

    def enclose(self, text):
        return f"[{text}]"


class Leaf(NamedTuple):
    kind: object
    path: tuple  # the indices that lead to it
    offset: int


def leaves(kind, path=(), offset=0):
    """The scalars and vectors in a type."""
    if not isinstance(kind, Aggregate):
        yield Leaf(kind, path, offset)
        return
    for i, member in enumerate(kind.members):
        yield from leaves(member, (*path, i), offset + kind.offsets[i])


def draw_image(kind, seeded):
    """A random value as it lies in memory, with noise for padding."""
    image = bytearray(seeded.randbytes(kind.size))
    for leaf in leaves(kind):
        data = leaf.kind.image(leaf.kind.draw(seeded))
        image[leaf.offset : leaf.offset + len(data)] = data
    return bytes(image)
