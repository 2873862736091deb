"""The launcher's result is nvcc's: files, messages and exit status."""

import os
import subprocess

import pytest

from harness import BUILD, cuda_tool, run
from harness.command_line import terminal
from harness.launcher import LEAN, describe_file, sections_of, without_temporaries
from harness.system import environment

K = [LEAN, "-Iinclude", "k.cu"]
TWO_ARCHS = [
    "-gencode",
    "arch=compute_80,code=sm_80",
    "-gencode=arch=compute_90,code=[sm_90,compute_90]",
]


def needs_cuda_13(project, reason):
    if "release 12." in run(project.nvcc, "--version").stdout:
        pytest.skip(f"CUDA 12's nvcc {reason}")


@pytest.mark.parametrize(
    "flags",
    [
        "-c -o out/k.o -O2 -Xcompiler -Wall,-fPIC --use_fast_math -Xptxas -v",
        "-c -odir out -g -lineinfo -MD -MP",
        "-dc -lineinfo -o out/k.o -MMD -MT target -MF out/rule",
        "-dc -dlto -lineinfo -o out/k.o",
        "-c -ewp -o out/k.o",
        "-ptx -G -o out/k.ptx",
        "-ptx -arch=sm_90 -o out/k.ptx -MD",
        "-cubin -arch=sm_90a -odir out -MD",
        f"-fatbin -o out/k.fatbin -Xfatbin -compress-all {' '.join(TWO_ARCHS)}",
        f"-c -o out/k.o -t 2 -MD {' '.join(TWO_ARCHS)}",
        "-c -o out/k.o -g -ccbin clang++-22 -allow-unsupported-compiler -MD",
        "-c -o out/k.o -arch=native -x cu",
        "-optix-ir -o out/k.optixir",
    ],
)
def test_modes(project, flags):
    first = project.check(*K, *flags.split())
    assert first.result.status == 0 and first.result.files
    assert not project.check(*K, *flags.split(), outcome="hit", expected=first.result).jobs


def test_all_architectures(project):
    launch = project.check(*K, "-c", "-o", "out/k.o", "-arch=all")
    assert launch.jobs["cicc"] > 5


def test_with_the_real_headers_and_a_link(project, monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-arch=sm_80")
    project.write(
        "k.cu", "__global__ void wave(float *x) { *x = sinf(*x); }\nint seven() { return 7; }"
    )
    project.write("main.cpp", "int seven();\nint main() { return seven(); }")
    project.check("k.cu", "-c", "-o", "out/k.o", "-g")

    project.describe = lambda path: (
        run(path, status=None).returncode,
        run(cuda_tool("cuobjdump"), "-sass", "-ptx", path).stdout,
    )
    launch = project.check("k.cu", "main.cpp", "-o", "out/program", "-g", outcome="hit")
    assert launch.result.files["program"][0] == 7
    project.check("k.cu", "-o", "out/program", "-t=0", "-include", "main.cpp")


def test_several_sources_and_a_device_link(project):
    project.write("a/k.cu", "__device__ int twice(int x) { return 2 * x; }")
    project.write(
        "b/k.cu", "__device__ int twice(int);\n__global__ void k(int *x) { *x = twice(*x); }"
    )
    project.describe = lambda path: run(cuda_tool("cuobjdump"), "-sass", path).stdout
    launch = project.check(
        "-dlink", "-arch=sm_80", "-rdc=true", "a/k.cu", "b/k.cu", "-o", "out/linked.o"
    )
    assert "_Z5twicei" in launch.result.files["linked.o"]


def test_device_debug_info(project):
    """ptxas writes its files' names into such a cubin, so two runs of nvcc differ too."""
    project.describe = lambda path: [
        section for section in sections_of(path.read_bytes()) if "tkinfo" not in section[0]
    ]
    launch = project.check(*K, "-cubin", "-G", "-o", "out/k.cubin")
    debug_info = next(s[3] for s in launch.result.files["k.cubin"] if s[0] == ".debug_info")
    assert bytes(project.folder) in debug_info


def test_host_code_for_lto(project):
    def linked(path):
        run(
            "g++",
            "-flto",
            "-r",
            "-flinker-output=nolto-rel",
            path,
            "-o",
            plain := path.with_suffix(""),
        )
        return [s for s in describe_file(plain)["sections"] if s[0] in (".nv_fatbin", ".text")]

    project.describe = linked
    assert (
        len(project.check(*K, "-c", "-o", "out/k.o", "-Xcompiler=-flto").result.files["k.o"]) == 2
    )


def test_option_files_and_odd_names(project):
    project.write(
        "a folder/$1 ü.cu",
        '#include "ü #.h"\n#line 9 "k.cu"\n__global__ void k() {}\n'
        '#line 1 "none"\n__global__ void j() {}',
    )
    project.write("a folder/ü #.h", "#include <system.h>")
    project.write("system/system.h", "")
    project.write("options", f"{LEAN} -isystem system\r\n-DTEXT='\"a b\"' --options-file more")
    project.write("more", "-MD -MP -lineinfo")
    arguments = ["--options-file", "options", "-c", "a folder/$1 ü.cu", "-o", "out/a b.o"]
    project.check(*arguments, outcome=None)
    os.rename(project.folder / "a folder/$1 ü.cu", project.folder / "a folder/1 ü.cu")
    arguments[3] = "a folder/1 ü.cu"
    project.check(*arguments)
    project.write("more", "-MMD -arch sm_80")
    project.check(*arguments)


def test_a_source_of_templates_alone(project):
    """Without a seed, its module id has a process's number."""
    needs_cuda_13(project, "takes no seed")
    project.write(
        "k.cu",
        "static __device__ int n;\ntemplate <class T> __global__ void k(T *x) { *x = n++; }\n"
        "template __global__ void k(int *);",
    )
    arguments = [*K, "-c", "-o", "out/k.o"]
    project.check(*arguments, expected=project.plain(*arguments, "--frandom-seed=1"))
    project.check(*arguments, "--frandom-seed=12")

    def global_symbols(name):
        assert project.launch(*K, "-dc", "-o", f"out/{name}").outcome == "miss"
        return {*run("nm", "-g", project.out / name).stdout.split()}

    assert any("__fatbinwrap" in name for name in global_symbols("a.o") - global_symbols("b.o"))


def test_a_wrong_guess_of_the_module_id(project):
    """With three jobs, cicc starts before cudafe++ has said what the id is."""
    arguments = [*K, "-c", "-o", "out/k.o", *TWO_ARCHS]
    project.edit(
        "k.cu", "static", "#ifndef __CUDA_ARCH__\nint first() { return 1; }\n#endif\nstatic"
    )
    project.check(*arguments)
    project.edit("k.cu", "first", "other")
    project.check(*arguments)


NOISY = """\
#warning from the preprocessor
__global__ void k(int *x) { int unused; *x = 1; }
int run(unsigned a, int b) { if (a < b) return 1; }
"""


@pytest.mark.parametrize(
    "error",
    [
        '#ifdef __CUDA_ARCH__\n#include "absent.h"\n#endif',
        "int f() { return undeclared; }",
        "__device__ int f() {\n#if __CUDA_ARCH__ == 900\nundeclared;\n#endif\nreturn 1; }",
        '__global__ void g() { asm("no.such.instruction;"); }',
        '#pragma GCC diagnostic error "-Wsign-compare"\nint f(unsigned a, int b) { return a < b; }',
    ],
    ids=["preprocessor", "cudafe++", "cicc", "ptxas", "host"],
)
def test_errors(project, error):
    project.write("k.cu", NOISY + error)
    arguments = [*K, "-c", "-o", "out/k.o", "-MD", "-Xcompiler=-Wall", *TWO_ARCHS]
    launch = project.check(*arguments, outcome="failed")
    assert launch.result.status != 0 and "from the preprocessor" in launch.result.stderr
    project.check(*arguments, outcome="failed", expected=launch.result)


@pytest.mark.parametrize("where", ["arguments", "environment"])
def test_an_error_with_threads(project, where):
    if where == "environment":
        needs_cuda_13(project, "refuses --dryrun with threads, so it runs uncached")
    project.write("k.cu", "int x = y;")
    flags, env = (["-t2"], {}) if where == "arguments" else ([], {"NVCC_APPEND_FLAGS": "-t2"})
    launch = project.check(*K, "-c", "-o", "out/k.o", *flags, outcome="failed", env=env)
    assert launch.result.status == 255


def test_ptx_is_checked_as_by_nvcc(project):
    needs_cuda_13(project, "does not check PTX")
    project.write("k.cu", '__attribute__((global)) void k() { asm("nonsense;"); }')
    launch = project.check(*K, "-ptx", "-arch=sm_90", "-o", "out/k.ptx")
    assert launch.result.status != 0 and "nonsense" in launch.result.stderr


def test_colours(project):
    def shown(*launcher, term="xterm"):
        command = [*launcher, project.nvcc, *K, "-c", "-o", "out/k.o", "-Xcompiler=-Wall"]
        with terminal() as (screen, stream):
            subprocess.run(
                command,
                stderr=screen,
                cwd=project.folder,
                env=environment({"TERM": term}),
                check=True,
            )
            os.write(screen, b"the end")
            stream.until(lambda text: text.endswith("the end"))
            return without_temporaries(stream.text)

    project.write("k.cu", NOISY)
    nvvmc, coloured = BUILD / "bin/nvvmc", shown()
    assert coloured.count("\033[01;35m") > 5
    assert shown(nvvmc) == shown(nvvmc) == coloured
    assert "\033" not in shown(nvvmc, term="dumb")
    assert "\033" not in project.check(*K, "-c", "-o", "out/k.o", "-Xcompiler=-Wall").result.stderr
