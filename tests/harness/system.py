"""The build tree, users and processes."""

import os
import pwd
import re
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NVVMD_BUILD", ROOT / "build")).resolve()
SANITIZED = any(
    re.search(b"__[at]san_init", o.read_bytes()) for o in BUILD.glob("obj/protocol/frame.o")
)

# How long a test waits for what must happen. Only a failing test waits it out.
PATIENCE = 120

SANITIZER_REPORT = re.compile(r"(ERROR|SUMMARY): \w+Sanitizer|\.[ch]:\d+:\d+: runtime error:")


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int
    groups: tuple = ()

    @staticmethod
    def named(name):
        entry = pwd.getpwnam(name)
        return User(name, entry.pw_uid, entry.pw_gid)

    def become(self):
        os.setgroups(self.groups)
        os.setgid(self.gid)
        os.setuid(self.uid)


# Accounts that every Debian has, so that tests add none.
ALICE, BOB, CAROL = map(User.named, ("daemon", "bin", "nobody"))


def credentials(user):
    """The arguments that make subprocess start a program as `user`."""
    return {"user": user.uid, "group": user.gid, "extra_groups": user.groups} if user else {}


def environment(changes):
    """Ours, with changes. None removes a variable."""
    merged = {**os.environ, **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def assert_no_sanitizer_report(text):
    if found := SANITIZER_REPORT.search(text):
        raise AssertionError(text[max(found.start() - 200, 0) :][:8000])


def run(*command, status=0, env=None, user=None, text=True, **options):
    """Runs a program to its end and checks its exit status, unless that is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("timeout", PATIENCE)
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        env=environment(env),
        errors="replace" if text else None,
        **credentials(user),
        **options,
    )
    errors = result.stderr if text else result.stderr.decode(errors="replace")
    assert_no_sanitizer_report(errors)
    assert status in (None, result.returncode), (
        f"{' '.join(result.args)} exited with {result.returncode}, not {status}:\n{errors}"
    )
    return result


def wait_for(condition, what="the condition", timeout=PATIENCE):
    """Polls until `condition()` is true, and returns that value."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    return False


def children_of(pid):
    """The running children of a process."""
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(FileNotFoundError, ProcessLookupError):
            state, parent = Path(f"/proc/{name}/stat").read_text().rpartition(")")[2].split()[:2]
            if int(parent) == pid and state not in "ZX":
                children.append(int(name))
    return children


def python_with_binding():
    """The environment in which `import nvvmd` finds the checkout's package and this build."""
    env = {"PYTHONPATH": ROOT / "client/python", "LD_LIBRARY_PATH": BUILD / "lib"}
    if SANITIZED:
        env["LD_PRELOAD"] = run("cc", "-print-file-name=libasan.so").stdout.strip()
        env["ASAN_OPTIONS"] = f"{os.environ['ASAN_OPTIONS']}:detect_leaks=0"
    return env
