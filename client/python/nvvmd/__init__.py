"""
Compiles LLVM IR for NVIDIA GPUs through the nvvmd daemon, which it starts if none is running.

    cubin = nvvmd.compile(ir, arch="sm_90", emit="cubin").output
"""

from ._compile import Client, compile, compile_async, compile_many
from ._request import Input, Options
from ._result import CompileError, Diagnostic, Error, Kernel, KeyPart, Result, UsageError

__all__ = [
    "Client",
    "CompileError",
    "Diagnostic",
    "Error",
    "Input",
    "Kernel",
    "KeyPart",
    "Options",
    "Result",
    "UsageError",
    "compile",
    "compile_async",
    "compile_many",
]
