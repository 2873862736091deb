"""Real front ends' IR gives a cubin with all its kernels, through libNVVM."""

import re

import pytest

from harness import ROOT, clang, corpus_programs

PROGRAMS = ROOT / "tests/sources"
LANGUAGES = {".cu": "cuda", ".c": "c", ".cl": "cl"}
KERNEL_COUNTS = {"language.cu": 4, "library.cu": 3, "records.c": 1, "blur.cl": 1}
FULL_DEBUG = ["-g", "-opt=0"]
# libNVVM takes over five seconds on each of these. `make corpus` has them.
SLOW = re.compile("big|sha256")


def bitcode(name, *flags, **options):
    source = PROGRAMS / name
    language = LANGUAGES[source.suffix]
    standard = ["-std=c++17"] if language == "cuda" else []
    return clang(source, *standard, *flags, language=language, **options)


def kernel_names(daemon, *modules, **meta):
    reply = daemon.compile(*modules, emit="cubin", report=True, **meta).ok()
    assert reply["backend"] == "nvvm", reply.get("backend_reason")
    return [kernel["name"] for kernel in reply["kernels"]]


@pytest.mark.parametrize("name", ["language.cu", "records.c", "blur.cl"])
@pytest.mark.parametrize(
    ("flags", "options"),
    [("-O0", []), ("-O3 -ffast-math", []), ("-O0 -g", FULL_DEBUG), ("-O1 -g", [])],
)
def test_clang(warm_daemon, name, flags, options):
    module = bitcode(name, *flags.split())
    for arch in ("sm_80", "sm_100"):
        names = kernel_names(warm_daemon, module, arch=arch, nvvm_options=options)
        assert len(names) == KERNEL_COUNTS[name]


def test_cuda_libraries(warm_daemon):
    module = bitcode("library.cu", headers=True)
    for arch in ("sm_80", "sm_100"):
        assert len(kernel_names(warm_daemon, module, arch=arch)) == KERNEL_COUNTS["library.cu"]


@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
@pytest.mark.parametrize("flag", ["-g", "-gline-tables-only"])
def test_debug_info_is_cut_to_lines_unless_asked_for(warm_daemon, backend, flag):
    ptx = warm_daemon.compile(bitcode("records.c", flag), backend=backend).ok().output.decode()
    assert re.search(r'\.file\s+1 ".*records\.c"', ptx)
    assert re.search(r"\.loc\s+1 28 ", ptx)
    assert not re.search(r"\.target.*debug", ptx)


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_full_debug_info_of_two_modules_names_their_variables(warm_daemon, arch):
    sources = [
        "int twice(int); __attribute__((nvptx_kernel)) void k(int *apple) { *apple = twice(2); }",
        "int cherry; int twice(int banana) { return 2 * banana + cherry; }",
    ]
    modules = [clang(source, "-O0", "-g", language="c") for source in sources]
    meta = {"arch": arch, "nvvm_options": FULL_DEBUG, "backend": "nvvm"}
    assert warm_daemon.compile(*modules, emit="ir", **meta).ok().output.count(b"DICompileUnit") == 1
    cubin = warm_daemon.compile(*modules, emit="cubin", **meta).ok().output
    for variable in (b"apple", b"banana", b"cherry"):
        assert variable + b"\0" in cubin


@pytest.mark.parametrize(
    "program", [program for program in corpus_programs() if not SLOW.search(program.name)], ids=str
)
def test_corpus(warm_daemon, program):
    modules = [file.read_bytes() for file in program.files]
    names = kernel_names(warm_daemon, *modules, arch=program.arch, nvvm_options=program.options)
    assert len(names) == program.kernels
