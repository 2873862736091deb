"""Joining the cubins of parts, and the check that each kernel has come through unchanged."""

import re
import struct
from pathlib import Path

import pytest

from harness import BUILD, ROOT, clang, toolkit_root
from harness.device_code import constants_read, cuobjdump, machine_code, sections
from harness.parts import clang_with_ballast, with_ballast
from harness.worker_client import Worker, toolkit_tools

FAULTS = Path(__file__).parent / "faults"
ARCHS = ["sm_80", "sm_90", "sm_120"]


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    with Worker(BUILD, scratch, toolkit_tools(toolkit_root())) as running:
        yield running


def whole_and_split(daemon, module, **request):
    request |= {"emit": "cubin", "report": True, "explain": True}
    return [daemon.compile(module, split=on, **request).ok() for on in (False, True)]


def steps_of(reply):
    return [part["value"].split(" ", 1)[1] for part in reply["explain"] if "step " in part["part"]]


def parts_of(worker, module, arch):
    """Their PTX."""
    texts = worker.run("prepare", [module], arch=arch, split=True).outputs
    return [worker.run("codegen", [text], arch=arch).output for text in texts]


def join(worker, parts, **spec):
    cubins = [worker.run("assemble", [ptx], split=True, **spec).output for ptx in parts]
    return worker.run("link", cubins, split=True, **spec)


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_split_and_whole_have_the_same_kernels_and_variables(warm_daemon, arch):
    source = ROOT / "tests/sources/language.cu"
    module = with_ballast(clang(source, "-std=c++17", "-S").decode())

    def contents(split):
        ptx = warm_daemon.compile(module, arch=arch, split=split).ok().output.decode()
        cubin = warm_daemon.compile(module, arch=arch, split=split, emit="cubin", report=True).ok()
        assert (cubin.get("parts", 1) > 1) == split
        kernels = {kernel["name"]: kernel.get("spill_stores") for kernel in cubin["kernels"]}
        return kernels, sorted(
            re.findall(r"^\.visible \.(?:global|const|entry) [^=(;]*", ptx, re.M)
        )

    assert contents(split=True) == contents(split=False)


PIECES = """
    __device__ int count = 3, *where = &count, zeros[5];
    __device__ long others[3] = {1, 2, 3}, total;
    __constant__ short table[4] = {7, 8, 9};
    static __device__ __attribute__((noinline)) int deep(int *p) {
        volatile int own[20];
        own[*p] = 1;
        return own[p[1]];
    }
    KERNEL first(int *p) { zeros[*p] = count++ + *where; vprintf("first", 0); }
    KERNEL second(int *p) { total += others[*p] + table[p[1]]; vprintf("second", 0); }
    KERNEL third(int *p) { *p = deep(p); }
    KERNEL fourth(float *p) { *p /= p[1]; }
    KERNEL fifth(float *p, int i) {
        __shared__ float tile[33];
        tile[i] = *p / 3.3f;
        __syncthreads();
        if (p[threadIdx.x] > 0)
            *p = __nvvm_shfl_sync_down_f32(-1, tile[i + 1], 1, 31);
    }
"""


def meaning_of(cubin):
    """Its attributes, relocations and variables, with names for the numbers of symbols."""
    dump = cuobjdump(cubin, "-elf")
    symbols = re.findall(r"^ *(0x\w+) +\S+ +(\S+) +(0x\w+) +(\S+) +\S+ +(\S+)$", dump, re.M)
    names = {number: name for number, *_, name in symbols}
    dump = re.sub(
        r"((?:PARAM_CBANK|MAX_STACK_SIZE)\s+\S+\s+\S+\s+Value:\s+)(\w+)",
        lambda m: m[1] + names[m[2]],
        dump,
    )
    facts = re.findall(r"Attribute:\s+(\w+)\s+Format.*\s+Value:(.*)", dump)
    facts += re.findall(r"^0x\w+ +(\S+) +(R_CUDA\w+)", dump, re.M)
    facts += [symbol[1:] for symbol in symbols]
    numbering = r"\(0x\w+\)|(?<=internal_)\d+|(\$\d+)+"
    return sorted(re.sub(numbering, "", " ".join(fact)) for fact in facts)


@pytest.mark.parametrize("arch", ["sm_75", "sm_86"])
def test_joined_cubins_equal_what_ptxas_makes_of_the_whole(warm_daemon, arch):
    module = clang_with_ballast(PIECES)
    meta = {"arch": arch, "emit": "cubin"}
    joined = warm_daemon.compile(module, split=True, **meta).ok()
    ptx = warm_daemon.compile(module, arch=arch, split=True).ok().output
    options = ["--position-independent-code=false"]
    whole = warm_daemon.compile(ptx, ptxas_options=options, **meta).ok().output

    assert joined["parts"] >= 5
    assert joined.output != whole
    assert meaning_of(joined.output) == meaning_of(whole)
    assert "vprintf R_CUDA_ABS47_34" in meaning_of(whole)
    assert struct.pack("<3q", 1, 2, 3) in joined.output

    def code(cubin):
        return re.sub(r"(\$\d+)+", "", str(sorted(machine_code(cubin).items())))

    assert code(joined.output) == code(whole)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("flags", [[], ["-gline-tables-only"]], ids=str)
def test_a_shuffle_that_may_diverge_costs_no_more_in_a_part(warm_daemon, arch, flags):
    module = clang_with_ballast(PIECES, *flags)
    whole, split = (
        warm_daemon.compile(module, arch=arch, emit="cubin", split=on, report=True).ok()
        for on in (False, True)
    )
    assert machine_code(split.output)["fifth"] == machine_code(whole.output)["fifth"]
    assert len(split["kernels"]) == 5
    assert (b".debug_line" in split.output) == bool(flags)


@pytest.mark.parametrize("arch", ARCHS)
def test_each_kernel_reads_its_own_constant(warm_daemon, worker, arch):
    source = (FAULTS / "constant.cu").read_text()
    module = with_ballast(clang(source + "__global__ void c() {}", "-w", "-S").decode())
    _, split = whole_and_split(warm_daemon, module, arch=arch)
    assert split["parts"] == 2
    assert constants_read(split.output) == {"a": {111}, "b": {222}, "_Z1cv": set()}

    # Had they been parted, the join would not have passed.
    lines = source.splitlines()
    halves = [clang("\n".join(lines[start::2])) for start in (2, 3)]
    assert join(worker, [parts_of(worker, half, arch)[0] for half in halves], arch=arch).unjoinable


@pytest.mark.parametrize("option", ["-Ofc=max", "-g"])
def test_a_kernel_keeps_the_shared_memory_of_its_callee(warm_daemon, worker, option):
    module = with_ballast((FAULTS / "shared.ll").read_text())
    request = {"arch": "sm_90", "ptxas_options": [option]}
    whole, split = whole_and_split(warm_daemon, module, **request)
    assert split.output == whole.output
    assert split["kernels"][0]["shared"] == 16384
    assert join(worker, parts_of(worker, module, "sm_90"), **request).unjoinable


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("options", [[], ["-Werror"]], ids=str)
def test_recursion_is_assembled_whole_and_without_a_warning(warm_daemon, arch, options):
    module = with_ballast((FAULTS / "recursion.ll").read_text())
    whole, split = whole_and_split(warm_daemon, module, arch=arch, ptxas_options=options)
    assert (split["parts"], split.log, split["kernels"]) == (2, "", whole["kernels"])
    assert any("not joined: " in step for step in steps_of(split))


@pytest.mark.parametrize(
    "options",
    [
        ["-e", "first"],
        ["--entry=third"],
        ["-c"],
        ["-ewp"],
        ["-m", "64", "-Ofc", "min"],
        ["-pic=true"],
    ],
    ids=" ".join,
)
def test_other_ptxas_options_leave_the_module_whole(warm_daemon, options):
    module = clang_with_ballast(PIECES)
    whole, split = whole_and_split(warm_daemon, module, arch="sm_90", ptxas_options=options)
    assert split.output == whole.output


def damaged_joins(cubin):
    """The words with which each must be refused, and the cubin."""

    def after(section, attribute):
        return sections(cubin)[section].data.index(bytes([4, attribute])) + 4

    def flip(section, offset, bits=1, header=False):
        found = sections(cubin)[section]
        at = (found.header_offset if header else found.offset) + offset
        return cubin[:at] + bytes([cubin[at] ^ bits]) + cubin[at + 1 :]

    def move(name, bits):
        names, table = (sections(cubin)[section].data for section in (".strtab", ".symtab"))
        start = struct.pack("<I", names.index(f"\0{name}\0".encode()) + 1)
        at = next(i for i in range(0, len(table), 24) if table.startswith(start, i))
        return flip(".symtab", at + 8, bits)

    stack = sections(cubin)[".nv.info"].data.index(b"\4\x12") + 8
    yield ".text.third", flip(".text.third", 20)
    yield ".nv.constant3", flip(".nv.constant3", 0)
    yield "table", move("table", 2)
    yield "variable", flip(".nv.global.init", sections(cubin)[".nv.global.init"].data.index(3))
    yield "no room", move("total", 0x80)
    yield "reference", flip(".rela.text.first", 12)
    yield "reference", flip(".rela.text.first", 16)
    yield "reference", flip(".rela.nv.global.init", 12)
    yield "registers", flip(".nv.info", after(".nv.info", 0x2F) + 4)
    yield "stack", flip(".nv.info", stack + 1)
    yield ".nv.shared.fifth", flip(".nv.shared.fifth", 32, 4, header=True)
    yield "attribute 0xa", flip(".nv.info.first", after(".nv.info.first", 0x0A))
    yield "attribute 0x1c", flip(".nv.info.first", after(".nv.info.first", 0x1C))
    yield "not understood", cubin.replace(b".nv.compat", b".nv.secret")
    yield "damaged", cubin[:-1]


@pytest.mark.parametrize("arch", ["sm_90", "sm_120"])
def test_each_kind_of_damage_by_the_linker_is_noticed(worker, folder, tmp_path, arch):
    parts = parts_of(worker, clang_with_ballast(PIECES), arch)
    cubins = [worker.run("assemble", [ptx], arch=arch, split=True).output for ptx in parts]
    joined = worker.run("link", cubins, arch=arch, split=True)
    assert not joined.unjoinable, joined.message
    right = joined.output
    (linker := folder / "nvlink").write_text(
        f"#!/bin/sh\n/bin/cat {folder}/linked >/proc/self/fd/3\n"
    )
    linker.chmod(0o755)

    with Worker(BUILD, tmp_path, {"nvlink": linker}, sandbox="off") as faulty:

        def link(cubin):
            (folder / "linked").write_bytes(cubin)
            return faulty.run("link", cubins, arch=arch, split=True)

        assert link(right).output == right
        for words, cubin in damaged_joins(right):
            result = link(cubin)
            assert result.unjoinable, words
            assert words in result.message
