"""Launches for kernels whose arguments nothing explains: one block, with 64 for every integer."""

import math
import random
import re
from functools import cache

from .executor import Launch, Pointer
from .values import pack

BUFFER_SIZE, MARGIN = 128 << 10, 16 << 10
SCALARS = {"float": pack("f", 0.75), "double": pack("d", 0.75), "bool": b"\1"}


@cache
def fillings():
    """Words that are moderate numbers in every float format, and several kinds of integers."""
    seeded, count = random.Random(5), BUFFER_SIZE // 4 + 1024
    high, low = (
        seeded.choices(range(*ends), k=count) for ends in ((0x3E00, 0x3F80), (0x3800, 0x3E00))
    )
    return {
        "floats": pack("I", *(a << 16 | b for a, b in zip(high, low, strict=True))),
        "indices": pack("I", *seeded.choices(range(64), k=count)),
        "zeros": bytes(4 * count),
        "negative floats": pack("f", *(-seeded.uniform(0, 2) for _ in range(count))),
        "offsets": pack("I", *(i % 1024 for i in range(count))),
        "marks": pack("i", *seeded.choices(range(-1, 4), k=count)),
    }


class Arguments:
    """Makes values for the C types in a host object's header. `buffers` counts the pointers."""

    def __init__(self, header, kernel):
        self.header, self.buffers = header, 0
        launch = re.search(
            rf"{re.escape(kernel)}_stub\(dim3.*?stream(?:,(.*?))?\) {{", header, re.DOTALL
        )
        self.values = [self.flatten(text)[0] for text in (launch[1] or "").split(",") if text]

    def flatten(self, declaration):
        """A declared value's pieces, size and alignment."""
        kind, dimensions = re.fullmatch(r"\s*(.*?) ?\b\w+((?:\[\d+\])*)", declaration).groups()
        count = math.prod(map(int, re.findall(r"\d+", dimensions)))
        items = [self.item(kind) for _ in range(count)]
        return [pieces for pieces, _, _ in items], items[0][1] * count, items[0][2]

    def item(self, kind):
        if kind.endswith("*"):
            self.buffers += 1
            return Pointer(self.buffers - 1, MARGIN), 8, 8
        if integer := re.fullmatch(r"u?int(\d+)_t", kind):
            size = int(integer[1]) // 8
            return (64 if size > 1 else 1).to_bytes(size, "little"), size, size
        if value := SCALARS.get(kind):
            return value, len(value), len(value)
        if named := re.search(rf"typedef (struct \w+) {kind};", self.header):
            kind = named[1]
        return self.structure(
            *re.search(rf"{kind} {{(.*?);\n}}(.*?);", self.header, re.DOTALL).groups()
        )

    def structure(self, fields, attributes):
        pieces, size = [], 0
        alignment = max(map(int, re.findall(r"\d+", attributes)), default=1)
        for declaration in fields.split(";"):
            value, field_size, field_alignment = self.flatten(declaration)
            field_alignment = 1 if "packed" in attributes else field_alignment
            pieces += [bytes(-size % field_alignment), value]
            size += -size % field_alignment + field_size
            alignment = max(alignment, field_alignment)
        return [*pieces, bytes(-size % alignment)], size + -size % alignment, alignment


def plan(kernel, header, ptx):
    """A launch of the block size that the kernel asks for, or else of one warp."""
    entry = re.search(
        rf"\.entry {re.escape(kernel)}\((.*?)\)(.*?){{(.*?)^}}", ptx, re.DOTALL | re.MULTILINE
    )
    parameters, bounds, body = entry.groups()
    block = (16, 2, 1) if "%tid.y" in body else (32, 1, 1)
    if bound := re.search(r"\.(?:req|max)ntid ([\d, ]+)", bounds):
        block = (*map(int, bound[1].split(",")), 1, 1)[:3]
    arguments = Arguments(header, kernel)
    for i, parameter in enumerate(parameters.split(",")):
        if ".shared" in parameter:
            arguments.values[i] = pack("Q", 4096)
    shared = 64 << 10 if ".extern .shared" in ptx or ".shared" in parameters else 0
    return Launch(kernel, arguments.values, block=block, shared=shared), arguments.buffers
