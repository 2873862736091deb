"""Small programs in PTX, and what NVIDIA's own tools make of device code."""

import re
import tempfile
from pathlib import Path

from harness import cuda_tool, run

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
ASSEMBLY = (
    HEADER
    + """\
.visible .entry k(.param .u64 p) {
  .reg .b64 %rd;
  ld.param.u64 %rd, [p];
  st.global.u64 [%rd], %rd;
  ret;
}
"""
)


def cuobjdump(image, *flags):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(image)
        env = {"NVDISASM_PATH": cuda_tool("nvdisasm").parent}
        return run(cuda_tool("cuobjdump"), *flags, file.name, env=env).stdout


def kernel_names(image):
    return sorted(re.findall(r"STO_ENTRY +(\S+)", cuobjdump(image, "--dump-elf-symbols")))


def machine_code(image):
    """The instructions of each function, by its name."""
    _, *pieces = re.split(r"Function : (\S+)", cuobjdump(image, "--dump-sass"))
    code = [re.findall(r"/\*\w{4,}\*/ +(.*?) *;", text) for text in pieces[1::2]]
    return dict(zip(pieces[::2], code, strict=True))


def ptxas(ptx, *options):
    """Plain ptxas's cubin and log."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_bytes(ptx if isinstance(ptx, bytes) else ptx.encode())
        log = run(cuda_tool("ptxas"), *options, "k.ptx", "-o", "k.cubin", cwd=folder).stderr
        return Path(folder, "k.cubin").read_bytes(), log
