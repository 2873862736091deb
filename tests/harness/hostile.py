"""Orders for tests/programs/hostile_worker.c, and a build tree that has it as its worker."""

import itertools
import mmap
import os
import shutil

from harness import BUILD

AT_FDCWD = -100
LAST = object()

_serial = itertools.count()


def make_tree(folder):
    shutil.copytree(BUILD / "bin", folder / "bin")
    (folder / "libexec/nvvmd").mkdir(parents=True)
    for name in ("nvvmd-worker", "nvvmd-driver"):
        shutil.copy(BUILD / "tests/hostile-worker", folder / "libexec/nvvmd" / name)
    return folder


def make_toolkit(folder):
    """Files for the daemon to name as tools. This worker loads none, and tests may damage them."""
    for name in ("nvvm/lib64/libnvvm.so.4", "nvvm/libdevice/libdevice.10.bc", "bin/ptxas"):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(name)
    return folder


def _word(argument):
    if argument is LAST:
        return "$"
    return str(int(argument)) if isinstance(argument, int) else "@" + os.fsencode(argument).hex()


def call(name, *arguments):
    """The order for one system call. Texts, paths and bytes go as pointers."""
    return " ".join([name, *map(_word, arguments)])


def open_(path, flags=os.O_RDONLY):
    return call("openat", AT_FDCWD, path, flags, 0o600)


def take_memory(mebibytes):
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
    return call("mmap", 0, mebibytes << 20, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0)


def script(*orders):
    """An input that gives the orders, and that no cache has seen."""
    return "".join([f"; {next(_serial)}\n", *(f"!{order}\n" for order in orders)])


def results(output):
    return [int(line) for line in output.split()]
