"""make corpus, make bench and make test-gpu tell the truth about small cases."""

import json
import sys
from xml.etree import ElementTree

from harness import BUILD, ROOT, clang, cuda_tool, kernels, run
from harness.launcher import LEAN

HEADING = "name\tarch\tfiles\toptions\tkernels\tplain_nvvm\tllc\n"


def script(name, *arguments, **options):
    env = {"PYTHONPATH": ROOT / "tests", "NVVMD_BUILD": BUILD}
    return run(sys.executable, ROOT / "tests" / name, *arguments, env=env, **options).stdout


def table(text):
    rows = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|")]
    return {first.strip(): [cell.strip() for cell in rest] for first, *rest in rows[2:]}


def test_the_corpus_report_measures_and_judges(folder):
    (folder / "old.ll").write_text(kernels.with_libdevice())
    (folder / "new.bc").write_bytes(clang("__global__ void kernel(int *p) { *p = 1; }"))
    index = (
        HEADING + "old/a\tsm_80\told.ll\t-\t1\tfail\tfail\nnew/a\tsm_80\tnew.bc\t-\t{}\tok\tok\n"
    )

    (folder / "index.tsv").write_text(index.format(1))
    rows = table(script("corpus/report.py", folder))
    assert rows["old"][:6] == ["1", "1", "1", "1", "1", "1"]
    assert rows["new"][:6] == ["1", "1", "1", "0", "1", "1"]
    assert all(float(registers) > 0 for registers in rows["all"][6:8])

    (folder / "index.tsv").write_text(index.format(2))
    report = script("corpus/report.py", folder, status=1)
    assert table(report)["all"][:2] == ["2", "1"]
    assert "new/a, --backend auto: it has 1 kernels" in report


def test_the_benchmark_prints_a_row_and_draws_it(folder):
    report = script("bench/main.py", "hit-nvvm", "split", "--chart", folder / "chart.svg")
    ((work, cells),) = table(report).items()
    assert cells[-1] in ("met", "missed")
    assert "split was skipped: it needs CORPUS=DIR" in report
    assert work in "".join(ElementTree.parse(folder / "chart.svg").getroot().itertext())


def test_the_launchers_rows_take_a_projects_commands(folder):
    (folder / "k.cu").write_text("__global__ void k() {}")
    command = f"{cuda_tool('nvcc')} {LEAN} -arch sm_90 -MD -MF k.d -c k.cu -o k.o"
    entries = [{"directory": str(folder), "file": "k.cu", "command": command}]
    (database := folder / "compile_commands.json").write_text(json.dumps(entries))

    rows = ("launcher-host-edit", "launcher-project")
    report = table(script("bench/main.py", *rows, "--compile-commands", database))
    assert [cells[-1] in ("met", "missed") for cells in report.values()] == [True] * 4
    assert not [*folder.glob("k.[od]")]


def test_the_gpu_tests_say_that_they_skipped():
    result = run("make", "-s", "-C", ROOT, "test-gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    assert result.stdout.startswith("skipped: no usable GPU")
