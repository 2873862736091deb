"""nvvmc run and nvvmc env."""

import json
import os
import re
import shutil
import sys
from itertools import product

from harness import BUILD, kernels, run

DROPINS = BUILD / "lib/nvvmd"
NVVMC = BUILD / "bin/nvvmc"
PTX = ".version 8.0\n.target sm_80\n.address_size 64\n.entry kernel() { ret; }\n"


def variables(output):
    return dict(entry.split("=", 1) for entry in output.split("\0") if entry)


def test_the_command_keeps_its_arguments_streams_and_status(nvvmc, folder):
    script = 'cat; printf "[%s]" "$@"; exit 42'
    words = ["--help", "@file", "", "a b"]
    for dashes in ([], ["--"]):
        result = nvvmc("run", *dashes, "sh", "-c", script, "sh", *words, input="in", status=42)
        assert (result.stdout, result.stderr) == ("in[--help][@file][][a b]", "")
    assert not (folder / "run/socket").exists()


def test_mistakes(nvvmc, folder):
    assert "needs a command" in nvvmc("run", "--", status=2).stderr
    assert "--json" in nvvmc("run", "--json", "true", status=2).stderr
    assert "cannot run no-such-program" in nvvmc("run", "no-such-program", status=127).stderr
    assert "cannot run" in nvvmc("run", folder, status=126).stderr


def test_env_prints_what_run_sets_and_runs_nest(nvvmc, folder):
    odd = shutil.copy("/bin/sh", folder / "it's $(here)\n\\")
    env = {"LIBNVVM_PATH": odd, "LD_PRELOAD": "libm.so.6"}
    env["ASAN_OPTIONS"] = f"verify_asan_link_order=0:{os.environ['ASAN_OPTIONS']}"
    settings = json.loads(nvvmc("env", "--json", "--prepare", env=env).stdout)
    assert re.fullmatch(f"{DROPINS}/libnvvm.so.4:.*:libm.so.6", settings["LD_PRELOAD"])
    assert settings["NVVMD_REAL_LIBNVVM_PATH"] == str(odd)
    assert settings["NVVMD_PREPARE"] == "1"

    for command in [
        [NVVMC, "run", "--prepare", "env", "-0"],
        [NVVMC, "run", "--prepare", NVVMC, "run", "env", "-0"],
        ["sh", "-c", 'eval "$("$0" env --prepare)" && eval "$("$0" env)" && env -0', NVVMC],
    ]:
        assert variables(run(*command, env=env).stdout).items() >= settings.items()


# Each runs the program "$1", or the ptxas on PATH, with the other arguments.
LAUNCHERS = {
    "nvvmc": [],
    "execve": ["bash", "-c", '"$@"; exit', "bash"],
    "execvp": ["env"],
    "vfork": [sys.executable, "-c", "import sys, subprocess; subprocess.run(sys.argv[1:])"],
    "posix_spawnp": [
        sys.executable,
        "-c",
        "import os, sys; os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ); os.wait()",
    ],
}


def test_a_ptxas_is_caught_however_it_is_started(daemon, toolkit, folder):
    (folder / "k.ptx").write_text(PTX)
    ptxas, env = toolkit / "bin/ptxas", {"PATH": f"/nonexistent::{toolkit}/bin:/usr/bin:/bin"}
    run(ptxas, "-arch=sm_80", "k.ptx", "-o", "expected", cwd=folder)
    for count, (launcher, program) in enumerate(product(LAUNCHERS, ["ptxas", ptxas]), 1):
        command = [*LAUNCHERS[launcher], program, "-arch=sm_80", "k.ptx", "-o", count]
        daemon.nvvmc("run", *command, cwd=folder, env=env)
        assert (folder / str(count)).read_bytes() == (folder / "expected").read_bytes()
        assert daemon.stats()["requests"] == count, launcher
    assert daemon.stats()["jobs"] == 1


def test_a_missing_ptxas_stays_missing(nvvmc, folder):
    for program in ("ptxas", folder / "ptxas"):
        result = nvvmc("run", "/usr/bin/env", program, env={"PATH": folder}, status=127)
        assert "No such file" in result.stderr


def test_what_is_not_served_runs_the_ptxas_that_was_meant(nvvmc, folder):
    ptxas = shutil.copy("/bin/echo", folder / "ptxas")
    for words in (["a b", "-n"], [str(number) for number in range(1000)]):
        result = nvvmc("run", "env", ptxas, *words, env={"NVVMD_PTXAS": "/bin/false"})
        assert result.stdout == " ".join(words) + "\n"


def test_from_a_folder_with_a_space(folder):
    tree = folder / "my tools"
    for part in ("bin", "lib", "libexec"):
        shutil.copytree(BUILD / part, tree / part, symlinks=True)
    result = run(tree / "bin/nvvmc", "run", "cat", "/proc/self/maps")
    assert f"{tree}/lib/nvvmd/libnvvm.so.4" in result.stdout
    assert f"{tree}/lib/nvvmd/libnvvmd-exec.so" in result.stdout
    assert result.stderr == ""


def test_a_drop_in_starts_a_daemon_that_has_no_drop_in(nvvmc, folder):
    ptx = folder / "kernel.ptx"
    ptx.write_text(PTX)
    nvvmc("run", DROPINS / "ptxas", "-arch=sm_80", ptx, "-o", folder / "out")
    nvvmc("run", NVVMC, "compile", "-", input=kernels.small())
    assert json.loads(nvvmc("stats", "--json").stdout)["misses"] == 2
