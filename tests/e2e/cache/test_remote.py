"""The remote tier against a real Redis and a real nginx: sharing, leases, trust and secrets."""

import os
import signal
from pathlib import Path

import pytest

from harness import ALICE, BOB, Type, kernels, wait_for
from harness.parts import clang_with_ballast
from harness.stores import Nginx, Redis, RedisWithTls, publish, remote

both_stores = pytest.mark.parametrize("kind", [Redis, Nginx])
CUBIN = {"emit": "cubin", "raw": True}
SECRET = "hunter2-%s"


def jobs(*daemons):
    return sum(daemon.stats()["jobs"] for daemon in daemons)


def start_all(daemons):
    for daemon in daemons:
        daemon.spawn()
    for daemon in daemons:
        wait_for(daemon.accepts, "the daemon's socket")
    return daemons


def submit_to_all(daemons, module, **meta):
    clients = [daemon.connect() for daemon in daemons]
    return [(client, client.submit(module, **meta)) for client in clients]


def outputs(requests):
    return {client.wait(request).ok().output for client, request in requests}


@both_stores
def test_a_second_machine_compiles_nothing(cluster, kind):
    store, module = cluster.serve(kind), kernels.with_libdevice()
    first, second = cluster.start(store.url), cluster.start(store.url)
    cubin = publish(first, module, emit="cubin")

    reply = second.compile(module, emit="cubin").ok()
    assert (reply.output, reply.cache, jobs(second)) == (cubin, "hit", 0)
    assert remote(second)["hits"] > 0 == remote(second)["uploads"]
    assert ("libcurl" in Path(f"/proc/{second.pid}/maps").read_text()) == (kind is Nginx)

    store.kill()
    reply = second.restart().compile(module, emit="cubin").ok()
    assert (reply.output, reply.cache) == (cubin, "hit")


def test_eight_daemons_run_each_step_once(cluster):
    store = cluster.serve(Redis)
    daemons = start_all([cluster.make(store.url, "--remote-lease", "60s") for _ in range(8)])

    assert len(outputs(submit_to_all(daemons, kernels.slow(), emit="cubin"))) == 1

    runs = {}
    for daemon in daemons:
        for step, figures in daemon.stats()["steps"].items():
            runs[step] = runs.get(step, 0) + figures["jobs"]
    assert runs["codegen"] == runs["assemble"] == max(runs.values()) == 1
    wait_for(lambda: not store.leases(), "the leases' release")


def test_daemons_share_out_a_split_module(cluster):
    store = cluster.serve(Redis)
    daemons = start_all([cluster.make(store.url, "--remote-lease", "60s") for _ in range(2)])
    source = "".join(
        f'KERNEL k{i}(float *p) {{ _Pragma("unroll") for (int j = 0; j < 200; j++)'
        f" p[j] = p[j + {i + 1}] * p[j] + j; }}"
        for i in range(8)
    )
    requests = submit_to_all(daemons, clang_with_ballast(source), split=True)
    one, other = (client.wait(request).ok() for client, request in requests)

    assert one.output == other.output
    shares = [daemon.stats()["steps"]["codegen"]["jobs"] for daemon in daemons]
    assert sum(shares) == one["parts"] > 4
    assert min(shares) > 0


def hold_lease(cluster, store, module, lease):
    """A daemon that has the module's lease, and whose worker stands still."""
    holder = cluster.start(store.url, "--remote-lease", lease)
    publish(holder, kernels.unique(), raw=True)
    wait_for(lambda: not store.leases(), "the leases' release")
    (worker,) = holder.workers()
    os.kill(worker, signal.SIGSTOP)
    client = holder.connect()
    client.submit(module, **CUBIN)
    wait_for(store.leases, "the lease")
    return holder, worker, client


def test_another_daemon_takes_over_from_a_killed_holder(cluster):
    store, module = cluster.serve(Redis), kernels.slow()
    others = start_all([cluster.make(store.url, "--remote-lease", "60s") for _ in range(7)])
    holder, _, _ = hold_lease(cluster, store, module, "3s")

    requests = submit_to_all(others, module, **CUBIN)
    wait_for(lambda: all(remote(daemon)["waits"] for daemon in others), "all to wait")
    (lease,), texts = store.leases(), set()
    wait_for(lambda: texts.add(store.call("GET", lease)) or len(texts) > 4, "four renewals")
    assert jobs(*others) == 0
    holder.kill()

    assert len(outputs(requests)) == 1
    assert jobs(*others) == 2


def test_a_cancelled_holder_lets_go_at_once(cluster):
    store, module = cluster.serve(Redis), kernels.slow()
    _, _, client = hold_lease(cluster, store, module, "1h")
    client.close()
    wait_for(lambda: not store.leases(), "the lease's release")


def test_no_wait_is_endless(cluster):
    store, module = cluster.serve(Redis), kernels.slow(2)
    holder, _, _ = hold_lease(cluster, store, module, "1h")

    impatient = cluster.start(
        store.url, "--remote-read-only", config={"workers": {"timeout": "3s"}}
    )
    impatient.compile(module, **CUBIN).ok()
    assert remote(impatient)["waits"] > 0

    stranger = cluster.start(store.url, key=cluster.new_key("stranger"))
    stranger.compile(module, **CUBIN).ok()
    assert remote(stranger)["waits"] == 0
    holder.kill()


def spoil_by_cutting(entries):
    return [entry[: len(entry) * 2 // 3] for entry in entries]


def spoil_by_flipping(entries):
    return [entry[:-20] + bytes([entry[-20] ^ 1]) + entry[-19:] for entry in entries]


def spoil_by_swapping(entries):
    return entries[1:] + entries[:1]


@both_stores
def test_a_bad_entry_is_a_counted_miss_and_is_repaired(cluster, kind):
    store, module = cluster.serve(kind), kernels.slow(2)
    daemon = cluster.start(store.url)
    cubin = publish(daemon, module, **CUBIN)

    for spoil in (spoil_by_cutting, spoil_by_flipping, spoil_by_swapping):
        entries = store.entries()
        assert len(entries) >= 2
        for name, entry in zip(entries, spoil(list(entries.values())), strict=True):
            store.write(name, entry)
        daemon.call(Type.CLEAR).ok()
        daemon.restart()
        assert publish(daemon, module, **CUBIN) == cubin
        assert (jobs(daemon), remote(daemon)["hits"]) == (2, 0)
        assert remote(daemon)["rejected"] >= 2

    daemon.call(Type.CLEAR).ok()
    assert daemon.restart().compile(module, **CUBIN).ok().cache == "hit"


@both_stores
def test_only_trusted_keys_count(cluster, kind):
    store, module, key = cluster.serve(kind), kernels.unique(), cluster.new_key("stranger")
    ptx = publish(cluster.start(store.url, key=key), module, raw=True)
    entries = store.entries()

    wary = cluster.start(store.url, "--remote-read-only")
    assert wary.compile(module, raw=True).ok().cache == "miss"
    assert remote(wary)["untrusted"] > 0

    trusting = cluster.start(store.url, "--remote-trust", f"{key}.pub", key=None)
    reply = trusting.compile(module, raw=True).ok()
    assert (reply.output, reply.cache) == (ptx, "hit")
    publish(trusting, kernels.unique(), raw=True)
    assert store.entries() == entries

    # The stranger's entry, claiming to be from the key that `wary` trusts.
    keys = [bytes.fromhex(Path(f"{k}.pub").read_text().split(":")[1]) for k in (key, cluster.key)]
    for name, entry in entries.items():
        store.write(name, entry.replace(*keys))
    wary.call(Type.CLEAR).ok()
    assert wary.restart().compile(module, raw=True).ok().cache == "miss"
    assert remote(wary)["rejected"] > 0 == remote(wary)["untrusted"]


def locked_stores(cluster):
    """Each way to log in, as a URL and more flags."""
    user = ["--user", "ci", "on", f">{SECRET}", "~nvvmd:*"]
    user += ["+get", "+set", "+del", "+eval", "+select"]
    redis = cluster.serve(Redis, "--requirepass", SECRET, *user)
    bearer = f'if ($http_authorization != "Bearer {SECRET}") {{ return 401; }}'
    token = cluster.serve(Nginx, bearer, tls=True)
    (cluster.folder / "users").write_text(f"ci:{{PLAIN}}{SECRET}\n")
    basic = cluster.serve(Nginx, f"auth_basic nvvmd; auth_basic_user_file {cluster.folder}/users;")
    tls = cluster.serve(RedisWithTls, "--requirepass", SECRET)
    return [
        [redis.url],
        [tls.url, "--remote-ca", tls.certificate],
        [f"redis+unix://ci@{redis.socket}?db=3"],
        [token.url, "--remote-ca", token.certificate],
        [basic.url.replace("//", "//ci@")],
    ]


def assert_no_secret(daemon):
    metrics = daemon.call(Type.STATS, format="prometheus").ok().blobs[0]
    assert "hunter2" not in f"{daemon.log} {daemon.stats()} {metrics} {daemon.call(Type.HELLO)}"


def test_secrets_open_stores_and_reach_no_log(cluster):
    for flags in locked_stores(cluster):
        for secret in (SECRET, SECRET + "-wrong"):
            daemon = cluster.start(*flags, "--remote-secret", cluster.secret(secret), "--verbose")
            publish(daemon, kernels.small(), raw=True)
            figures = remote(daemon)
            assert figures["available"] == (figures["uploads"] > 0) == (secret == SECRET), flags
            assert figures["errors"] == (secret != SECRET)
            assert secret == SECRET or figures["last_error"].endswith(("WRONGPASS", "401"))
            assert_no_secret(daemon)
            daemon.stop()


def test_redis_with_tls_carries_large_entries(cluster):
    store = cluster.serve(RedisWithTls)
    first, second = (cluster.start(store.url, "--remote-ca", store.certificate) for _ in range(2))
    table = ", ".join(f"i64 {hash((n, n))}" for n in range(100_000))
    module = kernels.module(
        "%y = fadd float %x, %x", declarations=f"@t = global [100000 x i64] [{table}]"
    )
    ptx = publish(first, module, raw=True)
    assert max(map(len, store.entries().values())) > 500_000
    assert (second.compile(module, raw=True).ok().output, jobs(second)) == (ptx, 0)


def test_a_certificate_for_another_host_is_refused(cluster):
    store = cluster.serve(RedisWithTls, address="127.0.0.2")
    daemon = cluster.start(store.url, "--remote-ca", store.certificate)
    publish(daemon, kernels.small(), raw=True)
    assert "mismatch" in remote(daemon)["last_error"]
    assert not store.entries()


@pytest.mark.parametrize(("kind", "options"), [(Nginx, {"tls": True}), (RedisWithTls, {})])
def test_an_unknown_certificate_is_refused(cluster, kind, options):
    store = cluster.serve(kind, **options)
    daemon = cluster.start(store.url)
    publish(daemon, kernels.small(), raw=True)
    assert "certificate" in remote(daemon)["last_error"]
    assert not store.entries()


@pytest.mark.parametrize(
    ("url", "flags", "key", "message"),
    [
        ("redis://:hunter2@127.0.0.1", [], True, "--remote-secret"),
        ("ftp://127.0.0.1", [], True, "must start with"),
        ("redis://127.0.0.1", [], None, "--remote-key"),
        ("redis://127.0.0.1", [], "missing", "cannot read the key file"),
        ("redis://127.0.0.1", ["--remote-secret", "/dev/null"], True, "is empty"),
        ("redis://127.0.0.1", ["--remote-trust", "ed25519:00"], True, "64 hex digits"),
        ("redis://127.0.0.1", ["--remote-namespace", "a/b"], True, "namespace"),
    ],
)
def test_bad_settings_are_named(cluster, url, flags, key, message):
    daemon = cluster.make(url, *flags, key=key).spawn()
    assert daemon.process.wait(60) > 0
    assert message in daemon.log
    assert "hunter2" not in daemon.log


def test_a_reload_does_not_pretend_to_change_whom_it_trusts(cluster):
    daemon = cluster.start(None, config={"remote": {"trust": f"{cluster.new_key('old')}.pub"}})
    daemon.call(Type.RELOAD).ok()
    daemon.configure({})
    assert "takes a restart" in daemon.call(Type.RELOAD).message


def test_namespaces_keep_private_daemons_apart(cluster):
    store, module = cluster.serve(Nginx), kernels.unique()
    publish(cluster.start(store.url, "--remote-namespace", "red"), module, raw=True)
    blue = cluster.start(store.url, "--remote-namespace", "blue")
    assert blue.compile(module, raw=True).ok().cache == "miss"
    wait_for(lambda: {name.split("/")[1] for name in store.entries()} == {"red", "blue"})


@pytest.mark.root
def test_only_named_domains_leave_a_shared_daemon(cluster):
    store, module = cluster.serve(Redis), kernels.slow(2)
    here, there = (
        cluster.start(store.url, "--shared", config={"namespaces": {"team": f"user:{user.name}"}})
        for user in (ALICE, BOB)
    )
    here.compile(module, user=BOB).ok()
    assert store.call("DBSIZE") == b"0"
    assert remote(here)["misses"] == remote(here)["uploads_queued"] == 0

    ptx = publish(here, module, user=ALICE)
    assert {name.split(":")[1] for name in store.entries()} == {"team"}
    reply = there.compile(module, user=BOB).ok()
    assert (reply.output, reply.cache) == (ptx, "hit")
    assert there.compile(module, user=ALICE).ok().cache == "miss"
    assert "remote" not in there.stats(ALICE)
