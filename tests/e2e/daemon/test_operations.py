"""The daemon as a service: systemd's own tools, reloads, restarts and monitoring."""

import errno
import json
import os
import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness import ALICE, BUILD, ROOT, Type, is_running, kernels, run, wait_for
from harness.system import PATIENCE

UNITS = ROOT / "systemd"
COMPILE = ("compile", "--emit", "ptx", "-o", "-", "-")


@pytest.mark.parametrize("manager", ["system", "user"])
def test_units_verify(folder, manager):
    for unit in (UNITS / manager).iterdir():
        text = re.sub(r"^Exec\w+=", rf"\g<0>{BUILD}/bin/", unit.read_text(), flags=re.MULTILINE)
        (folder / unit.name).write_text(text)
    units = sorted(folder.glob("nvvmd.*"))
    assert len(units) == 2
    result = run(
        "systemd-analyze", f"--{manager}", "verify", *units, env={"XDG_RUNTIME_DIR": folder}
    )
    assert result.stdout + result.stderr == ""


def test_system_unit_is_hardened():
    report = run("systemd-analyze", "security", "--offline=true", UNITS / "system/nvvmd.service")
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report.stdout)[1]) <= 2.5


def calls_in(names):
    """The system calls that a list of systemd's names and groups stands for."""
    groups = [name for name in names if name.startswith("@")]
    if not groups:
        return set(names)
    listing = run("systemd-analyze", "syscall-filter", *groups).stdout
    return {*names} - {*groups} | calls_in(re.findall(r"^ +([@\w-]+)$", listing, re.MULTILINE))


def test_daemon_and_sandbox_work_under_the_units_filter(start_daemon):
    unit = (UNITS / "system/nvvmd.service").read_text()
    allowed, denied = re.findall(r"^SystemCallFilter=~?(.*)", unit, re.MULTILINE)
    failing = calls_in(["@known"]) - calls_in(allowed.split()) | calls_in(denied.split())
    assert {"mount", "capset"} <= failing

    wrapper = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    wrapper += [BUILD / "tests/without-calls", errno.EPERM, ",".join(failing)]
    # The leak check needs ptrace.
    daemon = start_daemon("--shared", wrapper=wrapper, env={"ASAN_OPTIONS": "detect_leaks=0"})
    daemon.compile(kernels.with_libdevice(), emit="object", relocatable=True).ok()
    assert daemon.stats()["disk"]["entries"] > 0


@pytest.mark.root
def test_account_is_made(folder):
    (folder / "etc").mkdir()
    run("systemd-sysusers", f"--root={folder}", UNITS / "sysusers.conf")
    assert re.match(r"nvvmd:x:[1-9].*nologin$", (folder / "etc/passwd").read_text())


def test_socket_activation_serves_a_compile(make_daemon, folder):
    pass_on = [f"--setenv={name}" for name in ("NVVMD_CACHE_DIR", "ASAN_OPTIONS", "UBSAN_OPTIONS")]
    activate = ["systemd-socket-activate", f"--listen={folder}/run/socket", *pass_on]
    daemon = make_daemon("--shared", wrapper=activate).start()
    assert ".entry kernel" in daemon.nvvmc(*COMPILE, input=kernels.small()).stdout
    assert daemon.connect().hello()["pid"] == daemon.pid
    daemon.stop()
    assert daemon.socket.exists()


def test_readiness_watchdog_and_stopping(start_daemon, folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"{folder}/notify")
        manager.settimeout(PATIENCE)

        def expect(line):
            wait_for(lambda: line in manager.recv(4096).split(b"\n"), line)

        env = {"NOTIFY_SOCKET": f"{folder}/notify", "WATCHDOG_USEC": 200_000}
        daemon = start_daemon("--shared", env=env)
        for line in (b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"):
            expect(line)
        daemon.process.terminate()
        expect(b"STOPPING=1")


def test_sample_configuration_loads_with_every_default_in_force(make_daemon):
    daemon = make_daemon("--shared", "--workers", 1)
    sample = (UNITS / "nvvmd.conf").read_text()
    for text in (sample, re.sub(r"^#(?=\w)", "", sample, flags=re.MULTILINE)):
        daemon.config_file.write_text(text)
        daemon.start().compile(kernels.small()).ok()
        assert daemon.stop() == 0


@pytest.mark.root
def test_sighup_reloads_without_losing_work(start_daemon):
    daemon = start_daemon("--shared", config={"workers": {"count": 1}})
    client, alice = daemon.connect(), daemon.connect(ALICE)
    alice.hello()
    client.submit(kernels.endless(), raw=True)
    daemon.wait_until(running=1)
    waiting = client.submit(kernels.small(), raw=True)
    daemon.wait_until(queued=1)

    daemon.configure({"workers": {"count": 2}, "daemon": {"allow_users": "root"}})
    daemon.process.send_signal(signal.SIGHUP)
    client.wait(waiting).ok()
    assert daemon.connect(ALICE).receive().status == "denied"
    assert alice.receive().status == "denied"


def test_bad_reload_changes_nothing(start_daemon):
    daemon = start_daemon("--shared")
    daemon.config_file.write_text("[workers]\ncount = 1\ncolour = blue\n")
    reply = daemon.call(Type.RELOAD)
    assert reply.status != "ok"
    assert re.search(r":3\b.*colour", reply.message)
    assert daemon.stats()["workers"] == 2
    daemon.compile(kernels.small()).ok()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_restart_loses_no_request(make_daemon, how):
    config = {"workers": {"count": 1}, "daemon": {"drain_timeout": "100ms"}}
    daemon = make_daemon("--shared", config=config).hold_socket().start()
    daemon.connect().submit(kernels.endless(), raw=True)
    daemon.wait_until(running=1)
    with ThreadPoolExecutor(4) as pool:
        commands = [
            pool.submit(daemon.nvvmc, *COMPILE, input=kernels.small(name=f"k{i}")) for i in range(4)
        ]
        daemon.wait_until(queued=4)
        workers = daemon.workers()
        daemon.restart(how)
        for i, command in enumerate(commands):
            assert f".entry k{i}" in command.result().stdout
    wait_for(lambda: not any(map(is_running, workers)), "the old workers' end")


def test_start_survives_a_kill_of_the_first_child(make_daemon):
    daemon = make_daemon("--shared")
    for _ in range(5):
        first = wait_for(daemon.spawn().workers, "a child")[0]
        with suppress(ProcessLookupError):
            os.kill(first, signal.SIGKILL)
        wait_for(daemon.accepts)
        daemon.compile(kernels.unique(), raw=True).ok()
        daemon.stop()


def test_upgraded_worker_never_serves_under_the_old_key(start_daemon, folder):
    """A package manager replaces the worker first, and restarts the daemon afterwards."""
    tree = folder / "tree"
    for part in ("bin", "libexec"):
        shutil.copytree(BUILD / part, tree / part)
    daemon = start_daemon(
        "--shared", tree=tree, config={"workers": {"count": 1, "recycle_jobs": 1}}
    )
    daemon.compile(kernels.small(), raw=True).ok()

    worker = tree / "libexec/nvvmd/nvvmd-worker"
    worker.rename(folder / "old")
    shutil.copy(BUILD / "tests/hostile-worker", worker)
    assert daemon.compile(kernels.small(), raw=True).cache == "miss"
    modules = [kernels.unique() for _ in range(3)]
    for module in modules:
        daemon.compile(module, raw=True).ok()

    daemon.stop()
    os.replace(folder / "old", worker)
    daemon.start()
    for module in modules:
        assert b".entry kernel" in daemon.compile(module, raw=True).ok().output


def test_metrics_pass_promtool(start_daemon):
    daemon = start_daemon("--shared")
    for module in (kernels.small(), kernels.small(), "not IR"):
        daemon.compile(module, emit="cubin")
    metrics = daemon.call(Type.STATS, format="prometheus").ok().log
    result = run("promtool", "check", "metrics", input=metrics)
    assert result.stdout + result.stderr == ""
    assert re.search(r"^nvvmd_requests_total\S* 3$", metrics, re.MULTILINE)


def test_users_text_is_escaped_in_the_log(start_daemon):
    daemon, name = start_daemon("--shared", "--verbose"), "a\nnvvmd: forged\x1b[2J%s%n"
    daemon.compile(kernels.small(), inputs=[{"name": name}]).ok()
    daemon.compile(kernels.small(), toolkit=name)
    daemon.compile(kernels.crashing(), inputs=[{"name": name}], raw=True)
    daemon.stop()
    assert r"a\x0anvvmd: forged\x1b[2J%s%n" in daemon.log
    assert "\nnvvmd: forged" not in daemon.log
    assert "\x1b" not in daemon.log


def test_verify_cache_removes_what_is_damaged(start_daemon):
    daemon = start_daemon("--shared")
    for _ in range(2):
        daemon.compile(kernels.unique(), raw=True).ok()
    daemon.restart()
    entries = sorted(daemon.cache.glob("entries/*/*/*"))
    os.truncate(entries[0], 20)

    reply = daemon.call(Type.VERIFY_CACHE).ok()
    assert (reply["checked"], reply["damaged"]) == (len(entries), 1)
    assert [entry.exists() for entry in entries] == [False] + [True] * (len(entries) - 1)
    assert json.loads(daemon.nvvmc("verify-cache", "--json").stdout).get("damaged", 0) == 0
