"""Compiles cases by each back end, executes their PTX, and compares the output with the CPU's."""

from typing import NamedTuple

from harness.executor import Fault, Launch, Pointer, Program, Refusal

from .case import module
from .cpu import run_on_cpu


class Route(NamedTuple):
    backend: str
    arch: str

    def __str__(self):
        return f"{self.backend} {self.arch}"


# libNVVM is LLVM 7 below sm_100, and a recent LLVM from there on.
ROUTES = [Route(backend, arch) for backend in ("nvvm", "llvm") for arch in ("sm_80", "sm_100")]


def launch(i, case, first_buffer=0):
    """Of kernel `i`, on the case's input and the buffer after it."""
    arguments = [Pointer(first_buffer), Pointer(first_buffer + 1)]
    arguments += [parameter.data for parameter in case.parameters]
    return Launch(f"k{i}", arguments, block=(case.threads, 1, 1))


def judge(program, i, case, reference):
    try:
        outcome = program.run([launch(i, case)], [case.input, bytes(case.output_size)])
    except (Fault, Refusal) as fault:
        return f"{case.name}: {fault}"
    return case.difference(outcome.buffers[1], reference)


def judge_ptx(ptx, cases, references):
    """For each case None, or how it is wrong. A case without a reference is not run."""
    with Program(ptx) as program:
        return [
            reference and judge(program, i, case, reference)
            for i, (case, reference) in enumerate(zip(cases, references, strict=True))
        ]


def verdicts(daemon, route, cases, references, write=module, ir=None, **options):
    """As judge_ptx(). If the module does not compile, each case is tried alone."""
    reply = daemon.compile(ir or write(cases), backend=route.backend, arch=route.arch, **options)
    problem = " ".join(f"{reply.status}: {reply.message} {reply.log[:300]}".split())
    if reply.status == "ok":
        try:
            return judge_ptx(reply.output, cases, references)
        except Refusal as refusal:
            problem = f"the executor refuses the PTX: {refusal}"
    if len(cases) == 1:
        return [f"{cases[0].name}: {problem}"]
    found = [
        verdicts(daemon, route, [case], [reference], write, **options)[0]
        for case, reference in zip(cases, references, strict=True)
    ]
    return found if any(found) else [f"{cases[0].name}: with the next ones, {problem}", *found[1:]]


def check(daemon, cases, routes=ROUTES, write=module, **options):
    """Asserts that the cases are right by all routes. `options` go into the requests."""
    cases = list(cases)
    references = run_on_cpu(ir := write(cases), cases)
    assert all(references), "a case runs for too long"
    wrong = [
        f"{route}: {verdict}"
        for route in routes
        for verdict in verdicts(daemon, route, cases, references, write, ir, **options)
        if verdict
    ]
    assert not wrong, "\n".join(wrong)
