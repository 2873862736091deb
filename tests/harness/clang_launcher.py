"""The launcher's project with clang in nvcc's place. Its files are compared byte for byte."""

import shutil
from pathlib import Path

from .launcher import Project
from .system import ROOT
from .tools import toolkit_root

CLANG = "clang++-22"


def cuda_flags():
    return [f"--cuda-path={toolkit_root()}", "-Wno-unknown-cuda-version"]


def lean_flags():
    return [*cuda_flags(), "-nogpuinc", "-include", f"{ROOT}/tests/sources/lean/clang.h"]


def clang_project(folder, daemon):
    project = Project(folder, daemon, shutil.which(CLANG))
    project.describe = Path.read_bytes
    return project
