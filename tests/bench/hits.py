"""Rows on answers from the cache."""

import json
import socket
import subprocess
import sys
import time
from statistics import median

import modules
from bench import ARCH, NVVMC, contest, nvvm_files, tool
from harness import run, toolkit_root, wait_for
from harness.system import python_with_binding
from results import Result

# As in contest.c.
FLOOD_CLIENTS, FLOOD_DEPTH, FLOOD_REQUESTS = 64, 16, 200000
KERNEL_SOURCE = 'extern "C" __global__ void kernel(float *data) { *data = sinf(*data); }\n'


def against_echo(bench, size, label, batch, target):
    daemon, module = bench.daemon(), bench.file("module.ll", modules.of_size(size))
    # Unfused, the PTX would be larger than the module, which is all that the echo sends back.
    hit = [batch, "hit", daemon.socket, ARCH, "-fma=1", module]
    ours, theirs = contest(20, hit, [batch, "echo", module])
    ptx = daemon.compile(module, nvvm_options=["-fma=1"]).ok().output
    reply = f"{len(ptx) / module.stat().st_size:.0%}"
    work = f"hit through libnvvmc, {label} module (PTX: {reply} of that)"
    yield Result(work, ours, "an echo over a Unix socket", theirs, at_most=target)


def hit_16k(bench):
    return against_echo(bench, 16_000, "16 KB", 500, 2.5)


def hit_2m(bench):
    return against_echo(bench, 2_000_000, "2 MB", 20, 2)


PYTHON_HITS = """
import statistics, sys, time
import nvvmd
text, times = open(sys.argv[1]).read(), []
for _ in range(2000):
    start = time.perf_counter()
    nvvmd.compile(text, arch="sm_80").output
    times.append(time.perf_counter() - start)
print(statistics.median(times))
"""


def hit_python(bench):
    daemon, module = bench.daemon(), bench.file("module.ll", modules.of_size(16_000))
    ours, theirs, env = [], [], daemon.env | python_with_binding()
    for _ in range(9):
        ours.append(float(run(sys.executable, "-c", PYTHON_HITS, module, env=env).stdout))
        theirs.append(median(contest(1, [2000, "hit", daemon.socket, ARCH, module])[0]))
    yield Result("hit from Python, 16 KB module", ours, "a hit from C", theirs, at_most=1.5)


def hit_nvvm(bench):
    daemon, module = bench.daemon(), bench.file("sine.ll", modules.SMALL["sine"])
    ours, theirs = contest(
        20,
        [500, "hit", daemon.socket, ARCH, module],
        [3, "nvvm", *nvvm_files(module), ARCH, module],
    )
    yield Result(
        "hit through libnvvmc, small kernel",
        ours,
        "warm libNVVM in process",
        theirs,
        faster=100,
        charted=True,
    )


def start_redis(bench):
    path = bench.folder / "redis"
    flags = ["--port", "0", "--unixsocket", path, "--save", ""]
    server = subprocess.Popen(
        [tool("redis-server"), *flags], cwd=bench.folder, stdout=subprocess.DEVNULL
    )
    bench.enter_context(server)
    bench.callback(server.terminate)
    wait_for(path.exists, "Redis")
    return path


def pipelined(bench):
    daemon, redis = bench.daemon(), start_redis(bench)
    module = bench.file("sine.ll", modules.SMALL["sine"])
    size = len(daemon.compile(module).ok().output)
    client = [
        tool("redis-benchmark"),
        "-s",
        redis,
        "-d",
        size,
        "-c",
        FLOOD_CLIENTS,
        "-P",
        FLOOD_DEPTH,
    ]
    run(*client, "-t", "set", "-n", FLOOD_DEPTH)
    ours, theirs = contest(
        5,
        [1, "flood", daemon.socket, ARCH, module],
        [1, "run", "", *client, "-t", "get", "-n", FLOOD_REQUESTS, "-q"],
    )
    ours, theirs = ([FLOOD_REQUESTS / sample for sample in samples] for samples in (ours, theirs))
    work = f"pipelined hits, {FLOOD_CLIENTS} clients"
    yield Result(work, ours, f"Redis GET of {size} bytes", theirs, "rate", at_least=0.5)


def start_sccache(bench):
    """Returns the environment of a server of its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {"SCCACHE_DIR": bench.folder / "sccache", "SCCACHE_SERVER_PORT": port}
    env["SCCACHE_CONF"] = bench.file("sccache.toml", "")
    run(tool("sccache"), "--start-server", env=env)
    bench.callback(run, "sccache", "--stop-server", env=env)
    return env


def command_hit(bench):
    daemon, root = bench.daemon(), toolkit_root()
    module, output = bench.file("sine.ll", modules.SMALL["sine"]), bench.folder / "output"
    env = daemon.env | start_sccache(bench) | {"CCACHE_DIR": bench.folder / "ccache"}
    empty = [tool("cc"), "-c", bench.file("empty.c", ""), "-o", f"{output}.o"]
    cuda = [
        tool("clang-22"),
        "-O2",
        f"--cuda-path={root}",
        "--cuda-gpu-arch=sm_80",
        "--cuda-device-only",
    ]
    cuda += ["-isystem", root / "include/cccl", "-Wno-unknown-cuda-version"]
    cuda += ["-c", bench.file("sine.cu", KERNEL_SOURCE), "-o", f"{output}.cubin"]
    time.sleep(1.1)  # ccache distrusts a file from the current second

    rounds = 10
    ours, *theirs = contest(
        rounds,
        [30, "run", "", NVVMC, "compile", "-a", "sm_80", "-o", f"{output}.cubin", module],
        [30, "run", "", tool("ccache"), *empty],
        [5, "run", "", tool("ccache"), *cuda],
        [1, "run", "", tool("sccache"), *cuda],
        env=env,
    )
    assert daemon.stats()["hits"] >= len(ours)
    counts = dict(map(str.split, run("ccache", "--print-stats", env=env).stdout.splitlines()))
    assert int(counts["direct_cache_hit"]) >= len(theirs[0]) + len(theirs[1]), counts
    counts = json.loads(run("sccache", "--show-stats", "--stats-format=json", env=env).stdout)[
        "stats"
    ]
    assert sum(counts["cache_hits"]["counts"].values()) >= rounds, counts

    work = "nvvmc compile hit, whole process"
    yield Result(work, ours, "a ccache hit on an empty C file", theirs[0], faster=1.7, charted=True)
    yield Result(work, ours, "a ccache hit on the kernel's source", theirs[1])
    yield Result(work, ours, "an sccache hit on the kernel's source", theirs[2])


def remote(bench):
    key = bench.folder / "key"
    run(NVVMC, "keygen", key)
    flags = ["--remote", f"redis+unix://{start_redis(bench)}", "--remote-key", key]
    publisher, fetcher, alone = bench.daemon(*flags), bench.daemon(*flags), bench.daemon()
    module = bench.file("sine.ll", modules.SMALL["sine"])
    fetched, local, compiled = contest(
        30,
        [1, "fetch", fetcher.socket, ARCH, module],
        [20, "hit", publisher.socket, ARCH, module],
        [1, "miss", alone.socket, ARCH, module],
    )
    work = "remote hit from Redis on this machine, small kernel"
    yield Result(work, fetched, "a local hit", local)
    yield Result(work, fetched, "a compile", compiled)


ROWS = [hit_16k, hit_2m, hit_python, hit_nvvm, pipelined, command_hit, remote]
