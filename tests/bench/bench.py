"""What the rows measure with."""

import os
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

from harness import BUILD, corpus_programs, run, toolkit_root
from harness.daemon import temporary_daemon
from harness.llc import libdevice

NVVMC, ONESHOT = BUILD / "bin/nvvmc", BUILD / "tests/oneshot"
ARCH = "-arch=compute_80"


class Skip(Exception):
    pass


class Bench(ExitStack):
    """One row's daemons and files, which end with it."""

    def __init__(self, folder, corpus, compile_commands=None):
        super().__init__()
        self.folder, self.compile_commands = Path(folder), compile_commands
        self.programs = corpus_programs(corpus) if corpus else []

    def daemon(self, *flags, **options):
        return self.enter_context(temporary_daemon(*flags, **options))

    def file(self, name, content):
        (path := self.folder / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    def corpus(self):
        if not self.programs:
            raise Skip("it needs CORPUS=DIR")
        return self.programs

    def program(self, name):
        for program in self.corpus():
            if f"/{name}." in program.name:
                return program
        raise Skip(f"the corpus has no {name}")


def tool(name):
    if not (path := shutil.which(name)):
        raise Skip(f"{name} is not installed")
    return path


def nvvm_files(*modules):
    """libNVVM, and libdevice only if a module may need it: that makes the rival faster."""
    root = toolkit_root()
    library = next(
        path for place in ("nvvm/lib64", "lib*") for path in root.glob(f"{place}/libnvvm.so.*")
    )
    texts = [module.read_bytes() for module in modules]
    return [library, libdevice() if any(b"__nv_" in text for text in texts) else ""]


def contest(rounds, *contenders, **options):
    """Each contender's samples in seconds. contest.c says what a contender is."""
    words = [word for contender in contenders for word in (":", *contender)]
    samples = [[] for _ in contenders]
    for line in run(
        BUILD / "tests/contest", rounds, *words, timeout=None, **options
    ).stdout.splitlines():
        index, nanoseconds = map(int, line.split())
        samples[index].append(nanoseconds / 1e9)
    return samples


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def step_total(daemon, key, *steps):
    """A figure of the daemon's stats, summed over steps."""
    figures = daemon.stats().get("steps", {})
    return sum(figures.get(step, {}).get(key, 0) for step in steps)


def memory(pid, field="VmRSS"):
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.partition(f"{field}:")[2].split()[0])


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def family_cpu_seconds(daemon):
    """With its workers, and the tools that they have waited for."""
    total = 0
    for pid in (daemon.pid, *daemon.workers()):
        children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
        total += cpu_seconds(pid) + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")
    return total
