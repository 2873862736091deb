"""The parts of `make differential`: its programs are defined, and it finds and reduces a fault."""

import re
from dataclasses import dataclass

import pytest

from differential import csmith, random_ir
from differential.campaign import SOURCES, Campaign
from differential.reduce import without
from harness import Daemon
from meaning.case import module
from meaning.cpu import run_on_cpu
from meaning.routes import Route


@dataclass
class FaultyDaemon:
    daemon: Daemon
    right: bytes
    wrong: bytes

    def compile(self, *modules, **meta):
        reply = self.daemon.compile(*modules, **meta)
        reply.output = re.sub(self.right, self.wrong, reply.output)
        return reply


def test_a_seed_decides_the_program():
    first, again, other = (random_ir.generate(seed) for seed in (1, 1, 2))
    assert (first.kernel("k"), first.input) == (again.kernel("k"), again.input)
    assert first.kernel("k") != other.kernel("k")


def test_optimising_changes_no_result_even_with_statements_dropped():
    """It would, sooner or later, if the programs had undefined behaviour."""
    programs = [random_ir.generate(seed) for seed in range(30)]
    programs += [without(each, each.droppable()[::4]) for each in programs]
    ir = module(programs)
    optimised = random_ir.optimise(ir, "-O2")
    outputs = zip(programs, run_on_cpu(optimised, programs), run_on_cpu(ir, programs), strict=True)
    assert [each.difference(got, plain) for each, got, plain in outputs] == [None] * len(programs)


@pytest.mark.parametrize(
    ("name", "seeds", "right", "wrong"),
    [("ir", range(100), rb"\bxor\.b32", b"or.b32"), ("csmith", [5], rb"\b1000003\b", b"1000005")],
)
def test_a_planted_fault_is_found_and_reduced(warm_daemon, folder, name, seeds, right, wrong):
    def outcome(daemon, seed):
        campaign = Campaign(daemon, [Route("llvm", "sm_80")], folder / "saved", reductions=1)
        campaign.run(name, [seed])
        ((_, word),) = campaign.counts
        return word

    # Not every program depends on the instruction.
    faulty = FaultyDaemon(warm_daemon, right, wrong)
    seed = next(seed for seed in seeds if outcome(faulty, seed) == "differ")
    assert outcome(warm_daemon, seed) == "agree"
    whole = SOURCES[name].write([SOURCES[name].generate(seed)])
    assert len((folder / f"saved/{name}-{seed}.ll").read_text()) < len(whole) * 0.7


def test_dropping_a_statement_of_csmiths_may_not_leave_a_bad_pointer():
    source = "static int g_1, *g_2;\nint main(void) {\n g_2 = &g_1;\n (*g_2)++;\n return 0;\n}"
    program = csmith.Program(0, source)
    aims, follows = program.droppable()
    assert without(program, [follows]).is_defined()
    assert not without(program, [aims]).is_defined()
