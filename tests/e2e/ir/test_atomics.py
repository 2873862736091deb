"""Atomics keep their ordering, scope and space in the PTX of both back ends."""

import itertools
import re

import pytest

from harness import clang

ROUTES = list(itertools.product(["nvvm", "llvm"], ["sm_80", "sm_100"]))
SCOPES = {"block": "cta", "cluster": "cluster", "device": "gpu", "": "sys", "agent": "sys"}
SEMANTICS = {"monotonic": "relaxed", "acquire": "acquire", "release": "release"}
SEMANTICS |= {"acq_rel": "acq_rel", "unordered": "relaxed"}
EVERY_ORDERING = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"]
NVVM_IR = "!nvvmir.version = !{!0}\n!0 = !{i32 2, i32 0}\n"

# The instruction with a place for its scope and ordering, the orderings, and its PTX.
ACCESSES = [
    ("load atomic i32, ptr %p {}, align 4", ["unordered", "acquire", "seq_cst"], "ld{}.b32"),
    ("store atomic i8 1, ptr %p {}, align 1", ["monotonic", "release", "seq_cst"], "st{}.b8"),
    ("atomicrmw add ptr %p, i64 1 {}", EVERY_ORDERING, "atom{}.add.u64"),
    ("atomicrmw fadd ptr %p, half 1.0 {}", ["monotonic", "acq_rel"], "atom{}.add.noftz.f16"),
    ("cmpxchg ptr %p, i32 0, i32 1 {} monotonic", EVERY_ORDERING, "atom{}.cas.b32"),
]


def kernels(bodies, parameter="ptr %p"):
    return "".join(
        f"define ptx_kernel void @k{i}({parameter}) {{\n{body}\nret void\n}}\n"
        for i, body in enumerate(bodies)
    )


def synchronisation(daemon, ir, **meta):
    """The atomic instructions and fences of each kernel, in order. The PTX must assemble."""
    ptx = daemon.compile(ir, **meta).ok().output.decode()
    daemon.compile(ir, emit="cubin", ptxas_options=["-O0"], **meta).ok()
    pattern = r"\b(?:atom|red|fence|membar|(?:ld|st)(?=\.(?:relaxed|acq|rel|volatile)))\.[\w.:]+"
    found = {text.split("(")[0]: re.findall(pattern, text) for text in ptx.split(".entry ")[1:]}
    return [found[name] for name in sorted(found, key=lambda name: (len(name), name))]


def spelled_out(instruction):
    """PTX's defaults are relaxed and gpu."""
    if not instruction.startswith("atom"):
        return instruction
    words = instruction.split(".")[1:]
    ordering = words.pop(0) if words[0] in SEMANTICS.values() else "relaxed"
    scope = words.pop(0) if words[0] in SCOPES.values() else "gpu"
    return ".".join(["atom", ordering, scope, *words])


@pytest.mark.parametrize(("backend", "arch"), ROUTES)
def test_every_ordering_and_scope_is_kept(warm_daemon, backend, arch):
    bodies, expected = [], []
    for name, scope in SCOPES.items():
        scope = "gpu" if scope == "cluster" and arch == "sm_80" else scope
        for template, orderings, ptx in ACCESSES:
            for ordering in orderings:
                bodies.append(template.format(f'syncscope("{name}") {ordering}'))
                after_fence = "relaxed" if ptx.startswith("st") else "acquire"
                access = ptx.format(f".{SEMANTICS.get(ordering, after_fence)}.{scope}.global")
                expected.append([f"fence.sc.{scope}"] * (ordering == "seq_cst") + [access])
        for ordering in EVERY_ORDERING[1:]:
            bodies.append(f'fence syncscope("{name}") {ordering}')
            expected.append([f"fence.{'sc' if ordering == 'seq_cst' else 'acq_rel'}.{scope}"])
    found = synchronisation(warm_daemon, kernels(bodies), backend=backend, arch=arch)
    found = [list(map(spelled_out, instructions)) for instructions in found]
    assert dict(zip(bodies, found, strict=True)) == dict(zip(bodies, expected, strict=True))


@pytest.mark.parametrize(("backend", "arch"), ROUTES)
def test_spaces_loops_and_special_orderings(warm_daemon, backend, arch):
    shared = "%s = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @shared to ptr), i32 1\n"
    table = {
        shared + "atomicrmw add ptr %s, i32 1 monotonic": ["atom.shared.add.u32"],
        shared + "atomicrmw umax ptr %s, i32 1 acquire": ["atom.acquire.gpu.shared.max.u32"],
        "%q = load ptr, ptr %p\natomicrmw or ptr %q, i32 1 release": ["atom.release.sys.or.b32"],
        "%l = alloca i32\natomicrmw add ptr %l, i32 1 seq_cst": [],
        "cmpxchg ptr %p, i16 0, i16 1 release acquire": ["atom.acq_rel.sys.global.cas.b16"],
        'fence syncscope("singlethread") seq_cst': [],
        'atomicrmw nand ptr %p, i8 1 syncscope("block") seq_cst': [
            "ld.relaxed.cta.global.b32",
            "fence.sc.cta",
            "atom.acquire.cta.global.cas.b32",
        ],
    }
    ir = "@shared = internal addrspace(3) global [2 x i32] undef\n" + kernels(table)
    found = synchronisation(warm_daemon, ir, backend=backend, arch=arch)
    assert dict(zip(table, found, strict=True)) == table


@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_clangs_cuda_mode_is_relaxed_module_by_module(warm_daemon, backend):
    cuda = clang('extern "C" __global__ void c(int *p) { __nvvm_atom_add_gen_i(p, 1); }')
    other = kernels(["atomicrmw add ptr %p, i32 1 seq_cst"])
    relaxed = ["atom.global.add.u32"]
    ordered = ["fence.sc.sys", "atom.acquire.sys.global.add.u32"]

    for atomics, expected in {
        "auto": [relaxed, ordered],
        "strict": [ordered, ordered],
        "relaxed": [relaxed, relaxed],
    }.items():
        reply = warm_daemon.compile(cuda, other, backend=backend, atomics=atomics).ok()
        entries = sorted(reply.output.decode().split(".entry ")[1:])
        assert [re.findall(r"\b(?:atom|fence)\.[\w.]+", text) for text in entries] == expected
        assert reply.get("relaxed_atomics", False) == (atomics != "strict")
    assert not warm_daemon.compile(other, backend=backend).ok().get("relaxed_atomics")


def test_nvvm_irs_own_atomics_stay_as_libnvvm_compiles_them(warm_daemon):
    body = """atomicrmw add i32* %p, i32 1 monotonic
        %f = bitcast i32* %p to float*
        call float @llvm.nvvm.atomic.load.add.f32.p0f32(float* %f, float 1.0)"""
    declaration = "declare float @llvm.nvvm.atomic.load.add.f32.p0f32(float*, float)\n"
    ir = NVVM_IR + declaration + kernels([body], "i32* %p")
    assert synchronisation(warm_daemon, ir) == [["atom.global.add.u32", "atom.global.add.f32"]]
    assert synchronisation(warm_daemon, ir, atomics="strict") == [
        ["atom.relaxed.sys.global.add.u32", "atom.global.add.f32"]
    ]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("atomicrmw add ptr %p, i128 1 monotonic", "sm_80 has no such atomic.*needs sm_90"),
        ("load atomic i32, ptr %p acquire, align 2", "4 bytes must be aligned"),
        ("load atomic i256, ptr %p acquire, align 32", "256 bits"),
        ("atomicrmw or ptr addrspace(4) null, i32 1 monotonic", "constant memory"),
    ],
)
def test_what_no_gpu_can_do_is_named(warm_daemon, body, complaint):
    reply = warm_daemon.compile(kernels([body]))
    assert reply.status == "compile_error"
    assert re.search(complaint, reply.message)
