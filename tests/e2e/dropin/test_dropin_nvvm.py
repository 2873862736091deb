"""The drop-in libNVVM, under a C program that is linked with the real one."""

import re
import shutil
import signal

import pytest

from harness import BUILD, ROOT, SANITIZED, clang, kernels, run

DROPIN = BUILD / "lib/nvvmd/libnvvm.so.4"
SM_80 = "-arch=compute_80"


@pytest.fixture(scope="module")
def libnvvm(toolkit):
    return next(path for path in toolkit.glob("**/libnvvm.so.4"))


@pytest.fixture(scope="module")
def libdevice(toolkit):
    return toolkit / "nvvm/libdevice/libdevice.10.bc"


def link_user(program, toolkit, library, *flags):
    sanitizers = ["-fsanitize=address,undefined"] if SANITIZED else []
    includes = ["-isystem", toolkit / "include", "-isystem", toolkit / "nvvm/include"]
    source = ROOT / "tests/programs/nvvm_user.c"
    libraries = [f"-L{library.parent}", "-l:libnvvm.so.4", "-pthread"]
    run("cc", *sanitizers, *includes, "-o", program, source, *libraries, *flags)
    return program


@pytest.fixture(scope="module")
def user(tmp_path_factory, toolkit, libnvvm):
    program = tmp_path_factory.mktemp("nvvm") / "user"
    return link_user(program, toolkit, libnvvm, f"-Wl,-rpath,{libnvvm.parent}")


@pytest.fixture
def save(folder):
    def save(content):
        path = folder / f"module{len(list(folder.glob('module*')))}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def compare(nvvmc, user):
    """Runs a script with and without the drop-in, and returns what both printed."""

    def compare(*script, env=None):
        expected = run(user, *script, env=env, text=False)
        actual = nvvmc("run", "--", user, *script, env=env, text=False)
        assert (actual.stdout, actual.stderr) == (expected.stdout, expected.stderr)
        return actual.stdout.decode(errors="replace")

    return compare


def counts(daemon):
    stats = daemon.stats()
    return stats["requests"], stats["jobs"]


def test_it_exports_the_public_functions_alone(toolkit):
    header = next(toolkit.glob("**/include/nvvm.h")).read_text()
    public = {*re.findall(r"^(?:nvvmResult |const char \*)(nvvm\w+)\(", header, re.M)}
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", DROPIN).stdout.split()
    assert {*exported} == public | {"nvvmLLVMVersion"}


@pytest.mark.parametrize("options", [SM_80, "", "-arch=compute_100 -ftz=1", f"{SM_80} -gen-lto"])
def test_same_result_and_then_hits(daemon, compare, save, libdevice, options):
    script = ["add", save(kernels.with_libdevice()), "k.ll", "lazy", libdevice, ""]
    script += ["verify", options, "compile", options, "verify", options]
    assert "compile: NVVM_SUCCESS" in compare(*script)
    assert counts(daemon) == (3, 2)
    compare(*script)
    assert counts(daemon) == (6, 2)


def test_same_errors_and_then_hits(daemon, compare, save):
    script = ["add", save(kernels.small()), "good", "compile", SM_80]
    for options in ("-bogus", "-arch=sm_80", "-arch=compute_10", f"{SM_80} -arch=compute_90"):
        script += ["verify", options, "compile", options]
    script += ["add", save("define nonsense"), 'bad "é" 100%s', "verify", SM_80, "compile", SM_80]
    output = compare(*script)
    for expected in ("INVALID_OPTION", "INVALID_IR", "COMPILATION", 'bad "é" 100%s (1, 7)'):
        assert expected in output
    requests, jobs = counts(daemon)
    assert requests == 11
    compare(*script)
    assert counts(daemon) == (2 * requests, jobs)


@pytest.mark.parametrize(
    "module",
    [b"", b"BC\xc0\xde damaged", b"\x7fELF", b".version 8.0\n", kernels.small().encode() + b"\0"],
    ids=["empty", "bitcode", "elf", "ptx", "nul"],
)
def test_odd_modules(compare, save, module):
    compare("add", save(module), "odd", "verify", SM_80, "compile", SM_80)


def test_misuse(compare, save):
    module = save(kernels.small())
    script = ["misuse", "compile", "", "lazy", module, "lazy", "compile", "", "verify", ""]
    assert "NO_MODULE" in compare(*script, "add", module, "\udcff", "compile", "", "misuse")


def test_a_temporary_name_still_hits(daemon, compare, save):
    module = save("define nonsense")
    for name in ("/tmp/a1.ll", "/tmp/b2.ll"):
        assert f"{name} (1, 7)" in compare("add", module, name, "compile", SM_80)
    assert counts(daemon) == (2, 1)


def test_libdevice_is_not_sent_but_a_changed_one_is(start_daemon, compare, save, libdevice):
    daemon = start_daemon(config={"limits": {"request_size": "64K"}})
    script = ["add", save(kernels.with_libdevice()), "k", "lazy"]
    compare(*script, libdevice, "libdevice", "compile", SM_80)
    assert daemon.stats()["jobs"] == 1
    # Only its padding differs. It is too large for this daemon, so the real library gets it.
    compare(*script, save(libdevice.read_bytes()[:-1] + b"\1"), "libdevice", "compile", SM_80)
    assert (daemon.stats()["jobs"], daemon.stats()["hits"]) == (1, 0)


def test_threads_and_forks(daemon, compare, save):
    script = ["add", save(kernels.small()), "k", "compile", SM_80, "fork", "threads", SM_80]
    assert compare(*script).count("thread: NVVM_SUCCESS") == 8
    assert counts(daemon) == (9, 1)


def test_a_crash_becomes_an_error(nvvmc, user, save):
    script = ["add", save(kernels.crashing()), "k", "compile", SM_80]
    assert run(user, *script, status=None, env={"ASAN_OPTIONS": "handle_segv=0"}).returncode != 0
    output = nvvmc("run", user, *script).stdout
    assert "compile: NVVM_ERROR_COMPILATION" in output
    assert re.search("nvvmd: error: .*crashed", output)


def test_a_hang_becomes_an_error(start_daemon, user, save):
    daemon = start_daemon(config={"workers": {"timeout": "1s"}})
    output = daemon.nvvmc("run", user, "add", save(kernels.endless()), "k", "compile", SM_80).stdout
    assert "compile: NVVM_ERROR_COMPILATION" in output


def test_without_a_daemon_the_real_library_answers(compare, save, folder):
    script = ["add", save(kernels.small()), "k", "verify", SM_80, "compile", SM_80, "compile", "-x"]
    assert ".entry kernel" in compare(*script, env={"NVVMD_NO_START": 1})
    assert not (folder / "run/socket").exists()


def test_libnvvms_own_variables_keep_working(daemon, compare, save):
    module = save(kernels.small().replace("i32 2, i32 0, i32 3", "i32 1, i32 0, i32 3"))
    script = ["add", module, "old", "compile", SM_80]
    assert "IR_VERSION_MISMATCH" in compare(*script)
    assert "IR_VERSION_MISMATCH" not in compare(*script, env={"NVVM_IR_VER_CHK": 0})
    assert counts(daemon) == (1, 1)


def test_a_shared_daemon_serves_what_it_allows(start_daemon, compare, save, libdevice):
    daemon = start_daemon("--shared")
    script = ["add", save(kernels.with_libdevice()), "k", "lazy", libdevice, "libdevice"]
    compare(*script, "compile", SM_80, "compile", f"{SM_80} -Xopt -unroll-count=4")
    assert daemon.stats()["jobs"] == 1


def test_with_a_frozen_daemon_the_real_library_runs(daemon, user, save):
    script = [user, "add", save(kernels.small()), "k", "compile", SM_80, "compile", SM_80]
    daemon.connect().hello()
    daemon.process.send_signal(signal.SIGSTOP)
    result = daemon.nvvmc("run", *script, env={"NVVMD_TIMEOUT": 1})
    daemon.process.send_signal(signal.SIGCONT)
    assert result.stdout == run(*script).stdout
    assert re.fullmatch(r"nvvmd: running the real libNVVM: .* does not answer.*\n", result.stderr)


def test_preparing_takes_modern_ir(daemon, user, save):
    source = "__global__ void scale(float *p) { p[threadIdx.x] = __builtin_expf(p[0]); }"
    script = [user, "add", save(clang(source)), "modern", "verify", SM_80, "compile", SM_80]
    assert "compile: NVVM_SUCCESS" not in daemon.nvvmc("run", *script).stdout
    output = daemon.nvvmc("run", *script, env={"NVVMD_PREPARE": 1}).stdout
    for expected in ("verify: NVVM_SUCCESS", "compile: NVVM_SUCCESS", ".target sm_80", "ex2"):
        assert expected in output

    script = [
        user,
        "add",
        save("define nonsense"),
        "bad.ll",
        "compile",
        SM_80,
        "compile",
        "-arch=x",
    ]
    output = daemon.nvvmc("run", *script, env={"NVVMD_PREPARE": 1}).stdout
    for expected in ("compile: NVVM_ERROR_COMPILATION", "bad.ll", "NVVM_ERROR_INVALID_OPTION"):
        assert expected in output


def loaded_libraries(nvvmc, *command, env=None):
    result = nvvmc("run", *command, env={"LD_DEBUG": "libs"} | (env or {}))
    return re.findall(r"calling init: (.*/libnvvm\.so\.4)", result.stderr)


def test_it_finds_the_library_that_the_loader_would(nvvmc, toolkit, libnvvm, folder):
    for name in ("runpath", "library_path", "chosen", "copy"):
        (folder / name).mkdir()
        (folder / name / "libnvvm.so.4").symlink_to(libnvvm)
    (folder / "copy/libnvvm.so.4").unlink()
    shutil.copy(DROPIN, folder / "copy")
    user = link_user(folder / "user", toolkit, libnvvm, "-Wl,-rpath,$ORIGIN/runpath")

    for env, expected in [
        ({"LD_LIBRARY_PATH": None}, "runpath"),
        ({"LD_LIBRARY_PATH": f"{folder}/copy:{folder}/library_path"}, "library_path"),
        ({"NVVMD_LIBNVVM": folder / "chosen/libnvvm.so.4"}, "chosen"),
    ]:
        loaded = loaded_libraries(nvvmc, user, env=env)
        assert loaded == [str(DROPIN), f"{folder}/{expected}/libnvvm.so.4"]


def test_it_never_takes_itself_for_the_real_library(nvvmc, user):
    result = nvvmc("run", user, env={"NVVMD_LIBNVVM": DROPIN}, status=1)
    assert "the real library was not found" in result.stderr
