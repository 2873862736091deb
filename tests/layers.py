"""Holds the source folders to docs/architecture.md: small, and including each other one way."""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

MOST_MODULES = 20

# The daemon's folders from the top down.
DAEMON = [
    "",
    "request",
    "server",
    "plan",
    "engine",
    "executor",
    "remote",
    "toolkit",
    "config",
    "util",
]
# What each tree may include besides itself.
USES = {
    "daemon/worker": {"protocol"},
    "daemon": {"cache", "protocol"},
    "client": {"protocol"},
    "cache": {"protocol"},
    "protocol": set(),
}


def tree_of(path):
    return next((tree for tree in USES if path.is_relative_to(tree)), None)


def level_of(path):
    return DAEMON.index(path.parts[1] if len(path.parts) > 2 else "")


def points_down(source, header):
    if tree_of(source) != tree_of(header):
        return tree_of(header) in USES[tree_of(source)]
    return tree_of(source) != "daemon" or level_of(source) <= level_of(header)


def problems(root):
    modules, includes = defaultdict(set), defaultdict(set)
    for path in sorted({path for tree in USES for path in (root / tree).rglob("*.[ch]")}):
        source = path.relative_to(root)
        modules[source.parent].add(source.stem)
        for header in map(Path, re.findall(r'^#include "(.+/.+)"', path.read_text(), re.M)):
            if not points_down(source, header):
                yield f"{source} includes {header}, which is not below it"
            # A program's main() stands above the folder that it lies in.
            if source.name != "main.c" and source.parent != header.parent:
                includes[source.parent].add(header.parent)

    for folder, names in modules.items():
        if len(names) > MOST_MODULES:
            yield f"{folder} has {len(names)} modules, more than {MOST_MODULES}"
    try:
        graphlib.TopologicalSorter(includes).prepare()
    except graphlib.CycleError as error:
        yield "folders include each other: " + " <- ".join(map(str, error.args[1]))


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path())) or None)
