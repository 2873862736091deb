"""Host objects and their headers, linked with a recording libcudart and with the real one."""

import re
import shutil
import struct

import pytest

from harness import ROOT, clang, cuda_tool, kernels, run
from harness.examples import cudart_flags

SOURCES = ROOT / "tests/sources"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
ONE = "(dim3){1, 1, 1}, (dim3){1, 1, 1}, 0, 0"
PTX = ".version 8.0\n.target sm_80\n.address_size 64\n"

# The parameters of module.cu's kernels, with x for padding, whose bytes mean nothing.
PARAMETERS = {
    "mixed": ["c", "c7xd3i4x", "H", "h14x4fQ8x", "?", "Q", "q", "f", "d"],
    "_Z4fillIdEvPT_S0_": ["Q", "d"],
}

# What main() does in module.cu.
LAUNCHES = """
    mixed_arg1 tone = {'t', 2.2, {10, 20, 30}};
    mixed_arg3 nested = {.f0 = -5, .f2 = {1, 2, 3, 4}, .f3 = (void *)0x5000};
    float values[4] = {0};

    mixed_launch((dim3){1, 2, 3}, (dim3){4, 5, 6}, 78, (cudaStream_t)0x90,
                 'c', tone, 65535, nested, true, (void *)0x1000, -(1L << 40), 0.5f, 1e100);
    plain_launch((dim3){7, 1, 1}, (dim3){8, 1, 1}, 0, 0);
    _Z4fillIdEvPT_S0__launch((dim3){9, 1, 1}, (dim3){10, 1, 1}, 0, 0, (void *)0x2000, 0.25);
    cudaMemcpyToSymbol(weights_symbol, values, sizeof weights_symbol, 0, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(table_symbol, values, sizeof table_symbol[0], 10, cudaMemcpyHostToDevice);
    *shared_total_managed() = 1;
    return *shared_total_managed() - 1;
"""


def ir(text):
    return f'target triple = "nvptx64-nvidia-cuda"\n{text}\n'


@pytest.fixture(scope="module")
def recorder(tmp_path_factory):
    path = tmp_path_factory.mktemp("recorder") / "recorder.o"
    run("cc", "-c", "-fPIC", ROOT / "tests/programs/recorder.c", "-o", path)
    return path


@pytest.fixture(scope="module")
def module():
    return [clang(SOURCES / "module.cu"), SOURCES / "managed.ll"]


class Project:
    """A folder with objects from nvvmd and a main.c that includes their headers."""

    def __init__(self, daemon, folder, toolkit, recorder):
        self.daemon, self.folder, self.toolkit, self.recorder = daemon, folder, toolkit, recorder
        self.objects = []
        self.program = folder / "program"

    def add(self, *inputs, **meta):
        reply = self.daemon.compile(*inputs, emit="object", header=True, **meta).ok()
        self.objects.append(path := self.folder / f"module{len(self.objects)}.o")
        path.write_bytes(reply.output)
        path.with_suffix(".h").write_bytes(reply.header)
        return reply.header.decode()

    def write_main(self, body, before=""):
        includes = "".join(f'#include "{path.stem}.h"\n' for path in self.objects * 2)
        (main := self.folder / "main.c").write_text(
            f"{includes}{before}\nint main(void) {{\n{body}\n}}\n"
        )
        return ["-isystem", self.toolkit / "include", main]

    def link(self, body, *rest, before=""):
        main = self.write_main(body, before)
        run("cc", "-std=c99", *STRICT, *main, *rest, "-Wl,--fatal-warnings", "-o", self.program)

    def record(self, body, before=""):
        self.link(body, *self.objects, self.recorder, before=before)
        return calls(self.program)


@pytest.fixture
def project(warm_daemon, folder, toolkit, recorder):
    return Project(warm_daemon, folder, toolkit, recorder)


def calls(program, parameters=PARAMETERS):
    """The recorded calls as tuples, with the arguments of launches decoded."""
    sizes = {
        f"SIZES_{name}": " ".join(str(struct.calcsize(f"<{form}")) for form in forms)
        for name, forms in parameters.items()
    }
    result = []
    for words in map(str.split, run(program, env=sizes).stdout.splitlines()):
        if words[0] == "launch":
            forms = zip(parameters.get(words[2], []), words[7:], strict=True)
            words[7:] = [struct.unpack(f"<{form}", bytes.fromhex(text)) for form, text in forms]
        result.append(tuple(words))
    return result


def named(recorded, kind):
    return [call[2] for call in recorded if call[0] == kind]


def test_the_runtime_sees_what_it_sees_from_nvcc(project, module, folder, recorder):
    flags = ["-arch=sm_80", "-cudart=none", "--no-device-link", "-keep", "-keep-dir", folder]
    run(cuda_tool("nvcc"), *flags, SOURCES / "module.cu", recorder, "-o", folder / "theirs")
    theirs = calls(folder / "theirs")
    end = theirs.index(("end", "0"))
    assert len(named(theirs, "function")) == len(named(theirs, "launch")) == 3

    project.add(*module)
    ours = project.record(LAUNCHES)
    assert (ours[0], ours[end:]) == (theirs[0], theirs[end:])
    assert sorted(ours[1:end]) == sorted(theirs[1:end])

    # From nvcc's PTX and cubin, where every variable is local.
    for made in ("module.ptx", "module.sm_80.cubin"):
        project.objects.clear()
        project.add(folder / made)
        assert sorted(project.record("return 0;")[1:end]) == sorted(theirs[1:end])


def test_a_program_starts_with_the_real_runtime(project, module):
    project.add(*module, arch=None, archs=["sm_80", "sm_90"])
    project.add(kernels.small(name="second"))
    body = f"return puts(cudaGetErrorName(plain_launch({ONE}))) < 0;"
    project.link(body, *project.objects, *cudart_flags(), before="#include <stdio.h>")
    answer = run(project.program, env={"CUDA_VISIBLE_DEVICES": ""}).stdout.strip()
    assert answer in ("cudaErrorInsufficientDriver", "cudaErrorNoDevice", "cudaErrorStubLibrary")

    listing = run(cuda_tool("cuobjdump"), "-lelf", "-lptx", project.program).stdout
    images = re.findall(r"\.(sm_\d+\.\w+)$", listing, re.MULTILINE)
    assert sorted(images) == ["sm_80.cubin", "sm_80.cubin", "sm_80.ptx", "sm_90.cubin", "sm_90.ptx"]


def test_two_objects_keep_apart_what_they_both_have(project):
    source = """
        extern "C" __device__ void *malloc(unsigned long);
        __device__ void *operator new(unsigned long size) { return malloc(size); }
        struct Pair { %s a, b; };
        static __device__ int calls;
        struct Base { __device__ virtual void method() {} };
        template <class T> __device__ T scale = 2;
        template <class T> __global__ void twice(T *p) {
            *p *= scale<T> + calls++;
            ((Base **)p)[1] = new Base;
        }
        template __global__ void twice<int>(int *);
        extern "C" __global__ void %s(Pair pair, float *out) { *out = pair.b + "text"[calls]; }
    """
    project.add(clang(source % ("int", "first")))
    project.add(clang(source % ("double", "second")))
    recorded = project.record(f"""
        second_launch({ONE}, (second_arg0){{0.5, 1.5}}, 0);
        first_launch({ONE}, (first_arg0){{1, 2}}, 0);
        return _Z5twiceIiEvPT__stub((dim3){{1, 1, 1}}, (dim3){{1, 1, 1}}, 0, 0, 0);
    """)
    launches = [call[1:3] for call in recorded if call[0] == "launch"]
    assert launches == [("1", "second"), ("0", "first"), ("0", "_Z5twiceIiEvPT_")]
    assert named(recorded, "variable") == ["_Z5scaleIiE"] * 2
    assert recorded[-2:] == [("unregister", "1"), ("unregister", "0")]


def test_two_kernels_of_one_name_do_not_link(project):
    project.add(kernels.small(2))
    project.add(kernels.small(3))
    with pytest.raises(AssertionError, match=r"multiple definition of .kernel_stub"):
        project.record("return 0;")


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pic"]])
def test_an_object_works_from_a_shared_library(project, module, folder, recorder, flags):
    project.add(*module)
    library = folder / "libmodule.so"
    run("cc", "-shared", "-Wl,-z,text,-z,defs", *project.objects, recorder, "-o", library)
    project.link(LAUNCHES, *flags, library)
    assert named(calls(project.program), "copy") == ["weights", "table"]


def test_nvcc_links_relocatable_objects(project, folder, recorder):
    user = """
        extern __device__ int bias;
        extern "C" __device__ int from_nvcc(int), from_nvvmd(int);
        extern "C" __global__ void combine(int *p) { *p = from_nvcc(*p) + from_nvvmd(bias); }
    """
    library = '__device__ int bias; extern "C" __device__ int from_nvvmd(int x) { return x * 3; }'
    for source in (user, library):
        project.add(clang(source, "-fgpu-rdc"), relocatable=True)
    (folder / "theirs.cu").write_text(
        'extern "C" __device__ int from_nvcc(int x) { return x + 1; }'
    )
    nvcc = [cuda_tool("nvcc"), "-arch=sm_80"]
    run(*nvcc, "-dc", "theirs.cu", cwd=folder)
    objects = [*project.objects, folder / "theirs.o"]
    run(*nvcc, "-dlink", *objects, "-o", folder / "link.o")

    body = f"combine_launch({ONE}, 0);"
    project.link(body, *objects, folder / "link.o", recorder)
    recorded = calls(project.program)
    assert [call[0] for call in recorded] == [
        *("fatbin", "function", "variable", "end", "launch", "unregister")
    ]
    assert named(recorded, "variable") == ["bias"]
    symbols = run(cuda_tool("cuobjdump"), "-symbols", folder / "link.o").stdout
    assert {"combine", "bias", "from_nvcc", "from_nvvmd"} <= {*symbols.split()}

    project.link(body, *objects, folder / "link.o", *cudart_flags())
    run(project.program)


LAYOUTS = {
    "{ i8, double, [3 x i16] }": ("{1, 2.5, {3, 4, 5}}", "b7xd3h2x", (1, 2.5, 3, 4, 5)),
    "<{ i8, i32, i8 }>": ("{1, 2, 3}", "bib", (1, 2, 3)),
    "{ i8, <{ i8, i64 }>, i16 }": ("{1, {2, 3}, 4}", "bbqh", (1, 2, 3, 4)),
    "{ i8, <4 x float> }": ("{1, {{2, 3, 4, 5}}}", "b15x4f", (1, 2, 3, 4, 5)),
    "{ i8, i128 }": ("{1, {{2, 3}}}", "b15x2Q", (1, 2, 3)),
    "{ half, {}, [0 x i8], i1 }": ("{{0x3c00}, true}", "e?x", (1, True)),
    "[2 x [2 x i32]]": ("{{{1, 2}, {3, 4}}}", "4i", (1, 2, 3, 4)),
    "{ i8, [0 x i32], i8 }": ("{{1, 0, 0, 0, 2}}", "b3xb3x", (1, 2)),
    "[1100 x i32]": ("{{1, 2}}", "2i4392x", (1, 2)),
}


def test_structs_have_the_layout_of_their_ir_types(project):
    layout = 'target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"\n'
    text, body, forms = layout, "", {}
    for i, (kind, (value, form, _)) in enumerate(LAYOUTS.items()):
        text += f"define ptx_kernel void @k{i}(i8 %c, ptr byval({kind}) %s) {{ ret void }}\n"
        body += f"k{i}_launch({ONE}, 9, (k{i}_arg1){value});\n"
        forms[f"k{i}"] = ["b", form]
    project.add(ir(text))
    project.link(body, *project.objects, project.recorder)
    seen = [call[7:] for call in calls(project.program, forms) if call[0] == "launch"]
    assert seen == [((9,), expected) for *_, expected in LAYOUTS.values()]


def test_the_header_is_typed_and_also_cxx(project, module):
    overloads = """
        __global__ void twin(int) {}
        __global__ void twin(float) {}
        namespace a::b { __global__ void nested(const int *in, int *out) { *out = *in; } }
    """
    header = project.add(*module) + project.add(clang(overloads))
    for expected in (
        "uint16_t arg2,",
        "bool arg4,",
        "extern int16_t table_symbol[3][5];",
        "extern fallback_type fallback_symbol;",
        "extern int32_t *shared_total_managed(void);",
        "_Z4twini_launch(",
        "_Z4twinf_launch(",
    ):
        assert expected in header
    main = project.write_main('return a_b_nested_launch(1, 2, 0, 0, "constant", nullptr);')
    flags = [*STRICT, "-DCUDA_API_PER_THREAD_DEFAULT_STREAM", "-o", project.program]
    run("c++", *flags, *main, *project.objects, project.recorder)
    per_thread = "0x2"
    assert ("launch", "1", "_ZN1a1b6nestedEPKiPi", "1,1,1", "2,1,1", "0", per_thread) in calls(
        project.program
    )


def test_ptx_gives_types_and_a_cubin_sizes(project):
    ptx = f"""{PTX}
        .visible .global .align 4 .f32 grid[2][3] = {{{{1.0}}}};
        .visible .global .attribute(.managed) .align 8 .s64 sums[4];
        // .entry typed(.param .f64 decoy)
        .visible .entry typed(.param .s32 n, /* (.f64), */ .param .f32 x, .param .b32 unknown,
            .param .u64 .ptr.global.align 4 p, .param .align 8 .b8 s[24]) {{ ret; }}
    """
    header = " ".join(project.add(ptx).split())
    assert "int32_t arg0, float arg1, typed_arg2 arg2, void *arg3, typed_arg4 arg4)" in header
    assert "extern float grid_symbol[6];" in header
    assert "extern int64_t *sums_managed(void);" in header

    project.objects.clear()
    project.add(project.daemon.compile(ptx, emit="cubin").ok().output)
    project.record(
        "return sizeof(typed_arg0) != 4 || sizeof(typed_arg4) != 24 || sizeof grid_symbol != 24;"
    )


def test_names_stay_data(project):
    names = ["int", "main", "atexit", "cudaLaunchKernel", "a$b", "a_b", "$x"]
    evil = '"*/ ??/\\0A#error injected\\0A\\5C"'
    text = f"%{evil} = type {{ i32 }}\n@errno = addrspace(1) global %{evil} zeroinitializer\n"
    for name in names:
        parameters = f"ptr byval(%{evil}) %{evil}, i32 %grid, i32 %int"
        text += f'define ptx_kernel void @"{name}"({parameters}) {{ ret void }}\n'
    project.add(ir(text), inputs=[{"name": "*/\n#error injected\n"}])
    recorded = project.record(f"return main_launch({ONE}, (main_arg0){{1}}, 2, 3);")
    assert sorted(named(recorded, "function")) == sorted(names)
    assert named(recorded, "variable") == ["errno"]


def test_a_cubins_names_stay_data(project):
    name, evil = "a" * 24, b'"\n#error injected\n??/\\\xff\\'
    cubin = project.daemon.compile(kernels.small(name=name), emit="cubin").ok().output
    project.add(cubin.replace(name.encode(), evil.ljust(len(name), b"\\")))
    project.link("return 0;", *project.objects, project.recorder)
    assert evil in run(project.program, text=False).stdout


REFERENCES = f"""{PTX}
    .global .texref image;
    .global .surfref canvas;
    .visible .entry copy() {{
        .reg .b32 r<4>;
        tex.1d.v4.s32.s32 {{r0, r1, r2, r3}}, [image, {{r0}}];
        sust.b.1d.b32.trap [canvas, {{r1}}], {{r0}};
    }}
"""


def test_references_are_refused_where_the_runtime_lost_them(warm_daemon):
    reply = warm_daemon.compile(REFERENCES, emit="object")
    assert (reply.status, reply.output) == ("compile_error", b"")
    assert re.search(r"'canvas' is a surface reference.*surface object", reply.message)


def test_references_are_registered_where_the_runtime_has_them(project, folder, toolkit, daemon):
    old_runtime = shutil.copy(project.recorder, folder / "libcudart.so.11.0")
    project.daemon = daemon
    tools = [{"tool": "cudart", "path": str(old_runtime)}]
    project.add(REFERENCES, toolkit=str(toolkit), tools=tools)
    recorded = project.record("return 0;", before="const int image_read_mode = 1;")
    assert ("texture", "0", "image", "image", "1", "1", "0") in recorded
    assert ("surface", "0", "canvas", "canvas", "1", "0") in recorded
