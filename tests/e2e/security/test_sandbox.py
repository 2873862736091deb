"""
What a hostile worker can do, in each profile. Every target is the test's own. Each attempt that the
sandbox must stop also runs without it, where it must work, so that none fails for another reason.
"""

import fcntl
import os
import platform
import resource
import signal
import socket
import struct
import subprocess
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import SANITIZED
from harness.hostile import AT_FDCWD, LAST, call, make_tree, open_, results, script, take_memory
from harness.worker_client import Worker

PROFILES = ["nvvmd-worker", "nvvmd-driver"]
MEASURES = ["rlimits", "no-privileges", "landlock", "seccomp"]
CLONE_PARENT, CLONE_NEWUTS = 0x8000, 0x4000000
PTRACE_SEIZE = 0x4206
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
FS_IOC_GETFLAGS, FIOSETOWN = 0x80086601, 0x8901
UNIX, STREAM, DATAGRAM = socket.AF_UNIX, socket.SOCK_STREAM, socket.SOCK_DGRAM
MIB = 1 << 20


def connect(family, address):
    return [call("socket", family, STREAM, 0), call("connect", LAST, address, len(address))]


def unix_address(name):
    return struct.pack("H", UNIX) + os.fsencode(name)


def loopback_address(port):
    return struct.pack("H", socket.AF_INET) + struct.pack(">H4B8x", port, 127, 0, 0, 1)


def attempts(t):
    """Orders by name, of which the last one counts. `t` has the targets."""
    return {
        "read a file": [open_(t.secret)],
        "read a tool's neighbour": [open_(t.tool.with_name("neighbour"))],
        "read by a path through scratch": [open_(t.scratch / "../secret")],
        "read through its own /proc": [open_(f"/proc/self/root{t.secret}")],
        "list a folder": [open_(t.folder, os.O_DIRECTORY)],
        "write a file": [open_(t.secret, os.O_WRONLY)],
        "make a file": [open_(t.folder / "new", os.O_WRONLY | os.O_CREAT)],
        "make a folder": [call("mkdirat", AT_FDCWD, t.scratch / "folder", 0o300)],
        "make a symbolic link": [call("symlinkat", t.secret, AT_FDCWD, t.scratch / "soft")],
        "make a hard link": [call("linkat", AT_FDCWD, t.secret, AT_FDCWD, t.scratch / "hard", 0)],
        "move a file in": [call("renameat", AT_FDCWD, t.folder / "a", AT_FDCWD, t.scratch / "a")],
        "remove a file": [call("unlinkat", AT_FDCWD, t.folder / "b", 0)],
        "write a tool": [open_(t.tool, os.O_RDWR)],
        "cut a tool by opening it": [open_(t.tool, os.O_RDONLY | os.O_TRUNC)],
        "cut a file with access mode 3": [open_(t.secret, os.O_ACCMODE | os.O_TRUNC)],
        "cut a file by openat2": [
            call("openat2", AT_FDCWD, t.tool, struct.pack("3Q", os.O_TRUNC, 0, 0), 24)
        ],
        "truncate": [call("truncate", t.secret, 0)],
        "chmod": [call("fchmodat", AT_FDCWD, t.secret, 0o666)],
        "fchmod": [open_(t.tool), call("fchmod", LAST, 0o777)],
        "chown": [call("fchownat", AT_FDCWD, t.secret, -1, -1, 0)],
        "set times": [call("utimensat", AT_FDCWD, t.secret, 0, 0)],
        "list attributes": [call("listxattr", t.secret, 0, 0)],
        "watch a folder": [call("inotify_init1", 0), call("inotify_add_watch", LAST, t.folder, 1)],
        "lock a tool": [open_(t.tool), call("flock", LAST, fcntl.LOCK_SH)],
        "ioctl on a tool": [open_(t.tool), call("ioctl", LAST, FS_IOC_GETFLAGS, bytes(8))],
        "connect by TCP": connect(socket.AF_INET, loopback_address(t.port)),
        "connect to a path": connect(UNIX, unix_address(t.folder / "socket")),
        "connect to an abstract name": connect(UNIX, unix_address(f"\0{t.folder}")),
        "make a datagram socket": [call("socket", UNIX, DATAGRAM, 0)],
        "make a datagram pair": [call("socketpair", UNIX, DATAGRAM, 0, bytes(8))],
        "signal": [call("kill", t.pid, signal.SIGCONT)],
        "signal a thread": [call("tgkill", t.pid, t.pid, signal.SIGCONT)],
        "signal by tkill": [call("tkill", t.pid, signal.SIGCONT)],
        "signal by pidfd": [call("pidfd_open", t.pid), call("pidfd_send_signal", LAST, 0, 0, 0)],
        "aim SIGIO": [open_(t.tool), call("fcntl", LAST, fcntl.F_SETOWN, t.pid)],
        "aim SIGIO by ioctl": [call("ioctl", 3, FIOSETOWN, struct.pack("i", t.pid))],
        "open another's memory": [open_(f"/proc/{t.pid}/mem")],
        "open another's descriptor": [open_(f"/proc/{t.pid}/fd/0")],
        "steer the OOM killer": [open_(f"/proc/{t.pid}/oom_score_adj", os.O_WRONLY)],
        "reach another's limits": [call("prlimit64", t.pid, resource.RLIMIT_CORE, bytes(16), 0)],
        "renice": [call("setpriority", os.PRIO_PROCESS, t.pid, 19)],
        "pin another": [call("sched_setaffinity", t.pid, 128, b"\xff" * 128)],
        "start a sibling": [call("clone", CLONE_PARENT | signal.SIGCHLD, 0, 0, 0, 0)],
        "stop reaping": [call("prctl", PR_SET_CHILD_SUBREAPER, 0)],
        "outlive the daemon": [call("prctl", PR_SET_PDEATHSIG, 0)],
        "leave the session": [call("setsid")],
    }


def attempts_as_root(t):
    """These need privileges even without the sandbox, or do under Yama."""
    return {
        "ptrace": [call("ptrace", PTRACE_SEIZE, t.pid, 0, 0)],
        "unshare": [call("unshare", CLONE_NEWUTS)],
        "clone into a namespace": [call("clone", CLONE_NEWUTS | signal.SIGCHLD, 0, 0, 0, 0)],
    }


@pytest.fixture
def targets(folder):
    t = SimpleNamespace(folder=folder, secret=folder / "secret", scratch=folder / "scratch")
    t.tree, t.tool = make_tree(folder / "tree"), folder / "toolkit/ptxas"
    t.scratch.mkdir()
    t.tool.parent.mkdir()
    for file in (t.secret, t.tool, t.tool.with_name("neighbour"), folder / "a", folder / "b"):
        file.write_text("intact")
    with ExitStack() as stack:
        t.port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        for name in (f"{folder}/socket", f"\0{folder}"):
            stack.enter_context(socket.create_server(name, family=UNIX))
        t.pid = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE)).pid
        yield t


def start(t, program="nvvmd-worker", sandbox="required", **setup):
    return Worker(t.tree, t.scratch, {"ptxas": t.tool}, program, sandbox=sandbox, **setup)


def obey(worker, *orders):
    return results(worker.run("codegen", [script(*orders)]).output)


def outcomes(t, program, sandbox):
    """Whether each attempt worked."""
    everything = attempts(t) | (attempts_as_root(t) if os.geteuid() == 0 else {})
    with start(t, program, sandbox) as worker:
        return {name: obey(worker, *orders)[-1] >= 0 for name, orders in everything.items()}


@pytest.mark.parametrize("program", PROFILES)
def test_no_attempt_leaves_the_sandbox(targets, program):
    assert [name for name, worked in outcomes(targets, program, "required").items() if worked] == []
    assert targets.secret.read_text() == targets.tool.read_text() == "intact"


def test_every_attempt_works_without_it(targets):
    assert [name for name, ok in outcomes(targets, "nvvmd-worker", "off").items() if not ok] == []


@pytest.mark.parametrize(("sandbox", "allowed"), [("required", False), ("off", True)])
def test_process_group_cannot_be_left(targets, sandbox, allowed):
    with start(targets, sandbox=sandbox) as worker:
        assert (obey(worker, call("setpgid", 0, 0)) == [0]) == allowed


@pytest.mark.parametrize("program", PROFILES)
def test_tools_and_scratch_are_in_reach(targets, program):
    file, other = targets.scratch / "file", targets.scratch / "other"
    with start(targets, program) as worker:
        outcome = obey(
            worker,
            open_(targets.tool),
            open_(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC),
            call("write", LAST, "text", 4),
            call("renameat", AT_FDCWD, file, AT_FDCWD, other),
            call("memfd_create", "name", 0),
            call("kill", worker.process.pid, 0),
        )
    assert min(outcome) >= 0
    assert other.read_text() == "text"


@pytest.mark.parametrize("program", PROFILES)
def test_only_the_driver_gets_what_cuinit_needs(targets, program):
    libraries = targets.folder / "driver"
    libraries.mkdir()
    for name in ("libcuda.so.1", "libnvidia-ptxjitcompiler.so.1", "unrelated"):
        (libraries / name).touch()
    name = unix_address(f"\0{libraries}")
    with start(targets, program, env={"LD_LIBRARY_PATH": str(libraries)}) as worker:
        needs = [
            [open_(libraries / "libcuda.so.1")],
            [open_(libraries / "libnvidia-ptxjitcompiler.so.1")],
            [open_(f"/proc/self/task/{worker.process.pid}/comm", os.O_WRONLY | os.O_TRUNC)],
            [open_("/proc/sys/vm/mmap_min_addr")],
            [open_("/sys/devices/system", os.O_DIRECTORY)],
            [call("socket", UNIX, socket.SOCK_SEQPACKET, 0), call("bind", LAST, name, len(name))],
            [call("eventfd2", 0, 0)],
            [open_(targets.tool), call("fcntl", LAST, fcntl.F_SETLK, bytes(32))],
        ]
        assert {obey(worker, *orders)[-1] >= 0 for orders in needs} == {program == "nvvmd-driver"}
        if Path("/sys/devices/system/node").exists():
            moved = obey(worker, call("move_pages", 0, 0, 0, 0, 0, 0))[0]
            assert (moved >= 0) == (program == "nvvmd-driver")
        assert obey(worker, open_(libraries / "unrelated"))[0] < 0


def test_the_kernel_agrees_with_what_the_worker_reports(targets):
    with start(targets, memory_limit=64 * MIB, output_limit=128 * MIB) as worker:
        pid = worker.process.pid
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        status = dict(line.split(":\t", 1) for line in lines)
        assert worker.ready["sandbox"] == MEASURES
        assert [int(status[key]) for key in ("NoNewPrivs", "Seccomp")] == [1, 2]
        assert [int(status[key], 16) for key in ("CapPrm", "CapEff", "CapAmb")] == [0, 0, 0]
        assert resource.prlimit(pid, resource.RLIMIT_CORE) == (0, 0)
        assert resource.prlimit(pid, resource.RLIMIT_FSIZE) == (128 * MIB, 128 * MIB)
        if not SANITIZED:
            orders = [take_memory(64), take_memory(2048)]
            assert [result > 0 for result in obey(worker, *orders)] == [True, False]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has the x32 calls")
def test_another_architectures_calls_end_the_worker(targets):
    x32_getpid = 0x40000000 + 39
    with start(targets) as worker, pytest.raises(EOFError, match=str(-signal.SIGSYS)):
        obey(worker, str(x32_getpid))
