"""The farm executor, against a real buildbox-casd: the same bytes, whatever becomes of the farm."""

import os
import signal
from contextlib import ExitStack

import pytest

from harness import ALICE, BOB, BUILD, cuda_tool, kernels, run, wait_for
from harness.command_line import background
from harness.device_code import ASSEMBLY
from harness.farm import Casd, Gateway, compile_while_full, executor, full, module_of_four_parts
from harness.stores import LOOPBACK, Liar, Redis, free_port

SPLIT = {"split": True, "emit": "cubin"}
CUBIN = {"raw": True, "emit": "cubin"}


@pytest.fixture
def farm(cluster):
    return cluster.serve(Casd)


def start(cluster, url, *flags, **options):
    return cluster.start(None, "--executor", url, *flags, **options)


def prepared_split(daemon):
    module = module_of_four_parts()
    parts = daemon.compile(module, split=True, emit="ir").ok()["parts"]
    assert parts > 1
    return module, parts


def test_a_split_module_has_the_same_bytes(cluster, farm, warm_daemon):
    daemon = start(cluster, farm.url)
    module, parts = prepared_split(daemon)
    reply = compile_while_full(daemon, lambda farm: farm["jobs"] > parts, module, **SPLIT).ok()
    local = warm_daemon.compile(module, **SPLIT).ok()
    assert (reply.output, reply.log) == (local.output, local.log)

    # libNVVM and ptxas went once each, however many actions wanted them at the same time.
    tools = {
        tool["tool"]: tool["path"] for tool in daemon.connect().hello()["toolkits"][0]["tools"]
    }
    size = os.path.getsize(tools["nvvm"]) + os.path.getsize(tools["ptxas"])
    assert size < executor(daemon)["uploaded_bytes"] < 1.5 * size
    assert executor(daemon)["failed"] == 0
    assert "\nfarm " in daemon.nvvmc("stats").stdout


@pytest.mark.parametrize("mishap", [None, Casd.kill, Casd.forget])
def test_a_launcher_build_has_nvccs_bytes(cluster, farm, folder, mishap):
    daemon = start(cluster, farm.url)
    (folder / "k.cu").write_text('extern "C" __global__ void k(int *p) { *p += __CUDA_ARCH__; }\n')
    command = [cuda_tool("nvcc"), "-fatbin", "k.cu"]
    command += [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in (80, 90)]
    run(*command, "-o", "theirs.fatbin", cwd=folder)

    if mishap:
        farm.hold.touch()
    with ExitStack() as stack:
        with full(daemon):
            build = stack.enter_context(
                background(*command, "-o", "ours.fatbin", env=daemon.env, cwd=folder)
            )
            if mishap:
                wait_for(lambda: executor(daemon)["running"], "an action")
                mishap(farm)
                farm.hold.unlink()
            wait_for(lambda: executor(daemon)["jobs"] >= 3 or executor(daemon)["failed"])
        assert build.wait() == 0
    assert (folder / "ours.fatbin").read_bytes() == (folder / "theirs.fatbin").read_bytes()
    assert mishap or executor(daemon)["failed"] == 0


def test_a_farm_that_is_killed_halfway_fails_nothing(cluster, farm, warm_daemon):
    daemon = start(cluster, farm.url)
    module, parts = prepared_split(daemon)
    client = daemon.connect()
    with full(daemon):
        request = client.submit(module, **SPLIT)
        wait_for(lambda: executor(daemon)["jobs"], "a part")
        farm.kill()
        wait_for(lambda: not executor(daemon)["running"])
    assert client.wait(request).ok().output == warm_daemon.compile(module, **SPLIT).ok().output
    assert executor(daemon)["jobs"] < 2 * parts


def test_a_farm_that_lost_its_store_gets_the_tools_again(cluster, farm, warm_daemon):
    daemon, slow = start(cluster, farm.url), kernels.slow(40)
    compile_while_full(daemon, lambda farm: farm["jobs"] == 1, slow, raw=True).ok()
    uploaded = executor(daemon)["uploaded_bytes"]
    farm.forget()

    # Ten times the size, so that it is expected to be worth the trip.
    module = kernels.small() + "; padding\n" * len(slow)
    reply = compile_while_full(daemon, lambda farm: farm["jobs"] == 2, module, raw=True).ok()
    assert reply.output == warm_daemon.compile(module, raw=True).ok().output
    assert executor(daemon)["uploaded_bytes"] > 1.9 * uploaded
    assert executor(daemon)["failed"] == 0


def test_nothing_goes_out_while_a_worker_is_free(cluster, farm):
    daemon = start(cluster, farm.url)
    daemon.compile(kernels.slow(), emit="cubin").ok()
    assert executor(daemon)["uploaded_bytes"] == 0


def test_an_error_is_confirmed_here_before_it_is_stored(cluster, farm, warm_daemon):
    daemon, broken = start(cluster, farm.url), ASSEMBLY.replace("ret;", "nonsense;")
    reply = compile_while_full(daemon, lambda farm: farm["errors"] == 1, broken, **CUBIN)
    assert (reply.status, reply.log) == ("compile_error", warm_daemon.compile(broken, **CUBIN).log)
    assert daemon.stats()["steps"]["assemble"]["jobs"] == 1
    assert executor(daemon)["jobs"] == 0 and executor(daemon)["available"]


def test_that_a_part_cannot_be_joined_is_confirmed_here_too(cluster, farm):
    daemon = start(cluster, farm.url)
    module, _ = prepared_split(daemon)
    lines = {"ptxas_options": ["-lineinfo"]}
    compile_while_full(daemon, lambda farm: farm["errors"], module, **SPLIT, **lines).ok()
    assert executor(daemon)["available"]


def test_an_idle_worker_overtakes_a_late_action_and_cancels_it(cluster, farm):
    daemon = start(cluster, farm.url, "--executor-timeout", "10m")
    farm.hold.touch()
    compile_while_full(daemon, lambda farm: farm["running"], ASSEMBLY, **CUBIN).ok()
    wait_for(lambda: executor(daemon)["cancelled"] == 1)
    assert (executor(daemon)["jobs"], executor(daemon)["running"]) == (0, 0)


def test_cancelling_a_request_ends_its_action(cluster, farm):
    daemon = start(cluster, farm.url)
    farm.hold.touch()
    with full(daemon), daemon.connect() as client:
        request = client.submit(ASSEMBLY, **CUBIN)
        wait_for(farm.runners, "the action")
        client.cancel(request)
        assert client.wait(request).status == "cancelled"
        wait_for(lambda: not farm.runners(), "the action's end")


def frozen(cluster):
    (farm := cluster.serve(Casd)).process.send_signal(signal.SIGSTOP)
    return farm.url


def liar(reply):
    return lambda cluster: (
        f"grpc://{LOOPBACK}:{cluster.serve(Liar, lambda peer, _: peer.sendall(reply)).port}"
    )


@pytest.mark.parametrize(
    ("url_of", "problem"),
    [
        (lambda _: f"grpc://{LOOPBACK}:{free_port()}", "cannot connect"),
        (frozen, "timed out"),
        (liar(b"HTTP/1.1 400 Bad Request\r\n\r\n"), "FindMissingBlobs"),
    ],
)
def test_a_useless_farm_costs_one_deadline(cluster, url_of, problem):
    daemon = start(cluster, url_of(cluster), "--executor-timeout", "2s")
    client = daemon.connect()
    with full(daemon):
        requests = [client.submit(f"{ASSEMBLY}// {number}", **CUBIN) for number in range(6)]
        wait_for(lambda: executor(daemon)["failed"] and not executor(daemon)["running"])
        figures = executor(daemon)
    assert all(client.wait(request).ok() for request in requests)
    assert problem in figures["last_error"] and not figures["available"]
    assert (
        problem.replace("FindMissingBlobs", "GetCapabilities")
        in daemon.nvvmc("doctor", status=None).stdout
    )


def test_tls_with_a_token_and_a_certificate(cluster, farm):
    gateway = cluster.serve(Gateway, farm, "hunter2")
    flags = ["--executor-ca", gateway.certificate, "--executor-certificate", gateway.client]
    flags += ["--executor-key", gateway.client.with_name("key")]
    for token, figure in (("hunter2", "jobs"), ("hunter2-wrong", "failed")):
        daemon = start(cluster, gateway.url, *flags, "--executor-token", cluster.secret(token))
        compile_while_full(daemon, lambda farm, f=figure: farm[f], ASSEMBLY, **CUBIN).ok()
        assert "hunter2" not in f"{daemon.log} {daemon.stats()}"
    assert executor(daemon)["last_error"].endswith("UNAUTHENTICATED")

    check = run(BUILD / "bin/nvvmd", "--check", "--executor", gateway.url, status=2).stderr
    assert "certificate" in check


def test_leases_keep_a_cluster_to_one_action(cluster, farm):
    store = cluster.serve(Redis)
    first, second = (cluster.start(store.url, "--executor", farm.url) for _ in range(2))
    farm.hold.touch()
    with full(first):
        wait_for(store.leases)
        with full(second):
            asked = [
                (c := daemon.connect(), c.submit(ASSEMBLY, **CUBIN)) for daemon in (first, second)
            ]
            wait_for(lambda: first.stats()["remote"]["waits"] + second.stats()["remote"]["waits"])
            farm.hold.unlink()
            assert len({client.wait(request).ok().output for client, request in asked}) == 1
    assert executor(first)["jobs"] + executor(second)["jobs"] == 1


@pytest.mark.root
def test_only_listed_domains_of_a_shared_daemon_go_out(cluster, farm):
    daemon = start(cluster, farm.url, "--shared", "--executor-domains", f"user:{ALICE.uid}")
    with full(daemon):
        his = daemon.connect(BOB)
        request = his.submit(ASSEMBLY, **CUBIN)
        wait_for(lambda: daemon.stats()["queued"] == 1)
        cubin = daemon.compile(ASSEMBLY, user=ALICE, **CUBIN).ok().output
        assert daemon.stats()["queued"] == 1
    assert (his.wait(request).ok().output, executor(daemon)["jobs"]) == (cubin, 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["http://127.0.0.1:1"], "grpc://HOST:PORT"),
        (["grpc://127.0.0.1"], "grpc://HOST:PORT"),
        (["grpc://127.0.0.1:1", "--executor-ca", "/dev/null"], "only for a grpcs"),
        (["grpcs://127.0.0.1:1", "--executor-certificate", "/dev/null"], "cannot read a cert"),
        (["grpc://127.0.0.1:1", "--executor-token", "/missing"], "token file /missing"),
        (["grpc://127.0.0.1:1", "--executor-platform", "linux"], "NAME=VALUE"),
    ],
)
def test_bad_settings_are_named(flags, message):
    assert message in run(BUILD / "bin/nvvmd", "--executor", *flags, status=2).stderr
