"""nvvmc compile: its arguments, outputs and messages."""

import os
import re
import shutil
import signal
import subprocess
import threading

import pytest

from harness import kernels
from harness.command_line import background, compile_json, terminal, wait_for_running, write

ELF = b"\x7fELF"
BROKEN = kernels.module("  %y = fmul float %x, %missing")
BROKEN_LINE = BROKEN.splitlines().index("  %y = fmul float %x, %missing") + 1


@pytest.fixture(autouse=True)
def kernel(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return write(folder / "k.ll", kernels.small())


def test_output_equals_the_protocols_and_success_is_silent(warm_daemon, folder, kernel):
    for name, emit in (("k.ptx", "ptx"), ("k.cubin", "cubin")):
        result = warm_daemon.nvvmc("compile", "-a", "sm_80", "-o", name, "k.ll")
        assert (result.stdout, result.stderr) == ("", "")
        assert (folder / name).read_bytes() == warm_daemon.compile(kernel, emit=emit).ok().output


def test_standard_input_and_output(warm_daemon):
    ptx = warm_daemon.nvvmc("compile", "-a90", "-", input=kernels.small()).stdout
    assert ".target sm_90" in ptx
    assert warm_daemon.nvvmc("compile", "-", input=ptx.encode(), text=False).stdout[:4] == ELF


def test_json_hits_from_another_folder(warm_daemon, folder):
    text = kernels.unique()
    first, second = (
        compile_json(
            warm_daemon, "--emit=cubin", "-a", "sm_80", write(folder / name / "k.ll", text)
        )
        for name in ("debug", "release")
    )
    assert [first[key] for key in ("status", "cache", "backend", "log")] == [
        "ok",
        "miss",
        "nvvm",
        "",
    ]
    assert second["cache"] == "hit"
    assert second["kernels"] == first["kernels"]
    assert first["kernels"][0]["name"] == "kernel" and first["kernels"][0]["registers"] > 0


def test_verbose_reports_kernels(warm_daemon):
    report = warm_daemon.nvvmc("compile", "-v", "-a", "sm_80", "-o", "k.cubin", "k.ll").stderr
    assert "nvvm back end" in report
    assert re.search(
        r"^ +[1-9]\d*( +0){4} +\d+ +100 +\d+ +warps +sm_80 +kernel$", report, re.MULTILINE
    )


def test_llc_spellings_make_the_same_request(warm_daemon, folder):
    write(folder / "k.ll", kernels.unique())
    llc = ["-march=nvptx64", "-mtriple=nvptx64-nvidia-cuda", "-mattr=+ptx80", "-filetype=asm"]
    assert compile_json(warm_daemon, "-a", "sm_80", "k.ll")["cache"] == "miss"
    assert compile_json(warm_daemon, "-mcpu=sm_80", "-O3", *llc, "k.ll")["cache"] == "hit"
    assert compile_json(warm_daemon, "-mcpu=sm_80", "-O0", "k.ll")["cache"] == "miss"
    assert compile_json(warm_daemon, "-a", "80", "-Xnvvm", "-opt=0", "k.ll")["cache"] == "hit"


def test_nested_response_files(warm_daemon, folder):
    write(folder / "my kernel.ll", kernels.small())
    (folder / "inner").write_bytes(b'\xef\xbb\xbf-a\r\nsm_86\r\n"my kernel.ll"\r\n')
    write(folder / "outer", "@inner -o '@out put.ptx'")
    warm_daemon.nvvmc("compile", "@outer")
    assert ".target sm_86" in (folder / "@out put.ptx").read_text()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "no input"),
        ("k.ll --frobnicate", 2, '"--frobnicate"'),
        ("k.ll -opt=3", 2, '"-opt=3"'),
        ("k.ll -o", 2, "-o needs a value"),
        ("k.ll --raw=1", 2, "--raw takes no value"),
        ("k.ll --before true", 2, '"--before"'),
        ("k.ll --emit exe", 2, '"exe": use ptx, cubin'),
        ("k.ll --priority urgent", 2, '"urgent": use normal'),
        ("k.ll -O7", 2, "0, 1, 2 or 3"),
        ("k.ll -march=x86-64", 2, "nvptx64"),
        ("k.ll -a gfx90a", 2, "gfx90a"),
        ("k.ll -Xnvvm -bogus", 2, "-bogus"),
        ("k.ll -o ./k.ll", 2, "overwrite an input"),
        ("- -", 2, "only once"),
        ("@missing", 2, "@missing: No such file"),
        ("@loop", 2, "include itself"),
        ("missing.ll", 1, "missing.ll: No such file"),
        (".", 1, "Is a directory"),
        ("empty.ll", 1, "empty"),
        ("huge.ll", 1, "1 GiB"),
        ("k.ll -o missing/k.ptx", 3, "cannot write missing/k.ptx"),
        ("k.ll -o /dev/full", 3, "No space left"),
        ("k.ll --toolkit /missing", 3, "/missing"),
    ],
)
def test_mistakes_are_named(warm_daemon, folder, arguments, status, cause):
    write(folder / "loop", "@loop")
    write(folder / "empty.ll", "")
    os.truncate(write(folder / "huge.ll", ""), 2 << 30)

    result = warm_daemon.nvvmc("compile", *arguments.split(), status=status)
    assert cause in result.stderr and result.stdout == ""
    report = compile_json(warm_daemon, *arguments.split(), status=status)
    assert report["status"] != "ok" and cause in report["message"] + report["log"]
    assert (folder / "k.ll").read_text() == kernels.small()


def test_a_diagnostic_has_the_path_as_given(warm_daemon, folder):
    write(folder / "src/bad.ll", BROKEN)
    write(folder / "k.ptx", "earlier")
    errors = warm_daemon.nvvmc("compile", "src/bad.ll", "-o", "k.ptx", status=1).stderr
    assert re.match(rf"src/bad\.ll:{BROKEN_LINE}:\d+: error: .*%missing", errors)
    assert errors.count("undefined value") == 1
    assert (folder / "k.ptx").read_text() == "earlier"

    diagnostic = compile_json(warm_daemon, "src/bad.ll", status=1)["diagnostics"][0]
    assert (diagnostic["file"], diagnostic["line"]) == ("src/bad.ll", BROKEN_LINE)


def test_inputs_of_one_name_stay_apart(warm_daemon, folder):
    write(folder / "a/m.ll", kernels.small(name="other"))
    write(folder / "b/m.ll", BROKEN)
    assert warm_daemon.nvvmc("compile", "a/m.ll", "b/m.ll", status=1).stderr.startswith("b/m.ll:")


def test_names_cannot_drive_the_terminal(warm_daemon, folder):
    name = write(folder / "\x1b[2Jcafé.ll", BROKEN).name
    errors = warm_daemon.nvvmc("compile", name, status=1).stderr
    assert "\x1b" not in errors and "café.ll" in errors


def test_links_devices_and_fifos_as_output(warm_daemon, folder):
    ptx = warm_daemon.nvvmc("compile", "k.ll").stdout
    (folder / "deep").mkdir()
    (folder / "deep/link").symlink_to("../target")
    for _ in ("dangling", "existing"):
        warm_daemon.nvvmc("compile", "k.ll", "-o", "deep/link")
        assert (folder / "deep/link").is_symlink() and (folder / "target").read_text() == ptx

    assert warm_daemon.nvvmc("compile", "k.ll", "-o", "/dev/stdout").stdout == ptx
    warm_daemon.nvvmc("compile", "k.ll", "-o", "/dev/null")

    os.mkfifo(fifo := folder / "fifo")
    received = []
    reader = threading.Thread(target=lambda: received.append(fifo.read_text()), daemon=True)
    reader.start()
    warm_daemon.nvvmc("compile", "k.ll", "-o", fifo)
    reader.join()
    assert received == [ptx] and fifo.is_fifo()


def test_an_old_output_is_brought_up_to_date(warm_daemon, folder):
    ptx = warm_daemon.nvvmc("compile", "k.ll").stdout
    for old in (ptx, ptx.upper()):
        os.utime(output := write(folder / "k.ptx", old), (0, 0))
        warm_daemon.nvvmc("compile", "k.ll", "-o", output)
        assert output.read_text() == ptx and output.stat().st_mtime > 0


def test_a_write_that_fails_midway_leaves_nothing(warm_daemon, folder):
    output = write(folder / "out/k.ptx", "earlier")
    limit = ["prlimit", "--fsize=100", "--core=0"]
    command = [*limit, warm_daemon.tree / "bin/nvvmc", "compile", "k.ll", "-o", output]
    assert subprocess.run(command, env=os.environ | warm_daemon.env, check=False).returncode != 0
    assert list(output.parent.iterdir()) == [output] and output.read_text() == "earlier"


def test_a_closed_standard_output_is_a_failure(warm_daemon):
    result = warm_daemon.nvvmc("compile", "k.ll", preexec_fn=lambda: os.close(1), status=3)
    assert "standard output" in result.stderr


def test_binary_output_spares_a_terminal(warm_daemon):
    with terminal() as (tty, screen):
        arguments = ("compile", "--emit", "cubin", "k.ll")
        with background(*arguments, env=warm_daemon.env, stdout=tty, stderr=tty) as process:
            assert process.wait() == 2
        screen.until(lambda text: "name a file with -o" in text)


def test_explain_names_what_changed(warm_daemon, folder):
    name = shutil.copy("k.ll", f"{folder.name}.ll")
    warm_daemon.nvvmc("compile", "-a", "sm_80", name)
    text = warm_daemon.nvvmc("compile", "-a", "sm_90", "--explain", name).stderr
    assert re.search(r"^\* .*sm_90.*\n +was .*sm_80", text, re.MULTILINE)

    write(folder / name, kernels.unique())
    parts = compile_json(warm_daemon, "-a", "sm_90", "--explain", name)["explain"]
    changed = [part for part in parts if part.get("changed")]
    assert len(changed) == 1 and len(parts) > 2 and "input" in changed[0]["part"]


def test_progress_shows_on_a_terminal_and_ctrl_c_cancels(daemon, folder):
    write(folder / "k.ll", kernels.endless())
    arguments = ("compile", "--raw", "-a", "sm_80", "-o", "k.ptx", "k.ll")
    with (
        terminal() as (tty, screen),
        background(
            *arguments,
            env={"TERM": "xterm"},
            stderr=tty,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        screen.until(lambda text: re.search(r"nvvmc: \d+ s, .*k\.ll", text))
        wait_for_running(daemon, 1)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
        screen.until(lambda text: text.endswith("\r\x1b[K"))
    wait_for_running(daemon, 0)
    assert not (folder / "k.ptx").exists()


def test_a_hang_is_named_and_not_waited_for_twice(start_daemon, folder):
    daemon = start_daemon(config={"workers": {"timeout": "6s"}})
    arguments = ("compile", "--raw", "-a", "sm_80", write(folder / "k.ll", kernels.endless()))
    note, error = daemon.nvvmc(*arguments, status=3).stderr.splitlines()
    assert "k.ll: note: the codegen step is slow" in note and "--backend llvm" in note
    assert daemon.nvvmc(*arguments, status=3).stderr.splitlines() == [error]
    assert daemon.stats()["jobs"] == 1


def test_a_tag_supersedes(daemon, folder):
    write(folder / "old.ll", kernels.endless())
    arguments = ("compile", "--raw", "-a", "sm_80", "--tag", "editor")
    with background(*arguments, "old.ll", stderr=subprocess.DEVNULL) as older:
        wait_for_running(daemon, 1)
        daemon.nvvmc(*arguments, "k.ll")
        assert older.wait() == 3


def test_help_and_version(nvvmc):
    overview = nvvmc("--help").stdout
    commands = re.findall(r"^  ([a-z-]+)  ", overview, re.MULTILINE)
    assert {"compile", "watch", "stats", "stop", "doctor"} <= {*commands}
    for command in commands:
        assert nvvmc(command, "--help").stdout.startswith(f"Usage: nvvmc {command}")
    assert re.fullmatch(r"nvvmc \d+\.\d+\.\d+\n", nvvmc("--version").stdout)
    assert nvvmc(status=2).stderr == overview
    assert '"complie"' in nvvmc("complie", status=2).stderr
