"""Runs batches of seeds by every route, and reduces and saves the programs that differ."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from harness import run
from meaning.cpu import CpuError, run_on_cpu
from meaning.routes import verdicts

from . import csmith, random_ir
from .reduce import reduce


@dataclass(frozen=True)
class Source:
    generate: Callable  # a program from a seed, or None
    write: Callable  # programs as a module
    batch: int  # seeds to a module
    is_defined: Callable = lambda _program: True  # after statements were dropped


SOURCES = {
    "ir": Source(random_ir.generate, random_ir.module, random_ir.RUN),
    "csmith": Source(csmith.generate, csmith.module, csmith.RUN, csmith.Program.is_defined),
}
WRONG_VALUE = "a wrong value"


def symptom(verdict):
    """What must stay the same while a program is reduced."""
    if verdict and re.search(r" is 0x\w+, not 0x|checksum|between", verdict):
        return WRONG_VALUE
    return verdict and re.sub(r"[\w$.%]*\d\w*", "", verdict.split(": ", 1)[1])[:60]


def references_of(source, programs, ir):
    """LLVM's x86 back end has faults of its own. A program that meets one gets None."""
    try:
        return run_on_cpu(ir, programs, seconds=2 + len(programs) // 5)
    except CpuError:
        if len(programs) == 1:
            return [None]
        return [references_of(source, [each], source.write([each]))[0] for each in programs]


def is_sure(source, program, reference):
    """It gets some odd vectors wrong, so the same code on scalars must confirm a reference."""
    ir = run("opt-22", "-S", "-passes=scalarizer<load-store>", input=source.write([program])).stdout
    (again,) = references_of(source, [program], ir)
    return again and not program.difference(again, reference)


class Campaign:
    def __init__(self, daemon, routes, folder, reductions, **options):
        self.daemon, self.routes, self.folder, self.options = daemon, routes, folder, options
        self.reductions = reductions  # of programs that fail alike
        self.failures = Counter()  # by symptom and routes
        self.counts = Counter()  # by source and outcome

    def run(self, name, seeds):
        source = SOURCES[name]
        if not (programs := list(filter(None, map(source.generate, seeds)))):
            return
        references = references_of(source, programs, ir := source.write(programs))
        by_route = [
            verdicts(self.daemon, route, programs, references, source.write, ir, **self.options)
            for route in self.routes
        ]
        for program, reference, *found in zip(programs, references, *by_route, strict=True):
            wrong = {route: each for route, each in zip(self.routes, found, strict=True) if each}
            symptoms = set(map(symptom, wrong.values()))
            if symptoms == {WRONG_VALUE} and not is_sure(source, program, reference):
                wrong = reference = None
            self.counts[name, "differ" if wrong else "agree" if reference else "left out"] += 1
            if wrong:
                self.report(source, program, wrong)

    def verdict(self, source, program, route):
        with suppress(AssertionError):  # clang refuses a `break` whose loop was dropped
            references = references_of(source, [program], ir := source.write([program]))
            return verdicts(self.daemon, route, [program], references, ir=ir, **self.options)[0]
        return None

    def report(self, source, program, wrong):
        route, verdict = next(iter(wrong.items()))
        print(f"{verdict} ({', '.join(map(str, wrong))})", flush=True)

        def fails(smaller):
            same = symptom(self.verdict(source, smaller, route)) == symptom(verdict)
            return same and source.is_defined(smaller)

        self.failures[likeness := (symptom(verdict), *wrong)] += 1
        if self.failures[likeness] <= self.reductions and fails(program):
            program = reduce(program, fails)
            verdict = self.verdict(source, program, route)
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{program.name.replace(' ', '-')}.ll"
        comment = "".join(f"; {line}\n" for line in f"{route}: {verdict}".splitlines())
        path.write_text(f"{comment}{source.write([program])}\n")
        print(f"  saved as {path}", flush=True)
