"""Speaks job frames (protocol/job.h) to a worker, as the daemon does.

with Worker(build, scratch, toolkit_tools("/usr/local/cuda")) as worker:
    ptx = worker.run("codegen", [ir], arch="sm_80").output
"""

import json
import socket
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

HEADER = struct.Struct("<4sHHIIII")
SETUP, READY, JOB, RESULT = range(128, 132)
TOOL_PATTERNS = {
    "nvvm": ["nvvm/lib64/libnvvm.so.*", "lib*/libnvvm.so.*"],
    "libdevice": ["nvvm/libdevice/libdevice.*.bc"],
    "ptxas": ["bin/ptxas"],
    "nvlink": ["bin/nvlink"],
    "fatbinary": ["bin/fatbinary"],
    "nvjitlink": ["lib*/libnvJitLink.so.*"],
    "cudart": ["lib*/libcudart.so.*"],
}


def toolkit_tools(root):
    """The paths of the tools that a toolkit has, by name."""
    return {
        tool: path
        for tool, patterns in TOOL_PATTERNS.items()
        for pattern in patterns
        for path in Path(root).glob(pattern)
    }


@dataclass
class Result:
    """A job's result. The metadata's keys read as attributes, and an absent one as None."""

    meta: dict
    log: str
    outputs: list

    def __getattr__(self, key):
        return self.meta.get(key)

    @property
    def output(self):
        """The first output of a job that must have succeeded."""
        assert self.status == "ok", f"{self.status}: {self.message}\n{self.log}"
        return self.outputs[0]


class Worker:
    def __init__(self, build, scratch, tools, program="nvvmd-worker", env=None, **setup):
        self.socket, theirs = socket.socketpair()
        with theirs:
            # The socket arrives as standard input, and the shell moves it to descriptor 3.
            path = Path(build, "libexec/nvvmd", program)
            command = ["/bin/sh", "-c", 'exec "$0" 3<&0 </dev/null', path]
            self.process = subprocess.Popen(command, stdin=theirs, env=env or {})
        self.stream = self.socket.makefile("rb")
        files = [{"tool": tool, "path": str(path)} for tool, path in tools.items()]
        self.ready, _ = self.exchange(SETUP, {"tools": files, "scratch": str(scratch), **setup})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()
        self.process.wait()

    def send(self, kind, meta, blobs=()):
        text = json.dumps(meta).encode()
        body = struct.pack(f"<{len(blobs)}I", *map(len, blobs)) + text + b"".join(blobs)
        header = HEADER.pack(b"NVMD", 1, kind, 1, len(text), len(blobs), len(body))
        self.socket.sendall(header + body)

    def exchange(self, kind, meta, blobs=()):
        self.send(kind, meta, blobs)
        return self.receive()

    def receive(self):
        header = self.stream.read(HEADER.size)
        if not header:
            raise EOFError(f"the worker ended with status {self.process.wait()}")
        *_, meta_size, count, _ = HEADER.unpack(header)
        sizes = struct.unpack(f"<{count}I", self.stream.read(4 * count))
        return json.loads(self.stream.read(meta_size)), [self.stream.read(n) for n in sizes]

    def run(self, step, inputs=(), **spec):
        """An input is bytes or text, or a dict with those as `data` beside the input's fields."""
        described = [dict(item) if isinstance(item, dict) else {"data": item} for item in inputs]
        blobs = [item.pop("data", b"") for item in described]
        blobs = [blob.encode() if isinstance(blob, str) else blob for blob in blobs]
        described = [{"name": f"input{i}", **item} for i, item in enumerate(described)]
        meta, blobs = self.exchange(JOB, {"step": step, "inputs": described, **spec}, blobs)
        log, *outputs = blobs or [b""]
        return Result(meta, log.decode(errors="replace"), outputs)
