"""What the writer makes of LLVM's instructions, constants, attributes and metadata."""

import re

import nvvm_intrinsics
import pytest

READERS = pytest.mark.parametrize("arch", ["sm_90a", "sm_100a"])
SHORT_POINTERS = 'target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-i64:64-i128:128"\n'


def kernel(body="", before="", parameters="", attributes=""):
    return f"""{before}
        define ptx_kernel void @k(ptr %p, i32 %n, float %x {parameters}) {attributes} {{
          {body}
          ret void
        }}"""


def stored(kind, expression, **rest):
    return kernel(f"%r = {expression}\nstore {kind} %r, ptr %p", **rest)


SAYABLE = {
    "new flags": (
        kernel("""%a = or disjoint i32 %n, 1
            %b = zext nneg i32 %a to i64
            %c = trunc nuw i64 %b to i16
            %d = icmp samesign ult i16 %c, 9
            %e = select nnan i1 %d, float %x, float poison
            %f = fpext fast float %e to double
            %g = getelementptr nusw nuw double, ptr %p, i64 %b
            store double %f, ptr %g"""),
        r"cvt.f64.f32",
    ),
    "fneg": (stored("float", "fneg float %x"), r"xor.b32"),
    "freeze": (stored("i32", "freeze i32 %n"), r"st.global.u32"),
    "ptrtoaddr": (stored("i64", "ptrtoaddr ptr %p to i64"), r"st.global.u64"),
    "fast maths": (stored("float", "fmul nnan nsz contract float %x, 0.0"), r"\A(?!(?s:.*)mul\.)"),
    "alignment": (
        kernel("store <4 x i32> splat (i32 7), ptr %p, align 16"),
        r"st.global.v4.u32|st.global.v2.u64",
    ),
    "no alignment": (kernel("store i32 %n, ptr %p, align 1"), r"st.global.u8"),
    "noalias": (
        stored("i32", "load i32, ptr %q", parameters=", ptr noalias readonly captures(none) %q"),
        r"ld.global.nc",
    ),
    "invariant": (
        stored(
            "i32",
            "load i32, ptr addrspace(1) %q, !invariant.load !{}",
            parameters=", ptr addrspace(1) %q",
        ),
        r"ld.global.nc",
    ),
    "volatile": (kernel("%v = load volatile i32, ptr %p, !range !{i32 0, i32 9}"), r"ld.volatile"),
    "loop hint": (
        kernel(
            """br label %loop
            loop:
            %i = phi i32 [0, %0], [%j, %loop]
            store volatile i32 %i, ptr %p
            %j = add i32 %i, 1
            %more = icmp ult i32 %j, 8
            br i1 %more, label %loop, label %end, !llvm.loop !0, !prof !1
            end:""",
            before="""!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}
            !1 = !{!"branch_weights", !"expected", i32 7, i32 1}""",
        ),
        r'pragma "nounroll"',
    ),
    "endless loop": (
        kernel(
            "call void @panic()",
            before="define internal void @panic() nounwind {\n"
            "br label %again\nagain:\nbr label %again\n}",
        ),
        r"(\$\w+):\s+bra\.uni\s+\1;",
    ),
    "vector of pointers": (
        kernel("""%v = getelementptr {i8, i32}, ptr %p,
                <2 x i32> <i32 1, i32 2>, <2 x i32> splat (i32 1)
            %w = shufflevector <2 x ptr> %v, <2 x ptr> poison, <2 x i32> <i32 1, i32 poison>
            %q = extractelement <2 x ptr> %w, i32 0
            store i32 %n, ptr %q"""),
        r"\+20\]",
    ),
    "launch bounds": (
        kernel(attributes='"nvvm.maxntid"="32,4" "nvvm.minctasm"="2" "nvvm.maxclusterrank"="4"'),
        r"(?s)\.maxntid 32, 4.*\.minnctapersm 2.*\.maxclusterrank 4",
    ),
    "exact bounds": (
        kernel(attributes='"nvvm.reqntid"="64" "nvvm.cluster_dim"="2,1,1" "nvvm.maxnreg"="40"'),
        r"(?s)(?=.*\.reqntid 64)(?=.*\.reqnctapercluster 2)(?=.*\.maxnreg 40)",
    ),
    "by value": (
        stored("i8", "load i8, ptr %s", parameters=", ptr byval({i8, i64, i16}) align 32 %s"),
        r"\.param \.align 32 \.b8 k_param_3\[24\]",
    ),
    "over-aligned": (
        kernel(parameters=", {i32, i32} alignstack(16) %s"),
        r"\.param \.align 16 \.b8 k_param_3\[8\]",
    ),
    "grid constant": (
        kernel(
            'call void asm sideeffect "// $0", "l"(ptr %s)',
            parameters=', ptr byval([9 x i32]) align 4 "nvvm.grid_constant" %s',
        ),
        r"cvta\.param",
    ),
    "bits of reals": (
        kernel(
            before="""@t = addrspace(1) global <{float, half, bfloat, i128}>
            <{float 0xFFF4000020000000, half -1.0, bfloat 1.0, i128 18446744073709551618}>"""
        ),
        r"t\[24\] = \{1, 0, 160, 255, 0, 188, 128, 63, 2, 0, 0, 0, 0, 0, 0, 0, 1\b",
    ),
    "address in an initializer": (
        kernel(
            before="""@a = addrspace(1) global {i8, [4 x i32]} zeroinitializer
            @b = addrspace(1) global ptr getelementptr ({i8, [4 x i32]},
                ptr addrspacecast (ptr addrspace(1) @a to ptr), i32 0, i32 1, i32 2)"""
        ),
        r"b = generic\(a\)\+12",
    ),
    "managed": (
        kernel(
            before="""@m = addrspace(1) global i32 0
            !nvvm.annotations = !{!0}
            !0 = !{ptr addrspace(1) @m, !"managed", i32 1}"""
        ),
        r"\.attribute\(\.managed\)",
    ),
    "texture": (
        kernel(
            """%h = call i64 @llvm.nvvm.texsurf.handle.internal(ptr addrspace(1) @image)
            %t = call {i32, i32, i32, i32} @llvm.nvvm.tex.unified.1d.v4s32.s32(i64 %h, i32 %n)
            store {i32, i32, i32, i32} %t, ptr %p""",
            before="""@image = addrspace(1) global i64 0
            !nvvm.annotations = !{!0}
            !0 = !{ptr addrspace(1) @image, !"texture", i32 1}""",
        ),
        r"(?s)\.texref image.*tex\.1d",
    ),
    "short pointers": (
        kernel(
            "store ptr addrspace(3) @s, ptr %p",
            before=SHORT_POINTERS + "@s = external addrspace(3) global [0 x i8]",
        ),
        r"st.global.u32",
    ),
    "alias and odd names": (
        kernel(
            "call fastcc void @other(ptr %p)",
            before="""@"9 lives" = internal global i32 0
            @other = internal alias void (ptr), ptr @"a.b"
            define internal fastcc void @"a.b"(ptr %p) noinline {
              store ptr @"9 lives", ptr %p
              ret void
            }""",
        ),
        r"(?s)_9_lives.*\.func a_b",
    ),
    "absent weak symbol": (
        kernel("store ptr @maybe, ptr %p", before="declare extern_weak void @maybe()"),
        r"\A(?!(?s:.*)maybe)",
    ),
    "call of another type": (
        kernel(
            "call void @f(ptr byval(i64) %p, i8 signext 1)",
            before="define void @f(ptr byval(i64) %p, i32 %i) noinline {\n"
            "store volatile i32 %i, ptr null\nret void\n}",
        ),
        r"\.entry k",
    ),
    "vector of one half": (
        kernel("""%v = load <1 x half>, ptr %p
            call void asm sideeffect "st.b16 [$0], $1;", "l,h"(ptr %p, <1 x half> %v)"""),
        r"st\.b16",
    ),
    "named barrier": (
        kernel("call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 %n)"),
        r"bar\.sync\s+%r",
    ),
    "reflection by flag": (
        stored(
            "i32",
            "call i32 @__nvvm_reflect(ptr @s)",
            before="""@s = private constant [11 x i8] c"__CUDA_FTZ\\00"
            declare i32 @__nvvm_reflect(ptr)
            !llvm.module.flags = !{!0}
            !0 = !{i32 4, !"nvvm-reflect-ftz", i32 1}""",
        ),
        r"mov.[ub]32\s+%r\d+, 1;",
    ),
}

UNSAYABLE = {
    "fp128": stored("fp128", "load volatile fp128, ptr %p"),
    "address space 7": kernel(
        "store i32 1, ptr addrspace(7) %q", parameters=", ptr addrspace(7) %q"
    ),
    "llvm.stacksave": kernel("""%s = call ptr @llvm.stacksave()
        %a = alloca i8, i32 %n
        store volatile ptr %a, ptr %p
        call void @llvm.stackrestore(ptr %s)"""),
    "data layout": stored(
        "ptr addrspace(5)", "addrspacecast ptr %p to ptr addrspace(5)", before=SHORT_POINTERS
    ),
    "nvvm.blocksareclusters": kernel(
        attributes='"nvvm.blocksareclusters" "nvvm.reqntid"="32" "nvvm.cluster_dim"="2"'
    ),
}


@READERS
@pytest.mark.parametrize("name", SAYABLE)
def test_libnvvm_gets_the_meaning(warm_daemon, name, arch):
    module, pattern = SAYABLE[name]
    reply = warm_daemon.compile(module, arch=arch, backend="nvvm").ok()
    assert re.search(pattern, reply.output.decode())
    assert not reply.log
    warm_daemon.compile(module, arch=arch, backend="nvvm", emit="cubin").ok()


@pytest.mark.parametrize("cause", UNSAYABLE)
def test_what_the_dialect_cannot_say_goes_to_llvm_unless_forbidden(warm_daemon, cause):
    reply = warm_daemon.compile(UNSAYABLE[cause], arch="sm_90", emit="cubin").ok()
    assert reply["backend"] == "llvm"
    assert cause in reply["backend_reason"]

    reply = warm_daemon.compile(UNSAYABLE[cause], arch="sm_90", backend="nvvm")
    assert reply.status == "compile_error"
    assert cause in reply.message


@pytest.mark.parametrize(
    ("arch", "options", "backend"),
    [
        ("sm_80", [], "nvvm"),
        ("sm_80", ["-ftz=0"], "llvm"),
        ("sm_80", ["-ftz=1"], "nvvm"),
        ("sm_100", [], "nvvm"),
    ],
)
def test_a_function_that_flushes_denormals_does(warm_daemon, arch, options, backend):
    attribute = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'
    module = stored("float", "fmul float %x, %x", attributes=attribute)
    reply = warm_daemon.compile(module, arch=arch, nvvm_options=options).ok()
    assert reply["backend"] == backend
    assert b".ftz.f32" in reply.output


def test_a_scope_declared_in_a_loop_is_not_promised_for_the_whole_loop(warm_daemon):
    def written(before_declaration="", after=""):
        body = f"""{before_declaration}
            call void @llvm.experimental.noalias.scope.decl(metadata !2)
            store i32 1, ptr %p, !alias.scope !2
            {after}"""
        scopes = "!0 = distinct !{!0}\n!1 = distinct !{!1, !0}\n!2 = !{!1}"
        return warm_daemon.compile(kernel(body, scopes), emit="ir").ok().output

    assert b"!alias.scope" in written()
    assert b"!alias.scope" not in written(
        "br label %inner\ninner:",
        "%again = load volatile i1, ptr %p\nbr i1 %again, label %inner, label %done\ndone:",
    )


@pytest.mark.parametrize(("arch", "backend"), [("sm_100", "nvvm"), ("sm_80", "llvm")])
@pytest.mark.parametrize(
    ("name", "arguments", "modes"),
    [
        ("shfl.sync.i32", "i32 %n, i32 1, i32 31", ["idx", "up", "down", "bfly"]),
        ("vote.sync", "i1 %odd", ["all", "any", "uni", "ballot"]),
    ],
)
def test_a_warp_mode_may_become_constant_by_inlining(
    warm_daemon, arch, backend, name, arguments, modes
):
    types = ", ".join(argument.split()[0] for argument in arguments.split(", "))
    wrapper = f"""declare {{i32, i1}} @llvm.nvvm.{name}(i32, i32, {types})
        define internal {{i32, i1}} @wrapper(i32 %mode, i32 %n) {{
          %odd = trunc i32 %n to i1
          %r = call {{i32, i1}} @llvm.nvvm.{name}(i32 -1, i32 %mode, {arguments})
          ret {{i32, i1}} %r
        }}"""
    for number, mode in enumerate(modes):
        use = f"call {{i32, i1}} @wrapper(i32 {number}, i32 %n)"
        module = stored("{i32, i1}", use, before=wrapper)
        ptx = warm_daemon.compile(module, arch=arch, backend=backend).ok().output.decode()
        assert re.findall(r"(?:shfl|vote)\.sync\.(\w+)", ptx) == [mode]


def test_an_intrinsic_that_the_architecture_lacks_is_named(warm_daemon):
    reply = warm_daemon.compile(kernel("call void @llvm.nvvm.wgmma.fence.sync.aligned()"))
    assert reply.status == "compile_error"
    assert "llvm.nvvm.wgmma.fence" in reply.message


@READERS
def test_intrinsics_give_the_instructions_that_llvm_selects(warm_daemon, arch):
    """One of each family; NVVMD_ALL_INTRINSICS=1 takes them all, in some minutes."""
    compared = 0
    for name in nvvm_intrinsics.sample():
        module = nvvm_intrinsics.kernel(name)
        theirs = warm_daemon.compile(module, arch=arch, backend="llvm")
        ours = warm_daemon.compile(module, arch=arch)
        assert ours.status == theirs.status, name
        if ours.status == "ok" and ours["backend"] == "nvvm":
            assert nvvm_intrinsics.instructions(ours.output) == nvvm_intrinsics.instructions(
                theirs.output
            ), name
            compared += 1
        elif ours.status == "ok":
            assert "cannot take" in ours["backend_reason"], name
    assert compared > 80


@READERS
def test_only_functions_that_call_each_other_are_kept_out_of_line(warm_daemon, arch):
    """libNVVM's inliner does not finish on the cycles of Zig's panic handlers."""
    calls = {
        "above": ["@ping", "@writer"],
        "ping": ["@pong"],
        "pong": ["@ping", "@below"],
        "writer": ["%p"],
        "drain": ["@writer"],
        "below": ["@below"],
    }
    functions = "".join(
        f"define void @{name}(ptr %p) {{\n"
        + "".join(f"call void {callee}(ptr @drain)\n" for callee in callees)
        + "ret void\n}\n"
        for name, callees in calls.items()
    )
    module = kernel("call void @above(ptr %p)", before=functions)
    text = warm_daemon.compile(module, arch=arch, emit="ir").ok().output.decode()
    marked = re.findall(r"define .*@([a-z]+).* noinline", text)
    assert sorted(marked) == ["drain", "ping", "pong", "writer"]


@READERS
@pytest.mark.parametrize("tag", ["union", "class"])
def test_a_type_needs_no_file(warm_daemon, arch, tag):
    """Zig's unions have none."""
    described = f"""
        !llvm.dbg.cu = !{{!0}}
        !llvm.module.flags = !{{!1}}
        !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !2, emissionKind: FullDebug)
        !1 = !{{i32 2, !"Debug Info Version", i32 3}}
        !2 = !DIFile(filename: "k.zig", directory: "/")
        !3 = distinct !DISubprogram(name: "k", file: !2, line: 1, unit: !0,
            type: !DISubroutineType(types: !{{null, !4}}), spFlags: DISPFlagDefinition)
        !4 = !DICompositeType(tag: DW_TAG_{tag}_type, name: "Payload", size: 64, elements: !{{}})
        !5 = !DILocation(line: 2, scope: !3)"""
    module = kernel("store i32 %n, ptr %p, !dbg !5", described, attributes="!dbg !3")
    options = {"backend": "nvvm", "nvvm_options": ["-g", "-opt=0"]}
    assert b"Payload" in warm_daemon.compile(module, arch=arch, emit="ir", **options).ok().output
    warm_daemon.compile(module, arch=arch, emit="cubin", **options).ok()
