"""A client written from docs/protocol.md alone. It shares no code with the product."""

import itertools
import json
import os
import socket
import struct
from enum import IntEnum

from .system import PATIENCE

HEADER = struct.Struct("<4sHHIIII")


class Type(IntEnum):
    HELLO = 1
    COMPILE = 2
    CANCEL = 3
    STATS = 4
    CLEAR = 5
    STOP = 6
    RELOAD = 7
    VERIFY_CACHE = 8
    EXPORT = 9
    IMPORT = 10
    PING = 11
    DIAGNOSE = 12
    GET_RECORD = 13
    PUT_RECORD = 14
    COUNT = 15
    REPLY = 64
    PROGRESS = 65


def as_bytes(data):
    if isinstance(data, os.PathLike):
        with open(data, "rb") as file:
            return file.read()
    return data.encode() if isinstance(data, str) else data


def frame(kind, request_id, meta=None, blobs=(), version=1):
    """A frame's bytes. Metadata given as bytes goes as it is."""
    if not isinstance(meta, bytes):
        meta = json.dumps(meta).encode() if meta else b""
    blobs = [as_bytes(blob) for blob in blobs]
    body = b"".join([struct.pack(f"<{len(blobs)}I", *map(len, blobs)), meta, *blobs])
    return HEADER.pack(b"NVMD", version, kind, request_id, len(meta), len(blobs), len(body)) + body


def compile_meta(modules, arch="sm_80", **meta):
    meta.setdefault("inputs", [{"name": f"input{i}.ll"} for i in range(len(modules))])
    if arch:
        meta.setdefault("archs", [arch])
    return meta


class Reply(dict):
    """A received frame: its metadata as a dict, and the rest as attributes."""

    def __init__(self, header, body):
        magic, version, self.type, self.id, meta_size, blob_count, _ = HEADER.unpack(header)
        assert (magic, version) == (b"NVMD", 1)
        sizes = [meta_size, *struct.unpack_from(f"<{blob_count}I", body)]
        ends = list(itertools.accumulate(sizes, initial=4 * blob_count))
        assert ends[-1] == len(body)
        meta, *self.blobs = (body[start:end] for start, end in itertools.pairwise(ends))
        super().__init__(json.loads(meta or b"{}"))
        log, self.output, self.header = [*self.blobs, b"", b"", b""][:3]
        self.log = log.decode(errors="replace")
        self.status = self.get("status")
        self.message = self.get("message", "")
        self.cache = self.get("cache", "miss")

    def ok(self):
        """Asserts success, and returns the reply."""
        assert self.status == "ok", f"{self.status}: {self.message}\n{self.log}"
        return self


def connect(path, user=None):
    """A connected socket. A child connects it for `user`, since the daemon asks who did that."""
    connection = socket.socket(socket.AF_UNIX)
    if user is None:
        error = connection.connect_ex(str(path))
    elif child := os.fork():
        error = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    else:
        error = 1
        try:
            user.become()
            error = connection.connect_ex(str(path))
        finally:
            os._exit(error)
    if error:
        connection.close()
        raise OSError(error, os.strerror(error), str(path))
    return connection


class Client:
    """One connection, to a path or over a given socket. EOFError tells that the peer closed it."""

    def __init__(self, target, user=None):
        self.socket = target if isinstance(target, socket.socket) else connect(target, user)
        self.socket.settimeout(PATIENCE)
        self.progress = []
        self._ids = itertools.count(1)
        self._early = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def send(self, kind, meta=None, blobs=()):
        """Sends a request without waiting, and returns its id."""
        request_id = next(self._ids)
        self.socket.sendall(frame(kind, request_id, meta, blobs))
        return request_id

    def submit(self, *modules, **meta):
        """Sends a compile of texts, bytes or Paths. `arch` is sm_80 unless given, or None."""
        return self.send(Type.COMPILE, compile_meta(modules, **meta), modules)

    def cancel(self, request_id):
        self.socket.sendall(frame(Type.CANCEL, request_id))

    def _read(self, size):
        data = bytearray()
        while len(data) < size:
            if not (piece := self.socket.recv(min(size - len(data), 1 << 20))):
                raise EOFError("the connection was closed")
            data += piece
        return bytes(data)

    def receive(self):
        """The next frame from the socket. Progress frames go to `progress` instead."""
        while True:
            header = self._read(HEADER.size)
            reply = Reply(header, self._read(HEADER.unpack(header)[-1]))
            if reply.type != Type.PROGRESS:
                return reply
            self.progress.append(reply)

    def wait(self, request_id):
        """The reply to a request, or the one about the connection itself."""
        while request_id not in self._early:
            reply = self.receive()
            self._early[reply.id or request_id] = reply
        return self._early.pop(request_id)

    def call(self, kind, blobs=(), **meta):
        return self.wait(self.send(kind, meta, blobs))

    def compile(self, *modules, **meta):
        return self.wait(self.submit(*modules, **meta))

    def hello(self):
        return self.call(Type.HELLO).ok()

    def stats(self):
        return self.call(Type.STATS).ok()
