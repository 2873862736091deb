"""A disk cache of 100,000 entries."""

import re
from pathlib import Path

from harness import SANITIZED, kernels, wait_for
from harness.large_cache import pad_cache

ENTRIES = 100_000


def test_it_serves_at_once_and_its_index_is_small(start_daemon):
    daemon = start_daemon(config={"cache": {"disk_entries": 2 * ENTRIES}})
    ptx = daemon.compile(kernels.small(), raw=True).ok().output
    daemon.stop()
    pad_cache(daemon, ENTRIES)

    reply = daemon.start().compile(kernels.small(), raw=True).ok()
    assert (reply.output, reply.cache) == (ptx, "hit")
    wait_for(lambda: daemon.stats()["disk"]["entries"] == ENTRIES, "the scan")
    status = Path(f"/proc/{daemon.pid}/status").read_text()
    assert SANITIZED or int(re.search(r"VmRSS:\s*(\d+) kB", status)[1]) * 1024 < 20_000_000
