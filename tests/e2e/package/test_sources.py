"""What the build and the linter know of the source tree."""

import re
import shutil
from pathlib import Path

import layers
from harness import BUILD, ROOT, run


def worker_sources():
    """What the compiler says that it read, for each object of the worker."""
    sources = [*(ROOT / "daemon/worker").rglob("*.c"), *(ROOT / "protocol").rglob("*.c")]
    notes = [BUILD / "obj" / source.relative_to(ROOT).with_suffix(".d") for source in sources]
    words = {word for note in notes for word in note.read_text().split()}
    return sorted(Path(word) for word in words if re.fullmatch(r"[^/].*\.[ch]", word))


def test_the_workers_identity_covers_all_that_it_is_built_from(folder):
    for name in ("daemon", "protocol"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "Makefile", folder)

    def make(*arguments):
        return run("make", "-s", "-C", folder, "BUILD=build", *arguments).stdout

    def identity():
        return re.search(
            r"SOURCE_DIGEST='\"(\w{64})", make("-n", "build/obj/daemon/worker/main.o")
        )[1]

    sources = worker_sources()
    covered = make("--eval", "show: ; @echo $(IDENTITY_SOURCES)", "show").split()
    assert set(sources) <= set(map(Path, covered))

    before = identity()
    deepest = folder / max(sources, key=lambda path: len(path.parts))
    deepest.write_text(deepest.read_text() + "\n")
    assert identity() != before


def test_the_linter_finds_a_breach_of_the_layers(folder):
    files = {
        "daemon/engine/a.c": "daemon/server/b.h",
        "cache/a.c": "daemon/util/b.h",
        "daemon/worker/ir/a.c": "daemon/worker/steps/b.h",
        "daemon/worker/steps/a.c": "daemon/worker/ir/b.h",
        **{f"client/lib/m{number}.c": "protocol/b.h" for number in range(21)},
    }
    for name, header in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f'#include "{header}"\n')

    cache, engine, size, cycle = layers.problems(folder)
    assert cache.startswith("cache/a.c includes") and engine.startswith("daemon/engine/a.c")
    assert "client/lib has 21" in size and "daemon/worker/steps" in cycle
