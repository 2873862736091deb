"""The daemon's side: sub-commands, and records that no other user can plant or read."""

import shutil

import pytest

from harness import ALICE, BOB, BUILD, ROOT, Type, cuda_tool, kernels, run
from harness.launcher import Project


def subcommand(daemon, program, arguments, files, outputs=(), **meta):
    inputs = [{"name": name} for name in files]
    meta |= {"program": program, "arguments": arguments, "inputs": inputs, "outputs": outputs}
    return daemon.compile(*files.values(), arch=None, **meta)


def test_a_subcommand_is_a_step(daemon):
    ptx = daemon.compile(kernels.small()).ok().output

    def assemble(text, *outputs):
        return subcommand(
            daemon, "ptxas", ["-arch=sm_80", "a.ptx", "-o", "b"], {"a.ptx": text}, outputs
        )

    first, again = assemble(ptx, "b").ok(), assemble(ptx, "b")
    assert first.output.startswith(b"\x7fELF")
    assert (first.cache, again.cache, again.output) == ("miss", "hit", first.output)
    refused = assemble(ptx + b"junk", "b")
    assert (refused.status, refused["tool_status"]) == ("compile_error", 255)
    assert "a.ptx, line" in refused.log
    assert assemble(ptx, "never").status == "internal"


@pytest.mark.parametrize(
    "program, arguments, name, meta",
    [
        ("sh", [], "a", {}),
        ("ptxas", ["../a.ptx"], "a", {}),
        ("ptxas", ["--options-file", "a"], "a", {}),
        ("cicc", ["-o=sub/a"], "a", {}),
        ("cicc", ["@a"], "a", {}),
        ("cicc", ["-show-src"], "a", {}),
        ("cudafe++", ["--include_directory", "a"], "a", {}),
        ("fatbinary", ["--image3=kind=elf,file=../a"], "a", {}),
        ("fatbinary", [], "../a", {}),
        ("fatbinary", [], "a", {"outputs": ["../a"]}),
        ("cicc", [], "a", {"environment": ["LD_PRELOAD=a"]}),
    ],
)
def test_a_subcommand_stays_in_its_folder(warm_daemon, program, arguments, name, meta):
    assert (
        subcommand(warm_daemon, program, arguments, {name: ""}, **meta).status == "invalid_option"
    )


def test_a_shared_daemon_needs_its_sandbox_for_them(start_daemon):
    daemon = start_daemon("--shared", "--no-sandbox")
    assert subcommand(daemon, "fatbinary", ["--create=a"], {}, ["a"]).status == "denied"


@pytest.mark.parametrize(("cicc", "jobs"), [("nvvm/bin/cicc", 1), ("bin/ptxas", 0)])
def test_a_shared_daemon_runs_only_the_users_own_cicc(start_daemon, toolkit, folder, cicc, jobs):
    theirs = folder / "theirs"
    (theirs / "nvvm/bin").mkdir(parents=True)
    for part in ("bin", "lib64", "nvvm/lib64", "nvvm/libdevice"):
        (theirs / part).symlink_to(toolkit / part)
    (theirs / "nvvm/bin/cicc").symlink_to(toolkit / cicc)
    daemon = start_daemon("--shared", config={"toolkits": {"theirs": theirs}})

    (folder / "k.cu").write_text("__global__ void k() {}")
    command = [cuda_tool("nvcc"), "-ptx", "k.cu"]
    run(BUILD / "bin/nvvmc", *command, env=daemon.env | {"NVVMD_NO_START": 1}, cwd=folder)
    assert ".entry" in (folder / "k.ptx").read_text()
    assert daemon.stats()["steps"].get("cicc", {}).get("jobs", 0) == jobs


def get(daemon, key, user=None):
    return daemon.call(Type.GET_RECORD, user, blobs=[key]).ok().blobs


def test_records_are_replaced_kept_and_cleared(daemon):
    for value in ("old", "new"):
        daemon.call(Type.PUT_RECORD, blobs=["key", value]).ok()
    assert get(daemon, "key") == get(daemon.restart(), "key") == [b"new"]
    assert get(daemon, "other") == []
    assert daemon.call(Type.PUT_RECORD, blobs=["key"]).status == "bad_request"
    assert daemon.call(Type.GET_RECORD, blobs=[bytes(2**20 + 1)]).status == "bad_request"
    daemon.call(Type.CLEAR).ok()
    assert get(daemon, "key") == []


@pytest.mark.root
@pytest.mark.parametrize("sharing", ["user", "all"])
def test_records_are_one_users_under_every_sharing(start_daemon, sharing):
    daemon = start_daemon("--sharing", sharing)
    daemon.call(Type.PUT_RECORD, ALICE, blobs=["key", "hers"]).ok()
    assert get(daemon, "key", BOB) == get(daemon, "key") == []
    daemon.call(Type.PUT_RECORD, BOB, blobs=["key", "his"]).ok()
    for _ in ("from memory", "from the disk"):
        assert [get(daemon, "key", user) for user in (ALICE, BOB)] == [[b"hers"], [b"his"]]
        daemon.restart()


@pytest.mark.root
def test_users_share_the_device_steps_and_not_the_host_object(folder, start_daemon, public_tree):
    project = Project(folder / "project", start_daemon("--sharing", "all", tree=public_tree))
    shutil.copytree(ROOT / "tests/sources/lean", project.folder / "lean")
    project.write("k.cu", "__global__ void k() {}\nint host() { return 1; }")
    arguments = ["-Ilean", "-c", "k.cu", "-o", "out/k.o"]

    def launch(user, **options):
        project.user = user
        return project.check(*arguments, env={"NVVMD_JOBS": 1}, **options)

    hers = launch(ALICE)
    his = launch(BOB, expected=hers.result)
    assert his.ran_host_compiler and not his.jobs
    launch(BOB, expected=hers.result, outcome="hit")
