"""The functions of nvvmc.h that the binding calls."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char, c_char_p, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

_NAME = "libnvvmc.so.1"
_BUNDLED = Path(__file__).parent / "_bundle" / "lib" / _NAME
_PATH = str(_BUNDLED) if _BUNDLED.exists() else _NAME

# Calls that can wait let go of the GIL. The others are over sooner than that would take.
_WAITING, _QUICK = ctypes.CDLL(_PATH), ctypes.PyDLL(_PATH)


def _function(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[f"nvvmc_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


client_new = _function(_WAITING, "client_new", c_void_p, c_char_p, c_uint)
client_free = _function(_QUICK, "client_free", None, c_void_p)

request_new = _function(_QUICK, "request_new", c_void_p)
request_free = _function(_QUICK, "request_free", None, c_void_p)
request_add_input = _function(
    _QUICK, "request_add_input", c_int, c_void_p, c_char_p, c_char_p, c_size_t, c_uint
)
request_set = _function(_QUICK, "request_set", c_int, c_void_p, c_int, c_char_p)
request_enable = _function(_QUICK, "request_enable", c_int, c_void_p, c_uint)

queue_new = _function(_QUICK, "queue_new", c_void_p, c_void_p)
queue_free = _function(_QUICK, "queue_free", None, c_void_p)
queue_add = _function(_QUICK, "queue_add", c_int, c_void_p, c_void_p, c_void_p)
queue_next = _function(_WAITING, "queue_next", c_void_p, c_void_p, c_int)
queue_fd = _function(_QUICK, "queue_fd", c_int, c_void_p)

reply_free = _function(_QUICK, "reply_free", None, c_void_p)
reply_status = _function(_QUICK, "reply_status", c_int, c_void_p)
reply_context = _function(_QUICK, "reply_context", c_void_p, c_void_p)
reply_message = _function(_QUICK, "reply_message", c_char_p, c_void_p)
reply_json = _function(_QUICK, "reply_json", c_char_p, c_void_p)
reply_output = _function(_QUICK, "reply_output", POINTER(c_char), c_void_p, c_void_p)
reply_log = _function(_QUICK, "reply_log", POINTER(c_char), c_void_p, c_void_p)
reply_header = _function(_QUICK, "reply_header", POINTER(c_char), c_void_p, c_void_p)
status_name = _function(_QUICK, "status_name", c_char_p, c_int)
