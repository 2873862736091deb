"""Frames, good and bad, as docs/protocol.md describes them."""

import os
import random
import signal
import socket

import pytest

from harness import Type, frame, kernels, wait_for
from harness.parts import with_ballast
from harness.wire import HEADER, compile_meta


def compile_frame(request_id, module, **meta):
    return frame(Type.COMPILE, request_id, compile_meta([module], **meta), [module])


def test_hello_lists_features_and_the_toolkit(warm_daemon, toolkit):
    hello = warm_daemon.connect().hello()
    assert {"cancel", "prepare", "split", "jit"} <= {*hello["features"]}
    assert hello["pid"] == warm_daemon.pid
    assert hello["toolkits"][0]["root"] == str(toolkit)


def test_answers_come_in_any_order(daemon):
    client = daemon.connect()
    client.submit(kernels.endless(), raw=True)
    quick = client.submit(kernels.small())
    assert client.receive().ok().id == quick


def test_thousands_of_requests_can_be_sent_before_one_is_read(warm_daemon):
    client = warm_daemon.connect()
    module = kernels.unique()
    expected = client.compile(module).ok().output
    client.socket.sendall(b"".join(compile_frame(10 + i, module) for i in range(3000)))
    replies = [client.receive() for _ in range(3000)]
    assert {reply.id for reply in replies} == {*range(10, 3010)}
    assert {(reply.cache, reply.output) for reply in replies} == {("hit", expected)}


def test_frames_may_be_cut_anywhere(warm_daemon):
    client = warm_daemon.connect()
    modules = [kernels.small(n) + ";" * padding for n, padding in [(2, 0), (3, 300_000), (4, 9)]]
    expected = [client.compile(module).ok().output for module in modules]
    chance = random.Random(1)
    for _ in range(20):
        stream = b"".join(compile_frame(10 + i, module) for i, module in enumerate(modules))
        while stream:
            size = chance.choice([1, 7, 23, 24, 25, 500, 200_000])
            client.socket.sendall(stream[:size])
            stream = stream[size:]
        assert [client.wait(10 + i).output for i in range(3)] == expected


def test_a_client_that_stops_sending_is_still_answered(warm_daemon):
    client = warm_daemon.connect()
    request = client.submit(kernels.slow(5))
    client.socket.shutdown(socket.SHUT_WR)
    client.wait(request).ok()
    with pytest.raises(EOFError):
        client.receive()


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [
        (b"GET / HTTP/1.1\r\nHost: nvvmd\r\n\r\n", "bad_request", "NVMD"),
        (frame(Type.HELLO, 1, version=2), "unsupported", "version 2"),
        (HEADER.pack(b"NVMD", 1, 2, 1, 0, 0, 2**31), "too_large", "limit"),
        (HEADER.pack(b"NVMD", 1, 2, 1, 2**21, 0, 2**21), "too_large", "metadata"),
        (HEADER.pack(b"NVMD", 1, 2, 1, 0, 2**20, 2**23), "too_large", "blobs"),
        (HEADER.pack(b"NVMD", 1, 2, 1, 10, 0, 5), "bad_request", "sizes"),
    ],
)
def test_a_bad_header_is_answered_and_ends_the_connection(warm_daemon, data, status, words):
    client = warm_daemon.connect()
    client.socket.sendall(data)
    reply = client.receive()
    assert reply.status == status
    assert words in reply.message
    with pytest.raises(EOFError):
        client.receive()


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [
        (frame(50, 9), "unsupported", "type 50"),
        (frame(130, 9), "unsupported", "type 130"),
        (frame(Type.COMPILE, 9, b"{"), "bad_request", "JSON"),
        (frame(Type.COMPILE, 9, b"{} junk"), "bad_request", "JSON"),
        (frame(Type.COMPILE, 9, b"[]"), "bad_request", "JSON"),
        (frame(Type.COMPILE, 9, rb'{"tag": "a\u0000b"}'), "bad_request", "NUL"),
        (frame(Type.COMPILE, 9, b'{"raw": true, "raw": false}'), "bad_request", "once"),
        (frame(Type.COMPILE, 9, {"raw": 1}), "bad_request", "raw"),
        (frame(Type.COMPILE, 9, {"RAW": True}), "unsupported", "RAW"),
        (frame(Type.COMPILE, 9, {"emit": "spirv"}), "unsupported", "spirv"),
        (frame(Type.COMPILE, 9, {"inputs": [{}]}), "bad_request", "blob"),
        (frame(Type.COMPILE, 9), "invalid_input", "no input"),
        (frame(Type.COMPILE, 9, {"keep": ["a"] * 16385}), "too_large", "16384 symbols"),
        (frame(Type.COMPILE, 9, {"ptxas_options": ["-w"] * 1025}), "too_large", "1024 options"),
        (frame(Type.STATS, 9, {"format": "xml"}), "unsupported", "xml"),
        (HEADER.pack(b"NVMD", 1, 2, 9, 0, 1, 6) + b"\x09\0\0\0ab", "bad_request", "sizes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "frame",
)
def test_a_bad_body_is_answered_and_the_connection_lives(warm_daemon, data, status, words):
    client = warm_daemon.connect()
    client.socket.sendall(data)
    reply = client.wait(9)
    assert reply.status == status
    assert words in reply.message
    client.hello()


@pytest.mark.parametrize(
    ("meta", "words"),
    [
        ({"archs": ["gfx90a"]}, "gfx90a"),
        ({"archs": ["sm_999"]}, "999"),
        ({"archs": ["sm_80", "sm_90"]}, "fatbin"),
        ({"nvvm_options": ["-arch=compute_90"]}, "several architectures"),
        ({"nvvm_options": ["-no-such-option"]}, "no-such-option"),
        ({"emit": "cubin", "ptxas_options": ["--no-such-option"]}, "no-such-option"),
        ({"emit": "cubin", "ptxas_options": ["-o", "elsewhere"]}, "-o"),
        ({"emit": "cubin", "ptxas_options": ["-v", "other.ptx"]}, "other.ptx"),
        ({"raw": True, "backend": "llvm"}, "llvm"),
        ({"header": True}, "object"),
    ],
)
def test_an_option_that_means_nothing_is_named(warm_daemon, meta, words):
    reply = warm_daemon.compile(kernels.small(), **meta)
    assert reply.status == "invalid_option"
    assert words in reply.message


def test_every_spelling_of_an_architecture_is_one_key(warm_daemon):
    module = kernels.unique()
    first = warm_daemon.compile(module, arch="sm_90").ok()
    for meta in (
        {"arch": "90"},
        {"arch": "compute_90"},
        {"arch": None, "nvvm_options": ["-arch=compute_90"]},
    ):
        again = warm_daemon.compile(module, **meta).ok()
        assert (again.cache, again.output) == ("hit", first.output)


def test_an_id_cannot_be_in_flight_twice(daemon):
    client = daemon.connect()
    client.socket.sendall(compile_frame(7, kernels.endless(), raw=True) * 2)
    assert "in flight" in client.receive().message


def test_progress_comes_only_when_asked_for(warm_daemon):
    client = warm_daemon.connect()
    client.compile(kernels.unique(), emit="cubin").ok()
    assert client.progress == []
    client.compile(kernels.unique(), emit="cubin", progress=True).ok()
    assert [note["step"] for note in client.progress] == ["prepare", "codegen", "assemble"]


def test_a_newer_request_supersedes_one_with_its_tag(daemon):
    older = daemon.connect()
    request = older.submit(kernels.endless(), raw=True, tag="buffer")
    wait_for(lambda: daemon.stats()["running"] == 1)
    daemon.compile(kernels.small(), tag="buffer").ok()
    assert older.wait(request).status == "superseded"


def test_a_newer_request_first_joins_the_older_ones_jobs(start_daemon):
    # It has one part, or else another that is queued first could be the job that is caught.
    unchanged = "\n".join(
        [
            "declare float @__nv_sinf(float)",
            "define ptx_kernel void @unchanged(float %v0, ptr %p) {",
            *(f"%v{i + 1} = call float @__nv_sinf(float %v{i})" for i in range(60)),
            "store float %v60, ptr %p\nret void\n}\n",
        ]
    )
    edited = unchanged + "define ptx_kernel void @edited(ptr %p) { store i32 1, ptr %p  ret void }"

    # Its one worker is taken and frozen, so the newer request cannot wait for that job to end.
    daemon = start_daemon(config={"workers": {"count": 1}})
    client, options = daemon.connect(), {"tag": "buffer", "split": True, "progress": True}
    older = client.submit(unchanged, **options)
    wait_for(lambda: (stats := daemon.stats())["steps"]["prepare"]["jobs"] and stats["running"])
    (worker,) = daemon.workers()
    os.kill(worker, signal.SIGSTOP)

    newer = client.submit(edited, **options)
    assert client.wait(older).status == "superseded"
    wait_for(lambda: (stats := daemon.stats())["steps"]["prepare"]["jobs"] == 2 and stats["queued"])
    assert worker in daemon.workers()
    os.kill(worker, signal.SIGCONT)
    assert b".entry edited" in client.wait(newer).ok().output
    assert daemon.stats()["steps"]["codegen"]["jobs"] == 2


def test_explain_names_what_differs_even_from_a_hit(daemon):
    def changes(module, **meta):
        parts = daemon.compile(module, explain=True, **meta).ok()["explain"]
        return {part["part"] for part in parts if part.get("changed")}

    for number in (2, 3, 2):
        daemon.compile(kernels.small(number)).ok()
    assert changes(kernels.small(2)) == set()
    assert changes(kernels.small(3)) == {"input 1"}
    assert changes(kernels.small(3), arch="sm_90", raw=True) == {"archs", "raw", "no_libdevice"}


def test_explain_shows_the_keys_that_were_used(daemon):
    def explain(**meta):
        parts = daemon.compile(kernels.small(), explain=True, **meta).ok()["explain"]
        return {part["part"]: part["value"] for part in parts}

    assert "ptxas_options" not in explain(ptxas_options=["-O1"])
    parts = explain(ptxas_options=["-O1"], emit="cubin")
    assert parts["ptxas_options"] == '["-O1"]'
    steps = [value.split(" ", 1) for name, value in parts.items() if name.startswith("step ")]
    assert [step for _, step in steps] == ["prepare: hit", "codegen: hit", "assemble: miss"]
    for key, _ in steps:
        assert list(daemon.cache.rglob(f"{key}*"))


def test_the_ir_of_several_modules_comes_back_joined(warm_daemon):
    modules = [kernels.small(name="a"), b"", kernels.small(name="b")]
    inputs = [{}, {"kind": "libdevice"}, {}]
    reply = warm_daemon.compile(*modules, inputs=inputs, emit="ir", raw=True).ok()
    again = warm_daemon.compile(reply.output, raw=True).ok().output
    assert b".entry a(" in again and b".entry b(" in again

    two = "".join(f"define ptx_kernel void @{name}() {{\nret void\n}}\n" for name in "ab")
    parts = warm_daemon.compile(with_ballast(two), emit="ir", split=True).ok()
    assert parts["parts"] == parts.output.count(b"define ") == 2


def test_a_finished_cubin_is_not_packed_as_relocatable(warm_daemon):
    cubin = warm_daemon.compile(kernels.small(), emit="cubin").ok().output
    warm_daemon.compile(cubin, emit="fatbin").ok()
    reply = warm_daemon.compile(cubin, emit="fatbin", relocatable=True)
    assert reply.status == "invalid_input"
    assert "not relocatable" in reply.message
