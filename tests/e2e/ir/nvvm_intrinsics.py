"""A kernel for each of LLVM's llvm.nvvm.* intrinsics, from LLVM's own list of them."""

import ctypes
import os
import re
import subprocess
from functools import cache

# These take a symbol or a string, exist only inside the back end, or are folded by it.
NOT_GENERATED = re.compile(r"llvm\.nvvm\.(texsurf|reflect|compiler|internal|move|ldu|.*\.w$)")
# What moves operands to and from the intrinsic.
PLUMBING = re.compile(
    r"(ld|st)\.(param|volatile)|mov\.|cvta|ret|(add|and|setp\.\w+|selp)\.[bsu]\d+$"
)

POINTER, UNSIGNED, SIZE = ctypes.c_void_p, ctypes.c_uint, ctypes.c_size_t


@cache
def llvm():
    folder = subprocess.check_output(["llvm-config-22", "--libdir"], text=True).strip()
    return ctypes.CDLL(f"{folder}/libLLVM.so")


def call(name, result, *arguments):
    function = getattr(llvm(), f"LLVM{name}")
    function.restype = result
    answer = function(*arguments)
    return POINTER(answer) if result is POINTER else answer


def names():
    """The identifiers of a target's intrinsics are consecutive, and sorted by name."""
    first = b"llvm.nvvm.activemask"
    number = call("LookupIntrinsicID", UNSIGNED, first, SIZE(len(first)))
    while True:
        size = ctypes.byref(SIZE())
        name = call("IntrinsicCopyOverloadedName", ctypes.c_char_p, number, None, SIZE(0), size)
        if not name.startswith(b"llvm.nvvm."):
            return
        if not NOT_GENERATED.match(name.decode()):
            yield name.decode()
        number += 1


def sample():
    families = {name.split(".")[2]: name for name in reversed(list(names()))}
    return names() if os.environ.get("NVVMD_ALL_INTRINSICS") else sorted(families.values())


def declaration(name):
    """The result type, the full name and the parameters, as in ("i32", "immarg")."""
    context = call("ContextCreate", POINTER)
    module = call("ModuleCreateWithNameInContext", POINTER, b"", context)
    number = call("LookupIntrinsicID", UNSIGNED, name.encode(), SIZE(len(name)))
    i32, f32 = (call(f"{kind}TypeInContext", POINTER, context) for kind in ("Int32", "Float"))
    generic, shared = (call("PointerTypeInContext", POINTER, context, space) for space in (0, 3))
    if not call("IntrinsicIsOverloaded", ctypes.c_int, number):
        types = []
    elif ".atomic." in name:
        types = [f32 if ".gen.f." in name else i32, generic]
    elif re.search(r"\.(ex2|fabs)", name):
        types = [f32]
    elif re.search(r"\.(flo|fsh[lr])\.", name):
        types = [i32]
    else:
        types = [generic if "prefetch" in name else shared]
    array = (POINTER * len(types))(*types)
    function = call("GetIntrinsicDeclaration", POINTER, module, number, array, SIZE(len(types)))
    text = call("PrintValueToString", ctypes.c_char_p, function).decode()
    call("ContextDispose", None, context)
    result, name, parameters = re.search(r"declare (.*?) @([\w.]+)\((.*)\)", text).groups()
    return result, name, re.findall(r"(?:\([^)]*\)|[^,])+", parameters)


def type_in(text):
    return re.search(
        r"\{.*\}|<.*>|ptr( addrspace\(\d+\))?|\b(i\d+|b?float|half|double)\b(?! -?\d)", text
    )[0]


def kernel(name):
    result, name, parameters = declaration(name)
    result = "void" if result == "void" else type_in(result)
    lines, arguments = [], []
    for i, parameter in enumerate(parameters):
        kind = type_in(parameter)
        if "immarg" in parameter:
            least = re.search(r"range\(i\d+ (\d+)", parameter)
            usual = 128 if re.search("proxy.tensormap|setmaxnreg", name) else 0
            arguments.append(f"{kind} {least[1] if least else usual}")
        elif kind == "ptr":  # libNVVM takes a pointer that was in global memory to point there
            lines.append(f'%a{i} = call ptr asm sideeffect "mov.u64 $0, 0;", "=l"()')
            arguments.append(f"ptr %a{i}")
        else:
            lines.append(f"%a{i} = load volatile {kind}, ptr addrspace(1) %p")
            arguments.append(f"{kind} %a{i}")
    use = f"call {result} @{name}({', '.join(arguments)})"
    lines.append(use if result == "void" else f"%r = {use}")
    if result != "void":
        lines.append(f"store volatile {result} %r, ptr addrspace(1) %p")
    body = "\n".join(lines)
    return f"define ptx_kernel void @k(ptr addrspace(1) %p) {{\n{body}\nret void\n}}\n"


def instructions(ptx):
    """The opcodes that are not plumbing, and the special registers that are read."""
    body = re.sub(r"//.*", "", ptx.decode().split(".entry")[1].split("{", 1)[1])
    opcodes = re.findall(r"(?:^|[;{])\s*([a-z][\w.:]*)(?=[\s;])", body, re.MULTILINE)
    registers = re.findall(r"%(?!(?:[rfph]|rs|rd|rq|fd|hh|temp)\d*\b)[a-z][\w.]+", body)
    return {name for name in opcodes + registers if not PLUMBING.match(name)}
