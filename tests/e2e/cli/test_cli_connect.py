"""How a client finds, starts, trusts and outlasts a daemon."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import ALICE, BUILD, SANITIZED, Client, is_running, kernels, run, wait_for
from harness.command_line import NVVMC, background, compile_json, wait_for_running, write
from harness.system import credentials


@pytest.fixture(autouse=True)
def kernel(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_CONFIG_HOME", f"{folder}/config")
    write(folder / "config/nvvmd/nvvmd.conf", "[workers]\ncount = 2\n")
    return write(folder / "k.ll", kernels.small(1000000))


def daemon_pid(folder):
    with Client(folder / "run/socket") as client:
        return client.hello()["pid"]


def test_64_first_clients_start_one_daemon(nvvmc, folder):
    """The command and the daemon lie apart, so that a script on PATH sees every start."""
    (folder / "alone/bin").mkdir(parents=True)
    command = shutil.copy(NVVMC, folder / "alone/bin")
    script = f'#!/bin/sh\necho >> {folder}/starts\nexec {BUILD}/bin/nvvmd "$@"\n'
    write(folder / "path/nvvmd", script).chmod(0o755)
    path = {"PATH": f"{folder}/path:{os.environ['PATH']}"}

    with ExitStack() as stack:
        clients = [
            stack.enter_context(
                background("compile", "k.ll", "-o", f"{i}.ptx", executable=command, env=path)
            )
            for i in range(64)
        ]
        assert [client.wait() for client in clients] == [0] * 64

    assert (folder / "starts").read_text() == "\n"
    assert len({(folder / f"{i}.ptx").read_text() for i in range(64)}) == 1
    assert json.loads(nvvmc("stats", "--json").stdout)["requests"] == 64
    assert (folder / "run").stat().st_mode & 0o777 == 0o700


def test_a_parallel_make_through_tee_ends(folder):
    rules = f"all: a.ptx b.ptx c.ptx d.ptx\n%.ptx:\n\t+{NVVMC} compile k.ll -o $@\n"
    write(folder / "Makefile", rules)
    run("bash", "-o", "pipefail", "-c", "make -j4 2>&1 7>&1 | tee log")
    assert (folder / "d.ptx").exists() and is_running(daemon_pid(folder))


def test_the_daemon_has_nothing_of_its_starter(nvvmc, folder):
    def odd_state():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
        os.close(0)

    relative = {"NVVMD_CACHE_DIR": "here", "NVVMD_SOCKET": "run/socket", "LD_PRELOAD": ""}
    nvvmc("compile", "k.ll", env=relative, preexec_fn=odd_state)
    pid = daemon_pid(folder)
    process = Path(f"/proc/{pid}")

    assert os.getsid(pid) == pid
    assert "SigBlk:\t0000000000000000" in (process / "status").read_text()
    assert (process / "cwd").readlink() == Path("/")
    assert b"LD_PRELOAD" not in (process / "environ").read_bytes()
    assert str(folder / "here") in nvvmc("doctor").stdout


def test_a_daemon_that_cannot_start_is_quoted(nvvmc, folder):
    write(folder / "config/nvvmd/nvvmd.conf", "[workers]\ncuont = 2\n")
    assert "cuont" in nvvmc("compile", "k.ll", status=3).stderr


def test_unfit_places_for_a_socket(nvvmc, folder):
    too_long = {"NVVMD_SOCKET": folder / ("x" * 110)}
    assert "107 bytes" in nvvmc("compile", "k.ll", env=too_long, status=3).stderr

    (folder / "run").mkdir()
    (folder / "run").chmod(0o777)
    assert "others can write" in nvvmc("compile", "k.ll", status=3).stderr

    (folder / "run").chmod(0o1777)
    (folder / "run/socket.log").symlink_to(folder / "k.ll")
    assert "socket.log" in nvvmc("compile", "k.ll", status=3).stderr
    assert (folder / "k.ll").read_text() == kernels.small(1000000)


def test_only_work_starts_a_daemon(nvvmc, folder):
    nvvmc("stop")
    assert "No daemon" in nvvmc("stats").stdout + nvvmc("top").stdout
    assert json.loads(nvvmc("stats", "--json").stdout)["requests"] == 0
    assert "no daemon" in nvvmc("reload", status=3).stderr
    assert "no daemon" in nvvmc("compile", "k.ll", env={"NVVMD_NO_START": 1}, status=3).stderr
    assert not (folder / "run").exists()


def test_stop_returns_once_it_has_gone(nvvmc, folder):
    nvvmc("compile", "k.ll")
    pid = daemon_pid(folder)
    nvvmc("stop")
    assert not is_running(pid)
    assert json.loads(nvvmc("compile", "--json", "k.ll").stdout)["cache"] == "hit"


@pytest.mark.parametrize("starts_its_own", [True, False])
def test_a_request_outlives_its_daemon(daemon, folder, starts_its_own):
    write(folder / "k.ll", kernels.slow(50))
    env = {"NVVMD_NO_START": int(not starts_its_own)}
    with background("compile", "--raw", "k.ll", "-o", "k.ptx", env=env) as client:
        wait_for(lambda: daemon.stats().get("running") or client.poll() is not None)
        daemon.kill()
        if not starts_its_own:
            daemon.start()
        assert client.wait() == 0
    assert ".entry kernel" in (folder / "k.ptx").read_text()


def test_a_request_past_the_daemons_limit(start_daemon, folder):
    daemon = start_daemon(config={"limits": {"request_size": "1M"}})
    write(folder / "k.ll", kernels.small() + " " * (8 << 20))
    assert compile_json(daemon, "k.ll", status=1)["status"] == "too_large"


def test_busy_is_waited_out(start_daemon, folder):
    daemon = start_daemon("--shared", config={"limits": {"connections": 3}})
    for scenario in ("threads", "queue"):
        run(BUILD / "tests/library-user", scenario, folder / "k.ll")
    wait_for_running(daemon, 0)


@pytest.mark.root
def test_a_strangers_socket_gets_no_code(nvvmc, folder):
    (folder / "theirs").mkdir()
    os.chown(folder / "theirs", ALICE.uid, ALICE.gid)
    listen = (
        "import socket; s = socket.socket(socket.AF_UNIX); s.bind('theirs/socket'); s.listen();"
        "print(flush=True); print(len(s.accept()[0].recv(1000)))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", listen], stdout=subprocess.PIPE, text=True, **credentials(ALICE)
    ) as stranger:
        stranger.stdout.readline()
        result = nvvmc("compile", "k.ll", env={"NVVMD_SOCKET": "theirs/socket"}, status=3)
        assert f"uid {ALICE.uid}" in result.stderr
        assert stranger.stdout.read() == "0\n"


@pytest.mark.root
def test_a_system_daemon_comes_first(start_daemon, folder):
    """In a mount namespace of its own, the system's socket is the test's daemon."""
    if run("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    daemon = start_daemon("--shared")
    script = f'mount -t tmpfs none /run && ln -s {daemon.socket.parent} /run/nvvmd && exec "$@"'
    (folder / "xdg").mkdir()
    env = {"NVVMD_SOCKET": None, "XDG_RUNTIME_DIR": folder / "xdg", "NVVMD_NO_START": 1}
    run("unshare", "--mount", "sh", "-c", script, "sh", NVVMC, "compile", "k.ll", env=env)
    assert daemon.stats()["requests"] == 1


def test_a_shared_daemons_toolkit_is_found_by_content(start_daemon, folder, toolkit):
    daemon = start_daemon("--shared")
    mine = folder / "mine"
    run("cp", "-rs", f"{toolkit}/nvvm", f"{toolkit}/bin", write(mine / "README", "").parent)
    for library in toolkit.glob("lib*/libnvvm.so.4"):
        (mine / "lib64").mkdir(exist_ok=True)
        shutil.copy(library, mine / "lib64")
        break

    assert compile_json(daemon, "k.ll", env={"CUDA_HOME": mine})["cache"] == "miss"
    assert compile_json(daemon, "k.ll", "--toolkit", "cuda")["cache"] == "hit"
    assert (
        compile_json(daemon, "k.ll", "--toolkit", "rocm", status=3)["status"] == "unknown_toolkit"
    )

    (mine / "bin/ptxas").unlink()
    write(mine / "bin/ptxas", "another version")
    for chosen in (mine, folder / "nothing"):
        refusal = compile_json(
            daemon, "k.ll", env={"CUDA_HOME": chosen, "NVVMD_NO_START": 1}, status=3
        )
        assert refusal["status"] == "unknown_toolkit"

    (mine / "bin/nvcc").unlink(missing_ok=True)
    write(mine / "bin/nvcc", "").chmod(0o755)
    merely_found = {"CUDA_HOME": None, "CUDA_PATH": None, "PATH": mine / "bin"}
    assert compile_json(daemon, "k.ll", env=merely_found)["cache"] == "hit"


@pytest.mark.parametrize("scenario", ["threads", "fork", "queue"])
def test_library_use(warm_daemon, kernel, scenario):
    if scenario == "fork" and SANITIZED:
        pytest.skip("GCC's ASan deadlocks in a child that was forked while a thread allocated")
    result = run(BUILD / "tests/library-user", scenario, kernel, env=warm_daemon.env)
    assert (result.stdout, result.stderr) == ("", "")


@pytest.mark.parametrize(
    ("program", "scenario"), [("library-user", "start"), ("library-user-static", "restart")]
)
def test_the_library_starts_a_daemon_unnoticed(kernel, program, scenario):
    result = run(BUILD / "tests" / program, scenario, kernel)
    assert (result.stdout, result.stderr) == ("", "")


def test_the_library_survives_any_failed_allocation(warm_daemon, kernel):
    run(BUILD / "tests/library-user-static", "memory", kernel, env=warm_daemon.env)


def test_the_library_exports_its_header_and_no_more():
    def symbols(*arguments):
        listing = run("nm", "--defined-only", "--extern-only", *arguments).stdout
        return {line.split()[2] for line in listing.splitlines() if " T " in line}

    header = run("cc", "-E", "-P", BUILD / "include/nvvmc.h").stdout
    declared = {word.lstrip("*").partition("(")[0] for word in header.split() if "nvvmc_" in word}
    assert symbols(BUILD / "lib/libnvvmc.a") == declared
    versioned = symbols("--dynamic", BUILD / "lib/libnvvmc.so.1")
    assert {name.partition("@@NVVMC_")[0] for name in versioned if "@@" in name} == declared
    run("c++", "-fsyntax-only", "-Wall", "-pedantic", "-Werror", BUILD / "include/nvvmc.h")
