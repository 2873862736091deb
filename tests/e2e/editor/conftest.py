import json

import pytest

from harness import cuda_tool
from harness.command_line import write
from harness.editor import language_server
from harness.launcher import LEAN

KERNELS = """\
#include "detail/tile.cuh"

__global__ void scale(float *p) {
    p[0] = twice(p[1]);
}

template <int N> __global__ void tiled(float *p, int n) {
    __shared__ float tile[N * TILE];
    tile[n] = p[0];
    p[1] = tile[n / 2];
}
template __global__ void tiled<1>(float *, int);
template __global__ void tiled<100>(float *, int);
"""
HEADER = """\
#define TILE 100
inline __device__ float twice(float x) { return x * FACTOR; }
"""


class Sources:
    """A project in a folder whose name needs quoting everywhere."""

    def __init__(self, folder):
        self.root = folder / "my projéct"
        self.source = write(self.root / "src/k.cu", KERNELS)
        self.header = write(self.root / "include/detail/tile.cuh", HEADER)
        self.database = self.root / "build/compile_commands.json"
        self.compile_with(cuda_tool("nvcc"), LEAN, "-arch=sm_90")

    def compile_with(self, *words):
        words += (
            "-DFACTOR=3",
            "-I../include",
            "-MD",
            "-MF",
            "k.d",
            "-c",
            "../src/k.cu",
            "-o",
            "k.o",
        )
        entry = {"directory": str(self.database.parent), "file": "../src/k.cu"}
        write(self.database, json.dumps([entry | {"arguments": [*map(str, words)]}]))

    def snapshot(self):
        return {path: path.stat().st_mtime_ns for path in self.root.rglob("*")}


@pytest.fixture
def project(folder):
    return Sources(folder)


@pytest.fixture
def editor(warm_daemon):
    with language_server(env=warm_daemon.env) as connected:
        yield connected
