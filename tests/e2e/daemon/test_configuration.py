"""The configuration as people write it, and how its faults come to light."""

import os
import re
from pathlib import Path

import pytest

from harness import ALICE, BUILD, ROOT, Type, run, wait_for
from harness.command_line import write
from harness.stores import Redis

NVVMD = BUILD / "bin/nvvmd"
OWN_CACHE = {"NVVMD_CACHE_DIR": None}


@pytest.mark.parametrize(
    ("text", "cache"),
    [
        ("[cache]\ndir = ~/cache\n[workers]\ncount = 3", "home/cache"),
        ("[cache]\ndir = ${HOME}/a$\n[workers]\ncount = '3' # three", "home/a$"),
        ('[cache]\rdir = "$HOME/a # b" ; why\r[workers]\rcount = "3"\r', "home/a # b"),
        ("[ Cache ]\nDIR = near\nDISK_SIZE = 2 GB\n[WORKERS]\nCount=3\nRecycle-Jobs: 9", "near"),
        ("[cache]\ndir\u00a0=\u00a0\u201c~\u201d\n[workers]\ncount = 3\ntimeout = 2 min", "home"),
    ],
)
def test_a_file_means_what_its_writer_meant(make_daemon, folder, text, cache):
    daemon = make_daemon(env=OWN_CACHE | {"HOME": folder / "home", "CUDA_HOME": folder / "none"})
    daemon.config_file.write_bytes(text.encode())
    client = daemon.start().connect()
    assert (client.hello()["cache_dir"], client.stats()["workers"]) == (str(folder / cache), 3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"[cache]\r\rdir = ~no-such-user/cache", ":3: dir begins with ~no-such-user"),
        (b"[cache]\ndir = $NO_SUCH_FOLDER/cache", ":2: dir has $NO_SUCH_FOLDER, which is not set"),
        (b'[cache]\ndir = "/cache', ":2: dir has no closing quote"),
        (b"[daemon]\nDISK_SIZE = 1G", "[cache] has one of that name"),
        ("[cache]\ndir = /cache".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_what_cannot_be_understood_is_named(folder, text, words):
    (folder / "bad.conf").write_bytes(text)
    assert words in run(NVVMD, "--check", "--config", folder / "bad.conf", status=2).stderr


def test_a_daemon_that_a_client_starts_heeds_idle_exit(nvvmc, folder):
    write(folder / "nvvmd/nvvmd.conf", "[daemon]\nidle_exit = 1s\n[workers]\ncount = 1\n")
    nvvmc("clear", env={"XDG_CONFIG_HOME": folder})
    log = folder / "run/socket.log"
    wait_for(lambda: 'reason="idle"' in log.read_text(), "the daemon's exit", timeout=60)


def test_the_units_reload_fails_on_a_typo_and_doctor_shows_it(start_daemon, folder):
    for manager in ("system", "user"):
        unit = (ROOT / "systemd" / manager / "nvvmd.service").read_text()
        assert re.findall(r"^ExecReload=(.*)", unit, re.MULTILINE) == ["nvvmc reload"]

    log = write(folder / "log", "").stat()
    daemon = start_daemon("--shared", env={"JOURNAL_STREAM": f"{log.st_dev}:{log.st_ino}"})
    daemon.connect().hello()
    daemon.configure({"toolkits": {"cuda": folder / "cdua"}})
    assert "cdua" in daemon.nvvmc("reload", status=2).stderr
    daemon.configure({"workers": {"cuont": 1}})
    assert "cuont" in daemon.nvvmc("reload", status=2).stderr
    assert re.search(r"PROBLEM .*cuont.*\n +-> mend", daemon.nvvmc("doctor", status=3).stdout)
    assert re.search(r"^<6>nvvmd: ready .*^<3>nvvmd: reload-failed", daemon.log, re.M | re.S)

    daemon.configure({})
    assert daemon.call(Type.DIAGNOSE).ok()["problems"] == []


def test_an_activated_daemon_that_cannot_start_tells_who_waits(make_daemon):
    """A client that stayed in the backlog would have systemd try again, up to its limit."""
    daemon = make_daemon("--shared", config={"workers": {"cuont": 1}}).hold_socket()
    waiting = [daemon.connect() for _ in range(3)]
    assert daemon.spawn().process.wait() == 2
    for client in waiting:
        farewell = client.receive()
        assert (farewell.id, farewell.status) == (0, "unavailable")
        assert "cuont" in farewell.message


def test_check_and_doctor_name_what_is_missing_and_the_remedy(make_daemon, nvvmc, folder, toolkit):
    nvvmc("keygen", folder / "key")
    remote = {"url": f"redis+unix://{folder}/no-store", "key": folder / "key"}
    toolkits = {"cuda": toolkit, "gone": folder / "gone", "empty": folder}
    daemon = make_daemon(config={"toolkits": toolkits, "remote": remote}).start()

    checked = run(NVVMD, "--check", "--config", daemon.config_file, status=2).stderr
    for report in (checked, daemon.nvvmc("doctor", status=3).stdout):
        assert re.search(r'"gone".*No such file.*\n +-> under \[toolkits\]', report)
        assert re.search(r'"empty".*no libNVVM.*\n +-> under \[toolkits\]', report)
        assert re.search(r"remote store cannot be used.*\n +-> check the url", report)
        assert '"cuda"' not in report


def test_check_passes_a_store_that_answers(cluster):
    daemon = cluster.start(cluster.serve(Redis).url)
    assert daemon.call(Type.DIAGNOSE).ok()["problems"] == []
    checked = run(NVVMD, "--check", "--config", daemon.config_file, *daemon.flags)
    assert checked.stderr == ""


@pytest.mark.root
def test_check_reads_the_key_as_the_service_would(nvvmc, folder, toolkit):
    """The account exists only in the command's own mount namespace."""
    if run("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    account = f"nvvmd:x:{ALICE.uid}:{ALICE.gid}::/:/usr/sbin/nologin\n"
    write(folder / "passwd", Path("/etc/passwd").read_text() + account)
    nvvmc("keygen", folder / "key")
    config = write(folder / "etc/nvvmd/nvvmd.conf", f"[remote]\nkey = {folder}/key\n")
    script = f'mount --bind {folder}/passwd /etc/passwd && exec "$@"'
    check = ["unshare", "--mount", "sh", "-c", script, "sh", NVVMD, "--check", "--config", config]
    # The leak check cannot trace a process that has changed its user.
    env = {"ASAN_OPTIONS": "detect_leaks=0"}

    refusal = run(*check, env=env, status=2).stderr
    assert re.search(r"as the nvvmd account: cannot read the key file.*\n +-> .*chown", refusal)
    os.chown(folder / "key", ALICE.uid, ALICE.gid)
    assert f"unit hides {folder}/key" in run(*check, env=env).stderr
