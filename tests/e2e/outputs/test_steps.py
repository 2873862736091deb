"""The worker's steps one by one, against the real tools."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import BUILD, children_of, clang, cuda_tool, is_running, kernels, run, wait_for
from harness.device_code import ASSEMBLY, HEADER, cuobjdump, kernel_names, machine_code, ptxas
from harness.worker_client import JOB, Worker, toolkit_tools


@pytest.fixture(scope="module")
def worker(tmp_path_factory, toolkit):
    scratch = tmp_path_factory.mktemp("scratch")
    with Worker(BUILD, scratch, toolkit_tools(toolkit)) as running:
        yield running
    assert not list(scratch.iterdir())


def calling(function):
    declaration = f"declare float @{function}(float)"
    return kernels.module(f"  %y = call float @{function}(float %x)", declarations=declaration)


def places(result):
    keys = ("severity", "file", "line", "column")
    return [tuple(map(diagnostic.get, keys)) for diagnostic in result.diagnostics]


def test_identity_names_the_source_llvm_and_the_host():
    identity, library = run(BUILD / "libexec/nvvmd/nvvmd-worker", "--identify").stdout.splitlines()
    host = run("llvm-config-22", "--host-target").stdout.strip()
    assert re.fullmatch(rf"[0-9a-f]{{64}} LLVM 22\.\d+\.\d+ {host}", identity)
    assert Path(library).is_file()
    assert "LLVM" not in run("readelf", "-d", BUILD / "libexec/nvvmd/nvvmd-driver").stdout


@pytest.mark.parametrize(
    ("module", "arch", "cause"),
    [
        (calling("llvm.unheard.of"), "sm_80", "the intrinsic llvm.unheard.of is not supported"),
        (calling("llvm.nvvm.unheard"), "sm_100", "the intrinsic llvm.nvvm.unheard"),
        (calling("llvm.exp.f32"), "sm_100", "no libcall available for fexp"),
        (kernels.small(name="a.b"), "sm_80", "the name a.b is not legal in PTX"),
    ],
    ids=["intrinsic", "nvvm intrinsic", "error in the log", "dotted name"],
)
def test_a_false_success_fails_unless_raw(worker, module, arch, cause):
    checked = worker.run("codegen", [module], arch=arch)
    assert (checked.status, checked.other_backend_may_work) == ("compile_error", True)
    assert cause in checked.message
    assert not checked.outputs
    assert b".entry" in worker.run("codegen", [module], arch=arch, raw=True).output


def test_a_mention_of_an_intrinsic_is_no_leak(worker):
    body = '  %y = call float asm "mov.f32 $0, $1; // llvm.exp.f32", "=f,f"(float %x)'
    assert b"llvm.exp" in worker.run("codegen", [kernels.module(body)], arch="sm_80").output


def test_the_verifier_explains_a_failure_unless_raw(worker):
    fence = kernels.module("  fence seq_cst\n  %y = fadd float %x, %x")
    explained = worker.run("codegen", [fence], arch="sm_80")
    assert re.search("`kernel'.*Illegal instruction: fence", explained.message)
    raw = worker.run("codegen", [fence], arch="sm_80", raw=True)
    assert (raw.log, raw.tool_status) == (" Error: unsupported operation\n", 9)

    verdict = worker.run("verify", [fence], arch="sm_80")
    assert (verdict.status, verdict.tool_status) == ("compile_error", 6)
    assert worker.run("verify", [kernels.small()], arch="sm_80").meta == {"status": "ok"}


def test_a_crash_of_the_verifier_does_not_hide_the_compilers_error(worker):
    without_layout = kernels.small().partition("\n")[2]
    result = worker.run("codegen", [without_layout], arch="sm_100")
    assert result.message == "libNVVM: Data Layout string is empty"


def test_libnvvms_parse_error_is_located(worker):
    source = {"name": "my (1, 2) kernel.ll", "data": "\ndefine void @f(ptr %p) {\nret void\n}"}
    result = worker.run("codegen", [source], arch="sm_80")
    assert places(result) == [("error", "my (1, 2) kernel.ll", 2, 16)]
    assert result.message == "my (1, 2) kernel.ll:2:16: expected type"


def test_ptxass_error_has_the_inputs_name_or_the_sources_line(worker):
    name = "-o x;$(rm) nvvmd-input-0.ptx"
    bad = ASSEMBLY.replace("ret;", "rot;")
    result = worker.run("assemble", [{"name": name, "data": bad}], arch="sm_80")
    assert (result.status, result.tool_status) == ("compile_error", 255)
    assert result.log.startswith(f"ptxas {name}, line 8; error")
    assert places(result) == [("error", name, 8, None)]

    with_lines = bad.replace("rot;", ".loc 2 41 7\nrot;") + '.file 1 "a.cu"\n.file 2 "src/k.cu"\n'
    result = worker.run("assemble", [with_lines], arch="sm_80")
    assert result.message == "src/k.cu:41:7: Not a name of any known instruction: 'rot'"


def test_a_flood_of_errors_leaves_a_bounded_reply(worker):
    result = worker.run("assemble", [ASSEMBLY.replace("ret;", "add.u64 %rd, x, 1;\n" * 500)])
    assert len(result.diagnostics) == 200
    assert result.log.count("error") >= 500


@pytest.mark.parametrize(
    ("step", "spec", "named"),
    [
        ("codegen", {"arch": "sm_77"}, "libNVVM has no architecture sm_77"),
        ("verify", {"arch": "sm_80a"}, "libNVVM has no architecture sm_80a"),
        ("codegen", {"nvvm_options": ["-opt=7"]}, "-opt=7"),
        ("codegen", {"nvvm_options": ["-ftz=1", "-ftz=0"]}, "-ftz"),
        ("assemble", {"arch": "sm_81"}, "ptxas has no architecture sm_81"),
        ("assemble", {"ptxas_options": ["--fast"]}, "fast"),
        ("assemble", {"ptxas_options": ["-maxrregcount=x"]}, "maxrregcount"),
        ("assemble", {"ptxas_options": ["-dlcm=zz"]}, "zz"),
        ("link", {"arch": "sm_81"}, "no architecture sm_81"),
    ],
)
def test_what_the_toolkit_lacks_is_an_invalid_option(worker, step, spec, named):
    source = kernels.small() if step in ("codegen", "verify") else ASSEMBLY
    if step == "link":
        source = ptxas(source, "-arch=sm_80", "-c")[0]
    result = worker.run(step, [source], **{"arch": "sm_80"} | spec)
    assert result.status == "invalid_option"
    assert named in result.message
    assert not result.other_backend_may_work


def test_a_missing_tool_fails_only_the_jobs_that_need_it(tmp_path, toolkit):
    tools = toolkit_tools(toolkit)
    with Worker(BUILD, tmp_path, {"ptxas": tools["ptxas"]}) as worker:
        assert kernel_names(worker.run("assemble", [ASSEMBLY], arch="sm_80").output) == ["k"]
        for step, source, tool in (
            ("codegen", kernels.small(), "libNVVM"),
            ("link", ptxas(ASSEMBLY, "-arch=sm_80", "-c")[0], "nvlink"),
            ("link", {"kind": "ltoir", "data": b"\xedCN\x7f"}, "nvJitLink"),
            ("pack", {"kind": "ptx", "arch": "sm_80", "data": ASSEMBLY}, "fatbinary"),
        ):
            result = worker.run(step, [source], arch="sm_80")
            assert result.status == "no_toolkit"
            assert f"has no {tool}" in result.message
    with Worker(BUILD, tmp_path, {"nvvm": tools["nvvm"]}) as worker:
        assert "has no libdevice" in worker.run("codegen", [kernels.small()], arch="sm_80").message
        assert worker.run("codegen", [kernels.small()], arch="sm_80", no_libdevice=True).output
    with Worker(BUILD, tmp_path, {"nvjitlink": tools["nvjitlink"]}) as worker:
        assert kernel_names(worker.run("link", [ASSEMBLY], arch="sm_80").output) == ["k"]


def test_a_library_that_is_no_usable_libnvvm_is_refused(folder, tmp_path, toolkit):
    tools = toolkit_tools(toolkit)
    names = re.findall(r" T (nvvm\w+)", run("nm", "-D", tools["nvvm"]).stdout)
    old = "".join(f"int {name}(int *a, int *b) {{ *a = 1, *b = 8; return 0; }}" for name in names)
    run("cc", "-shared", "-xc", "-", "-o", folder / "libnvvm.so.3", input=old)
    for library, cause in (
        (folder / "libnvvm.so.3", "too old: it reads NVVM IR 1.8"),
        (tools["cudart"], "undefined symbol: nvvm"),
        (tools["libdevice"], "cannot load libNVVM"),
    ):
        with Worker(BUILD, tmp_path, tools | {"nvvm": library}) as worker:
            result = worker.run("codegen", [kernels.small()], arch="sm_80")
        assert result.status == "no_toolkit"
        assert cause in result.message


def run_with_faulty_tool(folder, scratch, tool, script, step, inputs):
    """The script stands in for the tool, which is $tool in it."""
    (wrapper := folder / tool).write_text(f"#!/bin/sh\ntool={cuda_tool(tool)}\n{script}\n")
    wrapper.chmod(0o755)
    with Worker(BUILD, scratch, {tool: wrapper}, sandbox="off") as worker:
        return worker.run(step, inputs, arch="sm_80", raw=True)


def relocatable(ptx):
    return {"data": ptxas(ptx, "-arch=sm_80", "-c")[0], "arch": "sm_80", "kind": "cubin"}


@pytest.mark.parametrize("size", ["16", "1000", "-1"])
@pytest.mark.parametrize(
    ("tool", "step"), [("ptxas", "assemble"), ("nvlink", "link"), ("fatbinary", "pack")]
)
def test_an_output_that_was_cut_is_no_verdict_on_the_code(folder, tmp_path, tool, step, size):
    script = f'$tool "$@" && /usr/bin/truncate -s {size} /proc/self/fd/3'
    source = ASSEMBLY if step == "assemble" else relocatable(ASSEMBLY)
    result = run_with_faulty_tool(folder, tmp_path, tool, script, step, [source])
    assert (result.status, result.message) == ("internal", f"{tool} left no whole output")


@pytest.mark.parametrize(("tool", "step"), [("nvlink", "link"), ("fatbinary", "pack")])
def test_a_tool_that_leaves_out_an_input_is_caught(folder, tmp_path, tool, step):
    inputs = [relocatable(ASSEMBLY), relocatable(ASSEMBLY.replace(" k(", " second("))]
    result = run_with_faulty_tool(folder, tmp_path, tool, '$tool "$1" "$2" "$3"', step, inputs)
    assert result.status == "internal"
    assert re.search("left (out the kernel second|no whole output)", result.message)


def start_long_ptxas(worker):
    ptx = ASSEMBLY.replace("ret;", "ld.global.u64 %rd, [%rd]; div.u64 %rd, %rd, %rd;\n" * 20000)
    worker.send(JOB, {"step": "assemble", "arch": "sm_80", "inputs": [{}]}, [ptx.encode()])
    (child,) = wait_for(lambda: children_of(worker.process.pid), "ptxas")
    wait_for(lambda: Path(f"/proc/{child}/comm").read_text() == "ptxas\n", "ptxas")
    return child


def test_a_killed_tool_is_a_crash_and_a_killed_worker_takes_its_tool_along(tmp_path, toolkit):
    with Worker(BUILD, tmp_path, toolkit_tools(toolkit)) as worker:
        os.kill(start_long_ptxas(worker), signal.SIGKILL)
        assert worker.receive()[0] == {"status": "crashed", "message": "ptxas crashed: Killed"}
        child = start_long_ptxas(worker)
        os.kill(child, signal.SIGSTOP)
        worker.process.kill()
        wait_for(lambda: not is_running(child), "ptxas's end")


def test_ptx_as_people_save_it_gives_the_same_cubin(worker):
    saved = "\ufeff" + ASSEMBLY.replace("\n", "\r\n") + "\0"
    assert (
        worker.run("assemble", [saved], arch="sm_80").output == ptxas(saved[1:-1], "-arch=sm_80")[0]
    )


@pytest.mark.parametrize("time", ["", ", 0", ", 0x0, 0"])
def test_a_cubin_does_not_depend_on_the_source_file_that_it_names(worker, folder, time):
    source = folder / "k.cu"
    ptx = ASSEMBLY.replace("ret;", ".loc 1 3 1\nret;") + f'.file 1 "{source}"{time}\n'
    without_source, _ = ptxas(ptx, "-arch=sm_80")
    source.write_text("// ptxas notes this file's time and size")
    assert ptxas(ptx, "-arch=sm_80")[0] != without_source
    assert worker.run("assemble", [ptx], arch="sm_80").output == without_source
    assert worker.run("assemble", [ptx], arch="sm_80", raw=True).output == without_source


@pytest.mark.parametrize(
    ("form", "arch"), [("ltoir", "sm_80"), ("ltoir", "sm_100"), ("fatbin", "sm_80")]
)
def test_nor_does_one_that_a_linker_compiles(worker, folder, form, arch):
    (source := folder / "k.cu").write_text("__attribute__((global)) void k(int *p) { *p = 1; }")
    meta = {"arch": arch, "relocatable": True, "lto": form == "ltoir"}
    module = worker.run("prepare", [clang(source, "-gline-tables-only")], **meta).output
    code = worker.run("codegen", [module], **meta).output
    if form == "fatbin":
        ptx = {"data": code, "kind": "ptx", "arch": arch}
        code = worker.run("pack", [ptx], relocatable=True).output

    cubins = set()
    for second in (1_600_000_000, 1_700_000_000):
        os.utime(source, (second, second))
        cubins.add(worker.run("link", [{"data": code, "kind": form}], arch=arch).output)
    [cubin] = cubins
    (folder / "k.cubin").write_bytes(cubin)
    table = run("readelf", "--debug-dump=rawline", folder / "k.cubin").stdout
    assert re.search(r"1\t\d\t0\t0\t\S*k\.cu", table)


def part(kernel, value, version="8.0"):
    """Every part has the same local names, some of them also names of instructions."""
    return f"""\
// made by a compiler
{HEADER.replace("8.0", version)}
.extern .func (.param .b64 r) malloc(.param .b64 size);
.extern .shared .align 4 .b8 dynamic[];
.const .align 4 .u32 table[2] = {{{value}, 2}};
.global .align 4 .u32 $str = {value};
.global .align 8 .u64 pointer[1] = {{generic($str)}};
.weak .global .align 4 .u32 once = 7;
.func exit(.param .b64 p);
.func exit(.param .b64 p) {{
  .reg .b64 %rd; .reg .b32 %r<3>; .reg .pred %p;
  .loc 1 {value} 1
  ld.param.u64 %rd, [p];
  .loc 2 5 1, function_name $L__info_string0, inlined_at 1 {value} 1
  ld.const.u32 %r1, [table+0]; ld.const.u32 %r2, [table+4];
  setp.eq.u64 %p, %rd, {value};
  @!%p exit; // exit table
  st.v2.u32 [%rd], {{%r1, %r2}};
  exit;
}}
.visible .entry {kernel}(.param .u64 p) .maxntid 64 .pragma "nounroll"; {{
  .reg .b64 %rd; .param .b64 argument;
  ld.global.u64 %rd, [pointer];
  st.param.b64 [argument], %rd;
  call.uni exit, (argument);
  ret;
}}
.file 1 "{kernel}.cu"
.file 2 "common.h"
.section .debug_str {{
$L__info_string0:
.b8 {ord(kernel[0])}, 0
}}
"""


def test_merged_parts_keep_their_own_local_symbols(worker):
    parts = [part("a", 11), part("b", 22, version="8.2"), part("c", 33)]
    merged = worker.run("merge", parts).output.decode()

    assert merged.startswith("// made by a compiler\n.version 8.2\n.target sm_80\n")
    for once in (" malloc(", " dynamic[]", " once = ", ".section", '"common.h"'):
        assert merged.count(once) == 1
    assert merged.count("@!%p exit; // exit table\n") == merged.count("\n  exit;") == 3

    files = dict(re.findall(r'\.file\s+(\d) "(\w+)', merged))
    pieces = merged.split(".entry")
    for kernel, value, before, after in zip("abc", (11, 22, 33), pieces, pieces[1:], strict=False):
        table, string, pointer, function, label = re.search(
            rf"(?s)(table\S*)\[2\] = {{{value}.*?(\$str\S*) = {value}.*?(pointer\S*)\[1\]"
            r".*?\.func (\S+)\(.*function_name (\S+),",
            before,
        ).groups()
        assert f"[{table}+0]" in before
        assert f"generic({string})" in before
        assert f"[{pointer}]" in after
        assert f"call.uni {function}," in after
        assert f"{label}:\n.b8 {ord(kernel)}," in merged
        numbers = re.findall(r"(?:\.loc|inlined_at) (\d)", before)
        assert [files[number] for number in numbers] == [kernel, "common", kernel]
    assert kernel_names(ptxas(merged, "-arch=sm_80")[0]) == ["a", "b", "c"]


def test_parts_that_share_a_kernel_are_not_merged(worker):
    result = worker.run("merge", [part("a", 1), part("a", 2)])
    assert result.message == "input0 and input1 cannot be joined: both have a"


DYNAMIC_SHARED = (
    HEADER
    + """\
.extern .shared .align 4 .b8 dynamic[];
.visible .entry only_dynamic(.param .u32 value) {
  .reg .b32 %r;
  ld.param.u32 %r, [value];
  st.volatile.shared.u32 [dynamic], %r;
  ret;
}
"""
)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_100"])
def test_linked_parts_equal_the_whole(worker, arch):
    parts = [ASSEMBLY, DYNAMIC_SHARED]
    cubins = [worker.run("assemble", [ptx], arch=arch, split=True).output for ptx in parts]
    joined = worker.run("link", cubins, arch=arch, split=True)
    whole = worker.run("assemble", [worker.run("merge", parts).output], arch=arch)

    def resources(result):
        return re.search(r"only_dynamic:\n.*", cuobjdump(result.output, "-res-usage"))[0]

    assert resources(joined) == resources(whole)
    assert joined.kernels == whole.kernels
    assert machine_code(joined.output) == machine_code(whole.output)


def test_ptxas_is_called_by_the_name_that_it_was_given(folder, tmp_path):
    shutil.copy(cuda_tool("ptxas"), renamed := folder / "ptxas-blackwell")
    with Worker(BUILD, tmp_path, {"ptxas": renamed}) as worker:
        result = worker.run("assemble", [ASSEMBLY.replace("ret;", "rot;")], arch="sm_80")
    assert result.log.startswith("ptxas-blackwell input0, line 8")
    assert places(result) == [("error", "input0", 8, None)]
