"""clang's results through the launcher, byte for byte, and what is cached of them."""

import os
import shutil
import subprocess
import time

import pytest

from harness import BUILD, children_of, run
from harness.clang_launcher import CLANG, clang_project, cuda_flags, lean_flags
from harness.command_line import terminal
from harness.device_code import machine_code
from harness.launcher import assert_same, sections_of
from harness.system import environment
from harness.tools import toolkit_root

NVVMC = BUILD / "bin/nvvmc"
OBJECT = ["-c", "-o", "out/k.o"]
SLOW = "constexpr int f() { int n = 0; while (n < 100000) n++; return n; }\nint n = f();\n"


def command(*flags, source="k.cu"):
    return [*lean_flags(), "-Iinclude", "--offload-arch=sm_80", source, *flags]


@pytest.mark.parametrize(
    "flags",
    [
        "-O0",
        "-O2 --offload-arch=sm_90 -MD -MP -std=c++20 -ffunction-sections -fdata-sections -fPIC",
        "-O2 -g -MMD -MF out/depends -MT target -march=native",
        "-O3 --no-offload-new-driver -Xcuda-ptxas -v -Xcuda-fatbinary --compress-all",
        "-O2 -fgpu-rdc --offload-arch=sm_90",
        "-O2 -fgpu-rdc --no-offload-new-driver",
        "-O2 -fgpu-rdc -foffload-lto",
        "-O2 -flto",
        "-O1 -fsanitize=address",
        "-O2 --cuda-device-only",
        "-O2 --cuda-device-only -S -fgpu-rdc",
        "-O2 --cuda-host-only",
    ],
)
def test_the_result_is_clangs(clang, flags):
    arguments = command(*OBJECT, *flags.split())
    expected = clang.plain(*arguments)
    assert expected.status == 0
    clang.check(*arguments, expected=expected)
    assert not clang.check(*arguments, expected=expected, outcome="hit").jobs


def test_device_debug_info_differs_only_in_a_temporary_files_name(clang):
    """As two runs of clang do."""

    def describe(path):
        sections = {name: content for name, _, _, content in sections_of(path.read_bytes())}
        return {"code": machine_code(sections.pop(".nv_fatbin"))} | sections

    clang.describe = describe
    assert clang.check(*command(*OBJECT, "-O0", "-g")).result.files["k.o"]["code"]


def test_with_cudas_own_headers(clang):
    clang.edit("k.cu", "* SCALE", "* sinf(threadIdx.x)")
    cccl = ["-isystem", toolkit_root() / "include/cccl", "-D_ALLOW_UNSUPPORTED_LIBCPP"]
    arguments = [*cuda_flags(), *cccl, "-Iinclude", "--offload-arch=sm_80", "-O2", "k.cu", *OBJECT]
    expected = clang.plain(*arguments, "-MD")
    assert expected.status == 0
    for outcome in ("miss", "hit"):
        clang.check(*arguments, "-MD", expected=expected, outcome=outcome)


@pytest.mark.parametrize("flags", [[], ["-fgpu-rdc"]], ids=["whole", "relocatable"])
def test_an_edit_repeats_only_its_side(clang, flags):
    arguments = command(*OBJECT, "-O2", "-MD", "--offload-arch=sm_90", *flags)
    assert clang.check(*arguments).jobs["ptxas"] == 2

    clang.edit("k.cu", "+ 1.5f;", "+ 1.5f;\nfor (int i = 1; i < 30; i++) x[i] = *x / i;\n")
    launch = clang.check(*arguments)
    assert "k.cu has changed" in launch.explanation
    assert (launch.jobs["ptxas"], launch.ran_host_compiler) == (2, False)

    clang.edit("k.cu", "return 7", "return 8")
    launch = clang.check(*arguments)
    assert (launch.jobs, launch.ran_host_compiler) == ({}, True)

    assert "new: -fno-rtti" in clang.launch(*arguments, "-fno-rtti").explanation


def test_what_the_hosts_back_end_says_or_reads_is_never_stale(clang):
    clang.edit("k.cu", "return 7", "volatile char big[999] = {}; return big[1]")
    arguments = command(*OBJECT, "-O2", "-Wframe-larger-than=500")
    clang.launch(*arguments)
    clang.edit("k.cu", "1.5f;", "2.5f;\n")
    assert "stack frame size" in clang.check(*arguments).result.stderr

    clang.write("k.cu", '#ifndef __CUDA_ARCH__\nasm(".incbin \\"data\\"");\n#endif\n')
    for data in ("one", "two"):
        clang.write("data", data)
        clang.check(*arguments)


def test_the_packager_and_the_host_do_not_share_a_file(clang):
    """The host opens its placeholder only after its parse, by when the packager is done."""
    clang.edit("k.cu", "int run", f"#ifndef __CUDA_ARCH__\n{SLOW}#endif\nint run")
    clang.check(*command(*OBJECT, "-O2", "-fgpu-rdc"))


def test_the_time_is_never_stale(clang):
    clang.edit("k.cu", "return 7", "return __TIME__[7]")
    for _ in range(2):
        assert "it depends on the time" in clang.launch(*command(*OBJECT, "-O2")).explanation


def test_a_touch_still_hits(clang):
    clang.launch(*command(*OBJECT, "-O2", "-g"))
    os.utime(clang.folder / "k.cu", (1000, 1000))
    assert clang.launch(*command(*OBJECT, "-O2", "-g")).outcome == "hit"


def test_the_driver_is_asked_again_when_its_files_or_variables_change(clang):
    arguments = command(*OBJECT, "@options")
    for options, env in (("-O1", {}), ("-O2", {}), ("-O2", {"CCC_OVERRIDE_OPTIONS": "+-fPIC"})):
        clang.write("options", options)
        clang.check(*arguments, env=env)


def test_the_gpus_are_asked_for_every_time(clang):
    """The tool reads what no manifest has."""
    clang.write("gpus", "#!/bin/sh\ncat /proc/self/cwd/arch\n").chmod(0o755)
    arguments = command(*OBJECT, "--offload-arch=native", "--offload-arch-tool=./gpus")
    for arch in ("sm_86", "sm_90"):
        clang.write("arch", f"{arch}\n")
        assert f"ptxas {arch}" in clang.check(*arguments).explanation


@pytest.mark.parametrize("jobs", [1, 3])
def test_the_slots_bound_how_many_compile_at_once(clang, jobs):
    clang.edit("k.cu", "int run", f"{SLOW}int run")
    words = [NVVMC, CLANG, *command(*OBJECT, "--offload-arch=sm_86", "--offload-arch=sm_90")]
    most = 0
    with subprocess.Popen(words, cwd=clang.folder, env=environment({"NVVMD_JOBS": jobs})) as child:
        while child.poll() is None:
            most = max(most, len(children_of(child.pid)))
            time.sleep(0.01)
    assert (child.returncode, most) == (0, jobs)


@pytest.mark.parametrize(
    "error",
    [
        '#include "absent.h"',
        "#ifdef __CUDA_ARCH__\nint bad = none;\n#endif",
        '#ifndef __CUDA_ARCH__\n#include "absent.h"\n#endif\n#warning both',
        "#ifndef __CUDA_ARCH__\nint bad = none;\n#endif",
    ],
)
def test_an_error_leaves_the_files_that_clang_leaves(clang, error):
    clang.edit("k.cu", "int run", f"{error}\nint run")
    arguments = command(*OBJECT, "-O2", "-MD")
    script = 'echo old >out/k.o; echo old >out/k.d; exec "$@"'
    expected = clang.run("sh", "-c", script, "sh", CLANG, *arguments)
    assert expected.status == 1
    assert_same(clang.run("sh", "-c", script, "sh", NVVMC, CLANG, *arguments), expected)
    assert clang.daemon.stats()["launcher"]["failed"] == 1


def test_messages_keep_their_colours(clang):
    def on_terminal(*words):
        with terminal() as (screen, stream):
            env = environment({"TERM": "xterm"})
            subprocess.run(words, stderr=screen, cwd=clang.folder, env=env, check=True)
            os.write(screen, b"the end")
            stream.until(lambda text: text.endswith("the end"))
            return stream.text

    clang.edit("k.cu", "int run", "#warning look\nint run")
    arguments = command(*OBJECT, "-lunused")
    expected = on_terminal(CLANG, *arguments)
    assert "\x1b[" in expected
    assert [on_terminal(NVVMC, CLANG, *arguments) for _ in range(2)] == [expected] * 2
    assert "\x1b[" not in clang.check(*arguments).result.stderr


def test_the_real_compiler_runs_and_is_counted(clang):
    clang.write("plain.cpp", "int plain;")
    clang.write("bad.cu", '__global__ void bad() { asm("no;"); }')
    clang.describe = lambda path: path.suffix
    for arguments, outcome in [
        (["-c", "plain.cpp", "-o", "out/plain.o"], "no_cuda_source"),
        (command("--version"), "no_compile"),
        (command("-fsyntax-only"), "no_compile"),
        (command("-E", "--cuda-host-only", "-o", "out/k.ii"), "no_compile"),
        (command(*OBJECT, "--no-such-option"), "bad_command_line"),
        (command("-c", "-o", "absent/k.o"), "bad_command_line"),
        (command("-S", "--cuda-device-only", "-o", "-"), "unsupported_option"),
        (command(*OBJECT, "-g", "-gsplit-dwarf"), "unsupported_option"),
        (command(*OBJECT, "-ftime-trace"), "unsupported_option"),
        (command(*OBJECT, "-Xarch_host", "--coverage"), "unsupported_option"),
        (
            command(*OBJECT, "-fgpu-rdc", "-foffload-lto", "-Xclang=-emit-llvm-bc"),
            "unsupported_command",
        ),
        (command(*OBJECT, "-MJ", "out/k.json"), "side_output"),
        (command(*OBJECT, "-fno-integrated-as"), "unsupported_command"),
    ]:
        launch = clang.launch(*arguments)
        expected = clang.plain(*arguments)
        assert f"{CLANG} runs uncached ({outcome})" in launch.explanation
        assert (launch.outcome, launch.result.status) == (outcome, expected.status)
        assert (launch.result.stdout, launch.result.files) == (expected.stdout, expected.files)

    launch = clang.launch(*command(*OBJECT, "-fno-crash-diagnostics", source="bad.cu"))
    assert (launch.outcome, launch.result.status, launch.result.files) == ("failed", 255, {})
    assert launch.result.stderr.count("ptxas command failed") == 1


def test_two_checkouts_share_through_a_base_folder(clang, folder):
    other = clang_project(folder / "other", clang.daemon)
    shutil.copytree(clang.folder, other.folder, dirs_exist_ok=True)
    expected = clang.plain(*command(*OBJECT, "-O2", "-MD"))
    for project, outcome in ((clang, "miss"), (other, "hit")):
        arguments = command(*OBJECT, "-O2", "-MD", source=project.folder / "k.cu")
        arguments[arguments.index("-Iinclude")] = f"-I{project.folder}/include"
        env = {"NVVMD_BASE_DIR": project.folder}
        project.check(*arguments, env=env, outcome=outcome, expected=expected)

    # Debug info names the folder.
    for project in (clang, other):
        project.check(*command(*OBJECT, "-O2", "-g"), env={"NVVMD_BASE_DIR": project.folder})


def test_cmake(clang):
    clang.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(k CUDA)\nadd_library(k k.cu)\n"
        "target_include_directories(k PRIVATE include)\n",
    )
    settings = {"COMPILER": clang.nvcc, "COMPILER_LAUNCHER": NVVMC, "ARCHITECTURES": 80}
    settings |= {"COMPILER_WORKS": "ON", "ABI_COMPILED": "ON"}
    settings["FLAGS"] = " ".join([*lean_flags(), "-O2", "-D__CUDACC__"])
    flags = [f"-DCMAKE_CUDA_{name}={value}" for name, value in settings.items()]
    flags.append(f"-DCUDAToolkit_ROOT={toolkit_root()}")
    # CMake 3.25 tries clang out on an architecture that CUDA 13 no longer has.
    env = {"CCC_OVERRIDE_OPTIONS": "#s/=sm_52/=sm_80/"}
    run("cmake", "-G", "Ninja", "-B", "out", *flags, cwd=clang.folder, env=env)

    def build(*arguments):
        return run("ninja", *arguments, cwd=clang.out, env={"NVVMD_EXPLAIN": 1}).stdout

    assert "there is no manifest" in build()
    assert "no work to do" in build()
    clang.edit("include/scale.h", "2", "3")
    assert "cached the host compiler" in build()
    build("clean")
    assert "k.cu: hit" in build()
