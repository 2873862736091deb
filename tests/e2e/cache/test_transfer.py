"""nvvmc keygen, export and import."""

import json
import os
import random
import re
import struct
import textwrap
from pathlib import Path

import pytest

from harness import ALICE, BOB, BUILD, ROOT, Type, kernels, run

# Never write these anew: every release must import them.
RELEASED = ROOT / "tests/released/version-1"


def transfer(daemon, command, path, status=0):
    result = daemon.nvvmc(command, "--json", path, status=status)
    return json.loads(result.stdout) | {"errors": result.stderr}


def test_keygen_makes_a_private_key_and_replaces_none(nvvmc, folder):
    key = folder / "my key"
    public = nvvmc("keygen", key).stdout
    assert key.stat().st_mode & 0o777 == 0o600
    assert public == Path(f"{key}.pub").read_text()
    der = run("openssl", "pkey", "-in", key, "-pubout", "-outform", "DER", text=False).stdout
    assert public == f"ed25519:{der[-32:].hex()}\n"

    before = key.read_bytes()
    assert "File exists" in nvvmc("keygen", key, status=1).stderr
    assert key.read_bytes() == before
    assert "needs one file" in nvvmc("keygen", status=2).stderr


def test_a_warm_cache_travels(cluster, folder):
    source, module = cluster.start(None), kernels.with_libdevice()
    cubin = source.compile(module, emit="cubin").ok().output
    count = transfer(source, "export", folder / "warm")["exported"]
    assert count >= 2

    wary = cluster.start(None, key=cluster.new_key("other"))
    report = transfer(wary, "import", folder / "warm", status=1)
    assert (report["imported"], report["rejected"]) == (0, count)
    assert "does not trust" in report["errors"]

    foreign = cluster.start(None, "--remote-namespace", "other")
    assert "namespace" in transfer(foreign, "import", folder / "warm", status=1)["errors"]

    target = cluster.start(None, "--remote-trust", f"{cluster.key}.pub", key=None)
    piped = source.nvvmc("export", "-", text=False).stdout
    assert piped == (folder / "warm").read_bytes()
    assert (
        f"imported: {count};".encode()
        in target.nvvmc("import", "-", input=piped, text=False).stdout
    )
    reply = target.compile(module, emit="cubin").ok()
    assert (reply.output, reply.cache) == (cubin, "hit")

    assert "--remote-key" in target.nvvmc("export", folder / "warm", status=3).stderr
    assert piped == (folder / "warm").read_bytes()


def test_an_export_of_several_pages_has_each_entry_once(cluster, folder):
    source = cluster.start(None)
    for number in range(3):
        table = "".join(f"\\{byte:02x}" for byte in random.Random(number).randbytes(400_000))
        module = (
            kernels.small(number)
            + f'@table = addrspace(1) global [{len(table) // 3} x i8] c"{table}"\n'
        )
        source.compile(module, raw=True).ok()
    assert "cursor" in source.call(Type.EXPORT).ok()

    count = transfer(source, "export", folder / "warm")["exported"]
    target = cluster.start(None)
    assert transfer(target, "import", folder / "warm")["imported"] == count
    assert count == target.stats()["disk"]["entries"] == source.stats()["disk"]["entries"]
    assert source.call(Type.EXPORT, cursor="../../x").status == "bad_request"


def test_the_released_export_imports_and_damage_is_reported(cluster, folder):
    daemon = cluster.start(None, "--remote-trust", RELEASED / "key.pub", key=None)
    whole = (RELEASED / "export").read_bytes()
    (count,) = struct.unpack("<Q", whole[-8:])
    assert transfer(daemon, "import", RELEASED / "export")["imported"] == count >= 2

    for content, imported, message in [
        (b"", 0, "cut short"),
        (b"a text file, by mistake", 0, "not a file from"),
        (b"NVMX\2\0\0\0" + whole[8:], 0, "later version"),
        (whole[:8] + b"\xff\xff\xff\xff" + whole[12:], 0, "damaged"),
        (whole[:-40], count - 1, "cut short"),
        (whole[:-12], count, "cut short"),
        (whole[:-40] + bytes([whole[-40] ^ 1]) + whole[-39:], count - 1, "damaged"),
        (whole + whole, count, "damaged"),
    ]:
        (folder / "spoilt").write_bytes(content)
        report = transfer(daemon, "import", folder / "spoilt", status=1)
        assert (report["imported"], report["status"]) == (imported, "invalid_input")
        assert message in report["errors"]
    assert "No such file" in transfer(daemon, "import", folder / "missing", status=1)["errors"]


@pytest.mark.root
def test_on_a_shared_daemon_they_are_the_administrators(cluster, folder):
    here, there = (
        cluster.start(None, "--shared", config={"namespaces": {"team": f"user:{user.name}"}})
        for user in (ALICE, BOB)
    )
    shared, private = kernels.unique(), kernels.unique()
    here.compile(shared, user=ALICE).ok()
    here.compile(private, user=BOB).ok()
    for kind in (Type.EXPORT, Type.IMPORT):
        assert here.call(kind, user=ALICE).status == "denied"

    count = transfer(here, "export", folder / "warm")["exported"]
    assert here.stats(ALICE)["disk"]["entries"] == count
    assert transfer(there, "import", folder / "warm")["imported"] == count
    assert there.stats(BOB)["disk"]["entries"] == count
    assert there.compile(shared, user=BOB).ok().cache == "hit"
    assert there.compile(shared, user=ALICE).ok().cache == "miss"
    assert there.compile(private, user=BOB).ok().cache == "miss"


def recipe(language):
    text = (ROOT / "docs/remote.md").read_text().partition("## Recipes")[2]
    return re.search(rf"```{language}\n(.*?)```", text, re.S)[1]


def test_the_recipe_for_github_actions_carries_results_between_runs(cluster, folder):
    (folder / "k.ll").write_text(kernels.small())
    (folder / "Makefile").write_text("all: ; @nvvmc compile --json -o k.cubin k.ll >>runs\n")
    script = textwrap.dedent(recipe("yaml").partition("run: |\n")[2])
    for number in range(2):
        home = folder / f"runner{number}"
        env = {"HOME": home, "NVVMD_CACHE_DIR": home / "cache", "XDG_CONFIG_HOME": ""}
        env |= {"NVVMD_KEY": cluster.key.read_text(), "PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
        run("bash", "-ec", f"{script}\nnvvmc stop", env=env, cwd=folder)
    runs = (folder / "runs").read_text().splitlines()
    assert [json.loads(line)["cache"] for line in runs] == ["miss", "hit"]
