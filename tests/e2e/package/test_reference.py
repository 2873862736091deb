"""The man pages and the shells' completion know every command, flag and value."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import BUILD, ROOT, kernels, run

SHARE = BUILD / "share"


@pytest.fixture(autouse=True)
def programs_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{BUILD}/bin:{os.environ['PATH']}")


def subcommands():
    names = re.findall(r"^  ([a-z-]+)  ", run("nvvmc", "--help").stdout, re.M)
    assert {"compile", "run", "verify-cache"} <= {*names}
    return names


def flags(*command):
    heads = re.findall(r"^ +(-.*?)(?:  |$)", run(*command, "--help").stdout, re.M)
    assert all(re.fullmatch(r"-\S+(, -\S+)?( \S+)?", head) for head in heads), heads
    names = {name for head in heads for name in re.findall(r"(?:^|, )(-[\w-]+)", head)}
    assert "--help" in names
    return names


def man_page(path):
    result = run(
        "man", "--warnings=w", "-l", SHARE / "man" / path, env={"MANWIDTH": 200, "LC_ALL": "C"}
    )
    assert result.stderr == ""
    assert not re.search("@[A-Z]+@", result.stdout)
    return result.stdout


def words_of(text):
    return {*re.findall(r"[\w-]+", text)}


def test_nvvmcs_man_page():
    page = man_page("man1/nvvmc.1")
    sections = dict(re.findall(r"^   nvvmc ([a-z-]+)((?:.*\n)+?)(?=^ {0,3}\S)", page, re.M))
    assert [*sections] == subcommands()
    for name, text in sections.items():
        assert flags("nvvmc", name) <= words_of(text)

    sources = "".join(path.read_text() for path in ROOT.glob("client/*/*.c"))
    assert {*re.findall(r'getenv\("(NVVMD_(?!REAL)\w+)"', sources)} <= words_of(page)


def test_nvvmds_man_page():
    page = man_page("man8/nvvmd.8")
    assert flags("nvvmd") <= words_of(page)
    assert "[workers]" in page


def bash_offers(line):
    script = """
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _nvvmd "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}"
    """
    completion = SHARE / "bash-completion/completions/nvvmc"
    return {*run("bash", "-c", script, completion, *line.split(" ")).stdout.split()}


def test_bash_completes_commands_and_flags():
    assert bash_offers("nvvmc ") >= {*subcommands()}
    assert bash_offers("nvvmd -") == flags("nvvmd")
    for name in subcommands():
        assert bash_offers(f"nvvmc {name} -") == flags("nvvmc", name)
    assert bash_offers("nvvmc compile --emit = f") == {"fatbin"}
    assert bash_offers("nvvmc compile -o ") == set()


def test_bash_completes_the_values_that_help_lists():
    text = run("nvvmc", "compile", "--help").stdout
    lists = re.findall(r"^  (--[a-z]+) \w+ +((?:[a-z]+, )+[a-z]+ or [a-z]+)", text, re.M)
    assert len(lists) >= 4
    for flag, values in lists:
        assert bash_offers(f"nvvmc compile {flag} ") == words_of(values) - {"or"}


def zsh_shows(line, expected, folder):
    """Types a line and a tab into a real zsh, and reads until it has shown the expected words."""
    (folder / ".zshrc").write_text(
        f"fpath+=({SHARE}/zsh/site-functions); autoload compinit; compinit -u\n"
        "LISTMAX=999; unsetopt list_ambiguous; PS1=ready\n"
    )
    ours, theirs = pty.openpty()
    env = os.environ | {"ZDOTDIR": str(folder), "TERM": "xterm", "LINES": "200", "COLUMNS": "200"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shell = subprocess.Popen(["setsid", "-c", "zsh", "-di"], env=env, cwd=folder, **streams)

    def read_until(words):
        shown = ""
        while not all(word in shown for word in words):
            assert select.select([ours], [], [], 60)[0], f"{line!r} showed only:\n{shown}"
            shown += os.read(ours, 65536).decode(errors="replace")

    try:
        read_until(["ready"])
        os.write(ours, f"{line}\t".encode())
        read_until(expected)
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
        os.close(theirs)


def test_zsh_completes(folder):
    (folder / "kernel.ll").write_text(kernels.small())
    for line, expected in [
        ("nvvmc ", subcommands()),
        ("nvvmc watch -", flags("nvvmc", "watch")),
        ("nvvmd -", flags("nvvmd")),
        ("nvvmc compile --emit ", ["ltoir", "fatbin"]),
        ("nvvmc compile k", ["ernel.ll"]),
        ("nvvmc run --prepare -- nvvmc compile --backend ", ["auto", "llvm"]),
    ]:
        zsh_shows(line, expected, folder)
