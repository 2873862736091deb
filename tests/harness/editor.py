"""An editor's side of the Language Server Protocol, written from its specification."""

import itertools
import json
import os
import select
import subprocess
import time
from contextlib import contextmanager

from .command_line import background
from .system import PATIENCE
from .tools import cuda_tool

CAPABILITIES = {
    "window": {"workDoneProgress": True, "showDocument": {"support": True}},
    "workspace": {"inlayHint": {"refreshSupport": True}, "codeLens": {"refreshSupport": True}},
}


def position(line, character=0):
    return {"line": line, "character": character}


def about(path, **more):
    return {"textDocument": {"uri": path.as_uri()}, **more}


def tools_on_path():
    return {"PATH": f"{cuda_tool('nvdisasm').parent}:{os.environ['PATH']}"}


class Editor:
    """`received` has every message so far, and `diagnostics` the newest of each URI."""

    def __init__(self, process):
        self.process, self.unread = process, b""
        self.received, self.diagnostics, self.versions = [], {}, {}
        self.ids = itertools.count(1)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode()
        self.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def notify(self, method, params=None):
        self.send(method=method, params=params)

    def ask(self, method, params=None):
        self.send(id=(number := next(self.ids)), method=method, params=params)
        return number

    def receive(self, deadline):
        while True:
            header, blank, rest = self.unread.partition(b"\r\n\r\n")
            if blank and len(rest) >= (size := int(header.removeprefix(b"Content-Length: "))):
                self.unread = rest[size:]
                return json.loads(rest[:size])
            ready = select.select([self.process.stdout], [], [], max(deadline - time.time(), 0))[0]
            assert ready, f"the server is silent after {self.received[-3:]}"
            data = os.read(self.process.stdout.fileno(), 1 << 16)
            assert data, "the server has ended"
            self.unread += data

    def until(self, condition, since=0):
        """The first message from that index on which meets the condition."""
        deadline = time.time() + PATIENCE
        for index in itertools.count(since):
            if index == len(self.received):
                self.received.append(message := self.receive(deadline))
                if "method" in message and "id" in message:
                    self.send(id=message["id"], result=None)
                if message.get("method") == "textDocument/publishDiagnostics":
                    self.diagnostics[message["params"]["uri"]] = message["params"]["diagnostics"]
            if condition(self.received[index]):
                return self.received[index]
        return None

    def told(self, method, since=0):
        return self.until(lambda message: message.get("method") == method, since)["params"]

    def answer(self, number):
        return self.until(lambda message: "method" not in message and message["id"] == number)

    def call(self, method, params=None):
        answer = self.answer(self.ask(method, params))
        assert "result" in answer, answer
        return answer["result"]

    def open(self, path, text=None):
        self.versions[path] = 0
        text = path.read_bytes().decode() if text is None else text
        item = {"uri": path.as_uri(), "languageId": "cuda", "version": 0, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": item})

    def edit(self, path, text, start=None, end=None):
        """Replaces the range, or without one the whole text."""
        self.versions[path] += 1
        change = {"text": text} | ({"range": {"start": start, "end": end}} if start else {})
        item = {"uri": path.as_uri(), "version": self.versions[path]}
        self.notify("textDocument/didChange", {"textDocument": item, "contentChanges": [change]})

    def hints(self, path):
        """Their labels by line, from 0."""
        everything = {"start": position(0), "end": position(1 << 20)}
        hints = self.call("textDocument/inlayHint", about(path, range=everything))
        return {hint["position"]["line"]: hint["label"] for hint in hints}

    def hover(self, path, line):
        found = self.call("textDocument/hover", about(path, position=position(line)))
        return found and found["contents"]["value"]

    def problems(self, path):
        """Its diagnostics, once its analysis is up to date."""
        self.hints(path)
        return self.diagnostics[path.as_uri()]

    def shut_down(self):
        assert self.call("shutdown") is None
        self.notify("exit")
        assert self.process.wait(PATIENCE) == 0


@contextmanager
def language_server(*arguments, env=None, initialize=True):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with background("lsp", *arguments, env=tools_on_path() | (env or {}), **pipes) as process:
        editor = Editor(process)
        if initialize:
            editor.call("initialize", {"capabilities": CAPABILITIES})
            editor.notify("initialized", {})
        yield editor
        if process.poll() is None:
            editor.shut_down()
