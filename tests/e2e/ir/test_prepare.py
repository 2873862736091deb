"""Loading and linking IR: what is taken, what is refused, and in which words."""

import csv
import re
import string
from pathlib import Path

import pytest

from harness import clang, kernels, run

CASES = Path(__file__).with_name("cases")
STORE = "define ptx_kernel void @k(ptr %p) {\n  store i64 1, ptr %p\n  ret void\n}\n"
CALLER = """
declare i32 @_Z6helperi(i32)
define ptx_kernel void @k(ptr %p) {
  %v = call i32 @_Z6helperi(i32 1)
  store i32 %v, ptr %p
  ret void
}
"""


def helper(value, linkage="", name="_Z6helperi"):
    return f"define {linkage} i32 @{name}(i32 %x) {{\n  ret i32 {value}\n}}\n"


def lazily(*flags):
    return [{"name": f"input{i}.ll", "lazy": lazy} for i, lazy in enumerate(flags)]


@pytest.fixture
def ptx(warm_daemon):
    return lambda *modules, **meta: warm_daemon.compile(*modules, **meta).ok().output.decode()


@pytest.fixture
def refusal(warm_daemon):
    def message(*modules, **meta):
        reply = warm_daemon.compile(*modules, **meta)
        assert reply.status in ("invalid_input", "compile_error"), reply
        return reply.message

    return message


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
@pytest.mark.parametrize(
    "case",
    list(csv.DictReader((CASES / "cases.tsv").read_text().splitlines(), delimiter="\t")),
    ids=lambda case: case["file"],
)
def test_what_trips_plain_libnvvm(ptx, refusal, warm_daemon, case, arch):
    module = (CASES / case["file"]).read_bytes()
    if case["outcome"] == "error":
        assert re.search(case["pattern"], refusal(module, arch=arch, emit="cubin"))
    else:
        assert re.search(case["pattern"], ptx(module, arch=arch))
        assert warm_daemon.compile(module, arch=arch, emit="cubin").ok()["backend"] == "nvvm"


@pytest.mark.parametrize(
    "saved",
    [
        STORE,
        "\ufeff" + STORE,
        STORE.replace("\n", "\r\n"),
        STORE.rstrip(),
        "; gr\u00fc\u00df dich\n" + STORE.replace("%p", "%other"),
        'source_filename = "elsewhere.cu"\n' + helper(1) + STORE,
    ],
    ids=["no triple", "BOM", "CRLF", "no last newline", "comment and names", "dead code"],
)
@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_the_back_end_is_given_the_same_however_a_file_was_saved(ptx, saved, backend):
    clean = 'target triple = "nvptx64-nvidia-cuda"\n' + STORE
    given = ptx(saved, emit="ir", backend=backend)
    assert given == ptx(clean, emit="ir", backend=backend)
    assert "align 8" in given


@pytest.mark.parametrize(
    ("module", "words"),
    [
        ('target triple = "x86_64-pc-linux-gnu"\n' + helper(1), "host module.*x86_64"),
        ('target triple = "nvptx-nvidia-cuda"\n' + STORE, "64-bit"),
        ('target datalayout = "E"\n' + STORE, "data layout"),
        ("__global__ void k(int *p) {\n  *p = 1;\n}\n", "source code"),
        ("#include <stdio.h>\n#define N 4\nint n = N;\n", "source code"),
        (" \n; nothing\r\n", "empty"),
        (STORE.encode("utf-16"), "UTF-16"),
        (bytes(range(256)), "neither LLVM bitcode nor"),
        (STORE[: STORE.index("ret")], r"input0.ll:3: .*cut off"),
        (STORE.replace("i64 1", "double f0x3FB8AA3B"), r"input0.ll:2: expected value"),
        (STORE.replace("store", "stow"), r"input0.ll:2: expected instruction"),
        ("\ufeff" + STORE.replace("%p\n", "%q\r\n"), r"input0.ll:2: .*%q"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_what_is_no_device_ir_is_refused_by_name(refusal, module, words):
    assert re.search(words, refusal(module))


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("float f0x3FB8AA3B", "float 0x3FF7154760000000"),
        ("double f0x3FF71547652B82FE", "double 0x3FF71547652B82FE"),
        ("bfloat f0x3F81", "bfloat 0xR3F81"),
        ("half 1.000000e-01", "half 0xH2E66"),
        ("float 1.000000e-01", "float 0x3FB99999A0000000"),
        ("float +snan(0x1)", "float 0x7FF0000020000000"),
        ("half -nan(0x3)", "half 0xHFE03"),
        ("double -qnan", "double 0xFFF8000000000000"),
        (
            "{float, half} {float -inf, half +inf}",
            "{float, half} {float 0xFFF0000000000000, half 0xH7C00}",
        ),
    ],
)
def test_literals_of_a_later_llvm_keep_their_bits(ptx, later, earlier):
    assert ptx(STORE.replace("i64 1", later)) == ptx(STORE.replace("i64 1", earlier))


def test_a_literal_takes_the_type_of_its_instruction_and_strings_stay(ptx):
    text = ptx("""
define ptx_kernel void @k(ptr %p, float %half) {
  %v = fadd float %half, 1.000000e-01 ; a lone " in a comment
  call void asm sideeffect "// float -inf", "f"(float %v)
  store float f0x3FB8AA3B, ptr %p
  ret void
}
""")
    assert "0f3DCCCCCD" in text
    assert "// float -inf" in text


def test_text_in_the_spelling_of_old_llvms_is_read(ptx):
    code = ptx(
        """
        %"pair, (odd" = type {i64, i64}
        @table = constant {[2 x i8*]} zeroinitializer
        @words = constant [10 x i8] c"i8* byval "
        define void @f({i8, i8}* noalias sret, i8*, %"pair, (odd"* byval) noinline { ret void }
        define ptx_kernel void @k(i8*** %p, [3 x i32*] addrspace(0)* nocapture byval align 8 %s) {
          store i8** getelementptr ({[2 x i8*]}, {[2 x i8*]}* @table, i32 0, inrange i32 0, i32 1),
              i8*** %p
          ret void
        }""",
        keep=["f"],
    )
    assert "k_param_1[24]" in code
    assert "f_param_2[16]" in code
    assert "words[10]" in code


@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_an_opencl_kernel_may_call_another(ptx, backend):
    inner = """define spir_kernel void @inner(ptr %p) "nvvm.maxntid"="64" {
        store i32 4242, ptr %p
        ret void
    }"""
    outer = STORE.replace("store i64 1, ptr %p", "call spir_kernel void @inner(ptr %p)")
    code = ptx(inner + outer, backend=backend)
    assert set(re.findall(r"\.entry (\w+)", code)) == {"inner", "k"}
    assert (code.count("4242"), code.count(".maxntid")) == (2, 1)


def test_cut_off_and_newer_bitcode_are_told_apart(refusal):
    bitcode = run("llvm-as-22", input=STORE.encode(), text=False).stdout
    assert "damaged or cut off" in refusal(bitcode[: len(bitcode) // 8 * 4])

    def encoded(text):
        """As bitcode spells its producer, in six bits a character."""
        alphabet = string.ascii_letters + string.digits
        return sum(alphabet.index(character) << 6 * i for i, character in enumerate(text))

    bits = int.from_bytes(bitcode, "little")
    at = next(i for i in range(512) if bits >> i & (1 << 36) - 1 == encoded("LLVM22"))
    bits ^= (encoded("LLVM22") ^ encoded("LLVM31")) << at
    assert "from LLVM 31" in refusal(bits.to_bytes(len(bitcode), "little"))


def test_broken_ir_with_debug_info_is_an_error_and_no_crash(refusal):
    text = clang("__global__ void k(int *p) { *p += 1; }", "-S", "-gline-tables-only").decode()
    assert "own value" in refusal(re.sub(r"(%\d+) = add nsw i32 %\d+", r"\1 = add i32 \1", text))


def test_broken_debug_info_costs_only_the_debug_info(warm_daemon):
    text = clang("__global__ void k(int *p) { *p += 1; }", "-S", "-gline-tables-only").decode()
    reply = warm_daemon.compile(re.sub(r", unit: !\d+", "", text)).ok()
    assert "ignoring invalid debug info" in reply.log
    assert b".loc" not in reply.output


def test_an_undefined_symbol_is_named_with_its_module_and_line(warm_daemon, refusal):
    assert re.search(r"helper\(int\).*input1.ll", refusal(helper(1, name="other"), CALLER))
    assert "__nv_nonesuch" in refusal(CALLER.replace("_Z6helperi", "__nv_nonesuch"))

    source = "__device__ int missing();\n__global__ void k(int *p) {\n  *p = missing();\n}"
    [error] = warm_daemon.compile(clang(source, "-gline-tables-only"))["diagnostics"]
    assert (error["line"], error["column"]) == (3, 8)


def test_a_doubly_defined_symbol_is_named_with_both_modules(refusal):
    message = refusal(CALLER, helper(1), helper(2))
    assert re.search(r"helper\(int\) is defined twice: in input1.ll and in input2.ll", message)


def test_a_strong_definition_beats_a_weak_and_a_lazy_one(ptx):
    assert "4242" in ptx(CALLER, helper(1, "weak"), helper(4242))
    assert "4242" in ptx(helper(1), CALLER, helper(4242), inputs=lazily(True, False, False))


def test_lazy_libraries_give_only_what_is_used_in_any_order(ptx):
    inner = helper(4242, name="inner") + "@unused = global i32 1\n" + STORE.replace("@k", "@spare")
    outer = "declare i32 @inner(i32)\n" + helper("%y").replace(
        "ret", "%y = call i32 @inner(i32 0) ret"
    )
    for libraries in ((inner, outer), (outer, inner)):
        code = ptx(CALLER, *libraries, inputs=lazily(False, True, True))
        assert "4242" in code
        assert "unused" not in code
        assert "spare" not in code


def test_modules_with_clashing_flags_link(ptx):
    flags = '!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"wchar_size", i32 {}}}\n'
    assert "4242" in ptx(CALLER + flags.format(2), helper(4242) + flags.format(4))


@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_only_roots_stay(ptx, backend):
    second = """
        @visible = addrspace(1) global i32 1
        @template = linkonce_odr addrspace(4) global i32 2
        @pinned = internal addrspace(1) global i32 3
        @dead = internal addrspace(1) global i32 4
        @llvm.used = appending global [1 x ptr]
            [ptr addrspacecast (ptr addrspace(1) @pinned to ptr)]
        define internal ptx_kernel void @static.kernel() { ret void }
        define linkonce_odr ptx_kernel void @instance() { ret void }
    """
    second += helper(1, name="spare") + helper(2, "linkonce_odr", "kept")
    code = ptx(STORE, second, keep=["kept"], backend=backend)
    assert set(re.findall(r"\.entry (\w+)", code)) == {"k", "static_kernel", "instance"}
    assert set(re.findall(r"\.[ub]32 (\w+) =", code)) == {"visible", "template", "pinned"}
    assert re.findall(r"\.visible \.func.* (\w+)\(", code) == ["kept"]


def test_a_library_keeps_external_functions_and_may_lack_some(ptx):
    assert re.search(r"\.visible \.func.* spare", ptx(helper(1, name="spare")))
    code = ptx(CALLER + helper(1, name="spare"), relocatable=True)
    assert re.search(r"\.visible \.func.* spare", code)
    assert re.search(r"\.extern \.func.* _Z6helperi", code)


def test_a_layout_that_would_move_fields_is_refused(ptx, refusal):
    layout = 'target datalayout = "e-i64:32"\n'
    ptx(layout + STORE)
    assert "{ i32, i64 }" in refusal(layout + "@pair = global {i32, i64} zeroinitializer\n" + STORE)


def test_global_constructors_are_refused(refusal):
    constructors = """
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}]
            [{i32, ptr, ptr} {i32 1, ptr @start, ptr null}]
        define void @start() { ret void }
    """
    assert "constructors" in refusal(constructors + STORE)


def test_without_an_architecture_the_modules_own_counts(ptx):
    assert ".target sm_89" in ptx(clang("__global__ void k() {}", arch="sm_89"), arch=None)


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_what_libnvvm_takes_rightly_is_left_as_it_is(ptx, arch):
    module = kernels.with_libdevice()
    assert ptx(module, arch=arch, emit="ir") == module
    assert ptx(module, arch=arch) == ptx(module, arch=arch, raw=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("%y = fmul float %x, 2.0", "%y = fneg float %x"),
        ("%y = fmul float %x, 2.0", "%y = atomicrmw fadd float* %data, float %x monotonic"),
        ("%y = fmul float %x, 2.0", "%y = fadd float %x, poison"),
        ("%y = fmul float %x, 2.0", "br label %0\n0:\n%y = fadd float %x, %x"),
        ("%data", "%0"),
        ("%data) {", '%data) "nvvm.maxntid"="64" {'),
        ("float* %data) {", "float* noundef %data) {"),
        ("i32 2, i32 0,", "i32 1, i32 11,"),
        ("-i128:128:128", ""),
        ("target datalayout", "\ufefftarget datalayout"),
        ("define void", "define void @spare() {\nret void\n}\ndefine void"),
    ],
)
def test_one_step_outside_the_list_is_rewritten(ptx, old, new):
    module = kernels.small().replace(old, new)
    assert module != kernels.small()
    assert ptx(module, emit="ir") != module
    assert ".entry kernel" in ptx(module, backend="nvvm")
