"""nvvmc lsp lives on, and leaves nothing behind."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import SANITIZED, children_of, cuda_tool, is_running, wait_for
from harness.command_line import write
from harness.editor import about, language_server, position
from harness.launcher import LEAN

CANCELLED, CONTENT_MODIFIED = -32800, -32801


def block_preprocessor(project):
    """It waits for ever for a header that is a pipe."""
    os.mkfifo(project.root / "include/pipe.h")
    return '#include "pipe.h"\n' + project.source.read_text()


def descendants(pid):
    return [found for child in children_of(pid) for found in (child, *descendants(child))]


def running_preprocessor(editor):
    def find():
        names = {pid: Path(f"/proc/{pid}/comm") for pid in descendants(editor.process.pid)}
        return [pid for pid, name in names.items() if is_named(name, "cc1plus\n")]

    return wait_for(find, "the preprocessor")[0]


def is_named(comm, name):
    try:
        return comm.read_text() == name
    except OSError:
        return False


def test_malformed_messages_are_answered(warm_daemon, project):
    def framed(body):
        return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)

    with language_server(env=warm_daemon.env, initialize=False) as editor:
        assert editor.answer(editor.ask("shutdown"))["error"]["code"] == -32002
        editor.call("initialize", {})
        editor.open(project.source)
        for data, code in [
            (b"Content-Type: text\r\n\r\n", -32700),
            (b"Content-Length: -1\r\n\r\n", -32700),
            (b"Content-Length: 2\r\n\r\n{ cut off", -32700),
            (framed(b"[1]"), -32700),
            (framed(b'{"a":' * 5000), -32700),
            (framed(b'{"id":7}'), -32600),
            (framed(b'{"id":{},"method":"x"}'), -32600),
            (framed(b'{"id":"a","method":"\xff"}'), -32601),
            (framed(b'{"id":"b","method":"textDocument/hover","params":3}'), -32602),
            (framed(b'{"id":"c","method":"workspace/executeCommand"}'), -32602),
        ]:
            since = len(editor.received)
            editor.write(data)
            assert editor.until(lambda m: "error" in m, since)["error"]["code"] == code, data

        for start, end in [(position(-1), position(0)), (position(2), position(1))]:
            since = len(editor.received)
            editor.edit(project.source, "x", start, end)
            assert "didChange is malformed" in editor.told("window/showMessage", since)["message"]
        editor.notify("textDocument/didOpen", {"textDocument": {"uri": "untitled:1", "text": ""}})
        editor.notify("no/such")
        editor.edit(project.source, "\n", position(999, 999), position(9999))
        assert len(editor.hints(project.source)) == 2


def test_a_missing_compiler_and_a_broken_database_are_named(editor, project):
    project.compile_with("/no/such/nvcc")
    editor.open(project.source)
    assert "/no/such/nvcc was not found" in editor.told("window/showMessage")["message"]
    assert "was not found" in editor.problems(project.source)[0]["message"]

    since = len(editor.received)
    write(project.database, "[{")
    assert "compile_commands.json is not" in editor.told("window/showMessage", since)["message"]

    project.compile_with(cuda_tool("nvcc"), "--no-such-option")
    wait_for(lambda: "no-such-option" in str(editor.problems(project.source)), "nvcc's refusal")
    project.compile_with(cuda_tool("nvcc"), LEAN)
    wait_for(lambda: editor.hints(project.source), "the figures")
    assert editor.problems(project.source) == []


def test_a_dead_daemon_is_named(daemon, project):
    with language_server(env=daemon.env | {"NVVMD_NO_START": 1}) as editor:
        editor.open(project.source)
        hints = editor.hints(project.source)
        daemon.kill()
        assert str(daemon.socket) in editor.hover(project.source, 3).partition("No SASS")[2]
        editor.edit(project.source, " ", position(1), position(1))
        assert str(daemon.socket) in editor.told("window/showMessage")["message"]
        assert editor.hints(project.source) == {}

        daemon.start()
        editor.edit(project.source, " ", position(1), position(1))
        assert editor.hints(project.source) == hints


def test_long_work_shows_progress_and_is_overtaken_or_cancelled(editor, project):
    editor.open(project.source, blocked := block_preprocessor(project))
    begun = editor.told("$/progress")
    assert begun["value"]["kind"] == "begin" and begun["value"]["message"] == "k.cu"
    preprocessor = running_preprocessor(editor)

    unwanted, overtaken = (editor.ask("textDocument/codeLens", about(project.source)) for _ in "12")
    editor.notify("$/cancelRequest", {"id": unwanted})
    assert editor.answer(unwanted)["error"]["code"] == CANCELLED
    editor.edit(project.source, project.source.read_text())
    assert editor.answer(overtaken)["error"]["code"] == CONTENT_MODIFIED
    assert len(editor.hints(project.source)) == 2
    assert not is_running(preprocessor)
    assert {"token": begun["token"], "value": {"kind": "end"}} in [
        m.get("params") for m in editor.received
    ]
    published = [m["params"] for m in editor.received if "diagnostics" in m.get("params", {})]
    assert [params["version"] for params in published] == [1]

    since = len(editor.received)
    editor.edit(project.source, blocked)
    editor.notify("window/workDoneProgress/cancel", editor.told("$/progress", since))
    assert editor.hints(project.source) == {}
    assert not children_of(editor.process.pid)


@pytest.mark.parametrize("end", ["shutdown", "exit", "eof", signal.SIGTERM, signal.SIGKILL])
def test_every_end_is_clean(warm_daemon, project, folder, end):
    (temporary := folder / "tmp").mkdir()
    with language_server(env=warm_daemon.env | {"TMPDIR": temporary}) as editor:
        editor.open(project.source, block_preprocessor(project))
        editor.told("$/progress")
        running_preprocessor(editor)
        started = descendants(editor.process.pid)
        if end == "shutdown":
            editor.shut_down()
        elif end == "exit":
            editor.notify("exit")
        elif end == "eof":
            editor.process.stdin.close()
        else:
            editor.process.send_signal(end)
        assert editor.process.wait() == {"shutdown": 0, signal.SIGKILL: -9}.get(end, 1)
    wait_for(lambda: not any(map(is_running, started)), "the end of its children")
    assert not [*temporary.iterdir()]


def test_a_thousand_edits_leak_nothing(warm_daemon, project, folder):
    """Most are overtaken. Under ASan, the server's exit checks every block."""
    (temporary := folder / "tmp").mkdir()
    with language_server(env=warm_daemon.env | {"TMPDIR": temporary}) as editor:
        proc = Path(f"/proc/{editor.process.pid}")

        def faults_of_past_children():
            return (proc / "stat").read_text().rpartition(")")[2].split()[8]

        def await_analysis(before):
            """A quick one may be over between two looks."""
            pid = editor.process.pid
            wait_for(lambda: children_of(pid) or faults_of_past_children() != before, "an analysis")

        def held_after(edits):
            for number in range(1, edits + 1):
                before = faults_of_past_children()
                editor.edit(
                    project.source, f"// {number:4} {'x' * 4000}", position(1), position(1, 9999)
                )
                waiting = editor.ask("textDocument/codeLens", about(project.source))
                if number % 100 == 50:
                    await_analysis(before)
                if number % 100 == 0:
                    assert len(editor.answer(waiting)["result"]) == 2
                    assert "FMUL" in editor.hover(project.source, 3)
                elif number % 20 == 0:
                    editor.answer(waiting - 1)
            heap = int(re.search(r"RssAnon:\s*(\d+)", (proc / "status").read_text())[1])
            return heap, len([*(proc / "fd").iterdir()])

        editor.open(project.source)
        editor.hints(project.source)
        (early_heap, early_files), (heap, files) = held_after(200), held_after(800)
        assert files == early_files
        assert SANITIZED or heap <= early_heap + 256
        assert not (proc / f"task/{editor.process.pid}/children").read_text()
        assert not [*temporary.iterdir()]
