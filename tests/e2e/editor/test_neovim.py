"""The real Neovim, with the set-up that the manual gives."""

import json
from pathlib import Path

import pytest

from harness import BUILD, ROOT, run
from harness.editor import tools_on_path

NEOVIM = ROOT / ".deps/conda/neovim/bin/nvim"
SET_UP = ROOT / "docs/examples/editors/nvvmc.lua"


@pytest.mark.skipif(not NEOVIM.exists(), reason="`make setup-test` needs micromamba for Neovim")
def test_a_session(warm_daemon, project, folder):
    assert SET_UP.read_text() in (ROOT / "docs/editors.md").read_text()
    before = project.snapshot()
    env = warm_daemon.env | {"HOME": folder, "PATH": f"{BUILD}/bin:{tools_on_path()['PATH']}"}
    script = Path(__file__).with_name("session.lua")
    result = run(
        NEOVIM,
        "--headless",
        "--clean",
        "-n",
        "-u",
        SET_UP,
        project.source,
        "-S",
        script,
        env=env,
        status=None,
    )
    assert result.returncode == 0, result.stdout + result.stderr

    seen = json.loads(result.stdout)
    assert "400–40000 B shared, 63–100% occupancy" in seen["opened"]
    assert "200–20000 B shared (-20000 to -200), 100% occupancy" in seen["edited"]
    assert seen["underlined"] == ["thrice"] and "undefined" in seen["message"]
    assert seen["mended"] == seen["edited"] and seen["modified"]
    assert (
        "// k.cu:4: /* 😀 */ p[0] = twice(p[1]);" in seen["listing"] and "FMUL" in seen["listing"]
    )
    assert project.snapshot() == before
