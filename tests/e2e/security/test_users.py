"""Identity and sharing on a shared daemon, with real uids."""

import grp
import json
import socket
from dataclasses import replace

import pytest

from harness import ALICE, BOB, CAROL, Type, kernels, run

pytestmark = pytest.mark.root

GAMES = grp.getgrnam("games")
PLAYER = replace(BOB, groups=(GAMES.gr_gid,))


def cache_uses(daemon, *users):
    """How one module was served to each user in turn. All must get the same bytes."""
    module = kernels.unique()
    replies = [daemon.compile(module, user=user).ok() for user in users]
    assert len({reply.output for reply in replies}) == 1
    return [reply.cache for reply in replies]


def test_second_user_misses_under_user(start_daemon):
    daemon = start_daemon("--sharing", "user")
    assert cache_uses(daemon, ALICE, BOB, ALICE, BOB) == ["miss", "miss", "hit", "hit"]


def test_second_user_hits_under_all(start_daemon):
    daemon = start_daemon("--sharing", "all")
    assert cache_uses(daemon, ALICE, BOB) == ["miss", "hit"]
    assert daemon.stats(ALICE)["memory"]["entries"] > 0
    assert daemon.stats(BOB)["memory"]["entries"] == 0


def test_only_members_share_under_group(start_daemon):
    daemon = start_daemon("--sharing", "group", config={"daemon": {"share_groups": "games"}})
    by_primary_group = replace(ALICE, gid=GAMES.gr_gid)
    assert cache_uses(daemon, by_primary_group, PLAYER, CAROL) == ["miss", "hit", "miss"]


def test_disk_keeps_domains_apart(start_daemon):
    daemon, module = start_daemon("--shared"), kernels.unique()
    daemon.compile(module, user=ALICE).ok()
    daemon.restart()
    assert [daemon.compile(module, user=user).cache for user in (BOB, ALICE)] == ["miss", "hit"]
    assert run("find", daemon.cache, "-type", "f", "-readable", user=BOB, status=None).stdout == ""


def test_users_do_not_join_each_others_jobs(start_daemon):
    daemon, module = start_daemon("--shared"), kernels.endless()
    clients = [daemon.connect(user) for user in (ALICE, BOB)]
    for client in clients:
        client.submit(module, raw=True)
    daemon.wait_until(running=2)


def test_tags_and_explanations_are_each_users_own(start_daemon):
    daemon = start_daemon("--sharing", "all")
    daemon.compile(kernels.unique(), user=ALICE, name="secret", explain=True).ok()
    alice = daemon.connect(ALICE)
    request = alice.submit(kernels.endless(), raw=True, tag="editor")
    daemon.wait_until(running=1)

    reply = daemon.compile(kernels.unique(), user=BOB, tag="editor", name="secret", explain=True)
    assert reply.ok()["explain"]
    assert not any("previous" in part for part in reply["explain"])
    alice.cancel(request)
    assert alice.wait(request).status == "cancelled"


def test_allow_lists(start_daemon):
    allowed = {"allow_users": ALICE.name, "allow_groups": "games"}
    daemon = start_daemon("--shared", config={"daemon": allowed})
    for user in (ALICE, PLAYER, None):
        daemon.connect(user).hello()
    for user in (BOB, CAROL):
        assert daemon.connect(user).receive().status == "denied"


def test_private_daemon_serves_nobody_else(daemon):
    with pytest.raises(PermissionError):
        daemon.connect(ALICE)
    daemon.socket.parent.chmod(0o755)
    daemon.socket.chmod(0o666)
    assert daemon.connect(ALICE).receive().status == "denied"


@pytest.mark.parametrize("sharing", ["user", "all"])
def test_user_sees_and_clears_only_their_own(start_daemon, sharing):
    daemon = start_daemon("--sharing", sharing)
    modules = {ALICE: kernels.unique(), BOB: kernels.unique()}
    for user in (ALICE, ALICE, BOB):
        daemon.compile(modules[user], user=user).ok()

    stats = daemon.stats(BOB)
    assert (stats["requests"], stats["hits"]) == (1, 0)
    assert {user["uid"] for user in stats.get("users", [])} <= {BOB.uid}
    assert ALICE.name not in daemon.call(Type.STATS, BOB, format="prometheus").ok().log.split('"')
    by_uid = {user["uid"]: user["requests"] for user in daemon.stats()["users"]}
    assert (by_uid[ALICE.uid], by_uid[BOB.uid]) == (2, 1)

    assert daemon.call(Type.CLEAR, BOB).ok()["removed"] > 0
    assert [daemon.compile(modules[user], user=user).cache for user in modules] == ["hit", "miss"]


def test_only_administrators_administer(start_daemon):
    daemon = start_daemon("--shared", config={"daemon": {"admin_users": ALICE.name}})
    for kind in (Type.STOP, Type.RELOAD, Type.EXPORT, Type.IMPORT):
        assert daemon.call(kind, BOB).status == "denied"
    assert daemon.call(Type.CLEAR, BOB, all=True).status == "denied"

    daemon.call(Type.CLEAR, ALICE, all=True).ok()
    daemon.call(Type.RELOAD, ALICE).ok()
    daemon.call(Type.STOP, ALICE).ok()
    assert daemon.process.wait() == 0


def test_command_of_another_user(start_daemon, public_tree):
    daemon = start_daemon("--shared", tree=public_tree)
    arguments = ("compile", "--json", "--emit", "ptx", "-o", "/dev/null", "-")
    no_toolkit = {"CUDA_HOME": None, "PATH": "/usr/bin"}
    result = daemon.nvvmc(*arguments, input=kernels.small(), user=ALICE, env=no_toolkit, cwd="/")
    assert json.loads(result.stdout)["status"] == "ok"
    assert daemon.stats(ALICE)["requests"] == 1
    assert "administrator" in daemon.nvvmc("stop", user=ALICE, status=3).stderr


def test_finding_the_toolkit_by_content_is_one_request(start_daemon, folder, toolkit):
    daemon = start_daemon("--shared")
    (folder / "alias").symlink_to(toolkit)
    daemon.nvvmc("compile", "-", input=kernels.small(), env={"CUDA_HOME": folder / "alias"})
    stats = daemon.stats()
    assert (stats["requests"], stats["errors"]) == (1, 0)


def test_client_sends_nothing_to_a_stranger(folder, nvvmc):
    path = folder / "impostor"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listen = f"import socket; socket.socket(fileno={listener.fileno()}).listen()"
        run("/usr/bin/python3", "-c", listen, pass_fds=[listener.fileno()], user=BOB, cwd="/")

        arguments = ("compile", "--emit", "ptx", "-o", "-", "-")
        result = nvvmc(*arguments, input=kernels.small(), env={"NVVMD_SOCKET": path}, status=3)
        with listener.accept()[0] as connection:
            assert connection.recv(1) == b""
    assert str(BOB.uid) in result.stderr
