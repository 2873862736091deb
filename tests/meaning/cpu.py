"""The reference: runs a module's kernels on the CPU through LLVM's JIT, with runtime.c."""

import io
import re
import tempfile

from harness import BUILD, run

from .builder import bytes_literal

RUNTIME = BUILD / "tests/cpu-runtime.so"
PRELUDE = """
declare void @run_kernel(ptr, i32, i64, i64)
declare i32 @current_row()
declare void @count_branch()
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
    (r"ptx_kernel |syncscope\(\S+\)| addrspace\(\d\)", ""),
    (r"\baddrspacecast\b", "bitcast"),
    (r'"target-(cpu|features)"="[^"]*"', '"gpu"'),
    (r"@llvm\.nvvm\.read\.ptx\.sreg\.tid\.x", "@current_row"),
    (r"^ *br ", "call void @count_branch()\nbr "),
    # LLVM's x86 back end cannot select it for a vector of half, and its cases have an oracle.
    (r"call +(.+) @llvm\.canonicalize\((.*)\)", r"bitcast \2 to \1"),
    # Without AVX-512 it never finishes this one.
    (r"@llvm\.experimental\.vector\.extract\.last\.active\(", "@last_active("),
    # LLVM's x86 back end can lose a bfloat's sign when it sees that no other bit is used, and
    # gives each lane of a vector all of its bits.
    (
        r"%([\w.]+) = bitcast (bfloat %[\w.]+) to ",
        r"%bits.\1 = call i16 @bfloat_bits(\2)\n%\1 = bitcast i16 %bits.\1 to ",
    ),
]
# The same code on every host: newer CPUs' own conversions to bfloat flush denormals.
JIT = ["lli-22", "-O0", "-mcpu=x86-64-v3", f"--dlopen={RUNTIME}"]


class CpuError(Exception):
    """LLVM's x86 back end gave up or never finished, or the program crashed."""


def launcher(i, case):
    """A function that calls kernel `i` with the case's parameters."""
    variables, lines, arguments = [], [], ["ptr %input", "ptr %output"]
    for n, (declaration, data) in enumerate(case.parameters):
        name = f"@parameter{i}.{n}"
        variables.append(f"{name} = constant {bytes_literal(data)}, align 256")
        if "byval" not in declaration:
            lines.append(f"%p{n} = load {declaration}, ptr {name}")
            name = f"%p{n}"
        arguments.append(f"{declaration} {name}")
    header = f"define void @launch{i}(ptr %input, ptr %output) {{"
    call = f"call void @k{i}({', '.join(arguments)})"
    return "\n".join([*variables, header, *lines, call, "ret void\n}"])


def for_cpu(ir, cases):
    for pattern, replacement in EDITS:
        ir = re.sub(pattern, replacement, ir, flags=re.MULTILINE)
    calls = [
        f"call void @run_kernel(ptr @launch{i}, i32 {case.threads}, "
        f"i64 {len(case.input)}, i64 {case.output_size})"
        for i, case in enumerate(cases)
    ]
    launchers = [launcher(i, case) for i, case in enumerate(cases)]
    return "\n".join([ir, PRELUDE, *launchers, "define i32 @main() {", *calls, "ret i32 0\n}"])


def run_on_cpu(ir, cases, seconds=20):
    """
    Runs k0 for the first case, k1 for the second and so on, and returns their outputs. That of a
    kernel which runs for too long is None.
    """
    with tempfile.NamedTemporaryFile("w", suffix=".ll") as file:
        file.write(for_cpu(ir, cases))
        file.flush()
        inputs = b"".join(case.input for case in cases)
        command = ["prlimit", f"--cpu={seconds}", "--core=0", *JIT, file.name]
        result = run(*command, input=inputs, text=False, status=None, timeout=None)
    if result.returncode:
        raise CpuError(f"status {result.returncode}: {result.stderr.decode()[:500]}")
    stream = io.BytesIO(result.stdout)
    return [stream.read(case.output_size) if ord(stream.read(1)) else None for case in cases]
