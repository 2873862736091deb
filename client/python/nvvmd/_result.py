"""What a compile gives, and how it fails."""

from __future__ import annotations

import json
from collections.abc import Sequence
from ctypes import byref, c_size_t
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _library as lib

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")


@dataclass(frozen=True)
class Diagnostic:
    severity: Literal["error", "warning", "note"] = "error"
    message: str = ""
    file: str | None = None
    line: int = 0
    column: int = 0


@dataclass(frozen=True)
class Kernel:
    """Sizes are in bytes, and `occupancy` is in per cent, for blocks of `block_size` threads."""

    name: str = ""
    demangled: str = ""
    arch: str = ""
    registers: int = 0
    spill_stores: int = 0
    spill_loads: int = 0
    stack: int = 0
    shared: int = 0
    constant: int = 0
    occupancy: int = 0
    block_size: int = 0
    limited_by: str | None = None
    file: str | None = None
    line: int = 0


@dataclass(frozen=True)
class KeyPart:
    """`previous` is set where the last request of that name had another value."""

    part: str = ""
    value: str = ""
    previous: str | None = None


class Error(Exception):
    """Any failure. `status` is the protocol's name for it, such as "no_toolkit"."""

    def __init__(
        self, status: str, message: str, diagnostics: Sequence[Diagnostic] = (), log: str = ""
    ) -> None:
        super().__init__(status, message, diagnostics, log)
        self.status, self.message, self.diagnostics, self.log = status, message, diagnostics, log

    def __str__(self) -> str:
        return self.message


class CompileError(Error):
    """The input is at fault."""


class UsageError(Error, ValueError):
    """An option is at fault."""


_ERRORS = {
    "invalid_input": CompileError,
    "compile_error": CompileError,
    "invalid_option": UsageError,
}


class Result:
    """It reads what it is asked for from the daemon's reply, so a hit parses nothing."""

    __slots__ = ("_meta", "_reply")

    def __init__(self, reply: int) -> None:
        self._reply = reply
        self._meta: dict[str, Any] | None = None

    def __del__(self, free: Any = lib.reply_free) -> None:
        free(self._reply)

    def __reduce__(self) -> Any:
        raise TypeError("a Result cannot be copied or pickled, but its output can")

    def __repr__(self) -> str:
        return f"<nvvmd.Result: {len(self.output)} bytes, {self.cache}>"

    def _blob(self, read: Any) -> bytes:
        size = c_size_t()
        content: bytes = read(self._reply, byref(size))[: size.value]
        return content

    def _field(self, key: str, default: Any = None) -> Any:
        if self._meta is None:
            self._meta = json.loads(lib.reply_json(self._reply).decode(errors="replace") or "{}")
        return self._meta.get(key, default)

    def _records(self, key: str, kind: type[Record]) -> list[Record]:
        """A later daemon may say more of each."""
        known = {field.name for field in fields(kind)}
        return [kind(**{k: item[k] for k in item.keys() & known}) for item in self._field(key, [])]

    def _error(self) -> Error:
        status = lib.status_name(lib.reply_status(self._reply)).decode()
        message = lib.reply_message(self._reply).decode(errors="replace")
        return _ERRORS.get(status, Error)(status, message, self.diagnostics, self.log)

    @property
    def output(self) -> bytes:
        return self._blob(lib.reply_output)

    @property
    def log(self) -> str:
        return self._blob(lib.reply_log).decode(errors="replace")

    @property
    def header(self) -> str:
        return self._blob(lib.reply_header).decode()

    @property
    def cache(self) -> Literal["hit", "joined", "miss"]:
        use: Literal["hit", "joined", "miss"] = self._field("cache", "miss")
        return use

    @property
    def backend(self) -> str | None:
        name: str | None = self._field("backend")
        return name

    @property
    def kernels(self) -> list[Kernel]:
        """Empty unless the output has machine code."""
        return self._records("kernels", Kernel)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return self._records("diagnostics", Diagnostic)

    @property
    def explain(self) -> list[KeyPart]:
        return self._records("explain", KeyPart)
