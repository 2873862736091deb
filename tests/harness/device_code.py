"""Small programs in PTX, and what NVIDIA's own tools make of device code."""

import re
import struct
import tempfile
from pathlib import Path
from typing import NamedTuple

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


class Section(NamedTuple):
    header_offset: int
    offset: int
    data: bytes


def sections(cubin):
    """By name."""
    table, count, names = struct.unpack_from("<Q12xHH", cubin, 0x28)
    starts = range(table, table + 64 * count, 64)
    headers = [struct.unpack_from("<I20xQQ", cubin, start) for start in starts]
    _, names_offset, names_size = headers[names]
    text = cubin[names_offset : names_offset + names_size].decode()
    return {
        text[name : text.index("\0", name)]: Section(start, offset, cubin[offset : offset + size])
        for start, (name, offset, size) in zip(starts, headers, strict=True)
    }


def constants_read(cubin, code=None):
    """For each function, the words that it reads from fixed places in the user's constant bank."""
    return {
        name: {
            struct.unpack_from("<i", sections(cubin)[".nv.constant3"].data, int(offset, 16))[0]
            for offset in re.findall(r"c\[0x3\]\[(0x\w+)\]", re.sub("U?RZ", "0x0", str(lines)))
        }
        for name, lines in (code or machine_code(cubin)).items()
    }


def ptxas(ptx, *options):
    """Plain ptxas's cubin and log."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_bytes(ptx if isinstance(ptx, bytes) else ptx.encode())
        log = run(cuda_tool("ptxas"), *options, "k.ptx", "-o", "k.cubin", cwd=folder).stderr
        return Path(folder, "k.cubin").read_bytes(), log
