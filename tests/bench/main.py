"""Measures nvvmd beside its rivals, and prints medians, spreads and ratios."""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

import chart
import editor
import farms
import hits
import launcher
import misses
import scaling
from bench import Bench, Skip
from harness.table import markdown_table
from results import HEADING

ROWS = {
    row.__name__.replace("_", "-"): row
    for row in hits.ROWS + misses.ROWS + launcher.ROWS + editor.ROWS + scaling.ROWS + farms.ROWS
}


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    return f"{model[1] if model else os.uname().machine}, {cores} cores, load {load:.1f} before"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--corpus", help="a folder with an index.tsv")
    parser.add_argument("--compile-commands", type=Path, help="for the launcher's rows")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row {', '.join(unknown)}: there are {', '.join(ROWS)}")
    if options.corpus and not Path(options.corpus, "index.tsv").exists():
        parser.error(f"{options.corpus} has no index.tsv")
    if options.compile_commands and not options.compile_commands.is_file():
        parser.error(f"{options.compile_commands} is no file")

    results, notes, failed = [], [machine()], False
    for name in options.rows or ROWS:
        print(f"measuring {name}", file=sys.stderr)
        try:
            with (
                tempfile.TemporaryDirectory() as folder,
                Bench(folder, options.corpus, options.compile_commands) as bench,
            ):
                results += ROWS[name](bench)
        except Skip as reason:
            notes.append(f"{name} was skipped: {reason}")
        except AssertionError as error:
            notes.append(f"{name} failed: {error}")
            failed = True

    print(markdown_table(HEADING, [result.cells() for result in results]))
    if options.chart and (charted := [result for result in results if result.charted]):
        options.chart.write_text(chart.draw(charted))
        notes.append(f"the chart is in {options.chart}")
    print("", *notes, sep="\n")
    return failed


if __name__ == "__main__":
    raise SystemExit(main())
