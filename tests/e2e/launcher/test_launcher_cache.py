"""What the launcher runs again after each kind of change, and that it serves nothing stale."""

import os
import shutil

import pytest

from harness import BUILD, cuda_tool, run, wait_for
from harness.launcher import LEAN, Project, assert_same, seeing
from harness.stores import Redis, remote

K = [LEAN, "-Ifirst", "-Iinclude", "-c", "k.cu", "-o", "out/k.o"]
PTX = [LEAN, "-Ifirst", "-Iinclude", "-ptx", "k.cu", "-o", "out/k.ptx"]

NAME_OF_A_LAMBDA = """\
template <class T> const char *name(T) { return __PRETTY_FUNCTION__; }
const char *lambda() { return name([] {}); }"""


def test_each_edit_runs_only_its_side(project):
    assert project.launch(*K).ran_host_compiler

    project.edit("k.cu", "1.5f", "2.5f")
    device = project.check(*K)
    assert device.jobs["ptxas"] == 1 and not device.ran_host_compiler
    assert "k.cu has changed" in device.explanation

    project.edit("k.cu", "return 7", "return 8")
    host = project.check(*K)
    assert host.jobs.keys() == {"cudafe", "cicc"} and host.ran_host_compiler

    project.edit("k.cu", "return 8;", "return 8; // a comment")
    comment = project.launch(*K)
    assert not comment.jobs and not comment.ran_host_compiler
    assert_same(comment.result, host.result)

    project.edit("k.cu", "{ *x = ", "{\n\n*x += 1;\n*x = ")
    assert not project.check(*K).ran_host_compiler


@pytest.mark.parametrize(
    "flag, code",
    [
        ("-g", ""),
        ("-O2", "int line() { return __builtin_LINE(); }"),
        ("-Xcompiler=-Wall", "bool less(unsigned a, int b) { return a < b; }"),
        ("-ccbin=clang++-22", NAME_OF_A_LAMBDA),
        ("-Xcompiler=-fsanitize=undefined", "int next(int a) { return a + 1; }"),
    ],
)
def test_an_inserted_line_where_the_host_shows_lines(project, flag, code):
    project.edit("k.cu", "int run", f"{code}\nint run")
    arguments = [*K, flag, "-allow-unsupported-compiler"]
    project.launch(*arguments)
    project.edit("k.cu", "static", "\nstatic")
    assert project.check(*arguments).ran_host_compiler


def test_a_device_edit_beside_a_host_warning(project):
    """gcc quotes the line from the source, so a comment on that one does count."""
    project.edit("k.cu", "int run", "bool less(unsigned a, int b) { return a < b; }\nint run")
    assert "a < b" in project.launch(*K, "-Xcompiler=-Wall").result.stderr
    project.edit("k.cu", "1.5f", "2.5f")
    assert not project.check(*K, "-Xcompiler=-Wall").ran_host_compiler
    project.edit("k.cu", "a < b; }", "a < b; } // look")
    assert "// look" in project.check(*K, "-Xcompiler=-Wall").result.stderr


def test_touch_a_restart_and_an_edit_taken_back_all_hit(project):
    arguments = [*K, "-lineinfo"]
    first = project.launch(*arguments).result
    for name in ("k.cu", "include/scale.h"):
        os.utime(project.folder / name, (1e9, 1e9))
    project.check(*arguments, outcome="hit", expected=first)
    project.daemon.restart()
    project.edit("include/scale.h", "2", "3")
    assert "include/scale.h has changed" in project.check(*arguments).explanation
    project.edit("include/scale.h", "3", "2")
    project.check(*arguments, outcome="hit", expected=first)


def test_the_same_size_and_time_do_not_hide_an_edit(project):
    header = project.folder / "include/scale.h"
    project.launch(*PTX)
    before = header.stat()
    project.edit("include/scale.h", "2", "3")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.check(*PTX)


def test_new_files_that_change_what_is_included(project):
    project.write("include/once.h", "#pragma once\n")
    project.write("include/deep/user.h", '#include "once.h"\n')
    project.edit(
        "k.cu",
        "static",
        '#include "once.h"\n#include <deep/user.h>\n'
        "#if __has_include(<far/away/maybe.h>)\n__device__ int maybe;\n#endif\nstatic",
    )
    (project.folder / "include/far").symlink_to("../elsewhere")
    project.launch(*PTX)

    for name, text, said in [
        ("first/scale.h", "#define SCALE 3\n", "first is new"),
        ("scale.h", "#define SCALE 4\n", ": scale.h is new"),
        # The compiler had not opened the file that this one stands before.
        ("include/deep/once.h", "__device__ int once;\n", "include/deep/once.h is new"),
        ("elsewhere/away/maybe.h", "", "include/far is new"),
    ]:
        project.write(name, text)
        assert said in project.check(*PTX).explanation

    project.write("include/unrelated.h", "")
    assert project.launch(*PTX).outcome == "hit"
    (project.folder / "scale.h").unlink()
    assert "scale.h is gone" in project.check(*PTX).explanation


def test_flags_and_the_environment(project):
    project.write("other/scale.h", "#define SCALE 5\n")
    arguments = [word for word in PTX if word != "-Iinclude"]
    project.launch(*arguments, env={"CPATH": "include"})
    assert "CPATH has changed" in project.check(*arguments, env={"CPATH": "other"}).explanation

    project.launch(*PTX)
    assert "new: -fmad=0; gone: -fmad=1" in project.check(*PTX, "-fmad=false").explanation
    project.check(*PTX, env={"NVCC_APPEND_FLAGS": "-arch=sm_86"})
    project.check(*PTX, env={"NVCC_PREPEND_FLAGS": "-Iother"})
    unread = {"COLOUR": "blue", "PATH": f"{project.folder}:{os.environ['PATH']}"}
    assert project.launch(*PTX, env=unread).outcome == "hit"


def script(project, name, text):
    project.write(name, f"#!/bin/sh\n{text}\n").chmod(0o755)


def test_another_host_compiler_under_the_same_name(project):
    env = {"PATH": f"{project.folder}/earlier:{project.folder}/bin:{os.environ['PATH']}"}
    project.edit("k.cu", "1.5f", "EXTRA")
    project.edit("include/scale.h", "#define", "#ifndef EXTRA\n#define EXTRA 1\n#endif\n#define")
    project.launch(*PTX, env=env)

    script(project, "bin/gcc", f'exec {shutil.which("gcc")} -DEXTRA=${{CHOICE:-2}} "$@"')
    project.check(*PTX, env=env)
    assert project.launch(*PTX, env=env).outcome == "hit"
    project.check(*PTX, env=env | {"CHOICE": 3})
    project.edit("bin/gcc", ":-2", ":-4")
    project.check(*PTX, env=env)
    script(project, "earlier/gcc", f'exec {shutil.which("gcc")} -DEXTRA=5 "$@"')
    project.check(*PTX, env=env)


def test_the_processor_counts_under_march_native(project):
    other = project.write("cpuinfo", "model name : another\n")
    arguments = [*PTX, "-Xcompiler=-march=native"]
    project.launch(*arguments)
    assert project.launch(*arguments).outcome == "hit"
    command = [*seeing(other, "/proc/cpuinfo"), BUILD / "bin/nvvmc", "--explain", project.nvcc]
    assert "the processor" in project.run(*command, *arguments).stderr


def test_the_gpus_are_asked_for_each_time(project):
    """A stand-in for nvcc's helper answers in place of the driver."""
    helper = cuda_tool("nvcc").resolve().with_name("__nvcc_device_query")
    script(project, "query", "printf $(cat gpu)")
    command = [*seeing(project.folder / "query", helper), BUILD / "bin/nvvmc", project.nvcc]
    for gpu in ("80", "90", "80"):
        project.write("gpu", gpu)
        ptx = project.run(*command, *PTX, "-arch=native").files["k.ptx"]
        assert f".target sm_{gpu}".encode() in ptx
    assert project.daemon.stats()["launcher"]["hit"] == 1


def test_the_profile_and_the_toolkits_programs(project):
    """In a toolkit of its own, which the daemon learns by its programs' paths."""
    real = cuda_tool("nvcc").resolve().parent
    own = project.folder / "cuda/bin"
    own.mkdir(parents=True)
    for path in real.parent.iterdir():
        if path != real:
            (own.parent / path.name).symlink_to(path)
    for name in ("ptxas", "cudafe++", "crt"):
        (own / name).symlink_to(real / name)
    for name in ("nvcc", "nvcc.profile", "fatbinary"):
        shutil.copy(real / name, own)
    project.nvcc = own / "nvcc"
    arguments = [word.replace("ptx", "fatbin") for word in PTX]
    first = project.launch(*arguments).result

    with (own / "fatbinary").open("ab") as program:
        program.write(b"another version")
    assert project.check(*arguments, expected=first).jobs == {"fatbinary": 1}
    with (own / "nvcc.profile").open("a") as profile:
        profile.write("PTXAS_FLAGS += -O1\n")
    assert project.check(*arguments).result.files != first.files


@pytest.mark.parametrize("macro", ["__TIME__", "PASTE(__DA, TE__)", "__TIMESTAMP__"])
def test_the_time_is_never_served_from_a_manifest(project, macro):
    project.write("k.cu", f"#define PASTE(a, b) a##b\n__device__ char when[] = {macro};")
    os.utime(project.folder / "k.cu", (1e9, 1e9))
    for _ in range(2):
        launch = project.launch(*PTX)
        assert launch.outcome == "miss" and "depends on the time" in launch.explanation


def test_a_header_that_changes_during_the_compile(project):
    script(
        project,
        "bin/gcc",
        f'{shutil.which("gcc")} "$@" || exit\n'
        'case "$*" in *k.cu*) sed -i s/2/3/ include/scale.h;; esac',
    )
    arguments = [*PTX, "-ccbin", project.folder / "bin/gcc"]
    assert "scale.h was changing" in project.launch(*arguments).explanation
    project.check(*arguments)


def test_an_untraced_compiler_gets_no_manifest(project):
    script(project, "bin/gcc", f'unset LD_PRELOAD; exec {shutil.which("gcc")} "$@"')
    arguments = [*K, "-ccbin", project.folder / "bin/gcc"]
    first = project.check(*arguments)
    assert "could not be traced" in first.explanation
    again = project.check(*arguments, expected=first.result)
    assert again.ran_host_compiler and not again.jobs


def checkout(project, name, daemon):
    """A copy of the project, and the command that CMake would give it."""
    copy = Project(project.folder.parent / name / "build", daemon)
    root = copy.folder.parent
    shutil.copytree(project.folder, root / "source")
    arguments = [LEAN, f"-I{root}/source/include", "-c", root / "source/k.cu", "-o", "out/k.o"]
    return copy, [*arguments, "-MD"], {"NVVMD_BASE_DIR": root}


def test_two_checkouts_share_under_a_base_folder(project):
    one, arguments, env = checkout(project, "one", project.daemon)
    first = one.launch(*arguments, env=env).result
    assert b"../source/include/scale.h" in first.files["k.d"]
    one.launch(*arguments, "-g", env=env)

    two, arguments, env = checkout(project, "two", project.daemon)
    two.check(*arguments, env=env, outcome="hit", expected=first)
    assert "the working directory" in two.launch(*arguments, "-g", env=env).explanation
    assert bytes(two.folder) in (two.out / "k.o").read_bytes()
    two.check(*arguments)


def test_a_checkout_hits_what_another_machine_built(project, cluster):
    url = cluster.serve(Redis).url
    builder, developer = cluster.start(url), cluster.start(url)

    def publish(copy, arguments, env):
        result = copy.launch(*arguments, env=env).result
        wait_for(lambda: remote(builder)["uploads_queued"] == 0, "the uploads")
        return result

    theirs = checkout(project, "ci", builder)
    mine, arguments, env = checkout(project, "mine", developer)
    env |= {"PATH": f"/nowhere:{os.environ['PATH']}"}
    mine.check(*arguments, env=env, outcome="hit", expected=publish(*theirs))

    # Its own manifest is out of date now, and the store's is not.
    for copy in (theirs[0], mine):
        copy.edit("../source/include/scale.h", "2", "3")
    mine.check(*arguments, env=env, outcome="hit", expected=publish(*theirs))

    mine.edit("../source/include/scale.h", "3", "4")
    assert not mine.launch(*arguments, env=env).ran_host_compiler


@pytest.mark.parametrize("version", os.environ.get("NVVMD_OTHER_TOOLKITS", "").split())
def test_other_toolkits(project, version):
    """NVVMD_OTHER_TOOLKITS has their roots."""
    project.nvcc = f"{version}/bin/nvcc"
    release = run(project.nvcc, "--version").stdout
    arguments = [*K[1:], "-ccbin", "g++", "-Wno-deprecated-gpu-targets"]
    for flags in (
        ["-lineinfo", "-g", "-MD"],
        ["-rdc=true", "-t2", "-arch=sm_90"],
        ["-rdc=true", "-dlto"],
    ):
        project.launch(*arguments, *flags)
        project.edit("k.cu", "*x * ", "*x * *x * ")
        edited = project.check(*arguments, *flags)
        assert edited.result.status == 0 and not edited.ran_host_compiler, release
        project.check(*arguments, *flags, outcome="hit", expected=edited.result)
