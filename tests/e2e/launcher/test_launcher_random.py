"""Random edits, each followed by a comparison with the plain compiler."""

import os
import random
from collections import Counter

from harness.clang_launcher import lean_flags
from harness.launcher import LEAN

# More of either finds more: LAUNCHER_SEED=7 LAUNCHER_EDITS=500
SEED = int(os.environ.get("LAUNCHER_SEED", 1))
EDITS = int(os.environ.get("LAUNCHER_EDITS", 45))

# Each choice is one line or more of the project, or a flag or a variable. The first is the start.
CHOICES = {
    "host": ["return 1;", "return 2;", "return SCALE;", "return __LINE__;", "return both(3);"],
    "host warning": ["", "bool less(unsigned a, int b) { return a < b; }"],
    "host only": ["", "int first() { return 1; }", "int other() { return 1; }"],
    "device": ["*x += 1;", "*x += 2;", "*x = __LINE__;", "*x += 3;\n*x *= *x;", "int unused;"],
    "both": ["a + 1", "a + 2"],
    "kernel": ["", "__global__ void more(int *x) { *x = 1; }", "__device__ int more = 4;"],
    "lines": ["", "\n", "// a comment", "\n\n\n\n\n\n\n\n\n\n"],
    "header": ["#define SCALE 2", "#define SCALE 3", "#define SCALE 2 // again"],
    "shadow": [None, "#define SCALE 4", "#warning shadowed\n#define SCALE 5"],
    "optional": [None, ""],
    "error": ["", "#error stop", "int bad = none;", '__global__ void bad() { asm("no;"); }'],
    "host flag": ["-O0", "-O2", "-g", "-Xcompiler=-Wall"],
    "device flag": ["-arch=sm_80", "-arch=sm_90", "--use_fast_math", "-rdc=true", "-dopt=on"],
    "depfile": ["-w", "-MD", "-MMD"],
    "variable": [{}, {"NVCC_APPEND_FLAGS": "-DEXTRA=2"}, {"CPATH": "extra"}, {"LC_ALL": "C"}],
}
# The messages of a failed ptxas, and device debug info, would have the names of temporary files.
CLANG_CHOICES = CHOICES | {
    "error": [*CHOICES["error"][:3], "#ifndef __CUDA_ARCH__\nint bad = none;\n#endif"],
    "host flag": ["-O2", "-O0", "-O2 -g", "-O1 -Wextra"],
    "device flag": ["-fPIC", "--offload-arch=sm_90", "-fgpu-rdc", "--no-offload-new-driver"],
    "variable": [{}, {"CCC_OVERRIDE_OPTIONS": "+-DEXTRA=2"}, {"CPATH": "extra"}, {"LC_ALL": "C"}],
}

SOURCE = """\
#ifndef __CUDA_ARCH__
{host only}
#endif
{lines}
#include "scale.h"
#if __has_include(<optional.h>)
#define EXTRA 3
#elif !defined EXTRA
#define EXTRA 1
#endif
static __host__ __device__ int both(int a) {{ return {both}; }}
__global__ void scale(float *x) {{
*x *= both(SCALE * EXTRA);
{device}
}}
{kernel}
{host warning}
int run(float *x) {{ scale<<<1, EXTRA>>>(x); {host} }}
{error}
"""


def apply(project, state):
    files = {
        "k.cu": SOURCE.format_map(state),
        "include/scale.h": state["header"],
        "first/scale.h": state["shadow"],
        "include/optional.h": state["optional"],
        "extra/optional.h": "",
    }
    for name, text in files.items():
        if text is None:
            (project.folder / name).unlink(missing_ok=True)
        else:
            project.write(name, f"{text}\n")
    flags = " ".join(state[name] for name in ("host flag", "device flag", "depfile")).split()
    return ["-Ifirst", "-Iinclude", "-c", "k.cu", "-o", "out/k.o", *flags]


def edits(generator, choices, state):
    """Every kind in turn. An error is mended at once, and now and then an edit is taken back."""
    while True:
        for name in generator.sample([*choices], len(choices)):
            value = generator.choice([value for value in choices[name] if value != state[name]])
            yield name, (edited := state | {name: value})
            if name == "error" or generator.random() < 0.2:
                yield f"{name} taken back", state
            else:
                state = edited


def check_random_edits(project, choices, *flags):
    generator, references, seen = random.Random(SEED), {}, Counter()
    start = {name: values[0] for name, values in choices.items()}
    project.launch(*flags, *apply(project, start))

    for number, (name, state) in zip(range(EDITS), edits(generator, choices, start), strict=False):
        print(f"edit {number} of seed {SEED}: {name}: {state}")
        arguments = [*flags, *apply(project, state)]
        if (key := repr(state)) not in references:
            references[key] = project.plain(*arguments, env=state["variable"])
        env = state["variable"] | {"NVVMD_JOBS": generator.choice([1, 4])}
        launch = project.check(*arguments, env=env, outcome=None, expected=references[key])
        assert (launch.outcome == "failed") == bool(state["error"])
        seen[launch.outcome, launch.ran_host_compiler] += 1

    assert seen.keys() == {("hit", False), ("miss", False), ("miss", True), ("failed", False)}


def test_random_edits(project):
    check_random_edits(project, CHOICES, LEAN)


def test_random_edits_with_clang(clang):
    check_random_edits(clang, CLANG_CHOICES, *lean_flags(), "--offload-arch=sm_80")
