"""nvvmc --split nvcc, against plain nvcc: by machine code, and by what the kernels compute."""

import os
import random
import re
import struct
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import cuda_tool, run, wait_for
from harness.command_line import background
from harness.device_code import cuobjdump, machine_code
from harness.executor import Launch, Pointer, execute
from harness.farm import Casd, executor, full
from harness.launcher import LEAN, assert_same, describe_file

SEED = int(os.environ.get("LAUNCHER_SEED", 1))
EDITS = int(os.environ.get("LAUNCHER_EDITS", 8))
# What the host can look up: kernels and variables.
SYMBOL = r"(STT_OBJECT|STT_FUNC(?=.*STO_ENTRY)) +(\S+) +(\S+) +(?!_ZZ|_ZTV)(\w+)\n"
SPLIT = {"NVVMD_SPLIT": "1"}

# The macros of kernels.cu. The first value is the start, and every other changes some code.
CHOICES = {
    "HAS_FIRST": ["0", "1"],
    "HAS_EXTRA": ["1", "0"],
    "EXTRA": ["1", "tally", "bank_two[1]", "next() * 0", "callee(t)", "only_the_hosts"],
    "STATE": ["1, 2", "1, 3"],
    "OFFSET": ["1", "2"],
    "HOSTS": ["5", "6"],
    "MANAGED": ["", "__attribute__((managed))"],
    "ATOMIC": ["__iAtomicAdd", "__iAtomicAdd_block", "__iAtomicAdd_system"],
    "BANK": ["10", "11"],
    "INLINE": ["", "__noinline__"],
    "CALLEE": ["a + 1", "a + 2", "a + state[3]"],
    "TWICE": ["2", "3"],
    "BOUNDS": ["", "__launch_bounds__(64)", "__launch_bounds__(64, 2)", "__maxnreg__(40)"],
    "TILE": ["32", "64"],
    "FORMAT": ['"one %d\\n"', '"two %d\\n"'],
    "FACTOR": ["0.3f", "0.7f", "0.3"],
    "ALIGNMENT": ["", "alignas(8)"],
    "FIELD": ["int", "short", "unsigned short", "volatile int"],
    "TABLE": ["1", "9"],
    "RESTRICT": ["", "__restrict__"],
    "PRAGMA": ["", '_Pragma("unroll 1")', '_Pragma("unroll 2")'],
    "ASSEMBLY": ['"add.s32 %0, %0, 1;"', '"add.s32 %0, %0, 2;"'],
    "COUNT": ["1", "2"],
    "VIRTUAL": ["4", "5"],
}
START = {name: values[0] for name, values in CHOICES.items()}


def choose(project, **changes):
    macros = "".join(f"#define {name} {value}\n" for name, value in (START | changes).items())
    project.write("choices.h", macros)


@pytest.fixture
def project(project):
    project.write("k.cu", Path(__file__).with_name("kernels.cu").read_text())
    project.describe = Path.read_bytes
    choose(project)
    return project


def command(*flags):
    return [LEAN, "-fatbin", "k.cu", "-o", "out/k.fatbin", *(flags or ["-arch=sm_90"])]


def ptx_of(fatbin):
    text = cuobjdump(fatbin, "--dump-ptx")
    return text[text.index(".version") :]


def run_all(ptx):
    """Each kernel twice and in one order, so that each sees the state that the others leave."""
    kernels = sorted(
        re.findall(r"\.entry (\w+)", ptx), key=lambda name: ("stores" not in name, name)
    )
    launches = [Launch(name, [Pointer(0)], block=(32, 1, 1), shared=128) for name in kernels]
    variables = dict.fromkeys(["state", "only_the_hosts", "tally", "bank_one", "bank_two"])
    outcome = execute(ptx, 2 * launches, [struct.pack("64i", *range(3, 67))], variables)
    return outcome.buffers, outcome.variables, outcome.printed


def code_of(cubin):
    """Without the places in the table of addresses, which follow the order of the module."""
    return {
        name: [re.sub(r"(?<=c\[0x4\])\[\w+\]", "", line) for line in code]
        for name, code in machine_code(cubin).items()
    }


def describe(project, fatbin, arch):
    ptx = ptx_of(fatbin)
    assembler, cubin = Path(project.nvcc).with_name("ptxas"), project.folder / "again.cubin"
    run(assembler, arch, project.write("again.ptx", ptx), "-o", cubin)
    return {
        "results": run_all(ptx),
        "headings": sorted(re.findall(r"\.entry[^{]*", ptx)),
        "managed": re.findall(r"\.managed\).*", ptx),
        "symbols": sorted(re.findall(SYMBOL, cuobjdump(fatbin, "--dump-elf-symbols"))),
        "code of the PTX": code_of(cubin.read_bytes()),
    }


def splits(project):
    return Counter(project.daemon.stats()["launcher_split"])


def check(project, arch="-arch=sm_90", *flags):
    """Launches, and asserts that the result is as good as plain nvcc's."""
    plain = project.plain(*command(arch, *flags))
    launch = project.launch(*command(arch, *flags), env=SPLIT)
    assert (launch.result.status, launch.result.stderr) == (0, plain.stderr)
    fatbins = launch.result.files["k.fatbin"], plain.files["k.fatbin"]
    launch.described, expected = (describe(project, fatbin, arch) for fatbin in fatbins)
    assert len(expected["symbols"]) > 20
    for aspect in expected:
        assert launch.described[aspect] == expected[aspect], aspect

    # A joined cubin has addresses in its code, where a whole one reads them from a table.
    ours, theirs = map(machine_code, fatbins)
    comparable = [name for name, code in theirs.items() if "c[0x4]" not in str(code)]
    assert ours.keys() == theirs.keys() and len(comparable) >= 4
    assert [name for name in comparable if ours[name] != theirs[name]] == []
    return launch


def parts_of(launch):
    """For cicc and ptxas, how many parts were compiled, and how many there are."""
    found = re.findall(r"(cicc|ptxas) \w+ compiled (\d+) of (\d+) parts", launch.explanation)
    return {tool: (int(compiled), int(count)) for tool, compiled, count in found}


@pytest.mark.parametrize(
    "flags",
    [
        "-arch=sm_80 --use_fast_math",
        "-arch=sm_90 -lineinfo -maxrregcount=32",
        "-arch=sm_120 -fmad=false",
    ],
)
def test_parts_have_the_code_of_the_whole(project, flags):
    launch = check(project, *flags.split())
    parts = parts_of(launch)
    assert len(parts) == 2 and min(parts.values())[0] >= 8, launch.explanation
    assert launch.jobs["ptxas"] == 0
    assert +splits(project) == {"in_parts": 2}


def test_only_what_changed_is_compiled(project):
    def compiled():
        launch = project.launch(*command(), env=SPLIT)
        assert launch.jobs["cicc_front"] and not launch.jobs["cicc"] and not launch.jobs["ptxas"]
        return launch.jobs["cicc_part"], launch.jobs["assemble"]

    project.launch(*command(), env=SPLIT)
    choose(project, FACTOR="0.7f")
    assert compiled() == (1, 1)
    project.edit("choices.h", "#define", "inline int host() { return 1; }\n#define")
    project.edit("k.cu", "#define BUILTIN", "\n\n\n#define BUILTIN")
    assert compiled() == (0, 0)
    # An earlier literal renumbers the later ones.
    project.edit("k.cu", "state[t] += x[t];", 'state[t] += printf("new");')
    assert compiled() == (1, 1)
    project.edit("k.cu", "int t;\n    asm", "int u;\n#define t u\n    asm")
    project.edit("k.cu", "return t;\n", "return t;\n#undef t\n")
    assert compiled() == (0, 0)
    # This changes the module's id. Every kernel calls a function that has it in its name, but only
    # one kernel has it in its own.
    project.edit(
        "k.cu", "#define BUILTIN", "__device__ int earliest(int a) { return a; }\n#define BUILTIN"
    )
    assert compiled() == (1, 1)
    assert project.launch(*command(), env=SPLIT).outcome == "hit"
    project.check(*command())


def test_random_edits(project):
    """Several at a time, in rounds that use every value of every macro."""
    generator, chosen, pending = random.Random(SEED), {}, []
    seen = [check(project).described]
    for _ in range(EDITS):
        pending = pending or [(name, v) for name, values in CHOICES.items() for v in values[1:]]
        generator.shuffle(pending)
        edit = dict(pending[:5])
        pending = [choice for choice in pending if choice not in edit.items()]
        chosen = {name: value for name, value in chosen.items() if generator.random() < 0.5} | edit
        choose(project, **chosen)
        print(chosen)
        seen.append(check(project).described)
        assert seen[-1] != seen[0]
    assert +splits(project) == {"in_parts": 2 * (1 + EDITS)}


def test_an_object_has_nvccs_host_code(project):
    project.describe = describe_file
    arguments = [LEAN, "-c", "k.cu", "-o", "out/k.o", "-arch=sm_90"]
    plain, launch = project.plain(*arguments), project.launch(*arguments, env=SPLIT)
    ours, theirs = (
        [section for section in result.files["k.o"]["sections"] if section[0] != ".nv_fatbin"]
        for result in (launch.result, plain)
    )
    assert ours == theirs and "ptxas" in parts_of(launch)


SMALL = "__global__ void k(int *x) { %s }\n"


@pytest.mark.parametrize(
    ("flags", "source", "reason"),
    [
        ("-G", SMALL % "", "unsupported_option"),
        ("-rdc=true", SMALL % "", "unsupported_option"),
        ("-Xcicc=-O1", SMALL % "", "unsupported_option"),
        ("-Xcicc=--gen_c_file_name,nvvmd-module.bc", SMALL % "", "unsupported_option"),
        ("-w", SMALL % "*x = none;", "messages"),
        ("-Werror=all-warnings", SMALL % "int unused;", "messages"),
        ("-w", "struct Big { char c[40000]; };\n__global__ void k(Big) {}\n", "messages"),
        ("-w", "static __device__ int v;\n" + SMALL % 'asm("red.global.add.u32 [v], 1;");', None),
        ("-m64", SMALL % "int unused;", None),
        ("-m64", "int host() { return 1; }\n", None),
    ],
)
def test_what_is_not_split_is_nvccs_own(project, flags, source, reason):
    """So is a module that makes one part."""
    project.write("k.cu", source)
    arguments = [LEAN, "-ptx", "k.cu", "-o", "out/k.ptx", flags, "--frandom-seed=1"]
    launch = project.launch(*arguments, env=SPLIT)
    assert_same(launch.result, project.plain(*arguments))
    assert +splits(project) == {reason or "in_parts": 1}, launch.explanation


def test_ptxas_speaks_of_the_whole(project):
    choose(project, ASSEMBLY='"no.such %0;"')
    launch = project.launch(*command(), env=SPLIT)
    plain = project.plain(*command())
    assert launch.result.status == plain.status != 0
    assert re.sub(r"line \d+", "", launch.result.stderr) == re.sub(r"line \d+", "", plain.stderr)
    assert +splits(project) == {"in_parts": 1, "unjoinable": 1}


def test_a_toolkit_whose_halves_differ_is_not_split(project):
    """This cicc has another name for its first half."""
    real, own = cuda_tool("nvcc").resolve().parents[1], project.folder / "cuda"
    for folder in ("", "bin", "nvvm", "nvvm/bin"):
        (own / folder).unlink(missing_ok=True)
        (own / folder).mkdir()
        for path in (real / folder).iterdir():
            (own / folder / path.name).symlink_to(path)
    for name in ("bin/nvcc", "nvvm/bin/cicc"):
        (own / name).unlink()
        (own / name).write_bytes((real / name).read_bytes().replace(b"-lgenfe\0", b"-lgenfx\0"))
        (own / name).chmod(0o755)
    project.nvcc = own / "bin/nvcc"

    for factor in CHOICES["FACTOR"][:2]:
        choose(project, FACTOR=factor)
        launch = project.check(*command(), env=SPLIT)
    assert launch.jobs["cicc"] == 1 and not launch.jobs["cicc_part"]
    assert +splits(project) == {"unsupported_toolkit": 2}


def test_a_farm_compiles_parts(project, cluster):
    """Only a local worker can partition, and the first compile leaves that in the cache."""
    daemon = project.daemon = cluster.start(None, "--executor", cluster.serve(Casd).url)
    project.write("k.cu", SMALL % "*x = *x * 0.5f + 3;")
    arguments = [LEAN, "-ptx", "k.cu", "-o", "out/k.ptx"]
    project.launch(*arguments, env=SPLIT)
    expected = project.plain(*arguments, "-fmad=false").files["k.ptx"]

    daemon.restart()  # or it knows these steps to be quicker than a trip
    launcher = ["--split", project.nvcc, *arguments, "-fmad=false"]
    with ExitStack() as stack:
        with full(daemon):
            build = stack.enter_context(background(*launcher, env=daemon.env, cwd=project.folder))
            wait_for(lambda: executor(daemon)["jobs"] >= 3, "the probe and its two parts")
        assert build.wait() == 0
    assert (project.out / "k.ptx").read_bytes() == expected
    assert +splits(project) == {"in_parts": 1} and not executor(daemon)["failed"]


@pytest.mark.parametrize("root", os.environ.get("NVVMD_OTHER_TOOLKITS", "").split())
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_other_toolkits(project, root, arch):
    project.nvcc = f"{root}/bin/nvcc"
    flags = [f"-arch={arch}", "-ccbin=g++"]
    check(project, *flags)
    choose(project, FACTOR="0.7f")
    assert {compiled for compiled, _ in parts_of(check(project, *flags)).values()} == {1}
    assert +splits(project) == {"in_parts": 4}
