"""nvvmc stats, top, clear, verify-cache, reload and doctor."""

import json
import os
import re

from harness import BUILD, kernels, run, wait_for
from harness.command_line import background, terminal, write


def test_stats_in_three_forms(daemon):
    for _ in range(4):
        daemon.compile(kernels.small(), raw=True).ok()

    stats = json.loads(daemon.nvvmc("stats", "--json").stdout)
    assert [stats[key] for key in ("requests", "hits", "misses", "jobs")] == [4, 3, 1, 1]

    text = daemon.nvvmc("stats").stdout
    assert "requests   4: hits 3 (75%), joined 0, misses 1, errors 0" in text
    assert re.search(r"^codegen +1 ", text, re.MULTILINE)
    assert re.search(r"^hit +time +median [\d.]+ [mu]?s", text, re.MULTILINE)

    metrics = daemon.nvvmc("stats", "--prometheus").stdout
    assert re.search(r"^# TYPE nvvmd_", metrics, re.MULTILINE)
    assert daemon.nvvmc("top", "-n", "2", "-d", "0.01").stdout.count("per second") == 1
    daemon.nvvmc("top", "-d", "soon", status=2)


def test_top_redraws_until_q(warm_daemon):
    with terminal() as (tty, screen):

        def take_terminal():
            os.setsid()
            os.close(os.open(os.ttyname(tty), os.O_RDWR))

        streams = {"stdin": tty, "stdout": tty, "preexec_fn": take_terminal}
        with background("top", "-d", "0.05", env=warm_daemon.env, **streams) as top:
            screen.until(lambda text: text.count("\x1b[H") >= 2 and "per second" in text)
            os.write(screen.descriptor, b"q")
            assert top.wait() == 0


def test_verify_cache_and_clear(daemon):
    daemon.compile(kernels.small(), raw=True).ok()
    daemon.restart()
    entries = [
        path for path in daemon.cache.rglob("*") if re.fullmatch(r"[0-9a-f]{32,}", path.name)
    ]
    entries[0].write_bytes(entries[0].read_bytes()[:-1])
    assert "Entries damaged: 1" in daemon.nvvmc("verify-cache").stdout
    assert json.loads(daemon.nvvmc("verify-cache", "--json").stdout).get("damaged", 0) == 0

    daemon.compile(kernels.small(3), raw=True).ok()
    wait_for(lambda: daemon.stats()["disk"].get("entries"), "the entry's write")
    assert re.fullmatch(r"Entries removed: [1-9]\d*\n", daemon.nvvmc("clear").stdout)
    assert daemon.compile(kernels.small(3), raw=True).cache == "miss"


def test_reload_reports_a_bad_configuration(daemon):
    assert daemon.nvvmc("reload").stdout == ""
    daemon.configure({"workers": {"cuont": 1}})
    assert "cuont" in daemon.nvvmc("reload", status=None).stderr


def test_scripts_that_forward_to_a_toolkit_are_not_taken_for_it(folder, toolkit):
    for prefix in ("forwarding", "linked"):
        (folder / prefix / "bin").mkdir(parents=True)
        for part in {"nvvm", "lib", "lib64"} & {path.name for path in toolkit.iterdir()}:
            (folder / prefix / part).symlink_to(toolkit / part)
        write(folder / prefix / "bin/nvcc", f'#!/bin/sh\nexec {toolkit}/bin/nvcc "$@"').chmod(0o755)
    write(folder / "forwarding/bin/ptxas", f'#!/bin/sh\nexec {toolkit}/bin/ptxas "$@"').chmod(0o755)
    (folder / "linked/bin/ptxas").symlink_to(toolkit / "bin/ptxas")

    def is_chosen(prefix):
        env = {"CUDA_HOME": None, "CUDA_PATH": None, "PATH": folder / prefix / "bin"}
        return (
            str(folder / prefix) in run(BUILD / "tests/find-toolkit", env=env, status=None).stdout
        )

    assert is_chosen("linked") and not is_chosen("forwarding")


def test_doctor(warm_daemon, folder, toolkit):
    healthy = warm_daemon.nvvmc("doctor").stdout
    for fact in (warm_daemon.socket, warm_daemon.cache, toolkit, "seccomp", "to cubin"):
        assert str(fact) in healthy
    assert "PROBLEM" not in healthy

    sick = warm_daemon.nvvmc("doctor", env={"CUDA_HOME": folder}, status=3).stdout
    assert re.search(r"PROBLEM nvvm +is missing", sick) and "-> set CUDA_HOME" in sick
