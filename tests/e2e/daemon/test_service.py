"""The daemon's start, configuration and end."""

import os
import signal

import pytest

from harness import BUILD, kernels, run, wait_for

NVVMD = BUILD / "bin/nvvmd"


def test_sigterm_finishes_the_work_in_hand_and_takes_no_more(start_daemon):
    daemon = start_daemon("--workers", 1)
    client = daemon.connect()
    client.hello()
    (worker,) = daemon.workers()
    os.kill(worker, signal.SIGSTOP)
    accepted = client.submit(kernels.small(), emit="cubin")
    wait_for(lambda: client.stats()["running"] == 1)

    daemon.process.terminate()
    wait_for(lambda: not daemon.socket.exists())
    assert client.compile(kernels.unique()).status == "shutting_down"
    os.kill(worker, signal.SIGCONT)
    assert client.wait(accepted).ok().output.startswith(b"\x7fELF")
    assert daemon.process.wait() == 0


def test_a_drain_has_an_end(start_daemon):
    daemon = start_daemon(config={"daemon": {"drain_timeout": "100ms"}})
    daemon.connect().submit(kernels.endless(), raw=True)
    wait_for(lambda: daemon.stats()["running"] == 1)
    assert daemon.stop() == 0


def test_an_idle_daemon_exits_but_not_while_it_works(start_daemon):
    daemon = start_daemon("--idle-exit", "1s", config={"workers": {"timeout": "2s"}})
    assert daemon.compile(kernels.endless(), raw=True).status == "timeout"
    assert daemon.process.wait() == 0
    assert not daemon.socket.exists()


def test_a_second_daemon_leaves_the_first_alone(daemon):
    assert "already running" in run(NVVMD, status=3).stderr
    daemon.compile(kernels.small()).ok()


def test_a_file_in_the_sockets_place_is_kept(folder):
    (folder / "notes").write_text("mine")
    assert "cannot listen" in run(NVVMD, "--socket", folder / "notes", status=3).stderr
    assert (folder / "notes").read_text() == "mine"


def test_a_socket_that_others_could_replace_is_refused(folder):
    (folder / "open").mkdir()
    (folder / "open").chmod(0o777)
    assert "other users" in run(NVVMD, "--socket", folder / "open/socket", status=3).stderr


def test_a_socket_path_is_never_cut(folder):
    assert "too long" in run(NVVMD, "--socket", folder / ("s" * 120), status=3).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[workers]\ncount = 2\ncuont = 3\n", ":3: cuont is an unknown key in [workers]"),
        ("count = 2\n", ":1: count is an unknown key outside"),
        ("[cache]\n\ndisk_size = lots\n", ":3: disk_size is not a size"),
        ("[workers]\ncount = 0\n", ":2: count is not a whole number"),
        ("[workers]\ntimeout = -1s\n", ":2: timeout is not a time"),
        ("[daemon]\nallow_users = root no-such-user\n", ":2: allow_users names the unknown user"),
        ("[daemon]\nwhat is this\n", ":2: expected"),
        ("[daemon]\nsharing = group\n", "share_groups"),
    ],
)
def test_a_bad_configuration_names_its_line(folder, text, words):
    (folder / "bad.conf").write_text(text)
    assert words in run(NVVMD, "--config", folder / "bad.conf", status=2).stderr


@pytest.mark.parametrize("arguments", [["--workers", "many"], ["--no-such-flag"], ["stray"]])
def test_wrong_usage_exits_with_2(arguments):
    assert arguments[0] in run(NVVMD, *arguments, status=2).stderr


def test_a_file_as_editors_save_it_works_and_flags_beat_it(make_daemon):
    text = "\ufeff# mine\r\n[workers]\r\n  count = 3  # comment\r\n\ttimeout=1.5 m ; another"
    for flags, workers in [((), 3), (("--workers", 1), 1)]:
        daemon = make_daemon(*flags)
        daemon.config_file.write_bytes(text.encode())
        assert daemon.start().stats()["workers"] == workers


def test_the_stats_add_up(daemon):
    for number in (2, 2, 2, 3):
        daemon.compile(kernels.small(number), emit="cubin").ok()
    daemon.compile("")
    stats = daemon.stats()
    counts = {key: stats[key] for key in ("requests", "hits", "misses", "errors", "jobs")}
    assert counts == {"requests": 5, "hits": 2, "misses": 2, "errors": 1, "jobs": 6}
    assert stats["saved_seconds"] > 0
    assert 0 < stats["latency"]["hit"]["p50"] <= stats["latency"]["hit"]["p99"]


def test_users_text_stays_on_its_line_in_the_log(start_daemon):
    daemon = start_daemon("--verbose")
    daemon.compile(kernels.small(), name='x"\nnvvmd: forged\x1b[2J').ok()
    assert r'name="x\"\x0anvvmd: forged\x1b[2J"' in wait_for(
        lambda: "nvvmd: compile" in daemon.log and daemon.log
    )
