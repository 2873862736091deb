"""make install, and the examples built against the installed tree after it has been moved."""

import json
import os
import shutil

import pytest

from harness import BUILD, ROOT, SANITIZED, Client, Type, kernels, run

SANITIZERS = "-fsanitize=address,undefined" if SANITIZED else ""
FATBIN = bytes.fromhex("50ed55ba")


def make(*words, **options):
    """Takes the build as it is, since other tests are running it."""
    return run("make", "-C", ROOT, "-o", "all", f"BUILD={BUILD}", *words, **options)


def files_below(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    place = tmp_path_factory.mktemp("install")
    make("install", f"PREFIX={place}/first")
    return (place / "first").rename(place / "moved")


@pytest.fixture
def example(prefix, folder, monkeypatch):
    """Copies an installed example, for a user who has the installed nvvmc on PATH."""
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    examples = prefix / "share/doc/nvvmd/docs/examples"
    return lambda name: shutil.copytree(examples / name, folder / f"{name}-example")


def counts(nvvmc):
    stats = json.loads(nvvmc("stats", "--json").stdout)
    return stats["requests"], stats["jobs"]


def test_staged_install_and_uninstall(folder):
    stage = folder / "a stage"
    (stage / "usr/bin").mkdir(parents=True)
    (stage / "usr/bin/other").touch()
    where = [f"DESTDIR={stage}", "PREFIX=/usr"]
    make("install", *where, umask=0o077)
    assert files_below(stage) >= {
        "etc/nvvmd/nvvmd.conf",
        "usr/bin/nvvmc",
        "usr/bin/nvvmd",
        "usr/include/nvvmc.h",
        "usr/lib/nvvmd/libnvvm.so.4",
        "usr/lib/systemd/user/nvvmd.socket",
        "usr/lib/sysusers.d/nvvmd.conf",
        "usr/share/bash-completion/completions/nvvmc",
        "usr/share/man/man1/nvvmc.1",
    }
    assert all(path.stat().st_mode & 0o4 for path in stage.rglob("*"))
    unit = (stage / "usr/lib/systemd/system/nvvmd.service").read_text()
    assert "\nExecStart=/usr/bin/nvvmd --shared --config /etc/nvvmd/nvvmd.conf\n" in unit
    assert "\nExecReload=/usr/bin/nvvmc reload\n" in unit

    make("uninstall", *where)
    assert files_below(stage) == {"usr/bin/other"}
    assert not [*stage.rglob("*nvvm*")]
    assert "not installed" in make("uninstall", *where, status=2).stderr


def test_a_changed_configuration_outlives_install_and_uninstall(folder):
    prefix = folder / "100% R&D"
    make("install", f"PREFIX={prefix}")
    unit = (prefix / "lib/systemd/user/nvvmd.service").read_text()
    assert f'ExecStart="{folder}/100%% R&D/bin/nvvmd" ' in unit
    (prefix / "etc/nvvmd/nvvmd.conf").write_text("# mine\n")
    make("install", f"PREFIX={prefix}")
    make("uninstall", f"PREFIX={prefix}")
    assert files_below(prefix) == {"etc/nvvmd/nvvmd.conf"}
    assert (prefix / "etc/nvvmd/nvvmd.conf").read_text() == "# mine\n"


def test_make_example_starts_the_daemon_and_ends(example, nvvmc):
    work = example("make")
    # If the daemon kept the pipe, this would never return.
    run("bash", "-o", "pipefail", "-c", "make -j4 2>&1 | tee log", cwd=work)
    built = {path.name: path.read_bytes() for path in work.glob("*.fatbin")}
    assert [content[:4] for content in built.values()] == [FATBIN, FATBIN]
    requests, jobs = counts(nvvmc)
    assert requests == 2

    run("make", "clean", cwd=work)
    run("make", cwd=work)
    assert {path.name: path.read_bytes() for path in work.glob("*.fatbin")} == built
    assert counts(nvvmc) == (4, jobs)


def test_cmake_example(example, nvvmc, folder):
    work = example("cmake").rename(folder / "with space")
    build = work / "build"
    run("cmake", "-G", "Ninja", "-S", work, "-B", build)
    run("ninja", "-C", build)
    assert b".nv_fatbin" in (build / "ramp").read_bytes()
    assert ".entry negate" in (build / "negate.ptx").read_text()
    assert (build / "negate.fatbin").read_bytes().startswith(FATBIN)
    assert "no work to do" in run("ninja", "-C", build).stdout
    requests, jobs = counts(nvvmc)
    assert requests == 3

    run("ninja", "-C", build, "clean")
    run("ninja", "-C", build)
    assert counts(nvvmc) == (6, jobs)

    (work / "step.h").write_text("#define STEP 11\n")
    run("ninja", "-C", build)
    requests, more_jobs = counts(nvvmc)
    assert requests == 7
    assert more_jobs > jobs


def configure(prefix, folder, *lines, status=0):
    head = ["cmake_minimum_required(VERSION 3.20)", "project(p C)", "find_package(nvvmd REQUIRED)"]
    (folder / "CMakeLists.txt").write_text("\n".join([*head, *lines]))
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={SANITIZERS}"]
    return run("cmake", "-S", folder, "-B", folder / "build", *flags, status=status)


def test_cmake_with_make_and_every_argument(prefix, folder):
    (folder / "include").mkdir()
    (folder / "include/twice.h").write_text('extern "C" __device__ float twice(float);\n')
    (folder / "k.cu").write_text(
        "#include <twice.h>\n__attribute__((global)) void NAME(float *p) { *p = twice(*p); }\n"
    )
    (folder / "twice.ll").write_text(
        'target triple = "nvptx64-nvidia-cuda"\n'
        "define float @twice(float %x) {\n  %y = fmul float %x, 3.0\n  ret float %y\n}\n"
    )
    configure(
        prefix,
        folder,
        "set(CMAKE_CUDA_ARCHITECTURES 86-real 86-virtual)",
        "nvvmd_add_kernels(k SOURCES k.cu LAZY twice.ll EMIT ptx OUTPUT out/k.txt",
        "  INCLUDE_DIRECTORIES include COMPILE_DEFINITIONS NAME=chosen OPTIONS -Xnvvm -ftz=1",
        '  CLANG_OPTIONS -nogpuinc -nogpulib "-D__device__=__attribute__((device))")',
        "add_custom_target(copy ALL cmake -E copy $<TARGET_PROPERTY:k,NVVMD_OUTPUT> copy)",
        "add_dependencies(copy k)",
        f'add_executable(multiply "{ROOT}/docs/examples/libnvvmc/multiply.c")',
        "target_link_libraries(multiply nvvmd::nvvmc)",
    )
    run("make", "-C", folder / "build")
    ptx = (folder / "build/copy").read_text()
    for expected in (".target sm_86", "chosen", "mul.rn.ftz.f32"):
        assert expected in ptx
    assert ".entry multiply" in run(folder / "build/multiply").stdout


def test_cmake_names_a_mistake(prefix, folder):
    for arguments, expected in [
        ("k.ll", "unknown argument k.ll"),
        ("EMIT ptx", "SOURCES is missing"),
        ("SOURCES k.ll EMIT sass", "EMIT is ptx"),
    ]:
        result = configure(prefix, folder, f"nvvmd_add_kernels(k {arguments})", status=1)
        assert expected in result.stderr


def test_libnvvmc_example(example, prefix):
    work = example("libnvvmc")
    run("make", f"CFLAGS={SANITIZERS}", cwd=work, env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"})
    for cache in ("miss", "hit"):
        ptx = run(work / "multiply", "1234567").stdout
        assert ptx.startswith(f"// cache: {cache}\n")
        assert "1234567" in ptx
    assert "multiply.ll" in run(work / "multiply", "nonsense", status=1).stderr


def test_the_moved_tree_runs_its_own_daemon(prefix):
    run(prefix / "bin/nvvmc", "compile", "-", input=kernels.small())
    with Client(os.environ["NVVMD_SOCKET"]) as client:
        pid = client.call(Type.HELLO)["pid"]
    assert os.readlink(f"/proc/{pid}/exe") == str(prefix / "bin/nvvmd")
