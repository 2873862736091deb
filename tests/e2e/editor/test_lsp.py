"""What nvvmc lsp shows."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from harness import cuda_tool, run, wait_for
from harness.clang_launcher import CLANG, lean_flags
from harness.command_line import write
from harness.editor import about, language_server, position
from harness.launcher import LEAN

HUNGRY = """\
__global__ void hungry(double *p, int n) {
    double a[20];
    _Pragma("unroll") for (int i = 0; i < 20; i++) a[i] = p[i * n];
    _Pragma("unroll 1") for (int j = 0; j < n; j++)
        _Pragma("unroll") for (int i = 0; i < 20; i++) a[i] = a[i] * a[(i + 7) % 20] + p[j];
    _Pragma("unroll") for (int i = 0; i < 20; i++) p[i] = a[i];
}
"""


def places(diagnostics):
    ranges = [(found["severity"], found["range"]) for found in diagnostics]
    return [
        (s, r["start"]["line"], r["start"]["character"], r["end"]["character"]) for s, r in ranges
    ]


def use_clang(project):
    shared = "-D__shared__=__attribute__((shared))"
    project.compile_with(CLANG, *lean_flags(), shared, "-O2", "--offload-arch=sm_90")


@pytest.mark.parametrize("compiler", ["nvcc", "clang"])
def test_figures_follow_unsaved_text(editor, project, compiler):
    if compiler == "clang":
        use_clang(project)
    before = project.snapshot()
    editor.open(project.source)
    hints = editor.hints(project.source)
    assert re.fullmatch(r"\d+ regs, 100% occupancy", hints[2])
    assert re.fullmatch(r"[\d–]+ regs, 400–40000 B shared, 63–100% occupancy", hints[6])

    editor.edit(project.source, "\n\n", position(0), position(0))
    editor.edit(project.source, "50", position(9, 30), position(9, 34))
    assert (
        "200–20000 B shared (-20000 to -200), 100% occupancy (+0 to +37)"
        in editor.hints(project.source)[8]
    )

    editor.edit(project.source, project.source.read_text())
    editor.open(project.header)
    editor.edit(project.header, "20", position(0, 13), position(0, 16))
    assert "80–8000 B shared" in editor.hints(project.source)[6]
    editor.notify("textDocument/didClose", about(project.header))
    assert editor.hints(project.source) == hints
    assert project.snapshot() == before


def test_figures_are_the_builds_own_also_by_parts(editor, project, warm_daemon):
    body = "".join(f"    p[{i}] = p[{i + 9}] / p[n + {i}] + table[n];\n" for i in range(250))
    heavy = "".join(
        f"__global__ void k{i}(float *p, int n) {{\n{body}p[n] = {i}; }}\n" for i in range(3)
    )
    text = "__constant__ float table[9];\n" + heavy.replace("table[n]", "1", 120) + HUNGRY
    write(project.source, text)
    flags = [LEAN, "-gencode=arch=compute_90,code=[compute_90,sm_90]", "-maxrregcount=32"]
    project.compile_with(cuda_tool("nvcc"), *flags, "-Xptxas", "-v", "--keep")
    log = run(
        cuda_tool("nvcc"),
        LEAN,
        "-arch=sm_90",
        flags[2],
        "-Xptxas=-v",
        "-cubin",
        project.source,
        "-o",
        "/dev/null",
    ).stderr
    expected = re.findall(
        r"(\d+) bytes stack frame, (\d+) bytes spill stores.*\n.*Used (\d+) reg", log
    )

    def jobs():
        steps = warm_daemon.stats().get("steps", {})
        return {step: steps.get(step, {}).get("jobs", 0) for step in ("cicc_part", "assemble")}

    before, at_first = project.snapshot(), jobs()
    editor.open(project.source)
    lenses = editor.call("textDocument/codeLens", about(project.source))
    titles = "\n".join(lens["command"]["title"] for lens in lenses)
    shown = re.findall(
        r"sm_90: (\d+) regs, (\d+) B spilled, (\d+) B stack, .* at 256 threads", titles
    )
    assert len(expected) == 4 and sorted(shown) == sorted(row[::-1] for row in expected)

    (spill,) = editor.problems(project.source)
    assert places([spill]) == [(2, text.count("\n") - 7, 0, 42)]
    assert spill["message"].startswith("hungry(double*, int) spills registers")

    opened = jobs()
    editor.edit(project.source, text.replace("p[n] = 1;", "p[n] = 7;"))
    assert len(editor.hints(project.source)) == 4
    assert opened["assemble"] > at_first["assemble"] + 1
    assert jobs() == {step: count + 1 for step, count in opened.items()}
    assert project.snapshot() == before


def test_an_edit_compiles_few_of_many_small_kernels(editor, project, warm_daemon):
    body = "".join(f"    p[{i}] = p[{i + 9}] / p[n + {i}];\n" for i in range(20))
    text = "".join(
        f"__global__ void k{i}(float *p, int n) {{\n{body}p[n] = {i}.25f; }}\n" for i in range(32)
    )
    write(project.source, text)
    project.compile_with(cuda_tool("nvcc"), LEAN, "-arch=sm_90")

    def assembled():
        return warm_daemon.stats().get("steps", {}).get("assemble", {}).get("jobs", 0)

    before = assembled()
    editor.open(project.source)
    assert len(editor.hints(project.source)) == 32
    parts = assembled() - before
    editor.edit(project.source, text.replace("= 7.25f", "= 7.5f"))
    assert len(editor.hints(project.source)) == 32
    assert parts >= 8 and assembled() == before + parts + 1


def test_the_hosts_side_is_not_read(editor, project):
    text = '#ifndef __CUDA_ARCH__\n#include "absent.h"\n#endif\n__global__ void k() {}\n'
    write(project.source, text)
    project.compile_with(cuda_tool("nvcc"), LEAN, "-arch=sm_90")
    editor.open(project.source)
    assert len(editor.hints(project.source)) == 1 and not editor.problems(project.source)


@pytest.mark.parametrize("compiler", ["nvcc", "clang"])
def test_errors_have_ranges_in_utf16_and_in_their_files(editor, project, compiler):
    if compiler == "clang":
        use_clang(project)
    editor.open(project.source, project.source.read_text().replace("\n", "\r\n"))
    editor.edit(project.source, "/* 😀é */\tp[0] = 0;   p[0]", position(3, 4), position(3, 8))
    editor.edit(project.source, "thrice", position(3, 33), position(3, 38))
    (error,) = editor.problems(project.source)
    assert places([error]) == [(1, 3, 33, 39)]
    assert "thrice" in error["message"] and error["source"] == compiler
    assert editor.hints(project.source) == {}

    editor.edit(project.source, "twice", position(3, 33), position(3, 39))
    assert editor.problems(project.source) == []

    since = len(editor.received)
    header = project.header.read_text()
    write(project.header, header.replace("x * F", "q * F"))
    editor.until(lambda m: m.get("params", {}).get("uri") == project.header.as_uri(), since)
    assert places(editor.diagnostics[project.header.as_uri()]) == [(1, 1, 48, 49)]
    assert "tile.cuh:2" in editor.problems(project.source)[0]["message"]

    write(project.header, header)
    wait_for(lambda: editor.hints(project.source), "the figures' return")
    assert editor.diagnostics[project.header.as_uri()] == []

    editor.edit(project.source, "missing", position(0, 10), position(0, 16))
    assert places(editor.problems(project.source)) == [(1, 0, 9, 27)]


def test_what_ptxas_refuses_goes_on_its_kernel_or_line(editor, project):
    text = project.source.read_text()
    editor.open(project.source, text.replace("<100>", "<1000>"))
    (error,) = editor.problems(project.source)
    assert places([error]) == [(1, 6, 0, 57)]
    assert "too much shared data" in error["message"] and error["source"] == "ptxas"

    editor.edit(project.source, text.replace("p[0] = twice(p[1]);", 'asm("bogus.u32;");'))
    assert places(editor.problems(project.source))[0] == (1, 3, 4, 22)


def test_the_change_is_since_the_last_save(editor, project):
    text = project.source.read_text().replace("<100>", "<50>").replace("N * TILE", "N + TILE")
    editor.open(project.source, text)
    wait_for(lambda: "(+4)" in editor.hints(project.source)[6], "the saved text's figures")

    write(project.source, text)
    editor.notify("textDocument/didSave", about(project.source))
    assert "(" not in wait_for(lambda: editor.hints(project.source))[6]


@pytest.mark.parametrize("compiler", ["nvcc", "clang"])
def test_hover_and_the_listing(editor, project, compiler):
    if compiler == "clang":
        use_clang(project)
    editor.open(project.source)
    sass, ptx = editor.hover(project.source, 8).split("**PTX**", 1)
    assert "**SASS** in `void tiled<100>(float*, int)`" in sass and "STS" in sass
    assert "st.shared" in ptx and "STG" not in sass and "st.global" not in ptx
    assert editor.hover(project.source, 1) is None
    rows = re.findall(
        r"\| `void tiled<(\d+)>.*? (\d+) B \| (\d+)% \| 256 \| (\w+) \|",
        editor.hover(project.source, 6),
    )
    assert rows == [("1", "400", "100", "warps"), ("100", "40000", "63", "shared")]

    editor.open(project.header)
    assert "FMUL" in editor.hover(project.header, 1)

    cursor = {"start": position(3), "end": position(3)}
    (action,) = editor.call("textDocument/codeAction", about(project.source, range=cursor))
    lens = editor.call("textDocument/codeLens", about(project.source))[0]["command"]
    assert lens["arguments"] == action["arguments"]
    uri = editor.call("workspace/executeCommand", lens)
    assert editor.told("window/showDocument")["uri"] == uri
    listing = Path(unquote(uri.removeprefix("file://")))
    text = listing.read_text()
    assert re.search(r"// k.cu:4: p\[0\] = twice\(p\[1\]\);\n(.*\n)*?.* STG.*\n(.*\n)*.*EXIT", text)
    assert "mul." in text.partition("// PTX")[2] and "tiled" not in text

    editor.shut_down()
    assert not listing.parent.exists()


def test_a_header_takes_the_command_of_a_source_that_includes_it(editor, project):
    write(project.root / "build/more.rsp", "-I../include -DFACTOR=3")
    command = f"ccache {cuda_tool('nvcc')} {LEAN} --options-file more.rsp -G -x cu "
    command += f'"--generate-code=arch=compute_86,code=[sm_86]" -c "{project.source}"'
    entries = [
        {"directory": str(project.root), "file": "host.cc", "command": "c++ -c host.cc"},
        {"directory": str(project.root / "build"), "file": str(project.source), "command": command},
    ]
    write(project.database, json.dumps(entries))
    editor.open(
        project.header, project.header.read_text() + "__global__ void k(int *p) { *p = FACTOR; }"
    )
    (lens,) = editor.call("textDocument/codeLens", about(project.header))
    assert lens["command"]["title"].startswith("sm_86: ")

    editor.open(host := write(project.root / "host.cc", "not even C++"))
    assert editor.problems(host) == []


def test_a_file_without_a_command_need_not_even_exist(warm_daemon, folder):
    with language_server("-a", "89", env=warm_daemon.env | {"NVCC_APPEND_FLAGS": LEAN}) as editor:
        write(folder / "size.h", "#define SIZE 96")
        text = '#include "size.h"\n__global__ void __launch_bounds__(SIZE) k() {}\n'
        editor.open(folder / "new.cu", text)
        (lens,) = editor.call("textDocument/codeLens", about(folder / "new.cu"))
        assert re.fullmatch(r"sm_89: .* 100% occupancy at 96 threads", lens["command"]["title"])
        assert not (folder / "new.cu").exists()


def test_a_build_never_gets_the_unsaved_text(editor, project, warm_daemon):
    """Not even one whose command is the server's own."""
    words = [
        cuda_tool("nvcc"),
        LEAN,
        "-DFACTOR=3",
        "-I../include",
        "../src/k.cu",
        "-ptx",
        "-lineinfo",
        "-arch=sm_90",
    ]
    words += ["-MMD", "-MF", "nvvmc-device.d", "-o", "nvvmc-device.ptx"]
    for name in ("first", "second"):
        editor.open(project.source, project.source.read_text().replace("scale", name))
        assert name in editor.hover(project.source, 2)
        warm_daemon.nvvmc("--split", *words, cwd=project.database.parent)
        assert "scale" in (project.database.parent / "nvvmc-device.ptx").read_text()
