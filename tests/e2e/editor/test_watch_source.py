"""nvvmc watch of a CUDA source."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager

from harness.command_line import Stream, background, write
from harness.launcher import LEAN


@contextmanager
def watching(daemon, *arguments, env=None):
    with background(
        "watch", *arguments, env=daemon.env | (env or {}), stdout=subprocess.PIPE
    ) as process:
        yield Stream(process.stdout.fileno())
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_it_follows_headers_in_other_folders(warm_daemon, project):
    with watching(warm_daemon, project.source) as output:
        output.until(lambda text: "done" in text)
        row = r" 40000 +0 +63 +256  shared +sm_90 +void tiled<100>\(float\*, int\) at .*/src/k.cu:7"
        assert re.search(row, output.text)

        header = project.header.read_text()
        write(project.header, header.replace("100", "1000"))
        output.until(lambda text: "failed" in text)
        assert re.search(r"/src/k.cu:7:1: error: .*too much shared data", output.text)

        write(project.header, '#include "later.h"\n' + header.replace("100", "50"))
        output.until(lambda text: "tile.cuh:1:10: error: later.h" in text)
        write(project.header.with_name("later.h"), "")
        output.until(lambda text: re.search(r"20000 \(-20000\) .* 100 \(\+37\)", text))


def test_json_without_a_database(warm_daemon, folder):
    source = write(folder / "k.cu", "__global__ void k() { int unused; }\n")
    with watching(
        warm_daemon, "--json", "-a", "80", source, env={"NVCC_APPEND_FLAGS": LEAN}
    ) as output:
        report = json.loads(output.until(lambda text: text.endswith("\n") and text))
    assert report["status"] == "ok"
    assert [(k["arch"], k["file"], k["line"]) for k in report["kernels"]] == [
        ("sm_80", str(source), 1)
    ]
    assert [(d["severity"], d["column"], d["length"]) for d in report["diagnostics"]] == [
        ("warning", 27, 6)
    ]


def test_options_for_ir_are_refused(nvvmc):
    assert "compile_commands.json" in nvvmc("watch", "-o", "k.ptx", "k.cu", status=2).stderr
