"""From Python's values to a request of libnvvmc."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Union

from . import _library as lib
from ._result import UsageError

OneOrMore = Union[str, Sequence[str]]


class Options(TypedDict, total=False):
    """Those of `nvvmc compile`. None and False are as good as leaving one out."""

    arch: str | int | Sequence[str | int] | None
    emit: Literal["ptx", "cubin", "ltoir", "fatbin", "object", "ir", "sass"] | None
    backend: Literal["auto", "nvvm", "llvm"] | None
    atomics: Literal["auto", "strict", "relaxed"] | None
    fp_contract: Literal["on", "fast", "off"] | None
    priority: Literal["normal", "interactive", "background"] | None
    nvvm_options: OneOrMore | None
    ptxas_options: OneOrMore | None
    keep: OneOrMore | None
    device: str | None
    toolkit: str | os.PathLike[str] | None
    tag: str | None
    name: str | None
    raw: bool
    no_libdevice: bool
    verify: bool
    relocatable: bool
    split: bool
    jit: bool
    header: bool
    explain: bool


@dataclass(frozen=True)
class Input:
    """An input with a name for messages, or a lazy one, of which only what is used is linked."""

    source: object
    name: str | None = None
    lazy: bool = False


def _numbered(names: str) -> dict[str, int]:
    return {name: number for number, name in enumerate(names.split())}


# In the order of nvvmc.h's enumerations.
_VALUES = _numbered(
    "arch nvvm_options ptxas_options keep emit backend atomics priority device toolkit tag name"
)
_FLAGS = _numbered("raw no_libdevice verify relocatable split jit header report explain")
_FP_CONTRACT = {"on": [], "fast": ["-fma=1"], "off": ["-fma=0"]}


def _read(source: object) -> tuple[bytes | None, bytes, bool]:
    """An input's name and content, and whether it is lazy."""
    if isinstance(source, str):
        return None, source.encode("utf-8", "surrogateescape"), False
    if isinstance(source, bytes):
        return None, source, False
    if isinstance(source, (bytearray, memoryview)):
        return None, bytes(source), False
    if isinstance(source, Input):
        name, content, _ = _read(source.source)
        return os.fsencode(source.name) if source.name else name, content, source.lazy
    if isinstance(source, os.PathLike):
        with open(source, "rb") as file:
            return os.fsencode(os.path.basename(source)), file.read(), False
    return _read(str(source))


class Request:
    """It keeps its inputs' bytes, since libnvvmc does not copy them."""

    __slots__ = ("contents", "handle")

    def __init__(self, ir: object, options: Options) -> None:
        self.handle: int = lib.request_new()
        self.contents: list[bytes] = []
        for source in ir if isinstance(ir, (list, tuple)) else (ir,):
            name, content, lazy = _read(source)
            self.contents.append(content)
            lib.request_add_input(self.handle, name, content, len(content), lazy)

        # Only machine code has kernels to report, and PTX is the default.
        flags = bool(options.get("emit")) << _FLAGS["report"]
        for key, value in options.items():
            if key in _VALUES:
                self._set(key, value)
            elif key in _FLAGS:
                flags |= bool(value) << _FLAGS[key]
            elif key != "fp_contract":
                raise TypeError(f"nvvmd has no option {key!r}")
            elif (value or "on") in _FP_CONTRACT:
                self._set("nvvm_options", _FP_CONTRACT[str(value or "on")])
            else:
                raise UsageError("invalid_option", f"fp_contract is on, fast or off, not {value!r}")
        if flags:
            lib.request_enable(self.handle, flags)

    def _set(self, key: str, value: Any) -> None:
        """A value that libnvvmc refuses shows in the reply."""
        if isinstance(value, str):
            if "\0" in value:
                raise UsageError("invalid_option", f"{key} has a NUL in it")
            lib.request_set(self.handle, _VALUES[key], value.encode("utf-8", "surrogateescape"))
        elif isinstance(value, (list, tuple)):
            for item in value:
                self._set(key, item)
        elif value is not None and value is not False:
            self._set(key, os.path.abspath(value) if isinstance(value, os.PathLike) else str(value))

    def __del__(self, free: Any = lib.request_free) -> None:
        free(self.handle)
