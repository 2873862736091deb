"""nvvmc watch."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from harness import ROOT, is_running, kernels, wait_for
from harness.command_line import Stream, background, write

BROKEN = kernels.module("  %y = fmul float %x, %missing")
HEAVY = kernels.with_libdevice()


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@contextmanager
def watching(daemon, *arguments):
    command = ("watch", "-a", "sm_80", *arguments)
    with background(*command, env=daemon.env, stdout=subprocess.PIPE) as process:
        yield Stream(process.stdout.fileno())
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0


def reports(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def report_where(output, condition):
    """The newest report, once it meets the condition."""
    return output.until(lambda text: [r for r in reports(text)[-1:] if condition(r)])[0]


def report_of(output, name):
    return report_where(output, lambda r: [kernel["name"] for kernel in r["kernels"]] == [name])


def save_by_rename(path, text):
    write(path.with_suffix(".new"), text).rename(path)


def test_50_quick_saves_end_with_the_last(daemon, folder):
    source = write(folder / "k.ll", kernels.small(name="first"))
    with watching(daemon, "--json", "-o", "k.ptx", "--emit", "cubin", source) as output:
        report_of(output, "first")
        for number in range(49):
            (write if number % 2 else save_by_rename)(source, kernels.slow(200))
            if number % 10 == 0:  # some get as far as the daemon
                wait_for(lambda: daemon.stats().get("running"), "a running job")
        save_by_rename(source, kernels.small(name="last"))
        report_of(output, "last")

    assert len(reports(output.text)) < 10
    assert b"last" in (folder / "k.ptx").read_bytes()
    wait_for(lambda: not daemon.stats().get("running"), "the superseded jobs' end")


def test_changes_are_against_the_last_success(warm_daemon, folder):
    source = write(folder / "k.ll", kernels.small())
    with watching(warm_daemon, "--json", "k.ll") as output:
        light = report_of(output, "kernel")["kernels"][0]
        write(source, BROKEN)
        failure = report_where(output, lambda report: report["status"] != "ok")
        write(source, HEAVY)
        heavy = report_of(output, "kernel")["kernels"][0]

    assert failure["diagnostics"][0]["file"] == "k.ll"
    assert "change" not in light
    assert heavy["change"]["registers"] == heavy["registers"] - light["registers"] > 0


def test_the_table_and_the_editors_problem_matcher(warm_daemon, folder):
    tasks = json.loads((ROOT / "docs/examples/vscode/tasks.json").read_text())
    matcher = tasks["tasks"][0]["problemMatcher"]
    ends = re.compile(matcher["background"]["endsPattern"], re.MULTILINE)

    source = write(folder / "src/k.ll", kernels.small())
    with watching(warm_daemon, "src/k.ll") as output:
        for rounds, text in enumerate((HEAVY, BROKEN), 1):
            output.until(lambda seen: len(ends.findall(seen)) == rounds)  # noqa: B023
            save_by_rename(source, text)
        output.until(lambda seen: len(ends.findall(seen)) == 3)

    assert re.search(r"^ +\d+ \(\+\d+\) .* sm_80 +kernel$", output.text, re.MULTILINE)
    assert len(re.findall(matcher["background"]["beginsPattern"], output.text, re.MULTILINE)) == 3
    pattern = matcher["pattern"]
    problem = re.search(pattern["regexp"], output.text, re.MULTILINE)
    assert (problem[pattern["file"]], problem[pattern["severity"]]) == ("src/k.ll", "error")
    assert "%missing" in BROKEN.splitlines()[int(problem[pattern["line"]]) - 1]


def test_links_and_folders_that_come_and_go(warm_daemon, folder):
    (folder / "k.ll").symlink_to(write(folder / "out/real.ll", kernels.small(name="one")))
    with watching(warm_daemon, "--json", "k.ll") as output:
        report_of(output, "one")
        write(folder / "out/real.ll", kernels.small(name="two"))
        report_of(output, "two")
        shutil.rmtree(folder / "out")
        write(folder / "out/real.ll", kernels.small(name="three"))
        report_of(output, "three")


def test_a_front_end_runs_first_and_can_be_overtaken(warm_daemon, folder):
    def define(body):
        write(folder / "src/name.h", body)

    write(
        folder / "src/k.cu",
        '#include "name.h"\nextern "C" __attribute__((global)) void NAME(int *p) { *p = 1; }\n',
    )
    define("#define NAME first")
    command = (
        "if grep -q STALL src/name.h; then sleep 600 & echo $! > pid; wait; fi; "
        "clang-22 -x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib "
        '--cuda-path="$CUDA_HOME" -O1 -w -c -emit-llvm src/k.cu -o src/k.bc'
    )
    arguments = ("--json", "--before", command, "--source", "src", "src/k.bc")
    with watching(warm_daemon, *arguments) as output:
        report_of(output, "first")

        define("#error not yet")
        failure = report_where(output, lambda report: report["status"] == "front_end_error")
        assert "name.h:1:2: error: not yet" in failure["front_end_log"]

        define("#define STALL")
        stalled = int(wait_for(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))
        define("#define NAME second")
        report_of(output, "second")
        wait_for(lambda: not is_running(stalled), "the overtaken front end's end")
    assert len(reports(output.text)) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("-", "cannot be watched"), ("--before true k.ll", "--source"), ("-a sm_x k.ll", "sm_x")],
)
def test_wrong_usage_ends_it(warm_daemon, folder, arguments, cause):
    write(folder / "k.ll", kernels.small())
    result = warm_daemon.nvvmc("watch", *arguments.split(), status=2)
    assert cause in result.stdout + result.stderr
