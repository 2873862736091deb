"""The CUDA driver's library. As a program, which needs no set-up, it names the first GPU."""

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_int, c_void_p

LIBRARY = "libcuda.so.1"
COMPUTE_CAPABILITY = (75, 76)
KIND = os.environ.get("NVVMD_GPU", "90")
IS_REAL = KIND == "real"


class GpuError(Exception):
    """The driver refused something, or a kernel faulted or ran too long."""


class Driver:
    def __init__(self, library=LIBRARY):
        self.library = ctypes.CDLL(library)
        self.device = c_int()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self.device), 0)

    def call(self, name, *arguments):
        if status := getattr(self.library, name)(*arguments):
            text = c_char_p()
            self.library.cuGetErrorString(status, byref(text))
            raise GpuError(f"{name}: error {status}: {(text.value or b'').decode()}")

    def create(self, name, *arguments, kind=c_void_p):
        self.call(name, byref(result := kind()), *arguments)
        return result

    def attribute(self, number):
        return self.create("cuDeviceGetAttribute", number, self.device, kind=c_int).value

    def arch(self):
        major, minor = map(self.attribute, COMPUTE_CAPABILITY)
        return f"sm_{major}{minor}"


if __name__ == "__main__":
    try:
        print(Driver(*sys.argv[1:]).arch())
    except (OSError, GpuError) as problem:
        raise SystemExit(f"skipped: no usable GPU ({problem})") from None
