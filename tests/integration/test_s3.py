"""The S3 store against SeaweedFS, which checks our signatures and has conditional writes."""

import json
import os
import signal
import socket
import subprocess
from contextlib import suppress

import pytest

from harness import ROOT, kernels, run, wait_for
from harness.stores import LOOPBACK, publish, remote

WEED = ROOT / ".deps/conda/seaweedfs/bin/weed"


def free_ports():
    """Those whose twin for gRPC, 10,000 above, is free too."""
    for port in range(12000, 20000):
        with suppress(OSError):
            for number in (port, port + 10000):
                socket.create_server((LOOPBACK, number)).close()
            yield port


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("weed"), free_ports()
    identities = [
        {"name": name, "credentials": [{"accessKey": name, "secretKey": "hunter2"}], "actions": may}
        for name, may in (("writer", ["Admin", "Read", "Write", "List"]), ("reader", ["Read"]))
    ]
    (folder / "identities").write_text(json.dumps({"identities": identities}))
    s3, *others = (next(ports) for _ in range(4))
    flags = [
        f"-{role}.port={port}"
        for role, port in zip(("master", "volume", "filer"), others, strict=True)
    ]
    flags += [
        f"-dir={folder}",
        f"-ip={LOOPBACK}",
        f"-ip.bind={LOOPBACK}",
        "-master.telemetry=false",
    ]
    flags += ["-s3", f"-s3.port={s3}", "-s3.port.iceberg=0", f"-s3.config={folder}/identities"]
    flags += ["-master.volumeSizeLimitMB=64", "-volume.max=100"]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen([WEED, "server", *flags], stdout=log, stderr=log, cwd=folder)
    try:
        login = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "writer:hunter2"]
        curl = [WEED.with_name("curl"), "--fail", "--noproxy", LOOPBACK, "-X", "PUT", *login]
        for path in ("bucket", "bucket/ready"):
            command = [*curl, f"http://{LOOPBACK}:{s3}/{path}"]
            wait_for(lambda c=command: run(*c, status=None).returncode == 0, "SeaweedFS")
        yield f"s3://bucket/ci?endpoint=http://{LOOPBACK}:{s3}"
    finally:
        server.kill()
        server.wait()


def start(cluster, url, *flags, user="writer", secret="hunter2"):
    key = {"AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": secret, "HOME": cluster.folder}
    return cluster.start(url, *flags, env=key)


def jobs(*daemons):
    return sum(daemon.stats()["jobs"] for daemon in daemons)


def test_a_reader_gets_what_a_writer_compiled(cluster, url):
    module, reader = kernels.slow(), start(cluster, url, user="reader")
    cubin = publish(start(cluster, url), module, emit="cubin")
    assert (reader.compile(module, emit="cubin").ok().output, jobs(reader)) == (cubin, 0)

    publish(reader, kernels.slow(), raw=True)
    assert remote(reader)["last_error"].endswith("PUT with 403")
    assert remote(reader)["available"]


def test_a_wrong_secret_is_named_and_not_shown(cluster, url):
    daemon = start(cluster, url, secret="hunter2-wrong")
    publish(daemon, kernels.unique(), raw=True)
    assert remote(daemon)["last_error"].endswith("SignatureDoesNotMatch")
    assert "hunter2" not in f"{daemon.log} {daemon.stats()}"


def test_four_daemons_compile_once(cluster, url):
    daemons, module = [start(cluster, url) for _ in range(4)], kernels.slow(60)
    clients = [daemon.connect() for daemon in daemons]
    requests = [client.submit(module, raw=True) for client in clients]
    outputs = {c.wait(request).ok().output for c, request in zip(clients, requests, strict=True)}
    assert (len(outputs), jobs(*daemons)) == (1, 1)


def test_a_lease_is_renewed_and_passes_on_when_its_holder_dies(cluster, url):
    holder, other = (start(cluster, url, "--remote-lease", "2s") for _ in range(2))
    module = kernels.slow()
    publish(holder, kernels.slow(), raw=True)
    os.kill(holder.workers()[0], signal.SIGSTOP)
    holder.connect().submit(module, raw=True)
    wait_for(lambda: remote(holder)["leases"] == 2, "the lease")

    client = other.connect()
    request = client.submit(module, raw=True)
    since = other.stats()["uptime_seconds"]
    wait_for(lambda: other.stats()["uptime_seconds"] > since + 6, "three leases' time")
    assert jobs(other) == 0
    holder.kill()
    client.wait(request).ok()
    assert (jobs(other), remote(other)["leases"]) == (1, 1)
