"""The fixtures, and the closing line of a run."""

import os
import shutil
import signal
import socket
import struct
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import BUILD, Daemon, is_running, run, toolkit_root, wait_for, wire  # noqa: E402
from harness.stores import Cluster  # noqa: E402
from harness.system import PATIENCE, assert_no_sanitizer_report  # noqa: E402


def new_folder(parent="/tmp"):
    """Unlike tmp_path, it is open to other users and short enough for a socket's path."""
    folder = Path(tempfile.mkdtemp(prefix="nvvmd-", dir=parent))
    folder.chmod(0o755)
    return folder


def stop_listener(path):
    """Ends the daemon that a client started on a test's own socket."""
    with suppress(OSError), wire.connect(path) as connection:
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if (pid := struct.unpack("3i", peer)[0]) != os.getpid():
            os.kill(pid, signal.SIGTERM)
            connection.close()
            wait_for(lambda: not is_running(pid), "the private daemon's end")


@contextmanager
def isolation():
    """A new folder, and an environment in which clients and sanitizers use nothing else."""
    folder = new_folder()
    reports = folder / "reports"
    reports.mkdir()
    reports.chmod(0o1777)
    sanitizing = f"log_path={reports}/report:exitcode=99:print_stacktrace=1"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NVVMD_SOCKET", f"{folder}/run/socket")
        patch.setenv("NVVMD_CACHE_DIR", f"{folder}/cache")
        patch.setenv("XDG_RUNTIME_DIR", str(folder))
        patch.setenv("NVVMD_TIMEOUT", str(PATIENCE))
        patch.setenv("CUDA_HOME", str(toolkit_root()))
        patch.setenv("ASAN_OPTIONS", sanitizing)
        patch.setenv("UBSAN_OPTIONS", sanitizing)
        patch.setenv("TSAN_OPTIONS", f"{sanitizing}:atexit_sleep_ms=0")
        for name in ("MAKEFLAGS", "MAKELEVEL", "NOTIFY_SOCKET"):
            patch.delenv(name, raising=False)
        try:
            yield folder
            stop_listener(folder / "run/socket")
            stop_listener(folder / "nvvmd/socket")
            for report in reports.iterdir():
                assert_no_sanitizer_report(report.read_text(errors="replace"))
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def folder():
    """The test's own folder. NVVMD_SOCKET and NVVMD_CACHE_DIR point into it."""
    with isolation() as path:
        yield path


@pytest.fixture
def make_daemon(folder):
    """Makes a Daemon without starting it. Clients find the test's first one by default."""
    places = [folder]
    with ExitStack() as daemons:

        def make(*flags, **options):
            daemon = Daemon(places.pop() if places else new_folder(folder), *flags, **options)
            daemons.callback(daemon.close)
            return daemon

        yield make


@pytest.fixture
def start_daemon(make_daemon):
    """Starts a Daemon, given its arguments but for the folder."""
    return lambda *flags, **options: make_daemon(*flags, **options).start()


@pytest.fixture
def daemon(start_daemon):
    """A private daemon with an empty cache."""
    return start_daemon()


@pytest.fixture
def cluster(folder, make_daemon):
    """Makes remote stores, and daemons with one key that use them."""
    made = Cluster(folder, make_daemon)
    yield made
    made.close()


@pytest.fixture(scope="session")
def warm_daemon():
    """One daemon for all the tests that only compile. Its cache is not empty."""
    with ExitStack() as stack:
        folder = stack.enter_context(isolation())
        daemon = Daemon(folder)
        stack.callback(daemon.close)
        yield daemon.start()


@pytest.fixture
def nvvmc():
    """Runs nvvmc, which starts a private daemon unless the test has one; see run()."""
    return partial(run, BUILD / "bin/nvvmc")


@pytest.fixture(scope="session")
def toolkit():
    return toolkit_root()


@pytest.fixture(scope="session")
def public_tree():
    """A copy of the build tree that other users can run, wherever the checkout is."""
    tree = new_folder()
    for part in ("bin", "lib", "libexec"):
        shutil.copytree(BUILD / part, tree / part, symlinks=True)
    yield tree
    shutil.rmtree(tree)


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root, to act as other users")


def pytest_unconfigure(config):
    """Counts a cmocka program as its cases."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or hasattr(config, "workerinput") or not reporter.stats:
        return
    stats = reporter.stats
    passed = sum(dict(report.user_properties).get("cases", 1) for report in stats.get("passed", []))
    failed = len(stats.get("failed", [])) + len(stats.get("error", []))
    skipped = f", {len(stats['skipped'])} skipped" if "skipped" in stats else ""
    print(f"{passed} passed, {failed} failed{skipped}")
