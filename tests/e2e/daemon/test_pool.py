"""Workers that die, hang, grow and are no longer wanted."""

import os
import re
import resource
import signal
from pathlib import Path

import pytest

from harness import SANITIZED, children_of, is_running, kernels, wait_for
from harness.device_code import ASSEMBLY


def start_one_worker(start_daemon, **settings):
    daemon = start_daemon(config={"workers": {"count": 1} | settings})
    daemon.connect().hello()
    return daemon


def wait_until_busy(daemon):
    """The one worker's pid, once it has been given a job."""
    wait_for(lambda: daemon.stats()["running"] == 1)
    return wait_for(daemon.workers)[0]


def test_the_pool_warms_up_and_its_workers_serve_many_jobs(daemon):
    wait_for(lambda: len(daemon.workers()) == 2)
    workers = daemon.workers()
    for _ in range(5):
        daemon.compile(kernels.unique(), emit="cubin").ok()
    assert daemon.workers() == workers


def test_a_job_whose_worker_is_killed_is_tried_again(start_daemon):
    daemon = start_one_worker(start_daemon)
    (worker,) = daemon.workers()
    os.kill(worker, signal.SIGSTOP)
    client = daemon.connect()
    request = client.submit(kernels.small())
    os.kill(wait_until_busy(daemon), signal.SIGKILL)

    assert client.wait(request).ok()["backend"] == "nvvm"
    assert daemon.stats()["crashes"] == 1


def test_a_second_kill_fails_the_request_and_is_not_remembered(start_daemon):
    daemon = start_one_worker(start_daemon)
    client, module = daemon.connect(), kernels.endless()
    request = client.submit(module, raw=True)
    for deaths in (1, 2):
        os.kill(wait_until_busy(daemon), signal.SIGKILL)
        wait_for(lambda count=deaths: daemon.stats()["crashes"] == count)
    reply = client.wait(request)
    assert reply.status == "crashed"
    assert "Killed" in reply.message

    client.submit(module, raw=True)
    wait_until_busy(daemon)
    client.close()


def test_a_job_whose_tool_is_killed_is_tried_once_more(start_daemon):
    daemon = start_one_worker(start_daemon)
    ptx = ASSEMBLY.replace("ret;", "ld.global.u64 %rd, [%rd]; div.u64 %rd, %rd, %rd;\n" * 20000)
    client, killed = daemon.connect(), set()
    request = client.submit(ptx, emit="cubin")
    worker = wait_until_busy(daemon)
    for _ in range(2):
        (ptxas,) = wait_for(lambda: set(children_of(worker)) - killed, "ptxas")
        os.kill(ptxas, signal.SIGKILL)
        killed.add(ptxas)
    reply = client.wait(request)
    assert (reply.status, reply.message) == ("crashed", "ptxas crashed: Killed")


def test_a_crash_fails_its_own_request_alone_and_is_never_stored(daemon):
    client, module = daemon.connect(), kernels.crashing()
    crashing, sound = client.submit(module, raw=True), client.submit(kernels.slow(5))
    reply = client.wait(crashing)
    assert reply.status == "crashed"
    assert "twice" in reply.message
    client.wait(sound).ok()
    assert daemon.stats()["crashes"] == 2

    assert daemon.restart().compile(module, raw=True).cache == "miss"


@pytest.mark.parametrize(
    ("settings", "status", "words"),
    [
        ({"timeout": "300ms"}, "timeout", "time limit of 0.3 s"),
        ({"memory": "20M"}, "memory_limit", "memory limit"),
    ],
)
def test_a_limit_ends_the_job_at_once_and_is_named(start_daemon, settings, status, words):
    daemon = start_one_worker(start_daemon, **settings)
    reply = daemon.compile(kernels.endless(), raw=True)
    assert reply.status == status
    assert words in reply.message
    stats = daemon.stats()
    assert (stats["jobs"], stats["disk"]["entries"]) == (1, 0)


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_a_job_ends_when_the_last_who_waits_has_left(start_daemon, how):
    daemon = start_one_worker(start_daemon)
    module = kernels.endless()
    clients = [daemon.connect() for _ in range(2)]
    requests = [client.submit(module, raw=True) for client in clients]
    wait_for(lambda: daemon.stats()["requests"] == 2)
    worker = wait_until_busy(daemon)

    for client, request in zip(clients, requests, strict=True):
        assert daemon.stats()["running"] == 1
        assert is_running(worker)
        if how == "cancel":
            client.cancel(request)
            assert client.wait(request).status == "cancelled"
        client.close()
    wait_for(lambda: not is_running(worker))
    daemon.compile(kernels.small()).ok()


def test_workers_are_recycled_by_job_count(start_daemon):
    daemon = start_one_worker(start_daemon, recycle_jobs=2)
    (first,) = daemon.workers()
    daemon.compile(kernels.unique(), raw=True).ok()
    assert is_running(first)
    daemon.compile(kernels.unique(), raw=True).ok()
    wait_for(lambda: not is_running(first))
    daemon.compile(kernels.unique(), raw=True).ok()


def test_workers_do_not_outlive_a_killed_daemon(start_daemon):
    daemon = start_one_worker(start_daemon)
    daemon.connect().submit(kernels.endless(), raw=True)
    worker = wait_until_busy(daemon)
    daemon.kill()
    wait_for(lambda: not is_running(worker))


@pytest.mark.skipif(SANITIZED, reason="ASan ends a process whose allocation fails")
def test_a_worker_whose_allocation_fails_reports_the_memory_limit(start_daemon):
    daemon = start_one_worker(start_daemon)
    daemon.compile(kernels.small()).ok()
    (worker,) = daemon.workers()
    held = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())[1]) << 10
    resource.prlimit(worker, resource.RLIMIT_DATA, (held + (48 << 20),) * 2)

    reply = daemon.compile(kernels.small() + ";" * (32 << 20))
    assert (reply.status, reply.message) == ("memory_limit", "the worker ran out of memory")
    daemon.compile(kernels.unique()).ok()


@pytest.mark.skipif(SANITIZED, reason="ASan ends a process whose allocation fails")
def test_libnvvm_without_memory_has_not_crashed(start_daemon):
    """Its back end spells out every byte of a table that has a pointer in it."""
    table = "{void (float*)*, [400000000 x i8]}"
    value = "{void (float*)* @kernel, [400000000 x i8] zeroinitializer}"
    body = f"  store volatile {table} addrspace(1)* @table, {table} addrspace(1)** null\n"
    body += "  %y = fadd float %x, %x"
    module = kernels.module(body, declarations=f"@table = addrspace(1) global {table} {value}")
    daemon = start_one_worker(start_daemon)
    for process in (daemon.pid, *daemon.workers()):
        resource.prlimit(process, resource.RLIMIT_DATA, (300 << 20,) * 2)

    for arch in ("sm_80", "sm_100"):
        assert daemon.compile(module, raw=True, arch=arch).status == "memory_limit"
    assert daemon.stats()["crashes"] == 0
