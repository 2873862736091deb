"""Under CMake, make and ninja, and how many commands run at once."""

import shutil

import pytest

from harness import BUILD, run
from harness.launcher import LEAN

NVVMC = BUILD / "bin/nvvmc"

# A host compiler that logs when it preprocesses a source, and takes long enough to be overlapped.
SLOW_GCC = f"""\
#!/bin/sh
case "$*" in *.cu\\ *) echo + >>log; sleep 0.3; echo - >>log ;; esac
exec {shutil.which("gcc")} "$@"
"""
# With -MD, each has three commands that could start at once.
COMMAND = (
    f"{LEAN} -Iinclude -ccbin ./gcc -fatbin -MD k.cu"
    " -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90"
)


@pytest.fixture
def most_at_once(project):
    project.write("gcc", SLOW_GCC).chmod(0o755)

    def measure(*command, **options):
        log = project.write("log", "")
        result = run(*command, cwd=project.folder, **options)
        assert "jobserver" not in result.stderr
        signs = log.read_text().split()
        return max(2 * signs[:end].count("+") - end for end in range(len(signs)))

    return measure


def makefile(project, prefix):
    recipe = f"{prefix}{NVVMC} {project.nvcc} {COMMAND} -DTARGET=$@ -o out/$@"
    project.write("Makefile", f"one two:\n\t{recipe}\n")


def test_a_jobserver_sets_the_bound(project, most_at_once):
    """Make complains if a token is not given back."""
    makefile(project, "+")
    assert most_at_once("make", "-j3", "one") == 3
    assert most_at_once("make", "-j2", "one", "two") == 2


def test_make_without_its_jobserver_sets_the_bound(project, most_at_once):
    makefile(project, "")
    assert most_at_once("make", "-j1", "one") == 1


def test_ninja_sets_the_bound(project, most_at_once):
    rule = f"rule cuda\n  command = {NVVMC} {project.nvcc} {COMMAND} -o $out\n"
    project.write("build.ninja", f"{rule}build out/one: cuda\n")
    assert most_at_once("ninja", "-j", "1") == 1


def test_threads_are_the_users_bound(project, most_at_once):
    assert most_at_once(NVVMC, project.nvcc, *COMMAND.split(), "-odir", "out", "-t", "2") == 2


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
