"""What is not the launcher's to cache, and what it does when something around it fails."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import BUILD, children_of, cuda_tool, is_running, run, wait_for
from harness.command_line import background
from harness.launcher import LEAN, Project, assert_same

K = [LEAN, "-Iinclude", "k.cu"]
PTX = [*K, "-ptx", "-o", "out/k.ptx"]


@pytest.mark.parametrize(
    "arguments, outcome",
    [
        (["--version"], "no_compile"),
        ([*K, "-M"], "no_compile"),
        (["-c", "plain.c", "-o", "out/plain.o"], "no_cuda_source"),
        ([*PTX, "--no-such-option"], "bad_command_line"),
        ([*K, "-ptx", "-o", "absent/k.ptx"], "bad_command_line"),
        ([*PTX, "--options-file", "absent"], "bad_command_line"),
        ([*PTX, "--options-file", "options"], "unsupported_option"),
        ([*PTX, "-Xcudafe", "--wrap_diagnostics"], "unsupported_option"),
        ([*PTX, "-DHOME=$HOME"], "unsupported_command"),
        ([*K, "-c", "-o", "out/k.o", "-Xcompiler=-fstack-usage"], "side_output"),
        (
            [*K, "-c", "-o", "out/k.o", "-Xcompiler=-aux-info,out/info,-Wa\\,-a=out/list"],
            "side_output",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else value[-1],
)
def test_the_real_compiler_runs_and_is_counted(project, arguments, outcome):
    project.write("plain.c", "int plain;")
    project.write("options", "-src-in-ptx -lineinfo")
    project.describe = lambda path: path.suffix
    launch = project.check(*arguments, outcome=outcome)
    assert f"nvcc runs uncached ({outcome})" in launch.explanation


def test_stats_count_by_reason(project, nvvmc):
    project.check(*PTX, env={"USR_INCLUDE": "/"}, outcome="unsupported_environment")
    quiet = nvvmc("gcc", "--version")
    assert (quiet.stdout, quiet.stderr) == (run("gcc", "--version").stdout, "")
    assert "cannot run no-nvcc" in nvvmc("no-nvcc", "-c", "k.cu", status=127).stderr
    assert "unknown command" in nvvmc("compiel", status=2).stderr

    counts = "3: unsupported_environment 1, bad_command_line 1, other_compiler 1"
    assert f"launcher   {counts}\n" in nvvmc("stats").stdout
    assert 'outcome="other_compiler"} 1\n' in nvvmc("stats", "--prometheus").stdout


def assert_falls_back(project, reason, env=None):
    """With one line that says why."""
    expected = project.plain(*PTX)
    result = project.run(BUILD / "bin/nvvmc", project.nvcc, *PTX, env=env)
    assert re.fullmatch(rf"nvvmc: nvcc runs uncached \(\w+\): .*{reason}.*\n", result.stderr)
    result.stderr = ""
    assert_same(result, expected)


def test_without_a_daemon(project):
    project.daemon.stop()
    assert_falls_back(project, "no daemon", {"NVVMD_NO_START": 1})


def test_with_a_frozen_daemon(project):
    os.kill(project.daemon.pid, signal.SIGSTOP)
    try:
        assert_falls_back(project, "does not answer", {"NVVMD_TIMEOUT": 1})
    finally:
        os.kill(project.daemon.pid, signal.SIGCONT)


def test_with_a_step_past_the_daemons_limit(project):
    """The limit is looked at now and then, so the step must last."""
    kernel = "__attribute__((global)) void k%d(float *x) { *x /= x[1]; }\n"
    project.write("k.cu", "".join(kernel % i for i in range(1000)))
    project.daemon.configure({"workers": {"timeout": "1ms"}})
    project.daemon.restart()
    assert_falls_back(project, "time limit")


def test_with_a_damaged_cache(project):
    first = project.launch(*PTX).result
    project.daemon.stop()
    for path in (project.daemon.cache / "entries").glob("*/*/*"):
        path.write_bytes(path.read_bytes()[:-9])
    project.daemon.start()
    project.check(*PTX, expected=first)


def test_a_signal_ends_all_work_and_leaves_nothing(project):
    os.mkfifo(project.folder / "include/never.h")
    project.edit("k.cu", "static", '#include "never.h"\nstatic')
    (temporary := project.folder / "tmp").mkdir()
    options = {"cwd": project.folder, "env": {"TMPDIR": temporary}, "stderr": subprocess.PIPE}
    with background(project.nvcc, *PTX, **options) as launcher:
        # It returns once the preprocessor has opened the other end.
        with (project.folder / "include/never.h").open("w"):
            (driver,) = children_of(launcher.pid)
            compilers = [driver, *children_of(driver)]
            launcher.send_signal(signal.SIGTERM)
            assert launcher.wait() == -signal.SIGTERM
            wait_for(lambda: not any(map(is_running, compilers)), "the compilers' end")
        assert launcher.stderr.read() == b""
    assert not [*temporary.iterdir(), *project.out.iterdir()]


def test_a_shared_daemon_without_the_toolkit_leaves_the_steps_to_a_private_one(
    folder, start_daemon
):
    other = folder / "other/bin"
    other.mkdir(parents=True)
    shutil.copy(cuda_tool("fatbinary"), other)
    shared = start_daemon("--shared", config={"toolkits": {"cuda": other.parent}})
    project = Project(folder / "project", shared)
    project.write("k.cu", "__global__ void k() {}")

    first = project.check(*K, "-c", "-o", "out/k.o")
    assert not first.jobs
    project.check(*K, "-c", "-o", "out/k.o", outcome="hit", expected=first.result)
