"""Set-up, with the real apt in a root of the test's own."""

import fcntl
import shutil
import subprocess

import pytest

from harness import ROOT, run
from harness.command_line import write

SETUP = ROOT / ".ci/setup"


@pytest.fixture(autouse=True)
def apt_root(folder, monkeypatch):
    if not shutil.which("apt-get"):
        pytest.skip("needs apt")
    for part in (
        "etc/apt/apt.conf.d",
        "etc/apt/preferences.d",
        "var/lib/apt/lists/partial",
        "var/cache/apt/archives/partial",
    ):
        (folder / part).mkdir(parents=True)
    write(folder / "etc/apt/sources.list", "")
    status = write(folder / "var/lib/dpkg/status", "")
    settings = f'Dir "{folder}/";\nDir::State::status "{status}";\n'
    monkeypatch.setenv("APT_CONFIG", str(write(folder / "apt.conf", settings)))


@pytest.mark.parametrize(
    ("lock", "command"),
    [("var/lib/apt/lists/lock", "update"), ("var/lib/dpkg/lock-frontend", "check")],
)
def test_another_apt_is_waited_for(folder, lock, command):
    with (folder / lock).open("w") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        run("apt-get", command, status=100)
        setup = subprocess.Popen([SETUP, "apt", command, "-qq"], stderr=subprocess.PIPE, text=True)
        assert (
            f"waiting for another apt: E: Could not get lock {folder}/{lock}"
            in setup.stderr.readline()
        )
    with setup:
        assert setup.wait() == 0


def test_any_other_failure_is_told_at_once():
    result = run(SETUP, "apt", "install", "--simulate", "no-such-package", status=1)
    assert "Unable to locate package" in result.stderr
