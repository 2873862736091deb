"""Changes that leave a kernel's code alone do not make it miss, and its line table stays true."""

import re
from collections import Counter

import pytest

from harness import clang
from harness.device_code import cuobjdump
from harness.parts import UNOPTIMISED, clang_with_ballast

SOURCE = """\
static __device__ int count_NAME;
static __attribute__((noinline)) __device__ int called_NAME(int x) { return x * count_NAME++; }
static __device__ int inlined_NAME(int x) {
    return x * x;
}
KERNEL a(int *p) { *p = inlined_NAME(*p); }
GAP
KERNEL b(int *p) {
    __shared__ int tile_NAME[32];
    for (int i = 0; i < *p; i++)
        tile_NAME[i] = called_NAME(p[i]);
    *p = inlined_NAME(tile_NAME[p[1]]);
}
"""
LINES = "-gline-tables-only"


def module(*flags, name="old", gap=0):
    return clang_with_ballast(SOURCE.replace("NAME", name).replace("GAP", "\n" * gap), *flags)


def jobs_for(daemon, module, **request):
    """How many jobs of each step a cubin takes."""

    def totals():
        return Counter({step: row["jobs"] for step, row in daemon.stats().get("steps", {}).items()})

    before = totals()
    daemon.compile(module, split=True, emit="cubin", arch="sm_90", **request).ok()
    return totals() - before


@pytest.mark.parametrize("flags", [(), UNOPTIMISED], ids=["optimised", "unoptimised"])
def test_the_names_of_internal_symbols_make_nothing_miss(daemon, flags):
    assert jobs_for(daemon, module(*flags))["codegen"] == 2
    assert jobs_for(daemon, module(*flags, name="newer")) == {"prepare": 1}


@pytest.mark.parametrize("flags", [(LINES,), ("-g", *UNOPTIMISED)], ids=" ".join)
def test_a_new_line_repeats_only_the_assembly_below_it(daemon, flags):
    assert jobs_for(daemon, module(*flags))["codegen"] == 2
    jobs = jobs_for(daemon, module(*flags, gap=3))
    assert jobs == {"prepare": 1, "relabel": 1, "assemble": 1, "link": 1}
    assert "codegen" not in jobs_for(daemon, module(*flags, name="newer"))


def test_a_first_call_of_libdevice_makes_no_other_part_miss(daemon):
    def module(last):
        stores = "".join(f"p[{i}] = {i};" for i in range(1500))
        return clang(
            f"""extern "C" __device__ float __nv_expf(float);
            __global__ void a(volatile float *p) {{ {stores} }}
            __global__ void b(float *p) {{ *p = {last}; }}"""
        )

    assert jobs_for(daemon, module("1"))["codegen"] == 2
    assert jobs_for(daemon, module("__nv_expf(*p)"))["codegen"] == 1


def line_tables(ptx):
    """Each function's .loc directives."""
    ptx = re.sub(r"\$L__info_string[$\d]+", "name", ptx)
    _, *pieces = re.split(r"\.(?:entry|func +\(.*?\)) (\w+)", ptx)
    tables = {}
    for name, text in zip(pieces[::2], pieces[1::2], strict=True):
        tables.setdefault(name, []).extend(re.findall(r"\.loc\s+(.*)", text))
    return tables


@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_parts_have_the_wholes_lines_and_names(warm_daemon, arch):
    ir = module(LINES, *UNOPTIMISED, gap=40)
    whole, split = (warm_daemon.compile(ir, arch=arch, split=on).ok() for on in (False, True))
    tables = line_tables(split.output.decode())
    assert split["parts"] == 2
    assert tables == line_tables(whole.output.decode())
    assert "_ZL10called_oldi" in tables
    assert "1 4 14, function_name name, inlined_at 1 52 10" in tables["b"]

    cubin = warm_daemon.compile(ir, arch=arch, split=True, emit="cubin").ok().output
    assert "_ZL9count_old" in cuobjdump(cubin, "--dump-elf-symbols")


def test_what_libnvvm_says_has_true_lines(warm_daemon):
    source = "struct Large { int words[9000]; };\n\n\nKERNEL a(Large l, int *p) { *p = *l.words; }"
    ir = clang_with_ballast(source + "\nKERNEL b() {}", LINES)
    whole, split = (warm_daemon.compile(ir, backend="nvvm", split=on) for on in (False, True))
    assert "(4)" in whole.log
    assert (split.status, split.message, split.log) == (whole.status, whole.message, whole.log)
