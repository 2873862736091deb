"""Numbers as the bytes of kernels' arguments and buffers."""

import struct


def pack(form, *values):
    """With one letter, any number of values of that type."""
    return struct.pack(f"<{len(values)}{form}" if len(form) == 1 else f"<{form}", *values)


def unpack(letter, data):
    return [value for (value,) in struct.iter_unpack(f"<{letter}", data)]
