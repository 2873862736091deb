"""
Turns and quotas. An endless job keeps its worker until it is cancelled, so the tests decide the
order of events and measure no time: work that was put behind such a job is never answered.
"""

import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from harness import ALICE, BOB, Type, frame, kernels, wait_for
from harness.device_code import ASSEMBLY
from harness.hung_mount import OWN_MOUNTS, hung, require_own_mounts
from harness.wire import HEADER, compile_meta

MIB = 1 << 20


@pytest.fixture
def start_shared(start_daemon):
    def start(sharing="user", workers=1, **limits):
        config = {"workers": {"count": workers}, "limits": limits}
        return start_daemon("--sharing", sharing, "--verbose", config=config)

    return start


def hog(client, **meta):
    return client.submit(kernels.endless(), raw=True, **meta)


def occupy(daemon, client):
    """Takes the only worker, and returns the request that holds it."""
    request = hog(client)
    daemon.wait_until(running=1)
    return request


def resident_memory(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize()


def padded(module, size):
    return f"{module}; {'x' * size}\n"


@pytest.mark.root
@pytest.mark.parametrize("sharing", ["user", "all"])
def test_miss_waits_for_one_job_of_a_flood(start_shared, sharing):
    daemon, known = start_shared(sharing), kernels.unique()
    alice, bob = daemon.connect(ALICE), daemon.connect(BOB)
    bob.compile(known).ok()
    running = occupy(daemon, alice)
    for _ in range(1000):
        hog(alice, priority="interactive")
    daemon.wait_until(queued=1000)

    assert bob.compile(known).cache == "hit"
    miss = bob.submit(kernels.unique(), emit="cubin", priority="background")
    daemon.wait_until(queued=1001)
    # Turns go by worker time, so her job must be slower than his whole miss even under load.
    time.sleep(2)
    alice.cancel(running)
    assert bob.wait(miss).ok().cache == "miss"


@pytest.mark.root
def test_a_flood_of_quick_jobs_does_not_starve_slow_ones(start_shared):
    daemon = start_shared()
    alice, bob = daemon.connect(ALICE), daemon.connect(BOB)
    running = occupy(daemon, bob)
    for _ in range(100):
        bob.submit(kernels.unique(), raw=True)
    daemon.wait_until(queued=100)
    hog(alice)
    daemon.wait_until(queued=101)

    bob.cancel(running)
    wait_for(lambda: daemon.stats(ALICE)["running"], "Alice's turn")
    assert daemon.stats(BOB)["queued"] >= 99


@pytest.mark.parametrize(("first", "second"), [("normal", "interactive"), ("background", "normal")])
def test_priority_orders_a_users_own_work(start_shared, first, second):
    daemon = start_shared()
    client = daemon.connect()
    running = occupy(daemon, client)
    hog(client, priority=first)
    daemon.wait_until(queued=1)
    urgent = client.submit(kernels.unique(), priority=second)
    daemon.wait_until(queued=2)
    client.cancel(running)
    client.wait(urgent).ok()


@pytest.mark.root
def test_joined_job_takes_its_earliest_waiters_turn(start_shared):
    daemon, module = start_shared("all"), kernels.unique()
    alice, bob = daemon.connect(ALICE), daemon.connect(BOB)
    running = occupy(daemon, alice)
    hog(alice)
    daemon.wait_until(queued=1)
    behind_her_own = alice.submit(module, raw=True)
    daemon.wait_until(queued=2)
    joined = bob.submit(module, raw=True)
    wait_for(lambda: daemon.stats(BOB)["queued"], "Bob's place in the queue")

    alice.cancel(running)
    assert bob.wait(joined).ok().output == alice.wait(behind_her_own).ok().output


@pytest.mark.root
def test_connection_quota(start_shared):
    daemon = start_shared(connections=3)
    held = [daemon.connect(ALICE) for _ in range(3)]
    for client in held:
        client.hello()
    refusal = daemon.connect(ALICE).receive()
    assert (refusal.status, refusal.id) == ("busy", 0)
    assert "connections" in refusal.message
    daemon.connect(BOB).hello()

    held[0].close()
    wait_for(lambda: held[1].stats()["connections"] == 2, "the refund")
    daemon.connect(ALICE).hello()


@pytest.mark.root
@pytest.mark.parametrize(
    ("limit", "value", "size"), [("queued_jobs", 4, 0), ("input_size", "1M", MIB // 5)]
)
def test_overload_is_busy_for_that_user_alone(start_shared, limit, value, size):
    daemon, known = start_shared(**{limit: value}), kernels.unique()
    alice, bob = daemon.connect(ALICE), daemon.connect(BOB)
    bob.compile(padded(known, size)).ok()
    requests = [occupy(daemon, alice)]
    requests += [alice.submit(padded(kernels.unique(), size), raw=True) for _ in range(8)]

    refusal = alice.receive()
    assert refusal.status == "busy"
    assert limit in refusal.message
    assert refusal["retry_after_ms"] > 0
    assert bob.compile(padded(known, size)).cache == "hit"

    requests.remove(refusal.id)
    alice.cancel(requests[0])
    assert {alice.wait(request).status for request in requests} <= {"cancelled", "busy", "ok"}
    alice.compile(padded(known, size)).ok()


def test_command_waits_out_busy(start_shared, folder):
    daemon = start_shared(connections=2)
    holders = [daemon.connect()]
    wait_for(lambda: holders[0].stats()["connections"] == 1, "the harness's own to close")
    holders.append(daemon.connect())
    holders[1].hello()
    with ThreadPoolExecutor() as pool:
        arguments = ("compile", "-o", folder / "k.ptx", "-")
        command = pool.submit(daemon.nvvmc, *arguments, input=kernels.small())
        wait_for(lambda: "connections" in daemon.log or command.done(), "the refusal")
        assert not command.done()
        holders[1].close()
        command.result()
    assert ".entry kernel" in (folder / "k.ptx").read_text()


def test_request_past_the_limit_is_refused_before_its_body(start_shared):
    client = start_shared(request_size="1M").connect()
    assert client.hello()["max_request"] == MIB
    client.socket.sendall(HEADER.pack(b"NVMD", 1, Type.COMPILE, 9, 0, 1, 900 * MIB))
    reply = client.wait(9)
    assert reply.status == "too_large"
    assert "request_size" in reply.message


def test_default_limits_take_a_module_of_256_mib(start_shared):
    start_shared().compile(padded(kernels.small(), 256 * MIB), raw=True).ok()


@pytest.mark.root
def test_client_that_does_not_read_costs_bounded_memory(start_shared):
    daemon = start_shared(output_size="1M", stall_timeout="10m")
    table = f'@table = addrspace(1) global [65536 x i8] c"{"x" * 65536}"'
    module = kernels.module("  %y = fadd float %x, %x", declarations=table)
    alice = daemon.connect(ALICE)
    size = len(alice.compile(module, raw=True).ok().output)
    assert size > MIB // 8

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(lambda: [alice.submit(module, raw=True) for _ in range(200)])
        wait_for(lambda: daemon.stats()["hits"] >= MIB // size, "the first replies")
        daemon.compile(module, raw=True, user=BOB).ok()
        assert daemon.stats()["hits"] < 4 * MIB // size
        assert {alice.receive().status for _ in range(200)} <= {"ok", "busy"}
        sending.result()


@pytest.mark.root
def test_cache_quota_evicts_only_its_owners_entries(start_shared):
    daemon, bobs = start_shared(workers=2, cache_size="8K"), kernels.unique()
    daemon.compile(bobs, raw=True, user=BOB).ok()
    alice, modules = daemon.connect(ALICE), [kernels.unique() for _ in range(40)]
    for module in modules:
        alice.compile(module, raw=True).ok()

    assert 0 < alice.stats()["disk"]["bytes"] <= 8192
    daemon.restart()
    assert daemon.compile(bobs, raw=True, user=BOB).cache == "hit"
    assert daemon.compile(modules[0], raw=True, user=ALICE).cache == "miss"


@pytest.mark.parametrize("sent", [10, HEADER.size + 10])
def test_stalled_frame_times_out_and_idleness_does_not(start_shared, sent):
    daemon = start_shared(stall_timeout="300ms")
    idle, stalled = daemon.connect(), daemon.connect()
    idle.hello()
    stalled.socket.sendall(frame(Type.COMPILE, 1, compile_meta([""]), [kernels.small()])[:sent])
    assert stalled.receive().status == "timeout"
    with pytest.raises(EOFError):
        stalled.receive()
    idle.hello()


@pytest.mark.root
def test_crashing_input_is_answered_from_memory_per_user(start_shared):
    daemon, module = start_shared("all"), kernels.crashing()

    def crashes_after(user):
        assert daemon.compile(module, raw=True, user=user).status == "crashed"
        return daemon.stats()["crashes"]

    assert [crashes_after(user) for user in (ALICE, ALICE, BOB, BOB)] == [2, 2, 4, 4]


def test_crash_memory_expires(start_shared):
    client, module = start_shared(crash_memory="200ms").connect(), kernels.crashing()
    wait_for(lambda: client.compile(module, raw=True) and client.stats()["crashes"] > 2, "a retry")


def test_a_thousand_connections_at_once(start_shared):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    daemon = start_shared()
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

    clients, module = [daemon.connect() for _ in range(1000)], kernels.unique()
    requests = [client.submit(module) for client in clients]
    outputs = {c.wait(request).ok().output for c, request in zip(clients, requests, strict=True)}
    assert len(outputs) == 1
    assert clients[0].stats()["connections"] == 1000


@pytest.mark.root
@pytest.mark.parametrize("seed", range(2))
def test_every_charge_is_refunded(start_shared, seed):
    """However requests and connections end, a user's whole quota is there again afterwards."""
    daemon = start_shared("all", connections=4, input_size="1M", queued_jobs=6)
    choose = random.Random(seed)
    modules = [padded(kernels.endless(), choose.randrange(MIB // 3)) for _ in range(10)]
    clients = []
    for _ in range(150):
        if len(clients) < 6:
            clients.append(daemon.connect(choose.choice([ALICE, BOB])))
        client, module = choose.choice(clients), choose.choice(modules)
        whole = frame(
            Type.COMPILE, choose.randrange(1, 9), compile_meta([module], raw=True), [module]
        )
        action = choose.choice(["send", "send", "send", "tag", "cancel", "cut", "junk", "close"])
        with suppress(ConnectionError):
            if action == "tag":
                client.submit(module, raw=True, tag="same")
            elif action == "cancel":
                client.cancel(choose.randrange(1, 9))
            else:
                data = {"send": whole, "cut": whole[: len(whole) // 2], "junk": whole[1:50]}
                client.socket.sendall(data.get(action, b""))
        if action in ("cut", "junk", "close"):
            clients.remove(client)
            client.close()
        assert daemon.stats()["queued"] <= 2 * 6
    for client in clients:
        client.close()

    daemon.wait_until(connections=1, queued=0, running=0)
    for user in (ALICE, BOB):
        clients = [daemon.connect(user) for _ in range(4)]
        for client in clients:
            client.hello()
        clients[0].compile(padded(kernels.unique(), MIB * 9 // 10), raw=True).ok()
        requests = [clients[0].submit(kernels.unique(), raw=True) for _ in range(6)]
        assert {clients[0].wait(request).status for request in requests} == {"ok"}


def test_a_joined_job_does_not_keep_the_request_that_left(start_daemon):
    """Two requests share their IR's step, and the large one is cancelled."""
    daemon = start_daemon("--workers", 1, env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
    client = daemon.connect()
    holder = occupy(daemon, client)
    before, staying = resident_memory(daemon.pid), []
    for count in range(1, 5):
        module = kernels.unique()
        large = client.submit(module, ".version" + " " * 32 * MIB, emit="cubin")
        daemon.wait_until(queued=count)
        staying.append(client.submit(module, ASSEMBLY, emit="cubin"))
        daemon.wait_until(queued=count + 1)
        client.cancel(large)
        assert client.wait(large).status == "cancelled"
    assert resident_memory(daemon.pid) - before < 64 * MIB

    client.cancel(holder)
    for request in staying:
        client.wait(request).ok()


@contextmanager
def without_threads(start_daemon, **limits):
    """A client of a daemon whose one thread waits to verify a cache on a file system that hangs."""
    require_own_mounts()
    env = {"UV_THREADPOOL_SIZE": "1"}
    daemon = start_daemon(config={"limits": limits}, env=env, wrapper=OWN_MOUNTS)
    client = daemon.connect()
    client.compile(kernels.unique(), raw=True).ok()
    with hung(daemon.cache, daemon.pid):
        client.send(Type.VERIFY_CACHE)
        yield client


def test_a_cancelled_request_is_charged_until_its_bytes_are_gone(start_daemon):
    module = padded(kernels.small(), 600_000)
    with without_threads(start_daemon, input_size="1M") as client:
        cancelled = client.submit(module)
        client.cancel(cancelled)
        assert client.wait(cancelled).status == "cancelled"
        assert client.compile(module).status == "busy"
    wait_for(lambda: client.compile(module).status == "ok")


def test_the_loop_reads_no_large_requests_inputs(start_daemon):
    """Telling PTX from IR means reading past comments, of which there may be a gibibyte."""
    ptx = f"/*{' ' * 100_000}*/{ASSEMBLY}"
    with without_threads(start_daemon) as client:
        wrong_kind = client.submit(ptx, emit="ltoir")
        wrong_arch = client.submit(ptx, arch="gfx90a")
        assert client.receive().id == wrong_arch
    assert "not IR" in client.wait(wrong_kind).message


def test_a_user_at_the_limit_can_cancel_with_empty_metadata(start_daemon):
    module, meta = kernels.endless(), compile_meta([None], raw=True)
    request = frame(Type.COMPILE, 1, meta, [module])
    daemon = start_daemon(config={"limits": {"input_size": len(request) - HEADER.size}})
    client = daemon.connect()
    client.socket.sendall(request + frame(Type.CANCEL, 1, b"{}"))
    assert client.receive().status == "cancelled"
