"""A file system that really hangs: a FUSE mount that nobody serves."""

import os
from contextlib import contextmanager

import pytest

from .system import run

# The wrapper for a daemon that is to see such a mount, which no other process then does.
OWN_MOUNTS = ("unshare", "--mount")


def require_own_mounts():
    if not os.access("/dev/fuse", os.W_OK) or run(*OWN_MOUNTS, "true", status=None).returncode:
        pytest.skip("needs FUSE and a mount namespace")


def among_mounts_of(pid):
    """The words that run a command with a process's mounts."""
    assert os.readlink(f"/proc/{pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt")
    return ["nsenter", "--mount", "--target", pid]


@contextmanager
def hung(folder, pid):
    """For that process, every call on the folder blocks. Those that wait fail at the end."""
    with open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0"
        mount = ["mount", "--internal-only", "--no-canonicalize", "-t", "fuse", "-o", options]
        run(*among_mounts_of(pid), *mount, "hung", folder, pass_fds=[device.fileno()])
        yield
    if os.path.exists(f"/proc/{pid}/ns/mnt"):
        run(*among_mounts_of(pid), "umount", "--lazy", "--no-canonicalize", folder)
