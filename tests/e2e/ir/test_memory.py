"""The rules for copies, variables and calls, over many shapes. Each executes the PTX."""

import itertools
import random
import re
import struct

import pytest

from harness import cuda_tool, kernels, run
from harness.executor import Launch, Pointer, Program, execute

ROUTES = pytest.mark.parametrize(
    "route",
    [
        {"backend": backend, "arch": arch}
        for backend in ("nvvm", "llvm")
        for arch in ("sm_80", "sm_100")
    ],
    ids=lambda route: "-".join(route.values()),
)
READERS = pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
NOISE = random.Random(1).randbytes(8192)


def ptx_of(daemon, module, **meta):
    return daemon.compile(module, **meta).ok().output.decode()


def word(number):
    return struct.pack("<q", number)


def copy(name, to, source, size, align):
    pointer = f"ptr align {align}"
    return f"call void @llvm.{name}({pointer} {to}, {pointer} {source}, i64 {size}, i1 0)"


def moves():
    """Bodies that move `size` bytes from %from to %to as if through a temporary."""
    for size, align in [(7, 1), (23, 4), (64, 2), (61, 16), (67, 4), (203, 8), (2051, 4)]:
        yield size, align, copy("memmove", "%to", "%from", size, align)
        yield (
            size,
            align,
            f"""%t = alloca [{size} x i8], align {align}
            {copy("memcpy", "%t", "%from", size, align)}
            {copy("memcpy", "%to", "%t", size, align)}""",
        )
    for size, align in [(0, 4), (3, 4), (37, 1), (37, 16)]:
        yield size, align, copy("memmove", "%to", "%from", "%size", align)
    for count in (5, 40, 1030):
        kind = f"[{count} x i32]"
        yield 4 * count, 4, f"%v = load {kind}, ptr %from\nstore {kind} %v, ptr %to"


@ROUTES
def test_overlapping_ranges_are_moved_in_both_directions(warm_daemon, route):
    module = "".join(
        f"define ptx_kernel void @k{i}(ptr %to, ptr %from, i64 %size) {{\n{body}\nret void\n}}\n"
        for i, (_, _, body) in enumerate(moves())
    )
    with Program(ptx_of(warm_daemon, module, **route)) as program:
        for i, (size, align, body) in enumerate(moves()):
            for to in (32 - align, 32, 32 + align):
                launch = Launch(f"k{i}", [Pointer(0, to), Pointer(0, 32), word(size)])
                expected = NOISE[:to] + NOISE[32 : 32 + size] + NOISE[to + size :]
                right = program.run([launch], [NOISE]).buffers[0] == expected
                assert right, (to, body)


@ROUTES
@pytest.mark.parametrize("count", [40, 1030])
def test_a_loaded_array_is_not_read_again_at_its_store(warm_daemon, route, count):
    kind = f"[{count} x i32]"
    module = f"""define ptx_kernel void @k(ptr %a, ptr %b) {{
          %v = load {kind}, ptr %a
          store {kind} zeroinitializer, ptr %a
          store {kind} %v, ptr %b
          ret void
        }}"""
    data, zeros = NOISE[: 4 * count], bytes(4 * count)
    launch = Launch("k", [Pointer(0), Pointer(1)])
    outcome = execute(ptx_of(warm_daemon, module, **route), [launch], [data, zeros])
    assert outcome.buffers == [zeros, data]


@ROUTES
def test_a_member_of_a_large_value_is_as_it_was_loaded(warm_daemon, route):
    module = """define ptx_kernel void @k(ptr %p) {
          %v = load {i8, [1000 x i32]}, ptr %p
          call void @llvm.memset(ptr %p, i8 0, i64 4004, i1 0)
          %x = extractvalue {i8, [1000 x i32]} %v, 1, 700
          store i32 %x, ptr %p
          ret void
        }"""
    outcome = execute(ptx_of(warm_daemon, module, **route), [Launch("k", [Pointer(0)])], [NOISE])
    assert outcome.buffers[0][:8] == NOISE[2804:2808] + bytes(4)


BY_VALUE = [
    # type, size, alignment
    ("{i8, i32}", 8, 4),
    ("[3 x i8]", 3, 1),
    ("{i1, half}", 4, 2),
    ("<{i8, ptr, i16}>", 11, 1),
    ("{i8, i64}", 16, 2),
    ("<3 x float>", 16, 16),
    ("[5 x float]", 20, 16),
    ("{i24, <2 x i128>}", 64, 32),
    ("[33 x {i8, double}]", 528, 8),
    ("[515 x i8]", 515, 1),
]


@ROUTES
@pytest.mark.parametrize("way", ["inlined", "called", "indirect", "kernel"])
def test_byval_is_a_copy_of_every_byte(warm_daemon, route, way):
    """The callee clears the original before it reads its copy, and then spoils the copy."""
    module = ""
    for i, (kind, size, align) in enumerate(BY_VALUE):
        parameter = f"ptr byval({kind}) align {align}"
        head = {"kernel": "ptx_kernel", "inlined": "internal"}.get(way, "")
        tail = "noinline" if way == "called" else ""
        module += f"""
            define {head} void @f{i}(ptr %out, ptr %original, {parameter} %copy) {tail} {{
              call void @llvm.memset(ptr %original, i8 0, i64 {size}, i1 0)
              {copy("memcpy", "%out", "%copy", size, align)}
              store volatile i8 9, ptr %copy
              ret void
            }}"""
        if way != "kernel":
            callee = "%f" if way == "indirect" else f"@f{i}"
            module += f"@pointer{i} = global ptr {f'@f{i}' if way == 'indirect' else 'null'}"
            module += f"""
                define ptx_kernel void @k{i}(ptr %out, ptr %original) {{
                  %f = load ptr, ptr @pointer{i}
                  call void {callee}(ptr %out, ptr %original, {parameter} %original)
                  ret void
                }}"""
    with Program(ptx_of(warm_daemon, module, **route)) as program:
        for i, (kind, size, align) in enumerate(BY_VALUE):
            data, pointers = NOISE[:size], [Pointer(0, align), Pointer(1, align)]
            launch = (
                Launch(f"f{i}", [*pointers, data]) if way == "kernel" else Launch(f"k{i}", pointers)
            )
            before = bytes(align)
            buffers = program.run([launch], [bytes(align + size), before + data]).buffers
            assert buffers == [before + data, bytes(align + size)], kind


CUDA_FUNCTIONS = """
    struct rgb { unsigned char r, g, b; };
    struct alignas(16) quad { float x[4]; };
    struct mixed { short s; double d; };
    struct half_bits { unsigned short x; };
    extern "C" __device__ rgb colour(rgb c, char by) {
        return {c.b, c.r, (unsigned char)(c.g + by)};
    }
    extern "C" __device__ __int128 wide(quad q, __int128 w) { return 3 * w + (int)q.x[3]; }
    extern "C" __device__ half_bits narrow(mixed m, half_bits h) {
        return {(unsigned short)(h.x + m.s + (int)m.d)};
    }
"""
CALLER = """
    declare {i8, i8, i8} @colour(ptr byval([3 x i8]) align 1, i8 signext)
    declare i128 @wide(<4 x float>, i128)
    declare half @narrow(ptr byval({i16, double}) align 8, half)
    @colours = constant [3 x i8] [i8 1, i8 2, i8 3]
    @mixed = constant {i16, double} {i16 2, double 5.0}
    define ptx_kernel void @k(ptr %a, ptr %b, ptr %c) {
      %x = call {i8, i8, i8} @colour(ptr byval([3 x i8]) align 1 @colours, i8 signext 7)
      %y = call i128 @wide(<4 x float> splat (float 2.0), i128 u0x10000000000000001)
      %z = call half @narrow(ptr byval({i16, double}) align 8 @mixed, half 0xH3C00)
      store {i8, i8, i8} %x, ptr %a
      store i128 %y, ptr %b
      store half %z, ptr %c
      ret void
    }"""


@READERS
def test_calls_have_nvccs_abi(warm_daemon, folder, arch):
    def prototypes(ptx):
        found = re.findall(r"\.func\s*\((.*?)\)\s*(\w+)\s*\((.*?)\)", ptx, re.DOTALL)
        shape = r"(?:\.align \d+ )?\.b\d+|\[\d+\]"
        return {name: re.findall(shape, result + rest) for result, name, rest in found}

    (folder / "callee.cu").write_text(CUDA_FUNCTIONS)
    run(cuda_tool("nvcc"), "-rdc=true", "-ptx", f"-arch={arch}", "callee.cu", cwd=folder)
    callee = (folder / "callee.ptx").read_text()
    for backend in ("nvvm", "llvm"):
        caller = ptx_of(warm_daemon, CALLER, arch=arch, backend=backend, relocatable=True)
        assert prototypes(caller) == prototypes(callee)
        warm_daemon.compile(caller, callee, arch=arch, emit="cubin").ok()
        launch = Launch("k", [Pointer(0), Pointer(1), Pointer(2)])
        outcome = execute([caller, callee], [launch], [bytes(3), bytes(16), bytes(2)])
        assert outcome.buffers == [b"\3\1\x09", word(5) + word(3), b"\x07\x3c"]


ADDRESS = "ptrtoint (ptr @text to i64)"
INITIAL_VALUES = [
    # The bytes are in hexadecimal, and @N is the address of the text plus N.
    ("{i1, i16, i1} {i1 true, i16 -2, i1 true}", "0100feff0100"),
    ("[2 x <3 x i8>] [<3 x i8> <i8 1, i8 2, i8 3>, <3 x i8> splat (i8 4)]", "0102030004040400"),
    ("<3 x i4> <i4 1, i4 2, i4 -1>", "210f"),
    ("{half, bfloat, i24} {half 1.0, bfloat 1.0, i24 -1}", "003c803fffffff00"),
    ("i72 -2", "fe" + "ff" * 8),
    ("<2 x ptr> <ptr null, ptr getelementptr (i16, ptr @text, i64 3)>", "00" * 8 + " @6"),
    ("<{i8, ptr, i8}> <{i8 1, ptr @text, i8 2}>", "01 @0 02"),
    (f"[2 x i64] [i64 sub (i64 {ADDRESS}, i64 1), i64 add (i64 5, i64 {ADDRESS})]", "@-1 @5"),
    (f"ptr inttoptr (i64 add (i64 {ADDRESS}, i64 2) to ptr)", "@2"),
    ("{ptr, i8} {ptr inttoptr (i64 258 to ptr), i8 3}", "020100000000000003"),
    (
        "i32 trunc (i64 sub (i64 ptrtoint (ptr getelementptr (i8, ptr @text, i64 -3) to i64), "
        f"i64 {ADDRESS}) to i32)",
        "fdffffff",
    ),
    ("<{i8, ptr}> <{i8 -1, ptr getelementptr (i8, ptr @text, i64 -2)}>", "ff @-2"),
    ("i32 -5", "fbffffff"),
    ("ptr getelementptr (<4 x i1>, ptr @text, i64 3)", "@3"),
]


@ROUTES
def test_initial_values_are_their_bytes_and_addresses(warm_daemon, route):
    module = "@text = global [8 x i8] zeroinitializer\n@origin = global ptr @text\n" + "".join(
        f"@v{i} = addrspace(1) global {value}\n" for i, (value, _) in enumerate(INITIAL_VALUES)
    )
    warm_daemon.compile(module, emit="cubin", **route).ok()
    names = dict.fromkeys(["origin", *(f"v{i}" for i in range(len(INITIAL_VALUES)))])
    variables = execute(ptx_of(warm_daemon, module, **route), [], variables=names).variables
    [text] = struct.unpack("<q", variables["origin"])
    for i, (value, spelled) in enumerate(INITIAL_VALUES):
        expected = b"".join(
            word(text + int(part[1:])) if part.startswith("@") else bytes.fromhex(part)
            for part in spelled.split()
        )
        assert variables[f"v{i}"].startswith(expected), value


@pytest.mark.parametrize(
    "value",
    [
        f"i64 xor (i64 {ADDRESS}, i64 1)",
        f"i64 sub (i64 {ADDRESS}, i64 ptrtoint (ptr @culprit to i64))",
        "ptr addrspace(3) @tile",
        "ptr addrspacecast (ptr addrspace(3) @tile to ptr)",
    ],
)
def test_an_initial_value_that_ptx_cannot_say_is_refused_by_name(warm_daemon, value):
    module = f"@text = global i8 0\n@tile = addrspace(3) global i8 undef\n@culprit = global {value}"
    reply = warm_daemon.compile(module)
    assert reply.status == "compile_error"
    assert "initial value of culprit" in reply.message


def test_a_kernel_with_a_result_is_refused_by_name(warm_daemon):
    reply = warm_daemon.compile("define ptx_kernel i32 @answer() { ret i32 42 }")
    assert reply.status == "compile_error"
    assert "kernel answer returns" in reply.message


PLACES = {
    "shared": "%object = addrspacecast ptr addrspace(3) @tile to ptr",
    "local": "%object = alloca i64",
}
WAYS_INTO_MEMORY = {
    "integer": "%i = ptrtoint ptr %object to i64\nstore i64 %i, ptr %slot",
    "vector": "%v = insertelement <2 x ptr> zeroinitializer, ptr %object, i32 0\n"
    "store <2 x ptr> %v, ptr %slot, align 8",
    "copy": "%t = alloca [2 x ptr]\nstore ptr %object, ptr %t\n"
    + copy("memcpy", "%slot", "%t", 16, 8),
    "atomic": "%i = ptrtoint ptr %object to i64\natomicrmw xchg ptr %slot, i64 %i monotonic",
    "call": "call void @put(ptr %slot, ptr %object)",
}
WAYS_BACK = {
    "pointer": "%q = load ptr, ptr %same",
    "integer": "%n = load i64, ptr %same\n%q = inttoptr i64 %n to ptr",
    "call": "%q = call ptr @get(ptr %same)",
}


@READERS
def test_a_loaded_pointer_may_be_of_any_space(warm_daemon, arch):
    cases = list(itertools.product(PLACES, WAYS_INTO_MEMORY, WAYS_BACK))
    module = """@tile = internal addrspace(3) global i64 undef
        define internal void @put(ptr %slot, ptr %object) {
          %i = ptrtoint ptr %object to i64
          store i64 %i, ptr %slot
          ret void
        }
        define internal ptr @get(ptr %slot) {
          %q = load ptr, ptr %slot
          ret ptr %q
        }"""
    for case in cases:
        module += f"""
            define ptx_kernel void @{"_".join(case)}(ptr %slot, ptr %same) {{
              {PLACES[case[0]]}
              {WAYS_INTO_MEMORY[case[1]]}
              {WAYS_BACK[case[2]]}
              store i64 7, ptr %q
              %r = load volatile i64, ptr %object
              store i64 %r, ptr %slot
              ret void
            }}"""
    with Program(ptx_of(warm_daemon, module, arch=arch, backend="nvvm")) as program:
        for case in cases:
            launch = Launch("_".join(case), [Pointer(0), Pointer(0)])
            assert program.run([launch], [bytes(16)]).buffers[0][:8] == word(7), case


@READERS
def test_what_is_safe_stays_fast(warm_daemon, arch):
    """Loaded pointers stay global, a stack stays fixed, and noalias serves one call."""
    module = """@tile = internal addrspace(3) global i64 undef
        define internal void @twice(ptr noalias %to, ptr noalias %from) {
          %a = load i32, ptr %from
          store i32 %a, ptr %to
          %b = load i32, ptr %from
          %next = getelementptr i32, ptr %to, i64 1
          store i32 %b, ptr %next
          ret void
        }
        define ptx_kernel void @k(ptr %table, ptr %from, i32 %n) {
        entry:
          %variable = alloca ptr
          store ptr addrspacecast (ptr addrspace(3) @tile to ptr), ptr %variable
          %shared = load ptr, ptr %variable
          %to = load ptr, ptr %table
          call void @twice(ptr %to, ptr %from)
          br label %loop
        loop:
          %i = phi i32 [0, %entry], [%j, %loop]
          %scratch = alloca [8 x i8]
          %at = getelementptr i8, ptr %scratch, i32 %i
          store volatile i8 1, ptr %at
          store volatile i8 1, ptr %shared
          %j = add i32 %i, 1
          %again = icmp ult i32 %j, %n
          br i1 %again, label %loop, label %done
        done:
          ret void
        }"""
    ptx = ptx_of(warm_daemon, module, arch=arch, backend="nvvm")
    assert len(re.findall(r"st\.global\.[ub]32", ptx)) == 2
    assert len(re.findall(r"ld\.global\.[ub]32", ptx)) == 1
    assert "alloca" not in ptx


@pytest.mark.parametrize(
    ("declarations", "body"),
    [
        ("@t = addrspace(1) global {i1, i32} {i1 true, i32 7}", ""),
        ("@t = addrspace(1) global [24 x i8] zeroinitializer", ""),
        ("@t = global i64 add (i64 ptrtoint (i8* @s to i64), i64 2)\n@s = global i8 0", ""),
        (
            "@s = internal addrspace(3) global float undef",
            """%slot = bitcast float* %data to i64*
            %shared = addrspacecast float addrspace(3)* @s to float*
            %address = ptrtoint float* %shared to i64
            store i64 %address, i64* %slot
            %from = bitcast float* %data to float**
            %q = load volatile float*, float** %from
            store float %x, float* %q""",
        ),
        (
            "define internal void @f() {\ncall void @f()\nret void\n}",
            "call void @f()",
        ),
        (
            "define internal void @f() {\nentry:\nbr label %l\nl:\nbr label %l\n}",
            "call void @f()",
        ),
        (
            "define internal void @f(float* noalias %p) {\nret void\n}",
            "br label %l\nl:\ncall void @f(float* %data)\nbr i1 undef, label %l, label %e\ne:",
        ),
        (
            "",
            """br label %l
            l:
            %previous = phi float* [%data, %entry], [%a, %l]
            %a = alloca float
            br i1 undef, label %l, label %e
            e:""",
        ),
        ("", "%p = bitcast float* %data to {i8, i32}*\n%v = load {i8, i32}, {i8, i32}* %p"),
        ("", "%p = alloca [40 x i32]\n%v = load [40 x i32], [40 x i32]* %p"),
    ],
    ids=[
        "padding",
        "alignment",
        "offset",
        "loaded pointer",
        "recursion",
        "loop",
        "noalias",
        "alloca",
        "structure",
        "array",
    ],
)
def test_llvm_7_text_with_a_fault_does_not_pass_through(warm_daemon, declarations, body):
    module = kernels.module(f"{body}\n%y = fadd float %x, %x", declarations=declarations)
    assert ptx_of(warm_daemon, module, emit="ir", arch="sm_80") != module
    warm_daemon.compile(module, arch="sm_80", raw=True).ok()
