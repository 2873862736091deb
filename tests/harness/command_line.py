"""What the tests of the nvvmc command share."""

import json
import os
import pty
import select
import subprocess
from contextlib import contextmanager

from harness import BUILD, wait_for
from harness.system import environment

NVVMC = BUILD / "bin/nvvmc"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def compile_json(daemon, *arguments, **options):
    result = daemon.nvvmc("compile", "--json", *arguments, **options)
    assert result.stderr == ""
    return json.loads(result.stdout)


def wait_for_running(daemon, count):
    wait_for(lambda: daemon.stats().get("running", 0) == count, f"{count} running jobs")


@contextmanager
def background(*arguments, env=None, **options):
    """nvvmc as a process, which is gone afterwards."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen(
        [NVVMC, *map(str, arguments)], env=environment(env), **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


class Stream:
    """Collects what comes from a descriptor."""

    def __init__(self, descriptor):
        self.descriptor, self.text = descriptor, ""

    def until(self, condition, what="the output"):
        def read_and_check():
            if select.select([self.descriptor], [], [], 0)[0]:
                self.text += os.read(self.descriptor, 1 << 16).decode(errors="replace")
            return condition(self.text)

        try:
            return wait_for(read_and_check, what)
        except AssertionError as error:
            raise AssertionError(f"{error}; so far:\n{self.text}") from None


@contextmanager
def terminal():
    """A pseudo-terminal's descriptor, and the Stream of what is shown on it."""
    master, slave = pty.openpty()
    try:
        yield slave, Stream(master)
    finally:
        os.close(master)
        os.close(slave)
