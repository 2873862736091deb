"""Rows on `nvvmc lsp`: from a change of one kernel's text to its figures, with the pause."""

import re
import shlex
from pathlib import Path
from statistics import median

from bench import seconds, step_total
from harness import cuda_tool, run
from harness.editor import language_server
from results import Result

KERNEL = """
__global__ void smooth{0}(float *out, const float *in, int n) {{
    __shared__ float tile[256];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    tile[threadIdx.x] = i < n ? in[i] : 0;
    __syncthreads();
    for (int j = 0; j < n % {1}; j++)
        sum += expf(tile[(threadIdx.x + j) % 256]) / sqrtf(j + {2});
    out[i] = sum;
}}
"""


def edits(bench, text, rounds):
    """For each edit, yields the saved file, its time, and that of cicc's front half in it."""
    daemon, path = bench.daemon(), bench.file("k.cu", text)
    with language_server("-a", "sm_90", env=daemon.env) as editor:

        def change(number):
            editor.edit(path, text.replace("1000 /* kernel */", f"{number} /* kernel */"))
            assert editor.hints(path), editor.diagnostics

        editor.open(path)
        editor.hints(path)
        for number in range(1001, 1001 + rounds):
            before = step_total(daemon, "seconds", "cicc_front")
            elapsed = seconds(change, number)
            yield path, elapsed, step_total(daemon, "seconds", "cicc_front") - before


def preprocessor_of(path):
    script = run(cuda_tool("nvcc"), "--dryrun", "-arch=sm_90", "-ptx", path).stderr
    return [
        *shlex.split(re.search(r"^#\$ (.* -E .*)", script, re.M)[1])[:-1],
        path.with_suffix(".ii"),
    ]


def editor_edit(bench):
    text = "".join(
        KERNEL.format(i, 30 + i, "1000 /* kernel */" if i == 25 else 1) for i in range(50)
    )
    ours, theirs = [], []
    for path, elapsed, front_half in edits(bench, text, 7):
        ours.append(elapsed)
        theirs.append(front_half + seconds(run, *preprocessor_of(path)))
    bound = round(1 + 0.3 / median(theirs), 2)
    against = "the front end alone (0.3 s more is the target)"
    return [Result("editor: 1 kernel of 50 edited", ours, against, theirs, at_most=bound)]


def editor_cub(bench):
    text = Path(__file__).with_name("cub_kernels.cu").read_text()
    ours, theirs = [], []
    for path, elapsed, _ in edits(bench, text, 3):
        ours.append(elapsed)
        theirs.append(
            seconds(run, cuda_tool("nvcc"), "-arch=sm_90", "-cubin", path, cwd=path.parent)
        )
    return [Result("editor: 1 CUB kernel of 19 edited", ours, "nvcc -cubin", theirs, faster=2)]


ROWS = [editor_edit, editor_cub]
