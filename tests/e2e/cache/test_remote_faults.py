"""A slow, full, dead or lying store fails no compile, and is then left alone."""

import time

import pytest

from harness import Type, kernels, wait_for
from harness.stores import LOOPBACK, Liar, Nginx, Redis, publish, remote

both_stores = pytest.mark.parametrize("kind", [Redis, Nginx])


def compile_some(daemon, count=3):
    for _ in range(count):
        assert b".entry kernel" in daemon.compile(kernels.unique(), raw=True).ok().output


@both_stores
def test_stopping_the_server_in_mid_run_fails_nothing(cluster, kind):
    store = cluster.serve(kind)
    daemon = cluster.start(store.url)
    client = daemon.connect()
    requests = [client.submit(kernels.slow(2), emit="cubin") for _ in range(8)]
    wait_for(lambda: remote(daemon)["uploads"], "an upload")
    store.kill()
    requests += [client.submit(kernels.slow(2), emit="cubin") for _ in range(2)]

    assert all(client.wait(request).ok().output.startswith(b"\x7fELF") for request in requests)
    wait_for(lambda: not remote(daemon)["available"], "the store to be given up")
    assert remote(daemon)["errors"] == 1


@both_stores
def test_a_frozen_server_costs_one_timeout_and_is_used_when_it_thaws(cluster, kind):
    store = cluster.serve(kind)
    daemon = cluster.start(store.url, timeout="400ms")
    store.freeze()
    compile_some(daemon)
    figures = remote(daemon)
    assert (figures["timeouts"], figures["errors"], figures["available"]) == (1, 1, False)

    store.thaw()
    wait_for(lambda: remote(daemon)["available"], "the probe")
    wait_for(lambda: publish(daemon, kernels.unique(), raw=True) and store.entries())


def test_the_fetch_of_a_record_ends_with_its_call(cluster):
    store = cluster.serve(Redis)
    daemon = cluster.start(store.url, timeout="10m")
    store.freeze()
    with daemon.connect() as client:
        request = client.send(Type.GET_RECORD, {"remote": True}, ["key"])
        client.cancel(request)
        assert client.wait(request).status == "cancelled"
    store.kill()
    assert daemon.stop() == 0


def test_a_restarted_redis_is_no_failure(cluster):
    store = cluster.serve(Redis)
    daemon = cluster.start(store.url)
    publish(daemon, kernels.slow(2), raw=True)
    wait_for(lambda: not store.leases(), "the lease's release")
    store.kill()
    store.start()
    publish(daemon, kernels.slow(2), raw=True)
    assert store.entries()
    assert remote(daemon)["errors"] == 0


@both_stores
def test_a_full_server_is_still_read(cluster, kind):
    store, module = cluster.serve(kind), kernels.slow()
    daemon = cluster.start(store.url)
    publish(daemon, module, raw=True)
    store.fill()
    publish(daemon, kernels.slow(2), raw=True)
    compile_some(daemon)

    figures = remote(daemon)
    assert (figures["errors"], figures["available"], figures["writable"]) == (1, True, False)
    assert figures["last_error"].endswith(("OOM", "507"))
    daemon.call(Type.CLEAR).ok()
    assert daemon.compile(module, raw=True).ok().cache == "hit"


def trickle(heading):
    def answer(connection, _):
        connection.sendall(heading)
        while True:
            connection.sendall(b"x")
            time.sleep(0.02)

    return answer


def say(reply):
    return lambda connection, _: connection.sendall(reply)


def repeat_as_error(connection, request):
    connection.sendall(b"-ERR " + request.replace(b"\r\n", b" ") + b"\r\n")


LIES = {
    "redis-trickle": trickle(b"$1000000\r\n"),
    "redis-huge-array": say(b"*2000000000\r\n"),
    "redis-not-redis": say(b"HTTP/1.1 400 Bad Request\r\n\r\n"),
    "redis-repeats-password": repeat_as_error,
    "http-trickle": trickle(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n"),
    "http-not-http": say(b"+OK\r\n"),
    "http-redirect": say(b"HTTP/1.1 302 Found\r\nLocation: /x\r\nContent-Length: 0\r\n\r\n"),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_lying_server_is_left_alone(cluster, lie):
    store = cluster.serve(Liar, LIES[lie])
    url = f"{lie.split('-')[0]}://{LOOPBACK}:{store.port}"
    flags = ["--remote-secret", cluster.secret("hunter2")] if "password" in lie else []
    daemon = cluster.start(url, *flags, timeout="300ms" if "trickle" in lie else "60s")
    compile_some(daemon)

    figures = remote(daemon)
    assert (figures["errors"], figures["available"], figures["hits"]) == (1, False, 0)
    assert figures["timeouts"] == ("trickle" in lie)
    assert "hunter2" not in f"{daemon.log} {figures}"


def test_a_server_with_an_answer_to_everything_is_given_up(cluster):
    page = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>"
    store = cluster.serve(Liar, say(page))
    daemon = cluster.start(f"http://{LOOPBACK}:{store.port}", "--remote-read-only")
    wait_for(lambda: compile_some(daemon) or not remote(daemon)["available"])
    assert remote(daemon)["rejected"] >= 16


def test_quick_steps_do_not_wait_for_a_distant_server(cluster):
    def answer_late(connection, _):
        time.sleep(1)
        connection.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")

    def compiles_without_asking():
        before = remote(daemon)["misses"]
        compile_some(daemon, 1)
        return remote(daemon)["misses"] == before

    store = cluster.serve(Liar, answer_late)
    daemon = cluster.start(f"http://{LOOPBACK}:{store.port}", "--remote-read-only")
    wait_for(compiles_without_asking, "a step that does not wait")
    assert remote(daemon)["available"]


def test_stopping_waits_for_uploads_but_not_for_ever(cluster):
    def hang_on_put(connection, request):
        if request.startswith(b"GET"):
            connection.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")

    store = cluster.serve(Nginx)
    daemon = cluster.start(store.url)
    compile_some(daemon)
    assert daemon.stop() == 0
    assert len(store.entries()) == 3

    store = cluster.serve(Liar, hang_on_put)
    daemon = cluster.start(f"http://{LOOPBACK}:{store.port}", timeout="500ms")
    compile_some(daemon, 6)
    assert daemon.stop() == 0
