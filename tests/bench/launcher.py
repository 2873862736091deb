"""Rows on `nvvmc nvcc`, over the sources in cuda/ or the commands of a compile_commands.json."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bench import NVVMC, Skip, contest, seconds, tool
from harness import Type, cuda_tool, run
from harness.system import environment
from hits import start_sccache
from results import Result, by_round

THREE_ARCHS = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in (80, 86, 90)]
ARCH_OPTION = re.compile("-gencode|--generate-code|-arch|--gpu-architecture|-code|--gpu-code")
OUTPUT_OPTION = re.compile("-o|--output-file|-MF|-MT")

# Someone else's sources stay as they are. This is included before them, and edited instead.
PROBE = """\
namespace { __global__ void bench_kernel(int *x) { *x = 1000 /* kernel */; } }
__attribute__((used)) static int bench_host(int *x) {
    bench_kernel<<<1, 1>>>(x);
    return 1000 /* host */;
}
"""


@dataclass
class Source:
    words: list
    folder: Path
    edited: Path

    def edit(self, side):
        """Changes a number in a kernel, or in the host's code."""
        pattern = rf"\d+(?= /\* {side} \*/)"
        text = re.sub(pattern, lambda number: str(int(number[0]) + 1), self.edited.read_text())
        self.edited.write_text(text)

    def compile(self, *launcher, env=None):
        return seconds(run, *launcher, *self.words, cwd=self.folder, env=env, timeout=None)


def without(option, words):
    """The words without such options and their values."""
    kept, words = [], iter(words)
    for word in words:
        name, equals, _ = str(word).partition("=")
        if not option.fullmatch(name):
            kept.append(word)
        elif not equals:
            next(words)
    return kept


def own_sources(folder):
    shutil.copytree(Path(__file__).parent / "cuda", folder)
    for path in sorted(folder.glob("*.cu")):
        words = [cuda_tool("nvcc"), "-O3", "-arch=sm_90", "-c", path, "-o", path.with_suffix(".o")]
        yield Source(words, folder, path)


def listed_sources(folder, database):
    folder.mkdir()
    for i, entry in enumerate(json.loads(Path(database).read_text())):
        words = entry.get("arguments") or shlex.split(entry["command"])
        if "nvcc" in Path(words[0]).name and (entry["file"].endswith(".cu") or "cu" in words):
            (probe := folder / f"probe{i}.h").write_text(PROBE)
            words = [*without(OUTPUT_OPTION, words), "-include", probe, "-o", folder / f"{i}.o"]
            yield Source(words, Path(entry["directory"]), probe)


def sources_of(bench, name="sources"):
    folder, database = bench.folder / name, bench.compile_commands
    sources = [*(listed_sources(folder, database) if database else own_sources(folder))]
    if not sources:
        raise Skip(f"{database} has no command of nvcc's")
    return sources


def warm_daemon(bench):
    """One that has hashed its toolkit and the host compiler, as after any earlier build."""
    daemon = bench.daemon()
    daemon.nvvmc(cuda_tool("nvcc"), "-c", bench.file("empty.cu", ""), "-o", os.devnull)
    return daemon


def assert_all_were_cached(daemon, **counts):
    calls = {name: count for name, count in daemon.stats()["launcher"].items() if count}
    assert calls == counts | {"miss": counts["miss"] + 1}, calls


def hits_of(source, env):
    """Ours, ccache's and sccache's."""
    return contest(
        5,
        [20, "run", "", NVVMC, *source.words],
        [20, "run", "", tool("ccache"), *source.words],
        [1, "run", "", tool("sccache"), *source.words],
        env=env,
        cwd=source.folder,
    )


def launcher(bench):
    daemon, sources, rounds = warm_daemon(bench), sources_of(bench), 2
    env = daemon.env | start_sccache(bench) | {"CCACHE_DIR": bench.folder / "ccache"}
    times = defaultdict(list)
    for source in sources:
        own = defaultdict(list)
        for _ in range(rounds):
            daemon.call(Type.CLEAR).ok()
            own["cold"].append(source.compile(NVVMC, env=env))
            source.edit("kernel")
            own["edited"].append(source.compile(NVVMC, env=env))
            own["nvcc"].append(source.compile())
            daemon.call(Type.CLEAR).ok()
            own["split cold"].append(source.compile(NVVMC, "--split", env=env))
            source.edit("kernel")
            own["split edited"].append(source.compile(NVVMC, "--split", env=env))
        source.compile(NVVMC, env=env)
        for rival in ("ccache", "sccache"):
            own[rival].append(source.compile(tool(rival), env=env))
        own |= zip(("hit", "ccache hit", "sccache hit"), hits_of(source, env), strict=True)
        for name, samples in own.items():
            times[name].append(samples)

    assert_all_were_cached(daemon, miss=(4 * rounds + 1) * len(sources), hit=120 * len(sources))
    counts = dict(map(str.split, run("ccache", "--print-stats", env=env).stdout.splitlines()))
    assert int(counts["direct_cache_hit"]) >= 100 * len(sources), counts

    def result(work, ours, against, theirs, **target):
        work = f"nvvmc nvcc, {len(sources)} files: {work}"
        return Result(work, by_round(times[ours]), against, by_round(times[theirs]), **target)

    yield result("nothing changed", "hit", "a ccache hit", "ccache hit", faster=1.3, charted=True)
    yield result("nothing changed", "hit", "an sccache hit", "sccache hit")
    yield result("one kernel edited", "edited", "nvcc", "nvcc", faster=2, charted=True)
    yield result("one kernel edited, --split", "split edited", "nvcc", "nvcc", faster=3)
    yield result("one kernel edited", "edited", "a ccache miss", "ccache")
    yield result("one kernel edited", "edited", "an sccache miss", "sccache")
    yield result("one at a time, cold", "cold", "nvcc", "nvcc", faster=1.3)
    yield result("one at a time, cold, --split", "split cold", "nvcc", "nvcc")


def launcher_host_edit(bench):
    daemon, ours, split, theirs = warm_daemon(bench), [], [], []
    for source in sources_of(bench):
        source = replace(source, words=[*without(ARCH_OPTION, source.words), *THREE_ARCHS])
        for times, words in ((ours, [NVVMC]), (split, [NVVMC, "--split"])):
            source.compile(*words, env=daemon.env)
            source.edit("host")
            times.append([source.compile(*words, env=daemon.env)])
        theirs.append([source.compile()])
    assert_all_were_cached(daemon, miss=4 * len(ours))
    work = f"nvvmc nvcc, {len(ours)} files: host code edited, three architectures"
    yield Result(work, by_round(ours), "nvcc", by_round(theirs), faster=1.4)
    yield Result(f"{work}, --split", by_round(split), "nvcc", by_round(theirs), faster=2)


def resident_memory(roots):
    """Of these processes and all below them, without mapped files, which they share."""
    children, pages = defaultdict(list), 0
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            children[int(fields[1])].append(pid)
    tree = [*roots]
    for pid in tree:
        tree += children[pid]
        with suppress(OSError):
            _, resident, mapped, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
            pages += resident - mapped
    return pages * os.sysconf("SC_PAGESIZE")


def build(bench, sources, daemon=None):
    """The seconds and the peak memory of `ninja -j2`, with those of the daemon and its workers."""
    lines = ["rule run\n  command = $line"]
    for i, source in enumerate(sources):
        words = shlex.join(map(str, [NVVMC, *source.words] if daemon else source.words))
        line = f"cd {shlex.quote(str(source.folder))} && {words}".replace("$", "$$")
        lines.append(f"build never-made-{i}: run\n  line = {line}")
    bench.file("build.ninja", "\n".join(lines) + "\n")

    start, peak = time.perf_counter(), 0
    command, env = [tool("ninja"), "-j2"], environment(daemon and daemon.env)
    with subprocess.Popen(command, cwd=bench.folder, env=env, stdout=subprocess.DEVNULL) as ninja:
        while ninja.poll() is None:
            peak = max(peak, resident_memory([ninja.pid, *([daemon.pid] if daemon else [])]))
            time.sleep(0.1)
    assert ninja.returncode == 0
    return time.perf_counter() - start, peak


def launcher_project(bench):
    daemon, sources = warm_daemon(bench), sources_of(bench)
    # Twice as many files, which share no step, so that the end of the build counts for less.
    if not bench.compile_commands:
        sources += sources_of(bench, "copies")

    ours, theirs = [], []
    for _ in range(2):
        daemon.call(Type.CLEAR).ok()
        ours.append(build(bench, sources, daemon))
        theirs.append(build(bench, sources))
    assert_all_were_cached(daemon, miss=2 * len(sources))

    work = f"nvvmc nvcc, {len(sources)} files: all, cold, ninja -j2"
    (our_times, our_peaks), (their_times, their_peaks) = (
        zip(*s, strict=True) for s in (ours, theirs)
    )
    yield Result(work, our_times, "nvcc", their_times, at_most=1.08)
    yield Result(f"{work}, peak memory", our_peaks, "nvcc", their_peaks, "bytes", at_most=1.25)


ROWS = [launcher, launcher_host_edit, launcher_project]
