"""What hits and what misses, against the real libNVVM and ptxas."""

import os
import shutil
import signal

import pytest

from harness import Type, corpus_programs, cuda_tool, kernels, wait_for

HELPER = "".join(line for line in kernels.small(name="helper").splitlines(True) if "!0" not in line)


def jobs_by_step(daemon):
    return {name: step["jobs"] for name, step in daemon.stats()["steps"].items() if step["jobs"]}


@pytest.fixture
def own_toolkit(folder, warm_daemon):
    """The toolkit's tools as links, so that a test can replace one."""
    places = {"nvvm": "lib", "libdevice": "nvvm/libdevice", "ptxas": "bin"}
    names = {"nvvm": "libnvvm.so.4", "libdevice": "libdevice.10.bc", "ptxas": "ptxas"}
    files = {}
    for tool in warm_daemon.connect().hello()["toolkits"][0]["tools"]:
        if (name := tool["tool"]) in places:
            files[name] = folder / "cuda" / places[name] / names[name]
            files[name].parent.mkdir(parents=True)
            files[name].symlink_to(tool["path"])
    return folder / "cuda", files


def replace(path, appended):
    """Renames another file into its place, as a package manager does."""
    new = shutil.copy(path, f"{path}.new")
    with open(new, "ab") as file:
        file.write(appended)
    shutil.move(new, path)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_repeat_hits_with_the_same_bytes_and_log(daemon, how):
    request = {"emit": "cubin", "ptxas_options": ["-maxrregcount=8"]}
    first = daemon.compile(kernels.with_libdevice(), **request).ok()
    assert (first.cache, first["backend"]) == ("miss", "nvvm")
    assert "register" in first.log

    for _ in range(2):
        again = daemon.compile(kernels.with_libdevice(), **request).ok()
        assert (again.cache, again.output, again.log) == ("hit", first.output, first.log)
        daemon.restart(how)


def test_what_plain_libnvvm_takes_of_the_corpus_hits_after_a_restart(daemon):
    programs = [program for program in corpus_programs() if program.plain_nvvm]
    if not programs:
        pytest.skip("the corpus is absent")

    def compile_all():
        return [
            daemon.compile(*p.files, arch=p.arch, nvvm_options=p.options, emit="cubin").ok()
            for p in programs
        ]

    cubins = [reply.output for reply in compile_all()]
    assert all(cubin.startswith(b"\x7fELF") for cubin in cubins)
    for _ in range(2):
        assert [(r.cache, r.output) for r in compile_all()] == [("hit", c) for c in cubins]
        daemon.restart()


def test_a_refusal_is_cached_with_its_log(daemon):
    broken = kernels.module("  %y = fmul float %x, %nothing")
    first, again = (daemon.compile(broken, raw=True) for _ in range(2))
    assert (first.status, first.cache, again.cache) == ("compile_error", "miss", "hit")
    assert "nothing" in first.log
    assert (again.status, again.message, again.log) == (first.status, first.message, first.log)


def test_32_clients_with_one_cold_module_cause_one_job_a_step(daemon):
    module = kernels.slow(10)
    clients = [daemon.connect() for _ in range(32)]
    requests = [client.submit(module, emit="cubin") for client in clients]
    replies = [client.wait(request).ok() for client, request in zip(clients, requests, strict=True)]

    assert jobs_by_step(daemon) == {"prepare": 1, "codegen": 1, "assemble": 1}
    assert len({reply.output for reply in replies}) == 1
    assert [reply.cache for reply in replies].count("miss") == 1


def test_a_cubin_reuses_the_ptx_and_that_ptx_gives_the_same_cubin(daemon):
    ptx = daemon.compile(kernels.small()).ok().output
    cubin = daemon.compile(kernels.small(), emit="cubin").ok().output
    assert jobs_by_step(daemon) == {"prepare": 1, "codegen": 1, "assemble": 1}

    assert daemon.compile(ptx, arch=None, emit="cubin").ok().output == cubin


@pytest.mark.parametrize("raw", [False, True])
def test_every_part_of_a_request_is_in_the_key(daemon, raw):
    module = kernels.small()
    for modules, meta in [
        ([module, HELPER], {}),
        ([kernels.small(3), HELPER], {}),
        ([HELPER, module], {}),
        ([module, HELPER], {"arch": "sm_90"}),
        ([module, HELPER], {"nvvm_options": ["-ftz=1"]}),
        ([module, HELPER], {"ptxas_options": ["-O1"]}),
    ]:
        caches = [daemon.compile(*modules, raw=raw, emit="cubin", **meta).ok().cache for _ in "12"]
        assert caches == ["miss", "hit"], meta

    lazily = [{"name": "input0.ll"}, {"name": "input1.ll", "lazy": True}]
    assert daemon.compile(module, HELPER, raw=raw, emit="cubin", inputs=lazily).cache == "miss"


@pytest.mark.parametrize(
    ("tool", "rerun"), [("nvvm", "codegen"), ("libdevice", "codegen"), ("ptxas", "assemble")]
)
def test_a_changed_tool_misses_and_a_copied_one_hits(daemon, own_toolkit, tool, rerun):
    root, files = own_toolkit

    def cache():
        return daemon.compile(kernels.small(), emit="cubin", toolkit=str(root)).ok().cache

    assert [cache(), cache()] == ["miss", "hit"]
    replace(files[tool], b"")
    assert cache() == "hit"
    replace(files[tool], b"\0" * 4)
    assert [cache(), cache()] == ["miss", "hit"]
    assert jobs_by_step(daemon)[rerun] == 2


def test_what_a_replaced_tool_was_making_is_not_stored(daemon, own_toolkit):
    root, files = own_toolkit
    request = {"raw": True, "toolkit": str(root)}
    daemon.compile(kernels.small(), **request).ok()

    client, module = daemon.connect(), kernels.slow(5)
    workers = daemon.workers()
    for worker in workers:
        os.kill(worker, signal.SIGSTOP)
    waiting = client.submit(module, **request)
    wait_for(lambda: daemon.stats()["running"] == 1)
    replace(files["libdevice"], b"\0" * 4)
    for worker in workers:
        os.kill(worker, signal.SIGCONT)

    client.wait(waiting).ok()
    assert jobs_by_step(daemon) == {"codegen": 3}
    assert daemon.stats()["disk"]["entries"] == 2


def test_a_missing_toolkit_is_named_and_found_once_it_is_there(daemon, own_toolkit):
    root, files = own_toolkit
    files["nvvm"].rename(root / "aside")
    refusal = daemon.compile(kernels.small(), toolkit=str(root))
    assert refusal.status == "no_toolkit"
    assert str(root) in refusal.message

    (root / "aside").rename(files["nvvm"])
    daemon.compile(kernels.small(), toolkit=str(root)).ok()


def test_a_linker_that_is_installed_later_is_found(daemon, own_toolkit):
    root, _ = own_toolkit
    modules = [daemon.compile(kernels.small(name=name)).ok().output for name in "ab"]
    request = {"emit": "cubin", "toolkit": str(root)}
    assert daemon.compile(*modules, **request).status == "no_toolkit"

    (root / "bin/nvlink").symlink_to(cuda_tool("nvlink"))
    daemon.compile(*modules, **request).ok()


def test_no_jobs_options_affect_a_later_job(start_daemon):
    loop = kernels.module("""\
  %n = fptosi float %x to i32
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %a = phi float [%x, %entry], [%y, %loop]
  %y = fdiv float %a, 3.0
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:""")
    daemon = start_daemon("--workers", 1)
    plain = daemon.compile(loop, raw=True).ok().output
    for options in (["-Xopt", "-unroll-count=8"], ["-prec-div=0", "-ftz=1"], ["-opt=0"]):
        assert daemon.compile(loop, raw=True, nvvm_options=options).ok().output != plain
        daemon.call(Type.CLEAR).ok()
        again = daemon.compile(loop, raw=True).ok()
        assert (again.cache, again.output) == ("miss", plain)


def test_a_cache_that_cannot_be_written_fails_no_compile(make_daemon):
    daemon = make_daemon()
    daemon.cache.write_text("a file where the folder should be")
    daemon.start()
    assert [daemon.compile(kernels.small()).ok().cache for _ in "12"] == ["miss", "hit"]
    assert daemon.log.count("cache-unwritable") == 1


def test_the_tiers_keep_to_their_limits(start_daemon):
    daemon = start_daemon(config={"cache": {"memory_entries": 4, "disk_entries": 3}})
    for number in range(8):
        daemon.compile(kernels.small(number), raw=True).ok()
    stats = daemon.stats()
    assert (stats["memory"]["entries"], stats["disk"]["entries"]) == (4, 3)
    assert daemon.compile(kernels.small(5), raw=True).cache == "hit"
    assert daemon.compile(kernels.small(0), raw=True).cache == "miss"
