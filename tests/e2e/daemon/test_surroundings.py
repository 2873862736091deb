"""The daemon among files that go away, change and hang."""

import errno
import os
import shutil
import signal

import pytest

from harness import BUILD, Type, kernels, run, wait_for
from harness.hung_mount import OWN_MOUNTS, among_mounts_of, hung, require_own_mounts

QUICK = {"limits": {"file_timeout": "1s"}, "workers": {"count": 1}}


@pytest.fixture
def mine(folder, toolkit):
    """A whole toolkit in links, but for a libdevice of its own."""
    root = folder / "disk/cuda-1"
    root.mkdir(parents=True)
    for part in ("bin", "lib64"):
        (root / part).symlink_to(toolkit / part)
    run("cp", "-rs", toolkit / "nvvm", root)
    (root / "nvvm/libdevice/libdevice.10.bc").unlink()
    shutil.copy(toolkit / "nvvm/libdevice/libdevice.10.bc", root / "nvvm/libdevice")
    (folder / "disk/cuda").symlink_to("cuda-1")
    return folder / "disk/cuda"


@pytest.fixture
def start_to_hang(start_daemon):
    """Starts a daemon that is to stop in mid-hang, where the leak check would wait for a thread."""
    require_own_mounts()
    unchecked = {"ASAN_OPTIONS": f"{os.environ['ASAN_OPTIONS']}:detect_leaks=0"}
    return lambda **env: start_daemon(config=QUICK, wrapper=OWN_MOUNTS, env=env | unchecked)


def test_a_daemon_removes_only_its_own_socket_and_leaves_without_one(daemon, make_daemon, folder):
    daemon.connect().hello()
    daemon.process.send_signal(signal.SIGSTOP)
    shutil.rmtree(folder / "run")
    second = make_daemon()
    second.socket, second.env["NVVMD_SOCKET"] = daemon.socket, str(daemon.socket)
    second.env["NVVMD_CACHE_DIR"] = str(daemon.cache)
    second.start()

    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.process.wait() == 0
    assert second.connect().hello()["pid"] == second.pid
    second.socket.unlink()
    assert second.process.wait() == 0
    assert "its socket has gone" in second.log


def test_a_removed_tmpdir_fails_no_job(start_daemon, folder):
    (folder / "job").mkdir()
    daemon = start_daemon(env={"TMPDIR": folder / "job"}, config={"workers": {"count": 3}})
    wait_for(lambda: len(daemon.workers()) == 3)
    daemon.compile(kernels.unique(), emit="cubin").ok()
    shutil.rmtree(folder / "job")
    for _ in range(4):
        daemon.compile(kernels.unique(), emit="cubin").ok()
    assert daemon.stats()["crashes"] == 0


def changes_to(mine, pid):
    """Yields after each way in which a tool's path comes to lead to other bytes."""
    libdevice = "nvvm/libdevice/libdevice.10.bc"

    def altered_copy(name):
        run("cp", "-a", f"{mine}/", mine.parent / name)
        with (mine.parent / name / libdevice).open("ab") as file:
            file.write(name.encode())
        return mine.parent / name

    os.link(mine / libdevice, mine.parent / "other-name")
    yield None
    with (mine.parent / "other-name").open("ab") as file:
        file.write(b"hard")
    yield "written through another name"
    os.replace(altered_copy("file") / libdevice, mine / libdevice)
    yield "renamed over"
    replacement = altered_copy("dirs")
    (mine / "nvvm").rename(mine.parent / "old")
    (replacement / "nvvm").rename(mine / "nvvm")
    yield "its folder exchanged"
    run("ln", "-sfn", altered_copy("link"), mine)
    yield "a link on the way turned"
    if pid:
        run(*among_mounts_of(pid), "mount", "--bind", altered_copy("over"), mine)
        yield "mounted over"


@pytest.mark.parametrize("how", ["notices", "stamps"])
def test_no_change_to_a_tool_gives_a_stale_hit(start_daemon, mine, how):
    """Without inotify, as on a network's file system, every request compares the stamps."""
    may_mount = run(*OWN_MOUNTS, "true", status=None).returncode == 0
    wrapper = [*OWN_MOUNTS] if may_mount else []
    if how == "stamps":
        wrapper += [BUILD / "tests/without-calls", errno.EMFILE, "inotify_init1"]
    daemon = start_daemon("--workers", 1, wrapper=wrapper, env={"CUDA_HOME": mine})
    client = daemon.connect()

    def ask():
        return client.compile(kernels.small(), raw=True).cache

    for change in changes_to(mine, may_mount and daemon.pid):
        assert [ask(), ask(), ask()] == ["miss", "hit", "hit"], change


def test_a_toolkit_that_hangs_fails_its_own_requests_alone(start_daemon, mine, toolkit):
    require_own_mounts()
    config = QUICK | {"toolkits": {"mine": mine, "other": toolkit}}
    daemon = start_daemon("--shared", config=config, wrapper=OWN_MOUNTS)
    client, module = daemon.connect(), kernels.small()
    client.compile(module).ok()
    running = client.submit(kernels.endless(), raw=True)
    daemon.wait_until(running=1)

    with hung(mine.parent, daemon.pid):
        repeat = client.submit(module)
        client.call(Type.PING).ok()
        for reply in (client.wait(repeat), client.wait(running), client.compile(module)):
            assert reply.status == "no_toolkit"
            assert f"file system of {mine}" in reply.message
        client.compile(kernels.unique(), toolkit="other", emit="cubin").ok()
        client.hello()
    wait_for(lambda: client.compile(module).status == "ok", "the toolkit's return")


def test_a_hang_keeps_no_daemon_from_stopping(start_to_hang, mine):
    daemon = start_to_hang()
    daemon.connect().hello()
    with hung(mine.parent, daemon.pid):
        assert daemon.compile(kernels.small(), toolkit=str(mine)).status == "no_toolkit"
        assert daemon.stop() == 0


def test_a_scratch_folder_that_hangs_holds_up_no_hit(start_to_hang, folder):
    (folder / "tmp").mkdir()
    daemon = start_to_hang(TMPDIR=folder / "tmp")
    client, module = daemon.connect(), kernels.small()
    client.compile(module).ok()

    with hung(folder / "tmp", daemon.pid):
        (worker,) = daemon.workers()
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: "worker-died" in daemon.log)
        miss = client.submit(kernels.unique())
        assert client.compile(module).cache == "hit"
        assert "TMPDIR does not answer" in client.wait(miss).message
        assert daemon.stop() == 0


def test_a_cache_that_hangs_fails_no_compile(start_to_hang):
    daemon = start_to_hang()
    client = daemon.connect()
    client.compile(kernels.unique()).ok()

    with hung(daemon.cache, daemon.pid):
        for request in [client.submit(kernels.unique()) for _ in range(6)]:
            client.wait(request).ok()
    wait_for(lambda: "cache-answers" in daemon.log)
    module = kernels.unique()
    client.compile(module).ok()
    assert daemon.restart().compile(module).cache == "hit"

    with hung(daemon.cache, daemon.pid):
        daemon.compile(kernels.unique()).ok()
        assert daemon.stop() == 0


def test_a_cache_that_hangs_holds_up_no_record(start_to_hang):
    daemon = start_to_hang()
    daemon.call(Type.PUT_RECORD, blobs=["another", "value"]).ok()
    with hung(daemon.cache, daemon.pid):
        assert daemon.call(Type.GET_RECORD, blobs=["key"]).ok().blobs == []
        daemon.call(Type.PUT_RECORD, blobs=["key", "value"]).ok()
        assert daemon.call(Type.GET_RECORD, blobs=["key"]).ok().blobs == [b"value"]
        assert daemon.stop() == 0


def test_hits_and_misses_go_on_while_a_restart_waits_for_a_long_job(make_daemon):
    daemon = make_daemon("--shared").hold_socket().start()
    daemon.compile(kernels.small()).ok()
    patient = daemon.connect()
    long_job = patient.submit(kernels.endless(), raw=True)
    daemon.wait_until(running=1)

    daemon.process.terminate()
    wait_for(lambda: "draining" in daemon.log)
    assert daemon.compile(kernels.small()).cache == "hit"
    daemon.compile(kernels.unique()).ok()
    assert daemon.process.poll() is None

    daemon.connect().submit(kernels.endless(), raw=True)
    daemon.wait_until(running=2)
    patient.cancel(long_job)
    assert daemon.process.wait(30) == 0
