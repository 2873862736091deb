"""Runs nvvmd's GPU tests, the most important first, and writes a short report."""

import argparse
import os
import platform
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# In the order of their running. A test belongs to the first that has a part of its name.
SECTIONS = {
    "fault cases": ["fault_of_the_back_ends"],
    "--split": ["test_split.py"],
    "--jit": ["jit", "driver_reports"],
    "host objects": ["host_objects", "an_example"],
    "launcher": ["launchers"],
    "run times": ["run_time"],
    "generated kernels": ["operations_equal"],
    "outputs and links": ["test_loading.py"],
    "numbers and atomics": ["test_numbers.py", "test_rewritten.py"],
    "corpus": [""],
}
VERDICTS = ["passed", "failed", "skipped", "not run"]
ROUTES = ["nvcc", "nvvm", "llvm"]
MOST_FAILURES = 20


def section_of(test):
    return next(name for name, parts in SECTIONS.items() if any(part in test for part in parts))


def row(first, *cells):
    return f"{first:20}" + "".join(f"{cell:>10}" for cell in cells)


class Report:
    """A plugin of pytest's."""

    def __init__(self, seconds):
        self.deadline = time.monotonic() + seconds
        self.verdicts, self.reasons, self.times = {}, {}, {}
        self.seconds = defaultdict(float)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        items.sort(key=lambda item: list(SECTIONS).index(section_of(item.nodeid)))
        self.verdicts = dict.fromkeys((item.nodeid for item in items), "not run")

    def pytest_runtest_teardown(self, item):
        if time.monotonic() > self.deadline:
            item.session.shouldstop = "the time is up"

    def pytest_runtest_logreport(self, report):
        test = report.nodeid
        self.seconds[section_of(test)] += report.duration
        if report.when == "call" or not report.passed:
            self.verdicts[test] = report.outcome
        if report.skipped:
            self.reasons[test] = report.longrepr[2].removeprefix("Skipped: ")
        elif report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.reasons[test] = " ".join((crash.message if crash else "").split())[:300]
        self.times.update(value for name, value in report.user_properties if name == "seconds")

    def tests(self, verdict):
        return [test for test, found in self.verdicts.items() if found == verdict]

    def lines(self):
        counts = Counter((section_of(test), verdict) for test, verdict in self.verdicts.items())
        yield row("", *VERDICTS, "seconds")
        for name in SECTIONS:
            yield row(name, *(counts[name, each] for each in VERDICTS), round(self.seconds[name]))
        yield f"\n{row('run time in µs', *ROUTES)}"
        for kernel, seconds in self.times.items():
            yield row(kernel, *(f"{seconds[route] * 1e6:.1f}" for route in ROUTES))
        yield ""
        for reason, count in Counter(map(self.reasons.get, self.tests("skipped"))).items():
            yield f"skipped {count}: {reason}"
        for test in self.tests("failed")[:MOST_FAILURES]:
            yield f"FAILED {test}\n    {self.reasons[test]}"


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr.strip() or result.stdout.strip())
    return result.stdout.strip()


def prepare(stand_in):
    """Sets the tests' environment, and returns the report's heading."""
    build = ROOT / "build"
    finder = subprocess.run([build / "tests/find-toolkit"], stdout=subprocess.PIPE, text=True)
    if finder.returncode or not Path(toolkit := finder.stdout.strip(), "bin/nvcc").exists():
        sys.exit("found no CUDA toolkit with nvcc: set CUDA_HOME")
    os.environ.update(CUDA_HOME=toolkit, NVVMD_BUILD=str(build), NVVMD_GPU_KIT="1")
    os.environ.update(NVVMD_GPU=stand_in or "real", CORPUS=str(ROOT / "corpus"))
    sys.path.append(str(ROOT / "tests"))

    if stand_in:
        gpu = f"NO GPU: the stand-in's sm_{stand_in}, which runs PTX on the CPU, at a CPU's speed"
    else:
        gpu = "GPU: " + output_of(sys.executable, Path(__file__).with_name("driver.py"))
    nvcc = output_of(f"{toolkit}/bin/nvcc", "--version").splitlines()[-1]
    system = f"{platform.platform()}, {len(os.sched_getaffinity(0))} cores"
    return [output_of(build / "bin/nvvmc", "--version"), gpu, f"nvcc: {nvcc}", system, ""]


def main():
    parser = argparse.ArgumentParser("run", description=__doc__, epilog="The rest goes to pytest.")
    parser.add_argument("--report", type=Path, default="gpu-report.txt", help="%(default)s")
    parser.add_argument("--minutes", type=float, default=9, help="start no test after this (9)")
    parser.add_argument("--stand-in", metavar="SM", help="the CPU plays a GPU, such as 90")
    options, rest = parser.parse_known_args()

    heading, report = prepare(options.stand_in), Report(60 * options.minutes)
    with options.report.open("w", encoding="utf-8") as file:
        status = pytest.main(["-q", "-rN", str(ROOT / "tests/gpu"), *rest], plugins=[report])
        is_failure = report.tests("failed") or not report.tests("passed") or status > 2
        result = "FAILED" if is_failure else "INCOMPLETE" if report.tests("not run") else "PASSED"
        file.write(text := "\n".join([*heading, *report.lines(), result, ""]))
    print(f"\n{text}The report is in {options.report}")
    return {"PASSED": 0, "FAILED": 1, "INCOMPLETE": 2}[result]


if __name__ == "__main__":
    sys.exit(main())
