import pytest

from harness.clang_launcher import clang_project
from harness.launcher import Project

SOURCE = """\
#include "scale.h"

static __device__ int calls;
namespace {
__global__ void count(int *total) { *total = ++calls; }
}

__global__ void scale(float *x) { *x = *x * SCALE + 1.5f; }

int run(float *x) {
    scale<<<1, 32>>>(x);
    count<<<1, 1>>>(0);
    return 7;
}
"""


def with_sources(made):
    """It has k.cu, which finds scale.h by -Iinclude."""
    made.write("k.cu", SOURCE)
    made.write("include/scale.h", "#define SCALE 2\n")
    return made


@pytest.fixture
def project(folder, daemon):
    return with_sources(Project(folder / "project", daemon))


@pytest.fixture
def clang(folder, daemon):
    return with_sources(clang_project(folder / "project", daemon))
