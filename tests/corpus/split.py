"""Compares the machine code of a corpus's kernels with and without --split."""

import sys
from collections import Counter

from harness import corpus_programs
from harness.daemon import temporary_daemon
from harness.device_code import machine_code
from harness.table import markdown_table

COLUMNS = ["kernels in modules of several parts", "with the same code", "that spill more"]


def compare(client, program, arch):
    request = {"arch": arch, "nvvm_options": program.options, "emit": "cubin", "report": True}
    split = client.compile(*program.files, split=True, **request)
    if split.get("parts", 1) == 1:
        return Counter()

    replies = split.ok(), client.compile(*program.files, **request).ok()
    code = [machine_code(reply.output) for reply in replies]
    spills = [{k["name"]: k["spill_stores"] for k in reply["kernels"]} for reply in replies]
    assert spills[0].keys() == spills[1].keys(), f"{program} has other kernels when split"
    same = [name for name in spills[0] if code[0][name] == code[1][name]]
    worse = [name for name in spills[0] if spills[0][name] > spills[1][name]]
    return Counter(dict(zip(COLUMNS, map(len, (spills[0], same, worse)), strict=True)))


def main(folder, *archs):
    rows = []
    with temporary_daemon() as daemon, daemon.connect() as client:
        for arch in archs or [None]:
            counts = [compare(client, p, arch or p.arch) for p in corpus_programs(folder)]
            total = sum(counts, Counter())
            rows.append([arch or "its own", *(str(total[column]) for column in COLUMNS)])
    print(markdown_table(["architecture", *COLUMNS], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
