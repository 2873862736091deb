"""The drop-in ptxas, against the real one."""

import os
import re
import shutil

import pytest

from harness import BUILD, ROOT, SANITIZED, Client, run

DROPIN = BUILD / "lib/nvvmd/ptxas"
PTX = """\
.version 8.0
.target sm_80
.address_size 64
{files}
.visible .entry kernel(.param .u64 out) {{
    .reg .u64 %a;
    {place}
    ld.param.u64 %a, [out];
    {store}.global.u64 [%a], %a;
    ret;
}}
"""


def ptx(store="st", source=None):
    files, place = (f'.file 1 "{source}"', ".loc 1 1 1") if source else ("", "")
    return PTX.format(store=store, files=files, place=place)


@pytest.fixture
def real(toolkit, monkeypatch):
    monkeypatch.setenv("PATH", f"{toolkit}/bin:{os.environ['PATH']}")
    return toolkit / "bin/ptxas"


@pytest.fixture
def compare(real, folder):
    """Runs both in the same folder, and returns the status, output, messages and new files."""
    work = folder / "work"
    work.mkdir()
    (work / "good.ptx").write_text(ptx())
    (work / "bad.ptx").write_text(ptx(store="nonsense"))

    def outcome(program, arguments, **options):
        before = {*work.iterdir()}
        result = run(program, *arguments, cwd=work, status=None, **options)
        made = {path.name: path.read_bytes() for path in {*work.iterdir()} - before}
        for name in made:
            (work / name).unlink()
        messages = re.sub(r"Compile time = .*", "", result.stderr)
        return result.returncode, result.stdout, messages, made

    def compare(line, real=real, **options):
        expected = outcome(real, line.split(), **options)
        assert outcome(DROPIN, line.split(), **options) == expected
        return expected

    compare.work = work
    return compare


def counts(daemon):
    stats = daemon.stats()
    return stats["requests"], stats["jobs"]


def test_these_are_served_and_then_hit(daemon, compare):
    lines = {
        "-arch sm_80 good.ptx -o out.cubin": 0,
        "good.ptx -arch=sm_86": 0,
        "-m64 -O3 --gpu-name sm_90a --output-file=out good.ptx": 0,
        "-lineinfo --fmad=false -v --regAllocOptLevel=2 --gpu-name=sm_80 good.ptx -o out": 0,
        "-c -maxrregcount 8 --opt-level 1 -arch sm_80 -arch sm_89 good.ptx -o=out": 0,
        "-arch sm_80 bad.ptx -o out": 255,
        "-arch sm_10 good.ptx": 255,
        "-arch sm_75 good.ptx": 255,
        "-Werror -maxrregcount=8 -arch sm_80 good.ptx": 255,
    }
    for _ in range(2):
        for line, status in lines.items():
            assert compare(line)[0] == status, line
    assert counts(daemon) == (2 * len(lines), len(lines))


def test_these_go_to_the_real_ptxas(daemon, compare):
    (compare.work / "options").write_text("-arch sm_80")
    (compare.work / "empty.ptx").touch()
    for line in [
        "",
        "--version",
        "--help",
        "--bogus good.ptx",
        "-arch",
        "-g -arch sm_80 good.ptx",
        "-optf options good.ptx",
        "-arch compute_80 good.ptx",
        "-arch sm_80 good.ptx bad.ptx",
        "-arch sm_80 good.ptx,good.ptx",
        "-arch sm_80 good.ptx -o one -o two",
        "-arch sm_80 missing.ptx",
        "-arch sm_80 empty.ptx",
        "-arch sm_80 .",
    ]:
        compare(line)
    assert compare("-arch sm_80 -", input=ptx())[3]
    compare("-arch sm_80 /dev/stdin", input=ptx())
    compare("-arch sm_80 good.ptx", env={"DUMP_KNOBS_TO_FILE": "knobs"})
    assert counts(daemon) == (0, 0)


def test_every_option_that_it_knows_has_ptxass_own_shape(real):
    """A switch that took a value would make us take that value for the input."""
    table = (ROOT / "protocol/tool_options.c").read_text()
    rows = re.findall(r'\{"([\w-]+)", (?:"([\w-]+)"|NULL)(.*?)\}', table, re.S)
    known = {f"-{short}": (f"--{long or short}", "VALUE" in flags) for short, long, flags in rows}
    documented = re.findall(r"^(--\S+) *(<.*>)?\S* *\((-\S+)\)", run(real, "--help").stdout, re.M)
    assert len(known.keys() & {short for _, _, short in documented}) > 40
    for long, value, short in documented:
        if short in known:
            assert known[short][0] == long
            assert known[short][1] or not value, long


def test_other_file_names_hit_and_show_in_messages(daemon, compare):
    for name in ("first.ptx", "100%s-é.s"):
        (compare.work / name).write_text(ptx(store="nonsense"))
        assert f"ptxas {name}, line" in compare(f"-arch sm_80 {name} -o {name}.o")[2]
    assert counts(daemon) == (2, 1)


def test_line_info_follows_the_source_file(daemon, compare, folder):
    source = folder / "kernel.py"
    (compare.work / "lines.ptx").write_text(ptx(source=source))
    line = "-lineinfo -c -arch sm_80 lines.ptx"
    compare(line)
    for second in (1_600_000_000, 1_700_000_000, 1_600_000_000):
        source.write_text("pass\n")
        os.utime(source, (second, second))
        compare(line)
    assert counts(daemon) == (4, 3)

    (compare.work / "lines.ptx").write_text(ptx(source="good.ptx"))
    compare(line)


def test_the_programs_own_name_is_kept(daemon, compare, real, folder):
    (folder / "ptxas-other").symlink_to(real)
    line = "-v -arch sm_80 good.ptx"
    compare(line)
    messages = compare(line, folder / "ptxas-other", env={"NVVMD_PTXAS": folder / "ptxas-other"})[2]
    assert messages.startswith("ptxas-other info")
    assert counts(daemon) == (2, 2)


def test_a_ptxas_that_a_shared_daemon_lacks_goes_to_a_private_one(
    start_daemon, compare, real, folder
):
    daemon = start_daemon("--shared")
    copy = shutil.copy(real, folder)
    compare("-v -arch sm_80 good.ptx", copy, env={"NVVMD_PTXAS": copy})
    assert daemon.stats()["jobs"] == 1
    with open(copy, "ab") as file:
        file.write(b"another version")
    for _ in range(2):
        assert compare("-v -arch sm_86 good.ptx", copy, env={"NVVMD_PTXAS": copy})[3]
    assert daemon.stats()["jobs"] == 1
    with Client(folder / "nvvmd/socket") as private:
        assert (private.stats()["jobs"], private.stats()["hits"]) == (1, 1)


def test_the_output_is_written_as_ptxas_does(daemon, compare):
    assert "could not be opened" in compare("-arch sm_80 good.ptx -o missing/out")[2]
    assert compare("-arch sm_80 good.ptx -o /dev/null")[0] == 0
    (compare.work / "out").write_text("old")
    run(DROPIN, "-arch=sm_80", "bad.ptx", "-o", "out", cwd=compare.work, status=255)
    assert (compare.work / "out").read_text() == "old"


def test_without_a_daemon_the_real_one_runs(compare, folder):
    assert compare("-arch sm_80 good.ptx", env={"NVVMD_NO_START": 1})[3]
    assert not (folder / "run/socket").exists()


def test_a_wrapper_script_is_run_every_time(daemon, compare, real, folder):
    script = folder / "ptxas"
    script.write_text(f'#!/bin/sh\necho wrapped\nexec "{real}" "$@"\n')
    script.chmod(0o755)
    path = f"{folder}:{os.environ['PATH']}"
    assert compare("-arch sm_80 good.ptx", script, env={"PATH": path})[1] == "wrapped\n"
    assert counts(daemon) == (0, 0)


def test_it_never_takes_a_copy_of_itself_for_the_real_one(daemon, compare, folder):
    (folder / "bin").mkdir()
    shutil.copy(DROPIN, folder / "bin")
    path = f"{DROPIN.parent}:{folder}/bin"
    compare("-arch sm_80 good.ptx", env={"PATH": f"{path}:{os.environ['PATH']}"})
    assert counts(daemon) == (1, 1)
    result = run(DROPIN, "--version", env={"PATH": path, "CUDA_HOME": folder}, status=127)
    assert "the real program was not found" in result.stderr
    assert daemon.compile(ptx(), emit="cubin", toolkit=str(folder)).status == "no_toolkit"


@pytest.mark.parametrize("flags", [[], ["-g"], ["-fgpu-rdc", "-gline-tables-only"]], ids=str)
def test_clang_gets_the_same_cubin(daemon, toolkit, folder, flags):
    source = folder / "scale.cu"
    source.write_text("__attribute__((global)) void scale(float *p) { p[0] *= 2; }\n")
    command = ["clang-22", "-O2", "-c", "--cuda-device-only", "--cuda-gpu-arch=sm_80", *flags]
    command += ["-nogpuinc", "-nogpulib", f"--cuda-path={toolkit}", "-w", source, "-o"]
    run(*command, folder / "expected")
    for name in ("first", "second"):
        # clang does not read CUDA_HOME, so neither may the drop-in.
        daemon.nvvmc("run", *command, folder / name, env={"CUDA_HOME": "/nonexistent"})
        assert (folder / name).read_bytes() == (folder / "expected").read_bytes()
    assert counts(daemon) == (2, 1)


@pytest.mark.skipif(SANITIZED, reason="nvcc's tools crash when ASan is loaded into them")
def test_nvcc_gets_the_same_cubin(daemon, toolkit, folder):
    if not (toolkit / "bin/nvcc").exists() or not (toolkit / "nvvm/bin/cicc").exists():
        pytest.skip("the toolkit has no nvcc")
    (folder / "scale.cu").write_text("__global__ void scale(float *p) { p[0] *= 2; }\n")
    command = [toolkit / "bin/nvcc", "-cubin", "-arch=sm_80", "scale.cu", "-o"]
    run(*command, "expected", cwd=folder)
    daemon.nvvmc("run", *command, "actual", cwd=folder)
    assert (folder / "actual").read_bytes() == (folder / "expected").read_bytes()
    assert counts(daemon) == (1, 1)
