"""
Fills the scratch disk but for each number of pages in turn, up to where everything succeeds. An
answer is then right or says that the disk is full, and no trace of that stays in the cache.
"""

import itertools
import os
from collections import Counter

import pytest

from harness import kernels, run
from harness.device_code import ASSEMBLY, kernel_names

PAGE, DISK_PAGES = 4096, 4096


@pytest.fixture
def disk(folder):
    (disk := folder / "disk").mkdir()
    mount = ("mount", "-t", "tmpfs", "-o", f"size={DISK_PAGES * PAGE},huge=never", "scratch", disk)
    if run(*mount, status=None).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    run("umount", "--lazy", disk)


def leave_pages(disk, count):
    with (disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, (os.statvfs(disk).f_bavail - count) * PAGE)


def requests(serial):
    """New work for ptxas, nvlink and fatbinary. The table makes an output larger than its input."""
    table = ".visible .global .u32 table[3000] = {1};\n"
    first, second = (ASSEMBLY.replace(" k(", f" {name}{serial}(") for name in "ab")
    return {
        "assemble": ([first + table], {"emit": "cubin"}),
        "link": ([first, second + table], {"emit": "cubin"}),
        "pack": ([kernels.small(serial)], {"emit": "fatbin"}),
        "refusal": ([first.replace("ret;", "rot;")], {"emit": "cubin"}),
    }


def answer(daemon, inputs, meta):
    reply = daemon.compile(*inputs, arch="sm_90", **meta)
    return reply.status, reply.message, reply.log, reply.output


def test_a_full_scratch_disk_gives_no_wrong_answer(start_daemon, disk):
    daemon, calm = start_daemon(env={"TMPDIR": disk}), start_daemon()
    tally = Counter()
    for pages in itertools.count():
        failures = set()
        for name, request in requests(pages).items():
            right = answer(calm, *request)
            leave_pages(disk, pages)
            status, message, *_ = given = answer(daemon, *request)
            (disk / "filler").unlink()
            if given != right:
                assert status == "internal", (pages, name, message)
                assert "is full" in message or "No space left" in message
                failures.add(name)
            assert answer(daemon, *request) == right
        tally.update(failures)
        # A tool's failure is believed only with much more room.
        if failures <= {"refusal"}:
            break

    print(f"\nwith 0 to {pages} pages left, failures for lack of space: {dict(tally)}")
    assert tally.keys() == requests(0).keys()
    linked = answer(daemon, *requests(pages)["link"])[3]
    assert kernel_names(linked) == [f"a{pages}", f"b{pages}"]
