"""What a client does about a daemon that is frozen, outdated, confined or without its toolkit."""

import json
import os
import resource
import shutil
import signal
import socket
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from harness import ALICE, BUILD, Client, is_running, kernels, run, wait_for
from harness.command_line import NVVMC, write
from harness.device_code import ASSEMBLY
from harness.hung_mount import OWN_MOUNTS, among_mounts_of, hung, require_own_mounts

IMPATIENT = {"NVVMD_TIMEOUT": 1}


@pytest.fixture(autouse=True)
def kernel(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_CONFIG_HOME", f"{folder}/config")
    write(folder / "config/nvvmd/nvvmd.conf", "[workers]\ncount = 1\n")
    return write(folder / "k.ll", kernels.small(1000000))


def daemon_pid(user=None):
    with Client("run/socket", user) as client:
        return client.hello()["pid"]


@contextmanager
def frozen(daemon):
    daemon.connect().hello()
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_every_client_gives_up_on_a_frozen_daemon(daemon, nvvmc, folder, toolkit):
    write(folder / "large.ll", kernels.small() + " " * (4 << 20))
    write(folder / "k.ptx", ASSEMBLY)
    with frozen(daemon):
        for command in ("compile k.ll", "compile large.ll", "stop"):
            assert "does not answer" in nvvmc(*command.split(), env=IMPATIENT, status=3).stderr

        user = run(BUILD / "tests/library-user", "queue", "k.ll", env=IMPATIENT, status=1)
        assert "does not answer" in user.stderr

        real = IMPATIENT | {"NVVMD_PTXAS": toolkit / "bin/ptxas"}
        ptxas = run(BUILD / "lib/nvvmd/ptxas", "-arch=sm_90", "k.ptx", "-o", "k.cubin", env=real)
        assert ptxas.stderr.startswith("nvvmd: running the real ptxas: the daemon at")
        assert ptxas.stderr.count("\n") == 1
        assert (folder / "k.cubin").read_bytes().startswith(b"\x7fELF")
    nvvmc("compile", "k.ll")


def test_a_backlog_that_stays_full_is_given_up(nvvmc):
    with ExitStack() as stack, socket.create_server("full", family=socket.AF_UNIX, backlog=0):
        with suppress(BlockingIOError):
            while True:
                waiting = stack.enter_context(socket.socket(socket.AF_UNIX))
                waiting.setblocking(False)
                waiting.connect("full")
        result = nvvmc("compile", "k.ll", env=IMPATIENT | {"NVVMD_SOCKET": "full"}, status=3)
    assert "does not answer" in result.stderr


def test_a_long_job_is_waited_for(start_daemon, folder):
    daemon = start_daemon(config={"workers": {"timeout": "3s"}})
    daemon.connect().hello()
    write(folder / "k.ll", kernels.endless())
    result = daemon.nvvmc(
        "compile", "--raw", "-a", "sm_80", "k.ll", env={"NVVMD_TIMEOUT": 2}, status=3
    )
    assert "time limit of 3 s" in result.stderr


def test_the_command_gives_up_on_a_toolkit_that_it_cannot_look_at(start_daemon, folder):
    require_own_mounts()
    daemon = start_daemon(wrapper=OWN_MOUNTS)
    daemon.connect().hello()
    (folder / "nfs").mkdir()
    command = [*among_mounts_of(daemon.pid), NVVMC]
    with hung(folder / "nfs", daemon.pid):
        for action, variable in (
            (["compile", folder / "k.ll"], "CUDA_PATH"),
            (["doctor"], "CUDA_HOME"),
        ):
            env = {"CUDA_HOME": None, variable: folder / "nfs/cuda", "NVVMD_TIMEOUT": 2}
            assert "file system does not answer" in run(*command, *action, env=env, status=3).stderr


def install(prefix):
    for part in ("bin", "libexec"):
        shutil.copytree(BUILD / part, prefix / part)
    return prefix / "bin/nvvmc"


def test_a_daemon_whose_installation_has_gone_is_replaced(nvvmc, folder):
    run(install(folder / "old"), "compile", "k.ll")
    old = daemon_pid()
    nvvmc("compile", "k.ll")
    assert daemon_pid() == old

    shutil.rmtree(folder / "old")
    nvvmc("compile", "k.ll", "--emit", "cubin")
    wait_for(lambda: not is_running(old), "the old daemon's end")


def claim_version(version):
    lock = Path("run/socket.lock")
    record = json.loads(lock.read_text()) | {"version": version}
    lock.write_text(json.dumps(record) if version else "")


def test_an_older_daemon_is_replaced_and_a_newer_one_kept(nvvmc):
    nvvmc("compile", "k.ll")
    for version, is_kept in [(None, False), ("0.0.9", False), ("0.10.0", True)]:
        before = daemon_pid()
        claim_version(version)
        assert json.loads(nvvmc("compile", "--json", "k.ll").stdout)["cache"] == "hit"
        assert (daemon_pid() == before) == is_kept


def test_a_daemon_that_was_started_by_hand_is_kept(daemon, nvvmc):
    claim_version("0.0.9")
    nvvmc("compile", "k.ll")
    assert daemon_pid() == daemon.pid


def test_a_successor_that_is_no_better_is_kept(folder):
    (folder / "alone/bin").mkdir(parents=True)
    command = shutil.copy(NVVMC, folder / "alone/bin")
    script = f'#!/bin/sh\necho >> {folder}/starts\nexec nice -n 19 {BUILD}/bin/nvvmd "$@"\n'
    write(folder / "path/nvvmd", script).chmod(0o755)
    for _ in range(4):
        run(command, "clear", env={"PATH": f"{folder}/path:{os.environ['PATH']}"})
    assert len((folder / "starts").read_text()) <= 2


def test_a_daemon_sheds_its_starters_folder_cpus_and_limits(nvvmc, folder):
    def confine():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        for limit, value in lowered.items():
            resource.setrlimit(limit, (value, resource.getrlimit(limit)[1]))

    lowered = {
        resource.RLIMIT_CPU: 60,
        resource.RLIMIT_FSIZE: 1 << 16,
        resource.RLIMIT_STACK: 1 << 20,
    }
    (folder / "job").mkdir()
    nvvmc("compile", "k.ll", env={"TMPDIR": folder / "job"}, preexec_fn=confine)
    pid = daemon_pid()
    assert os.sched_getaffinity(pid) >= os.sched_getaffinity(0)
    assert os.sched_getscheduler(pid) == os.SCHED_OTHER
    assert all(resource.prlimit(pid, limit)[0] != value for limit, value in lowered.items())

    (folder / "job").rmdir()
    nvvmc("compile", "k.ll", "--emit", "cubin")
    assert daemon_pid() == pid


@pytest.mark.root
@pytest.mark.parametrize("confinement", ["nice -n 19", "prlimit --cpu=600"])
def test_limits_that_cannot_be_shed_end_with_the_next_client(public_tree, folder, confinement):
    if os.getpriority(os.PRIO_PROCESS, 0) == 19:
        pytest.skip("the tests themselves are as nice as can be")
    os.chown(folder, ALICE.uid, ALICE.gid)
    command = [public_tree / "bin/nvvmc", "clear"]
    run(*confinement.split(), *command, user=ALICE)
    confined = daemon_pid(ALICE)
    run(*command, user=ALICE)
    free = daemon_pid(ALICE)
    run(*confinement.split(), *command, user=ALICE)
    assert confined != free == daemon_pid(ALICE)


def test_a_toolkit_that_a_shared_daemon_lacks_goes_to_a_private_one(
    start_daemon, nvvmc, folder, toolkit
):
    shared = start_daemon("--shared")
    library = next(toolkit.glob("**/libnvvm.so.4"))
    run("cp", "-rs", f"{toolkit}/nvvm/libdevice", write(folder / "wheel/nvvm/README", "").parent)
    (folder / "wheel/lib").mkdir()
    (folder / "wheel/lib/libnvvm.so.4").write_bytes(library.read_bytes() + b"another version")
    wheel = {"CUDA_HOME": folder / "wheel"}

    run(BUILD / "tests/library-user", "queue", "k.ll", env=wheel)
    run(BUILD / "tests/library-user", "mixed", "k.ll", env=wheel)
    with Client(folder / "nvvmd/socket") as private:
        assert private.stats()["requests"] == 500 + 250
    assert shared.stats()["requests"] == 250
    assert "offer" in nvvmc("compile", "k.ll", "--toolkit", "rocm", status=3).stderr
