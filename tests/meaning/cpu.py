"""
Runs a module's kernels on the CPU through LLVM's JIT. What only a GPU has gets a stand-in: libm for
libdevice, an instruction for each piece of inline PTX, and runtime.c for the rest.
"""

import re
from pathlib import Path

from harness import BUILD, run

from .case import ROWS, SIZE

RUNTIME = BUILD / "tests/cpu-runtime.so"
PRELUDE = """
declare void @run_kernel(ptr, i32, i64)
declare i32 @current_row()
declare i1 @is_on_stack(ptr)
define i16 @bfloat_bits(bfloat %value) {
  %bits = bitcast bfloat %value to i16
  ret i16 %bits
}
define i32 @last_active(<4 x i32> %lanes, <4 x i1> %mask, i32 %otherwise) {
  %bits = bitcast <4 x i1> %mask to i4
  %idle = call i4 @llvm.ctlz(i4 %bits, i1 false)
  %last = sub i4 3, %idle
  %lane = extractelement <4 x i32> %lanes, i4 %last
  %none = icmp eq i4 %bits, 0
  %result = select i1 %none, i32 %otherwise, i32 %lane
  ret i32 %result
}
"""
EDITS = [
    (r"^(target |!nvvm\.annotations|declare .*@llvm\.nvvm\.).*", ""),
    (r"ptx_kernel |syncscope\(\S+\)| addrspace\(1\)", ""),
    (r"\baddrspacecast\b", "bitcast"),
    (r'"target-(cpu|features)"="[^"]*"', '"gpu"'),
    (r"@llvm\.nvvm\.read\.ptx\.sreg\.tid\.x", "@current_row"),
    (r"@llvm\.nvvm\.isspacep\.local", "@is_on_stack"),
    (r"call (\w+) @llvm\.nvvm\.(add|mul)\.rn\.[fd]\((\w+ \S+), \w+ (\S+)\)", r"f\2 \3, \4"),
    (r"@__nv_powif\b", "@__powisf2"),
    (r"@__nv_powi\b", "@__powidf2"),
    (r"@__nv_", "@"),
    # LLVM's x86 back end cannot select it for a vector of half, and its cases have an oracle.
    (r"call +(.+) @llvm\.canonicalize\((.*)\)", r"bitcast \2 to \1"),
    # Without AVX-512 it never finishes this one.
    (r"@llvm\.experimental\.vector\.extract\.last\.active\(", "@last_active("),
    # LLVM's x86 back end can lose a bfloat's sign when it sees that no other bit is used.
    (r"bitcast (bfloat %\w+) to i16", r"call i16 @bfloat_bits(\1)"),
]
INLINE_PTX = re.compile(
    r'call (\{.*?\}|\w+) asm (?:sideeffect )?"(.*?)", ".*?"\((.*)\)(?=[^()]*$)', re.MULTILINE
)
ATOMIC_OPERATIONS = {
    "exch": "xchg",
    "max.u": "umax",
    "min.u": "umin",
    "inc": "uinc_wrap",
    "dec": "udec_wrap",
}
PTX_REALS = {
    "f16": "half",
    "bf16": "bfloat",
    "f32": "float",
    "f64": "double",
    "f16x2": "<2 x half>",
    "bf16x2": "<2 x bfloat>",
}


def memory_stand_in(words, bits):
    """Works on %p0, the address, and on %x1 and %x2, and leaves %old."""
    whole = f"i{bits}"
    if words[0] == "ld":
        return f"%old = load {whole}, ptr %p0"
    if words[0] == "st":
        return f"store {whole} %x1, ptr %p0"
    name = words[-3] if words[-2] == "noftz" else words[-2]
    if name == "cas":
        return f"""%pair = cmpxchg ptr %p0, {whole} %x1, {whole} %x2 monotonic monotonic
            %old = extractvalue {{{whole}, i1}} %pair, 0"""
    name = ATOMIC_OPERATIONS.get(f"{name}.{words[-1][0]}", ATOMIC_OPERATIONS.get(name, name))
    kind = PTX_REALS.get(words[-1], whole)
    return f"""%operand = bitcast {whole} %x1 to {kind}
        %typed = atomicrmw {"f" * (kind != whole)}{name} ptr %p0, {kind} %operand monotonic
        %old = bitcast {kind} %typed to {whole}"""


def access_stand_in(words, result, types):
    """Fits the registers to the access: 8 bits come in 16, and 128 in two halves."""
    bits = 32 if words[-1].endswith("x2") else int(re.search(r"\d+", words[-1])[0])
    lines = []
    for i in range(1, len(types) if bits < 128 else len(types) // 2 + 1):
        if bits < 128:
            lines.append(
                f"%x{i} = {'trunc' if bits == 8 else 'bitcast'} {types[i]} %p{i} to i{bits}"
            )
        else:
            lines.append(f"""%low{i} = insertelement <2 x i64> poison, i64 %p{2 * i - 1}, i32 0
                %both{i} = insertelement <2 x i64> %low{i}, i64 %p{2 * i}, i32 1
                %x{i} = bitcast <2 x i64> %both{i} to i128""")
    lines.append(memory_stand_in(words, bits))
    if result != "void":
        lines.append(f"""%room = alloca i128
            store i128 0, ptr %room
            store i{bits} %old, ptr %room
            %r = load {result}, ptr %room""")
    return "\n".join(lines)


def stand_in(text, result, types):
    if not text or text.startswith(("fence", "membar")):
        return ""
    if access := re.search(r"\b(ld|st|atom)\.\S+", text):
        return access_stand_in(access[0].split("."), result, types)
    if logic := re.match(r"(and|xor)\.b\d+ \$0, \$1, 0x(\w+)", text):
        return f"%r = {logic[1]} {result} %p0, {int(logic[2], 16)}"
    if text.startswith(("add.rn.f32", "add.rn.f64")):
        return f"%r = fadd {result} %p0, -0.0"
    if short := re.match(r"(add|sub|mul)\.rn\.(\w+)", text):
        kind = PTX_REALS[short[2]]
        operands = "".join(f"%x{i} = bitcast {result} %p{i} to {kind}\n" for i in range(2))
        return f"{operands}%b = f{short[1]} {kind} %x0, %x1\n%r = bitcast {kind} %b to {result}"
    if text.startswith("mov"):
        return f"%r = bitcast {result} %p0 to {result}"
    return {
        "min.NaN.f32": "%r = call float @llvm.minimum.f32(float %p0, float %p1)",
        "max.NaN.f32": "%r = call float @llvm.maximum.f32(float %p0, float %p1)",
        "cvt.rn.bf16.f32": "%b = fptrunc float %p0 to bfloat\n%r = bitcast bfloat %b to i16",
        "fma.rn.bf16": "".join(f"%x{i} = bitcast i16 %p{i} to bfloat\n" for i in range(3))
        + "%b = call bfloat @llvm.fma(bfloat %x0, bfloat %x1, bfloat %x2)\n"
        + "%r = bitcast bfloat %b to i16",
    }[text.split()[0]]


def for_cpu(ir):
    functions = {}

    def replace_ptx(match):
        result, text, arguments = match.groups()
        types = [argument.split()[0] for argument in arguments.split(",") if argument]
        types = ["ptr" if kind.endswith("*") else kind for kind in types]
        name = f"@ptx{len(functions)}"
        parameters = ", ".join(f"{kind} %p{i}" for i, kind in enumerate(types))
        ending = "ret void" if result == "void" else f"ret {result} %r"
        body = stand_in(text, result, types)
        name = functions.setdefault(f"({parameters}) {{\n{body}\n{ending}\n}}", (result, name))[1]
        return f"call {result} {name}({arguments})"

    for pattern, replacement in EDITS:
        ir = re.sub(pattern, replacement, ir, flags=re.MULTILINE)
    ir = INLINE_PTX.sub(replace_ptx, ir)
    definitions = [f"define {result} {name}{rest}" for rest, (result, name) in functions.items()]
    return "\n".join([ir, *definitions])


def run_on_cpu(ir, inputs, folder):
    """Runs k0 on the first input, k1 on the second and so on. Returns their outputs."""
    calls = "".join(
        f"call void @run_kernel(ptr @k{i}, i32 {ROWS}, i64 {SIZE})\n" for i in range(len(inputs))
    )
    path = Path(folder, "cpu.ll")
    path.write_text(f"{for_cpu(ir)}{PRELUDE}define i32 @main() {{\n{calls}ret i32 0\n}}")
    # The same code on every host: newer CPUs' own conversions to bfloat flush denormals.
    options = ["-O0", "-mcpu=x86-64-v3", f"--dlopen={RUNTIME}"]
    output = run("lli-22", *options, path, input=b"".join(inputs), text=False).stdout
    assert len(output) == SIZE * len(inputs)
    return [output[at : at + SIZE] for at in range(0, len(output), SIZE)]
