"""Under CMake, make and ninja, and how many commands run at once."""

import os
import shutil

import pytest

from harness import BUILD, run
from harness.command_line import background
from harness.launcher import LEAN, seeing

NVVMC = BUILD / "bin/nvvmc"
CORES = len(os.sched_getaffinity(0))

# A host compiler that logs when it preprocesses a source. It waits until $WANTED have begun, and
# then long enough for one too many to show.
SLOW_GCC = f"""\
#!/bin/sh
case "$*" in *.cu\\ *)
    echo + >>log
    until [ $(grep -c + log) -ge $WANTED ]; do sleep 0.05; done
    sleep 0.2
    echo - >>log
esac
exec {shutil.which("gcc")} "$@"
"""
# With -MD, each has three commands that could start at once.
COMMAND = (
    f"{LEAN} -Iinclude -ccbin ./gcc -fatbin -MD k.cu"
    " -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90"
)


@pytest.fixture
def assert_at_once(project):
    project.write("gcc", SLOW_GCC).chmod(0o755)

    def check(count, *command):
        log = project.write("log", "")
        result = run(*command, cwd=project.folder, env={"WANTED": count})
        assert "jobserver" not in result.stderr
        signs = log.read_text().split()
        assert max(2 * signs[:end].count("+") - end for end in range(len(signs))) == count

    return check


def makefile(project, prefix):
    recipe = f"{prefix}{NVVMC} {project.nvcc} {COMMAND} -DTARGET=$@ -o out/$@"
    project.write("Makefile", f"one two:\n\t{recipe}\n")


def test_a_jobserver_sets_the_bound(project, assert_at_once):
    """Make complains if a token is not given back."""
    makefile(project, "+")
    assert_at_once(3, "make", "-j3", "one")
    assert_at_once(2, "make", "-j2", "one", "two")


def with_load(project, threads):
    """Whatever else the machine does, the launcher sees so many threads that can run."""
    if CORES < 2:
        pytest.skip("needs two cores")
    return seeing(project.write("loadavg", f"0.0 0.0 0.0 {threads}/99 1\n"), "/proc/loadavg")


def test_commands_overlap_only_on_idle_cores(project, assert_at_once):
    command = [NVVMC, project.nvcc, *COMMAND.split(), "-odir", "out"]
    assert_at_once(min(CORES, 3), *with_load(project, 1), *command)
    assert_at_once(1, *with_load(project, 9999), *command, "-DAGAIN")


def test_make_without_its_jobserver_sets_the_bound(project, assert_at_once):
    makefile(project, "")
    assert_at_once(1, *with_load(project, 1), "make", "-j1", "one")


def test_ninja_sets_the_bound(project, assert_at_once):
    rule = f"rule cuda\n  command = {NVVMC} {project.nvcc} {COMMAND} -o $out\n"
    project.write("build.ninja", f"{rule}build out/one: cuda\n")
    assert_at_once(1, *with_load(project, 1), "ninja", "-j", "1")


def test_another_launchers_slot_counts(project, assert_at_once):
    """The other waits for a header, and so holds one of the two."""
    makefile(project, "")
    os.mkfifo(header := project.folder / "never.h")
    waiting = ["-include", header, "-ptx", project.write("other.cu", "")]
    with (
        background(project.nvcc, *waiting, cwd=project.out, env={"TMPDIR": project.out}),
        header.open("w"),
    ):
        assert_at_once(1, *with_load(project, 1), "make", "-j2", "one")
    assert_at_once(2, *with_load(project, 1), "make", "-j2", "two")


def test_threads_are_the_users_bound(project, assert_at_once):
    assert_at_once(2, NVVMC, project.nvcc, *COMMAND.split(), "-odir", "out", "-t", "2")


def test_cmake(project):
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(k CUDA)\nadd_library(k k.cu)\n"
        f"target_include_directories(k PRIVATE {LEAN[2:]} include)\n",
    )
    settings = {"COMPILER": project.nvcc, "COMPILER_LAUNCHER": NVVMC, "ARCHITECTURES": 80}
    settings |= {"COMPILER_WORKS": "ON"}
    flags = [f"-DCMAKE_CUDA_{name}={value}" for name, value in settings.items()]
    run("cmake", "-G", "Ninja", "-B", "out", *flags, cwd=project.folder)

    def build(*arguments):
        return run("ninja", *arguments, cwd=project.out, env={"NVVMD_EXPLAIN": 1}).stdout

    assert "there is no manifest" in build()
    assert "no work to do" in build()
    project.edit("include/scale.h", "2", "3")
    assert "cached the host compiler" in build()
    build("clean")
    assert "k.cu: hit" in build()
