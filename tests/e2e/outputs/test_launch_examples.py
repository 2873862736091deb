"""The launch examples build, and without a GPU say so. tests/gpu checks what they compute."""

import re

import pytest

from harness import ROOT, cuda_tool, run
from harness.examples import build_example, library_path
from harness.stand_in_driver import install_driver


@pytest.mark.parametrize(
    ("name", "kernel"), [("host-object", "squares"), ("clang-cuda", "_Z7squaresILi10EEvv")]
)
def test_a_program_holds_nvvmds_device_code(warm_daemon, folder, name, kernel):
    program = build_example(name, folder / name, warm_daemon)
    listing = run(cuda_tool("cuobjdump"), "-ltext", program).stdout
    assert re.findall(rf"{kernel}\.(sm_\d+)\.", listing) == ["sm_75", "sm_90"]
    result = run(program, env=library_path() | {"CUDA_VISIBLE_DEVICES": ""}, status=1)
    assert result.stderr.startswith("CUDA error: ")


def test_a_reply_goes_straight_to_the_driver(warm_daemon, folder):
    install_driver(driver := folder / "driver", gpus=[86])
    for suffix in ("", ".machine"):
        (driver / f"libcuda.so{suffix}").symlink_to(f"libcuda.so.1{suffix}")
    flags = f"{ROOT}/tests/programs/no_launch.c -L{driver} -Wl,-rpath-link,{driver}"
    program = build_example("load-module", folder / "example", warm_daemon, flags)
    result = run(program, env=warm_daemon.env | library_path(driver))
    assert result.stdout == "squares(0x1000)\n0 0 0 0\n"
