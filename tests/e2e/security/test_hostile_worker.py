"""The daemon with a worker that an input has taken over."""

import os
import signal

import pytest

from harness import ALICE, BOB, CAROL, children_of, frame, is_running, wait_for
from harness.hostile import call, make_toolkit, make_tree, open_, results, script, take_memory
from harness.wire import HEADER

RESULT = 131


@pytest.fixture
def start_hostile(start_daemon, folder):
    """Not as root, whose capabilities would shield it from its workers by themselves."""

    def start(*flags, **workers):
        toolkits = {"toolkits": {"fake": make_toolkit(folder / "toolkit")}}
        return start_daemon(
            *("--shared", *flags),
            config=toolkits | {"workers": workers},
            tree=make_tree(folder / "tree"),
            user=CAROL if os.geteuid() == 0 else None,
        )

    return start


def order(daemon, *orders, user=None):
    return daemon.compile(script(*orders), raw=True, user=user)


def worker_pid(daemon, user=None):
    return results(order(daemon, call("getpid"), user=user).ok().output)[0]


@pytest.mark.root
@pytest.mark.parametrize(("sharing", "own_next"), [("user", b"forged"), ("all", b"honest")])
def test_cannot_forge_another_domains_entry(start_hostile, sharing, own_next):
    daemon, module = start_hostile("--sharing", sharing, count=1), script()
    order(daemon, "forge", user=ALICE).ok()
    assert daemon.compile(module, raw=True, user=ALICE).ok().output == own_next
    order(daemon, "forge", user=ALICE).ok()
    assert daemon.compile(module, raw=True, user=BOB).ok().output == b"honest"
    assert order(daemon, user=BOB).ok().output == b"honest"
    assert daemon.restart().compile(module, raw=True, user=BOB).ok().output == b"honest"


@pytest.mark.root
@pytest.mark.parametrize("confined", [True, False])
def test_cannot_reach_the_cache_the_daemon_or_another_worker(start_hostile, confined):
    daemon = start_hostile(*([] if confined else ["--no-sandbox"]))
    other = worker_pid(daemon, BOB)
    entry = wait_for(lambda: next(daemon.cache.glob("entries/*/*/" + "?" * 64), None), "an entry")
    scratch = os.readlink(f"/proc/{other}/cwd")
    attempts = [
        open_(entry),
        open_(entry, os.O_WRONLY),
        open_(entry.with_name("new"), os.O_WRONLY | os.O_CREAT),
        open_(daemon.config_file),
        open_(f"{scratch}/new", os.O_WRONLY | os.O_CREAT),
        open_(f"/proc/{other}/fd", os.O_DIRECTORY),
        call("kill", daemon.pid, signal.SIGCONT),
        call("kill", other, signal.SIGCONT),
    ]
    outcome = results(order(daemon, *attempts, user=ALICE).ok().output)
    assert [result >= 0 for result in outcome] == [not confined] * len(attempts)


def test_inherits_nothing_but_its_socket(start_hostile):
    daemon = start_hostile()
    daemon.connect().hello()
    pid = worker_pid(daemon)
    files = [os.readlink(f"/proc/{pid}/fd/{fd}") for fd in os.listdir(f"/proc/{pid}/fd")]
    assert not [file for file in files if file.startswith((str(daemon.log_file), "anon_inode"))]
    assert not [file for file in files if "entries" in file]
    with open(f"/proc/{pid}/environ") as environment:
        assert "NVVMD_SOCKET" not in environment.read()


def test_no_descendant_outlives_a_job(start_hostile):
    daemon = start_hostile()
    worker, orphan = results(order(daemon, call("getpid"), "orphan").ok().output)
    assert orphan > 0
    wait_for(lambda: not is_running(orphan) and not is_running(worker), "their end", timeout=60)


def test_no_descendant_outlives_a_crash(start_hostile):
    daemon = start_hostile(count=1)
    client = daemon.connect()
    request = client.submit(script("orphan", call("pause")), raw=True)
    (worker,) = wait_for(lambda: [pid for pid in daemon.workers() if children_of(pid)], "a child")
    children = children_of(worker)
    os.kill(worker, signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, children)), "their end", timeout=60)
    client.cancel(request)


def send(data):
    return call("write", 3, data, len(data))


LIES = {
    "garbage": send(b"x" * 100),
    "another job's id": send(frame(RESULT, 0x7FFFFFFF, {"status": "ok"}, [b"", b"forged"])),
    "a client's frame": send(frame(6, 1)),
    "a huge header": send(HEADER.pack(b"NVMD", 1, RESULT, 1, 0, 1, 0xFFFFFFFF)),
    "too much output": f"output {2 << 20}",
    "the daemon's own status": "fail shutting_down",
}


@pytest.mark.parametrize("lie", LIES)
def test_lies_fail_only_their_own_request(start_hostile, lie):
    daemon = start_hostile(count=1, output="1M")
    reply = order(daemon, "forge", LIES[lie])
    assert reply.status in ("crashed", "internal", "too_large")
    assert reply.output == b""
    assert order(daemon).ok().output == b"honest"


def test_cannot_forge_log_lines(start_hostile):
    daemon, line = start_hostile("--verbose"), b"\nnvvmd: a forged line\n\x1b[2J"
    assert order(daemon, "fail internal").status == "internal"
    assert order(daemon, call("write", 2, line, len(line)), call("exit", 1)).status == "crashed"
    daemon.stop()
    assert "forged line" in daemon.log
    assert "\nnvvmd: a forged line" not in "\n" + daemon.log
    assert "\x1b" not in daemon.log


def test_time_and_memory_are_bounded(start_hostile):
    daemon = start_hostile(count=1, timeout="3s", memory="128M")
    assert order(daemon, take_memory(160), call("pause")).status == "memory_limit"
    assert order(daemon, call("pause")).status == "timeout"


def test_workers_are_recycled_by_job_count(start_hostile):
    daemon = start_hostile(count=1, recycle_jobs=2)
    first, second, third = (worker_pid(daemon) for _ in range(3))
    assert first == second != third


def test_workers_are_recycled_by_memory(start_hostile):
    daemon = start_hostile(count=1, recycle_memory="64M")
    first = worker_pid(daemon)
    assert worker_pid(daemon) == first
    order(daemon, take_memory(80)).ok()
    wait_for(lambda: worker_pid(daemon) != first, "a new worker", timeout=30)
