"""
The bundle, the wheel and the git URL, each used by an ordinary user in a root without LLVM. And the
oldest libraries that the source and the bundle are meant for.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, CAROL, ROOT, corpus_programs, kernels, run, toolkit_root
from harness.faults import FAULTS

pytestmark = [pytest.mark.timeout(3600), pytest.mark.root]

MIB = 1 << 20
BARE_ROOT = (ROOT / ".deps/bare-root").resolve()
OLDEST = (ROOT / ".deps/conda/oldest").resolve()
SOURCE = 'extern "C" __global__ void twice(float *p) { *p *= 2; }\n'


def product(pattern):
    [path] = BUILD.glob(pattern)
    return path


def sysroot():
    return next(OLDEST.glob("*/sysroot"))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    place = tmp_path_factory.mktemp("bundle")
    run("tar", "-xf", product("nvvmd-*-linux-*.tar.xz"), "-C", place)
    return next(place.iterdir())


class Machine:
    """A root that is read-only but for /tmp and the home folder /srv. Its user is not root."""

    def __init__(self, folder, *mounts, env=None):
        self.home = folder / "home"
        self.home.mkdir()
        (self.home / "kernel.ll").write_text(kernels.with_libdevice())
        (self.home / "twice.cu").write_text(SOURCE)
        shutil.chown(self.home, CAROL.uid, CAROL.gid)
        self.command = ["bwrap", *mounts, "--bind", self.home, "/srv", "--chdir", "/srv"]
        self.command += ["--dev", "/dev", "--proc", "/proc", "--perms", "1777", "--tmpfs", "/tmp"]
        # The daemon that a command starts ends with it.
        self.command += ["--unshare-pid", "--die-with-parent", "--clearenv"]
        for name, value in {"HOME": "/srv", "PATH": "/usr/bin:/bin", **(env or {})}.items():
            self.command += ["--setenv", name, value]

    def shell(self, script):
        user = ["setpriv", f"--reuid={CAROL.uid}", f"--regid={CAROL.gid}", "--clear-groups"]
        return run(*self.command, *user, "sh", "-ec", script, timeout=3000).stdout

    def assert_it_compiles(self, nvvmc):
        self.shell(f"""
            {nvvmc} compile -a sm_90 -o nvvm.cubin kernel.ll
            {nvvmc} compile -a sm_90 --backend llvm -o llvm.cubin kernel.ll
            {nvvmc} nvcc -arch=sm_90 -c twice.cu
            {nvvmc} stats --json >stats.json""")
        for name, kernel in [
            ("nvvm.cubin", "kernel"),
            ("llvm.cubin", "kernel"),
            ("twice.o", "twice"),
        ]:
            data = (self.home / name).read_bytes()
            assert data.startswith(b"\x7fELF") and kernel.encode() in data
        stats = json.loads((self.home / "stats.json").read_text())
        assert stats["steps"]["cicc"]["jobs"] > 0, "the launcher left the work to nvcc"


def bare_debian(folder, toolkit=True, network=False):
    assert not [*BARE_ROOT.glob("usr/lib/**/*LLVM*")]
    mounts, env = ["--ro-bind", BARE_ROOT, "/"], {}
    if toolkit:
        mounts += ["--tmpfs", "/opt", "--ro-bind", toolkit_root(), "/opt/cuda"]
        env["PATH"] = "/usr/bin:/bin:/opt/cuda/bin"
    if network:
        # It reaches its packages as this machine does.
        etc = shutil.copytree(BARE_ROOT / "etc", folder / "etc", symlinks=True)
        settings = ["apt", "hosts", "resolv.conf", "pip.conf", "ssl/certs/ca-certificates.crt"]
        shutil.rmtree(etc / "apt")
        found = [name for name in settings if Path("/etc", name).exists()]
        run("cp", "-RL", "--parents", "--remove-destination", *found, etc, cwd="/etc")
        mounts += ["--ro-bind", etc, "/etc"]
        env["PIP_CERT"] = "/etc/ssl/certs/ca-certificates.crt"
    return Machine(folder, *mounts, env=env)


def test_the_sizes():
    assert product("nvvmd-*-linux-*.tar.xz").stat().st_size <= 45 * MIB
    assert product("nvvmd-*-manylinux_2_34_*.whl").stat().st_size <= 45 * MIB


def test_no_file_needs_a_newer_glibc_or_is_nvidias(bundle):
    files = [path for path in bundle.rglob("*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    headers = run("objdump", "-p", *binaries).stdout
    versions = set(re.findall(r" GLIBC_(\S+)", headers))
    assert max(tuple(map(int, version.split("."))) for version in versions) <= (2, 34)

    index = (bundle / "share/doc/nvvmd/licences/INDEX").read_text().splitlines()[1:]
    licences = dict(line.split("\t")[:2] for line in index)
    for library in (bundle / "lib/bundled").iterdir():
        licence = (bundle / "share/doc/nvvmd/licences" / licences[library.name]).read_text()
        assert licence and "NVIDIA" not in licence


def test_the_bundle_has_all_that_the_build_has(bundle):
    for part in ("bin", "include", "lib", "libexec"):
        built = {path.relative_to(BUILD) for path in (BUILD / part).rglob("*")}
        assert built and [path for path in built if not (bundle / path).exists()] == []


def test_the_ptx_is_the_ordinary_builds(bundle, start_daemon):
    daemons = [start_daemon(), start_daemon(tree=bundle)]
    requests = [([path], {"arch": "sm_90"}) for path in sorted(FAULTS.glob("*.ll"))]
    requests += [(p.files, {"arch": p.arch, "nvvm_options": p.options}) for p in corpus_programs()]
    compiled = 0
    for files, meta in requests:
        for backend in ("nvvm", "llvm"):
            ordinary, bundled = (each.compile(*files, backend=backend, **meta) for each in daemons)
            assert (bundled.status, bundled.output) == (ordinary.status, ordinary.output), files
            compiled += ordinary.status == "ok"
    print(f"{compiled} outputs are the same")
    assert compiled > len(requests)


def test_the_bundle_with_nothing_but_glibc_2_34(bundle, folder):
    mounts = ["--ro-bind", sysroot() / "lib64", "/lib64", "--ro-bind", bundle, "/opt/any name"]
    mounts += ["--ro-bind", OLDEST / "lib/libgcc_s.so.1", "/usr/lib64/libgcc_s.so.1"]
    machine = Machine(folder, *mounts, "--ro-bind", toolkit_root(), "/opt/cuda")
    for backend in ("nvvm", "llvm"):
        words = ["compile", "-a", "sm_90", "--backend", backend, "-o", "kernel.o", "kernel.ll"]
        run(*machine.command, "/opt/any name/bin/nvvmc", *words)
        assert b".nv_fatbin" in (machine.home / "kernel.o").read_bytes()
    # What is loaded only on demand, or by others, can be loaded too.
    loader = next(sysroot().glob("lib64/ld-linux*")).name
    for path in [*bundle.glob("libexec/nvvmd/*"), *bundle.glob("lib/**/lib*.so*")]:
        inside = f"/opt/any name/{path.relative_to(bundle)}"
        search = ["--library-path", "/opt/any name/lib/bundled"] if "bundled" in inside else []
        run(*machine.command, f"/lib64/{loader}", *search, "--list", inside)


def test_the_tarball(folder):
    machine = bare_debian(folder)
    shutil.copy(product("nvvmd-*-linux-*.tar.xz"), machine.home)
    machine.shell("python3 -m tarfile -e *.tar.xz .")
    machine.assert_it_compiles("nvvmd-*/bin/nvvmc")


def assert_pip_installs(machine, requirement):
    machine.shell(f"python3 -m venv env && env/bin/pip install --quiet '{requirement}'")
    machine.assert_it_compiles("env/bin/nvvmc")
    assert machine.shell("env/bin/nvvmd --version").startswith("nvvmd ")
    script = f"import nvvmd; print(nvvmd.compile({kernels.small()!r}, arch='sm_90').output)"
    (machine.home / "script.py").write_text(script)
    assert ".entry kernel" in machine.shell("env/bin/python script.py")


def test_the_wheel_with_its_extra_needs_no_toolkit(folder):
    machine = bare_debian(folder, toolkit=False, network=True)
    shutil.copy(wheel := product("*.whl"), machine.home)
    assert_pip_installs(machine, f"{wheel.name}[cuda]")


def test_the_git_url(folder):
    machine = bare_debian(folder, network=True)
    run("git", "clone", "--bare", ROOT.as_uri(), machine.home / "nvvmd.git")
    run("chown", "-R", CAROL.name, machine.home)
    assert_pip_installs(machine, "git+file:///srv/nvvmd.git")


def test_the_source_builds_with_glibc_2_34_and_libuv_1_43(folder):
    """The other libraries are this system's, and come last."""
    triple = run("gcc", "-print-multiarch").stdout.strip()
    own = run("gcc", "-print-file-name=include").stdout.strip()
    headers = [own, OLDEST / "include", sysroot() / "usr/include"]
    headers += [f"/usr/include/{triple}", "/usr/include"]
    libraries = [sysroot() / "lib64", sysroot() / "usr/lib64", OLDEST / "lib"]
    flags = [
        "CPPFLAGS=-nostdinc " + " ".join(f"-isystem {path}" for path in headers),
        f"LDFLAGS=--sysroot={sysroot()} -Wl,--allow-shlib-undefined "
        + " ".join(f"-B{path} -L{path}" for path in libraries),
    ]
    make = ["make", "-C", ROOT, f"-j{os.cpu_count()}", f"BUILD={folder}", "CFLAGS=-O0", "WERROR=1"]
    run(*make, *flags, timeout=1500)
    assert "GLIBC_2.36" not in run("objdump", "-p", folder / "bin/nvvmd").stdout


def test_the_gpu_kit_passes_on_the_stand_in(folder):
    """Offline, and with none of pytest's plugins."""
    kit = product("nvvmd-gpu-kit.tar.xz")
    assert kit.stat().st_size <= 60 * MIB
    machine = bare_debian(folder, network=True)
    run("tar", "-xf", kit, "-C", machine.home)
    machine.shell("python3 -m venv env && env/bin/pip install --quiet pytest")
    machine.command.append("--unshare-net")
    machine.shell("PYTHON=env/bin/python nvvmd-gpu-kit/run --stand-in 90 --minutes 45 >&2")
    assert (machine.home / "gpu-report.txt").read_text().endswith("\nPASSED\n")
