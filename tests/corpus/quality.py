"""
Compares the code that nvvmd makes from clang's IR with nvcc's from the same CUDA source: machine
instructions, spills, and PTX instructions executed. Fails unless the default meets the aims.
"""

import argparse
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from harness.daemon import temporary_daemon
from harness.device_code import machine_code
from harness.executor import Fault, Program, Refusal
from harness.launches import BUFFER_SIZE, fillings, plan
from harness.table import markdown_table
from sources import Source, by_clang, by_nvcc, compiled, read_list

BACKENDS = ["auto", "llvm"]
MEAN_AIM, WORST_AIM = 1.0, 1.3
STEPS = 5 * 10**6


class Cost(NamedTuple):
    instructions: int
    spills: int
    executed: int | None = None


def static_costs(daemon, ptx, arch):
    reply = daemon.compile(ptx, arch=arch, emit="cubin", report=True).ok()
    code = machine_code(reply.output)
    return {
        kernel["name"]: Cost(
            sum(line != "NOP" for line in code[kernel["name"]]), kernel.get("spill_stores", 0)
        )
        for kernel in reply.get("kernels", [])
    }


def executed(programs, launch, buffer_count):
    """Each program's count on the first filling on which all of them end, or None."""
    for data in fillings().values():
        buffers = [data[i * 52 :][:BUFFER_SIZE] for i in range(buffer_count)]
        try:
            return [
                program.run([launch], buffers, steps=STEPS).instructions for program in programs
            ]
        except Fault:
            continue
    return None


def renamed(theirs, ours):
    """Gives nvcc's static kernels their names from clang, which marks them with an L."""
    for name in re.findall(rb"\.entry _ZL(\w+)", ours):
        theirs = theirs.replace(b"_Z" + name, b"_ZL" + name)
    return theirs


def measure(daemon, options, source):
    """For each kernel that both compilers name alike, its Cost by nvcc and by each back end."""
    ir = compiled(by_clang, source, options.arch, options.cache)
    request = partial(daemon.compile, ir, arch=options.arch)
    texts = [request(backend=backend).ok().output for backend in BACKENDS]
    texts.insert(0, renamed(compiled(by_nvcc, source, options.arch, options.cache), texts[0]))
    costs = [static_costs(daemon, ptx, options.arch) for ptx in texts]
    kernels = {name: [each[name] for each in costs] for name in costs[1] if name in costs[0]}
    header = request(emit="object", header=True).ok().header.decode()
    try:
        with ExitStack() as stack:
            programs = [stack.enter_context(Program(ptx)) for ptx in texts]
            for name, row in kernels.items():
                if counts := executed(programs, *plan(name, header, texts[1].decode())):
                    row[:] = [
                        cost._replace(executed=n) for cost, n in zip(row, counts, strict=True)
                    ]
    except Refusal as refusal:
        print(f"{source} is not executed: {refusal}")
    if unmatched := len(costs[1]) - len(kernels):
        print(f"{source}: {unmatched} kernels have no namesake in nvcc's code")
    return {f"{source}: {name}": row for name, row in kernels.items()}


def ratios(kernels, column, field):
    pairs = {name: (row[column], row[0]) for name, row in kernels.items()}
    return {
        name: getattr(ours, field) / getattr(theirs, field)
        for name, (ours, theirs) in pairs.items()
        if getattr(theirs, field)
    }


def summary(kernels, column):
    """A row of the table, and whether it meets the aims."""
    size, run = (ratios(kernels, column, field).values() for field in ("instructions", "executed"))
    spilling = sum(row[column].spills > row[0].spills for row in kernels.values())
    mean, mean_run = geometric_mean(size), geometric_mean(run or [1])
    cells = [len(size), f"{mean:.3f}", f"{max(size):.2f}", sum(ratio > WORST_AIM for ratio in size)]
    cells += [spilling, len(run), f"{mean_run:.3f}" if run else "-"]
    return cells, max(mean, mean_run) <= MEAN_AIM and max(size) <= WORST_AIM and not spilling


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", help="CUDA files, or lists of them with their flags")
    parser.add_argument("--arch", default="sm_80")
    parser.add_argument("--cache", help="a folder that keeps nvcc's and clang's output")
    parser.add_argument("--kernels", action="store_true", help="a line for each kernel")
    options = parser.parse_args()
    sources = [
        source
        for path in map(Path, options.sources)
        for source in ([Source(path)] if path.suffix == ".cu" else read_list(path))
    ]

    workers = len(os.sched_getaffinity(0))
    with temporary_daemon("--workers", workers) as daemon, ThreadPoolExecutor(workers) as pool:
        results = pool.map(partial(measure, daemon, options), sources)
        kernels = {name: row for result in results for name, row in result.items()}

    rows = {backend: summary(kernels, i + 1) for i, backend in enumerate(BACKENDS)}
    columns = ["kernels", "instructions over nvcc's: mean", "most", f"kernels above {WORST_AIM}"]
    columns += ["kernels that spill more", "kernels executed", "executed over nvcc's: mean"]
    print(markdown_table(["back end", *columns], [[name, *row] for name, (row, _) in rows.items()]))
    for name, (theirs, ours, *others) in kernels.items():
        falls_short = ours.instructions > WORST_AIM * theirs.instructions
        if options.kernels or falls_short or ours.spills > theirs.spills:
            costs = zip(["nvcc", *BACKENDS], [theirs, ours, *others], strict=True)
            print(name[:80], *(f"{label} {'/'.join(map(str, cost))}" for label, cost in costs))
    return not rows["auto"][1]


if __name__ == "__main__":
    raise SystemExit(main())
