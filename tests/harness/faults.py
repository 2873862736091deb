"""
Inputs that a back end, left alone, compiles wrongly. A file in e2e/ir/faults/ says in its comments
what is right for its kernel, whose first argument is a buffer of 64-bit words:

    ; in: WORDS             the buffer's first words; the rest are zero
    ; arguments: HEX...     the bytes of each further argument; +N is an address in the buffer
    ; expect: WORDS         the buffer's first words afterwards
    ; ptx: PATTERN          what the PTX has, where executing it would not tell
    ; or refuse: PATTERN    a refusal is right too, if its message matches
"""

import re
import struct

import pytest

from .executor import Launch, Pointer, execute
from .system import ROOT

FAULTS = ROOT / "tests/e2e/ir/faults"
BUFFER_WORDS = 128
BACKENDS = ["nvvm", "llvm"]
ROUTES = pytest.mark.parametrize(
    "route",
    [{"backend": backend, "arch": arch} for backend in BACKENDS for arch in ("sm_80", "sm_100")],
    ids=lambda route: "-".join(route.values()),
)


def fault(name):
    return (FAULTS / name).read_text()


def faults_with(key):
    return sorted(path.name for path in FAULTS.glob("*.ll") if comment(path.read_text(), key))


def comment(text, key):
    match = re.search(rf"^; {key}: (.*)", text, re.MULTILINE)
    return match[1] if match else ""


def words(text, key):
    return [int(word, 0) % 2**64 for word in comment(text, key).split()]


def is_excused(text, reply):
    excuse = comment(text, "or refuse")
    return reply.status == "compile_error" and excuse and re.search(excuse, reply.message)


def assembled(daemon, *modules, **meta):
    """The PTX, once ptxas has taken it."""
    daemon.compile(*modules, emit="cubin", **meta).ok()
    return daemon.compile(*modules, **meta).ok().output.decode()


def run_kernel(ptx, given=(), arguments=(), execute=execute, **options):
    [name] = re.findall(r"\.entry (\w+)", "".join(ptx))
    layout = struct.Struct(f"<{BUFFER_WORDS}Q")
    buffer = layout.pack(*given, *[0] * (BUFFER_WORDS - len(given)))
    outcome = execute(ptx, [Launch(name, [Pointer(0), *arguments])], [buffer], **options)
    return list(layout.unpack(outcome.buffers[0]))


def assert_it_computes(text, ptx, **options):
    expected = words(text, "expect")
    arguments = [
        Pointer(0, int(word)) if word.startswith("+") else bytes.fromhex(word)
        for word in comment(text, "arguments").split()
    ]
    got = run_kernel(ptx, words(text, "in"), arguments, **options)[: len(expected)]
    assert list(map(hex, got)) == list(map(hex, expected))
