"""Rows on compiling."""

import modules
from bench import ARCH, NVVMC, ONESHOT, contest, family_cpu_seconds, nvvm_files, seconds, step_total
from harness import clang, cuda_tool, kernels, run
from harness.daemon import temporary_daemon
from harness.parts import UNOPTIMISED
from results import Result, by_round


def small_modules(bench):
    return [bench.file(f"{name}.ll", text) for name, text in modules.SMALL.items()]


def miss_warm(bench):
    daemon, rounds = bench.daemon(), 9
    programs = [([module], [ARCH]) for module in small_modules(bench)]
    for program in bench.programs:
        if program.plain_nvvm and program.files[0].suffix == ".ll":
            arch = program.arch.replace("sm_", "-arch=compute_")
            programs.append((program.files, [arch, *program.options]))
    samples = [
        contest(
            rounds,
            [1, "miss", daemon.socket, "raw", *options, *files],
            [1, "miss", daemon.socket, *options, *files],
            [1, "nvvm", *nvvm_files(*files), *options, *files],
        )
        for files, options in programs
    ]
    assert step_total(daemon, "jobs", "codegen") >= 2 * (rounds + 1) * len(programs)
    raw, prepared, theirs = map(by_round, zip(*samples, strict=True))
    work, against = f"miss, {len(programs)} programs that libNVVM takes", "warm libNVVM in process"
    yield Result(f"{work}, --raw", raw, against, theirs, at_most=1.05)
    yield Result(work, prepared, against, theirs, at_most=1.2)


def miss_small(bench):
    daemon, output = bench.daemon(), bench.folder / "output.ptx"
    samples = [
        contest(
            30,
            [1, "run", daemon.socket, NVVMC, "compile", "-a", "sm_80", "-o", output, module],
            [1, "run", "", ONESHOT, *nvvm_files(module), output, ARCH, module],
            env=daemon.env,
        )
        for module in small_modules(bench)
    ]
    assert step_total(daemon, "jobs", "codegen") >= 31 * len(samples)
    ours, theirs = map(by_round, zip(*samples, strict=True))
    work = "nvvmc compile miss, small kernels"
    yield Result(work, ours, "a one-shot libNVVM program", theirs, faster=1.5, charted=True)


def compile_program(client, program, **meta):
    return client.submit(*program.files, arch=program.arch, nvvm_options=program.options, **meta)


def split(bench):
    big, edited = bench.program("big"), bench.program("big_edited")
    with bench.daemon().connect() as client:
        lowered = client.wait(compile_program(client, big, emit="ir", backend="nvvm")).ok().output
    module, ptx = bench.file("lowered.ll", lowered), bench.folder / "whole.ptx"

    def whole():
        run(ONESHOT, *nvvm_files(module), ptx, big.arch.replace("sm_", "-arch=compute_"), module)
        run(cuda_tool("ptxas"), f"-arch={big.arch}", ptx, "-o", bench.folder / "whole.cubin")

    cold, again, theirs = [], [], []
    for _ in range(3):
        with temporary_daemon() as daemon:
            daemon.compile(kernels.unique()).ok()
            command = ["compile", "--split", "-a", big.arch, "-o", bench.folder / "split.cubin"]
            cold.append(seconds(daemon.nvvmc, *command, *big.files))
            again.append(seconds(daemon.nvvmc, *command, *edited.files))
        theirs.append(seconds(whole))
    against, module = "libNVVM, then ptxas", f"{big.kernels} kernels to a cubin, --split"
    yield Result(f"{module}, cold", cold, against, theirs, faster=1.4, charted=True)
    yield Result(f"{module}, one edited", again, against, theirs, faster=40, charted=True)


def cold_cpu_seconds(module, split):
    """Of the daemon, its warm workers and their tools."""
    with temporary_daemon("--workers", 1) as daemon, daemon.connect() as client:
        client.socket.settimeout(None)
        client.compile(kernels.with_libdevice(), emit="cubin").ok()
        before = family_cpu_seconds(daemon)
        client.compile(module, emit="cubin", arch="sm_80", split=split).ok()
        return family_cpu_seconds(daemon) - before


def split_cost(bench):
    def result(name, module, rounds=5):
        pairs = [[cold_cpu_seconds(module, on) for on in (True, False)] for _ in range(rounds)]
        split, whole = zip(*pairs, strict=True)
        return Result(f"CPU of --split, cold, {name}", split, "without it", whole, at_most=1.25)

    source = modules.cuda_kernels(100)
    yield result("100 small kernels", clang(source))
    yield result("the same, unoptimised", clang(source, *UNOPTIMISED))
    if bench.programs:
        big = bench.program("big")
        yield result(f"{big.kernels} kernels", big.files[0], rounds=1)


def corpus(bench):
    def compile_all(daemon):
        with daemon.connect() as client:
            client.socket.settimeout(None)
            for sent in [compile_program(client, p, emit="cubin") for p in bench.corpus()]:
                client.wait(sent).ok()

    times, preparing, compiling = {1: [], 2: []}, [], []
    for workers in (1, 2, 2, 1):
        with temporary_daemon("--workers", workers) as daemon:
            daemon.compile(kernels.unique()).ok()
            times[workers].append(seconds(compile_all, daemon))
            preparing.append(step_total(daemon, "seconds", "prepare"))
            compiling.append(step_total(daemon, "seconds", "codegen", "assemble"))
    yield Result(
        "prepare, over the corpus", preparing, "codegen and assemble", compiling, at_most=0.1
    )
    yield Result("the corpus, cold, 2 workers", times[2], "1 worker", times[1], faster=1.8)


ROWS = [miss_warm, miss_small, split, split_cost, corpus]
