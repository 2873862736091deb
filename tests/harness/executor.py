"""
Runs PTX on the CPU, through the executor in tests/ptx/:

    launch = Launch("kernel", [Pointer(0), struct.pack("<i", 5)], block=(32, 1, 1))
    execute(ptx, [launch], [bytes(128)]).buffers[0]
"""

import ctypes
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass, field
from functools import cache
from itertools import count, takewhile

from .system import BUILD

STEPS = 10**8
# PtxStatus, in its order.
STATUSES = (
    *("ok", "refused", "launch", "address", "alignment", "call", "instruction", "stack", "trap"),
    *("assertion", "deadlock", "steps"),
)


class Refusal(Exception):
    """The executor cannot read or link the PTX, or it lacks a kernel or variable."""


class Fault(Exception):
    """A kernel did what is undefined, trapped, or did not end. `kind` is one of STATUSES."""

    def __init__(self, kind, message, printed=""):
        super().__init__(kind, message, printed)
        self.kind, self.message, self.printed = kind, message, printed

    def __str__(self):
        return f"{self.kind}: {self.message}"


@dataclass
class Pointer:
    buffer: int
    offset: int = 0


@dataclass
class Launch:
    """An argument is bytes, a Pointer, or for a struct a list of those."""

    kernel: str
    arguments: list
    grid: tuple = (1, 1, 1)
    block: tuple = (1, 1, 1)
    shared: int = 0
    cooperative: bool = False

    def encode(self, addresses):
        """The bytes of each argument, given the buffers' addresses."""

        def encoded(value):
            if isinstance(value, Pointer):
                return (addresses[value.buffer] + value.offset).to_bytes(8, "little")
            return b"".join(map(encoded, value)) if isinstance(value, list) else bytes(value)

        return [encoded(argument) for argument in self.arguments]


@dataclass
class Outcome:
    buffers: list
    variables: dict = field(default_factory=dict)
    printed: str = ""
    instructions: int = 0  # over all threads and launches; a GPU does not tell
    seconds: float = 0  # where a GPU test timed the launches


class _PtxLaunch(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("shared_size", c_uint32),
        ("cooperative", c_bool),
        ("arguments", POINTER(c_char_p)),
        ("step_limit", c_uint64),
    )


@cache
def _library():
    library = ctypes.CDLL(BUILD / "tests/libptx.so")
    for name, (result, *arguments) in {
        "device_new": (c_void_p, c_uint64),
        "device_free": (None, c_void_p),
        "error": (c_char_p, c_void_p),
        "allocate": (c_uint64, c_void_p, c_size_t),
        "release": (c_bool, c_void_p, c_uint64),
        "memory": (c_void_p, c_void_p, c_uint64, c_size_t),
        "load": (c_void_p, c_void_p, POINTER(c_char_p), c_size_t, c_bool),
        "unload": (None, c_void_p),
        "variable": (c_uint64, c_void_p, c_char_p, POINTER(c_size_t)),
        "kernel": (c_void_p, c_void_p, c_char_p),
        "parameter_size": (c_size_t, c_void_p, c_size_t),
        "launch": (c_int, c_void_p, POINTER(_PtxLaunch)),
        "instruction_count": (c_uint64, c_void_p),
        "printed": (c_void_p, c_void_p, POINTER(c_size_t)),
    }.items():
        function = getattr(library, f"ptx_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class Program:
    """
    A module of PTX, or a list of them linked, on a device of its own. Its variables last from run
    to run. `seed` decides the noise and the order of threads. With `fuse`, a mul and an add that
    have no rounding modifier round once, as ptxas may make them.
    """

    def __init__(self, ptx, seed=0, fuse=True):
        modules = [ptx] if isinstance(ptx, str | bytes) else ptx
        texts = [text.encode() if isinstance(text, str) else text for text in modules]
        self._c = _library()
        self._device = self._c.ptx_device_new(seed)
        array = (c_char_p * len(texts))(*texts)
        self._program = self._c.ptx_load(self._device, array, len(texts), fuse)
        if not self._program:
            message = self._error()
            self._c.ptx_device_free(self._device)
            raise Refusal(message)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._c.ptx_unload(self._program)
        self._c.ptx_device_free(self._device)

    def _error(self):
        return self._c.ptx_error(self._device).decode(errors="replace")

    def _memory(self, address, size):
        if not (memory := self._c.ptx_memory(self._device, address, size)):
            raise Fault("address", f"the host cannot reach {size} bytes at {address:#x}")
        return memory

    def _write(self, address, data):
        ctypes.memmove(self._memory(address, len(data)), bytes(data), len(data))

    def _read(self, address, size):
        return ctypes.string_at(self._memory(address, size), size)

    def _variable(self, name):
        if not (address := self._c.ptx_variable(self._program, name.encode(), size := c_size_t())):
            raise Refusal(f"there is no variable {name}")
        return address, size.value

    def _kernel(self, name):
        if not (kernel := self._c.ptx_kernel(self._program, name.encode())):
            raise Refusal(f"there is no kernel {name}")
        return kernel

    def parameter_sizes(self, name):
        kernel = self._kernel(name)
        return list(takewhile(bool, (self._c.ptx_parameter_size(kernel, i) for i in count())))

    def _launch(self, launch, addresses, steps, outcome):
        values = launch.encode(addresses)
        given, sizes = list(map(len, values)), self.parameter_sizes(launch.kernel)
        if given != sizes:
            raise Fault(
                "launch", f"the parameters of {launch.kernel} have {sizes} bytes, not {given}"
            )
        shape = (tuple(launch.grid), tuple(launch.block), launch.shared, launch.cooperative)
        described = _PtxLaunch(*shape, (c_char_p * len(values))(*values), steps)
        status = self._c.ptx_launch(self._kernel(launch.kernel), byref(described))
        printed = self._c.ptx_printed(self._device, size := c_size_t())
        outcome.printed += ctypes.string_at(printed, size.value).decode(errors="replace")
        outcome.instructions += self._c.ptx_instruction_count(self._device)
        if status:
            raise Fault(STATUSES[status], self._error(), outcome.printed)

    def run(self, launches, buffers=(), variables=None, steps=STEPS):
        """
        Fills the buffers and those variables that have bytes, and makes the launches, each of at
        most `steps` instructions. The Outcome has the buffers and variables as they are afterwards.
        """
        outcome, variables = Outcome([]), variables or {}
        addresses = [self._c.ptx_allocate(self._device, len(data)) for data in buffers]
        try:
            for address, data in zip(addresses, buffers, strict=True):
                self._write(address, data)
            for name, data in variables.items():
                self._write(self._variable(name)[0], data or b"")
            for launch in launches:
                self._launch(launch, addresses, steps, outcome)
            outcome.buffers = list(map(self._read, addresses, map(len, buffers)))
            outcome.variables = {name: self._read(*self._variable(name)) for name in variables}
            return outcome
        finally:
            for address in addresses:
                self._c.ptx_release(self._device, address)


def execute(ptx, launches, buffers=(), variables=None, steps=STEPS, **options):
    """Program.run() on a Program that is loaded for it."""
    with Program(ptx, **options) as program:
        return program.run(launches, buffers, variables, steps)
