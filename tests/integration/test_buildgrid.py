"""The farm executor against BuildGrid, which has a real scheduler, with two workers."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import CAROL, ROOT, run, wait_for
from harness.device_code import ASSEMBLY
from harness.farm import BUILDBOX, RUNNER_FLAGS, compile_while_full, executor, module_of_four_parts
from harness.stores import LOOPBACK, free_port
from harness.system import credentials

BIN = ROOT / ".deps/conda/buildgrid/bin"
WORKER = Path(__file__).parent / "programs/farm_worker.py"

CONFIG = """
server:
  - !channel {{address: "{address}", insecure-mode: true}}
authorization: {{method: none}}
connections:
  - !sql-connection &sql {{connection-string: "{database}"}}
storages:
  - !disk-storage &storage {{path: "{folder}/cas"}}
schedulers:
  - !sql-scheduler &scheduler
    sql: *sql
    storage: *storage
    property-set: !dynamic-property-set {{match-property-keys: [pool]}}
    proactive-fetch-to-capacity: true
    assigners:
      - !priority-age-assigner {{count: 1, interval: 0.02}}
instances:
  - name: main
    services:
      - !execution {{scheduler: *scheduler}}
      - !cas {{storage: *storage}}
      - !bytestream {{storage: *storage}}
thread-pool-size: 50
"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@pytest.fixture(scope="module")
def grid():
    """Its URL, and its workers' logs."""
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="nvvmd-"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)

        def spawn(name, *command, **options):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, **options)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return folder / f"{name}.log"

        # PostgreSQL refuses to run as root.
        user = CAROL if os.geteuid() == 0 else None
        folder.chmod(0o777)
        database_port, port, casd_port = free_port(), free_port(), free_port()
        run(BIN / "initdb", "-U", "bgd", "-A", "trust", folder / "db", user=user)
        flags = ["-D", folder / "db", "-h", LOOPBACK, "-p", str(database_port), "-k", folder]
        spawn("database", BIN / "postgres", *flags, **credentials(user))
        ready = [BIN / "pg_isready", "-h", LOOPBACK, "-p", database_port]
        wait_for(lambda: run(*ready, status=None).returncode == 0, "PostgreSQL")

        address, database = (
            f"{LOOPBACK}:{port}",
            f"postgresql://bgd@{LOOPBACK}:{database_port}/postgres",
        )
        run(BIN / "bgd", "migrate", "apply", database, timeout=300)
        (folder / "config").write_text(
            CONFIG.format(address=address, database=database, folder=folder)
        )
        spawn("server", BIN / "bgd", "server", "start", folder / "config")
        wait_for(lambda: listens(port), "BuildGrid")

        # The workers' own cache in front of its store, as farms have.
        flags = [
            f"--bind={LOOPBACK}:{casd_port}",
            f"--cas-remote=http://{address}",
            "--cas-instance=main",
        ]
        stager = os.environ | {"BUILDBOX_STAGER": "copy-or-link"}
        spawn("casd", BUILDBOX / "buildbox-casd", *flags, folder / "casd", env=stager)
        wait_for(lambda: listens(casd_port), "buildbox-casd")

        runner = [
            BUILDBOX / "buildbox-run",
            f"--remote=http://{LOOPBACK}:{casd_port}",
            *RUNNER_FLAGS,
        ]
        logs = [spawn(name, BIN / "python", WORKER, address, name, *runner) for name in ("a", "b")]
        wait_for(lambda: all("ready" in log.read_text() for log in logs), "its workers")
        yield f"grpc://{address}", logs


def start(cluster, url, platform, *flags):
    flags += ("--executor-instance", "main", "--executor-platform", platform)
    return cluster.start(None, "--executor", url, *flags)


def test_two_workers_share_a_split_module(cluster, grid, warm_daemon):
    (url, logs), module = grid, module_of_four_parts()
    daemon = start(cluster, url, "pool=cuda")
    assert "farm at" not in daemon.nvvmc("doctor", status=None).stdout
    parts = daemon.compile(module, split=True, emit="ir").ok()["parts"]
    meta = {"split": True, "emit": "cubin"}
    reply = compile_while_full(daemon, lambda farm: farm["jobs"] > parts, module, **meta)
    assert reply.ok().output == warm_daemon.compile(module, **meta).ok().output
    assert all("running" in log.read_text() for log in logs)
    assert executor(daemon)["failed"] == 0


def test_a_platform_that_nothing_matches_costs_one_deadline(cluster, grid):
    daemon = start(cluster, grid[0], "pool=none", "--executor-timeout", "5s")
    compile_while_full(daemon, lambda farm: farm["failed"], ASSEMBLY, raw=True, emit="cubin").ok()
    assert "no machine for the platform" in executor(daemon)["last_error"]
