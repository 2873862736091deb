"""-a native and --device, against the stand-in driver and the toolkit's stub."""

import pytest

from harness import kernels
from harness.command_line import compile_json, write
from harness.stand_in_driver import gpu_uuid, install_driver


@pytest.fixture(autouse=True)
def kernel(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    write(folder / "k.ll", kernels.small())


@pytest.fixture
def three_gpus(folder):
    return install_driver(folder / "driver", gpus=(80, 90, 80))


@pytest.mark.parametrize(
    ("arguments", "visible", "archs"),
    [
        ("--emit cubin -a native", None, ["sm_80"]),
        ("--emit cubin -a native", "1,0", ["sm_90"]),
        ("--emit fatbin -a native", None, ["sm_80", "sm_90"]),
        ("-a native -a sm_86", "1", ["sm_86", "sm_90"]),
        ("--emit fatbin --device 1", None, ["sm_90"]),
        (f"--emit cubin --device {gpu_uuid(1)[:12]}", None, ["sm_90"]),
    ],
)
def test_architectures_are_the_clients(warm_daemon, three_gpus, arguments, visible, archs):
    env = three_gpus | {"CUDA_VISIBLE_DEVICES": visible}
    report = compile_json(warm_daemon, "k.ll", *arguments.split(), env=env)
    assert sorted(kernel["arch"] for kernel in report["kernels"]) == archs


def test_jit_follows_cuda_visible_devices(start_daemon, three_gpus):
    daemon = start_daemon(env=three_gpus)
    report = compile_json(daemon, "--jit", "k.ll", env=three_gpus | {"CUDA_VISIBLE_DEVICES": "1"})
    assert report["kernels"][0]["arch"] == "sm_90"


def test_a_missing_gpu_is_named(warm_daemon, three_gpus):
    for device in ("3", "GPU-"):
        result = warm_daemon.nvvmc("compile", "--device", device, "k.ll", env=three_gpus, status=2)
        assert "3 visible GPUs" in result.stderr

    hidden = three_gpus | {"CUDA_VISIBLE_DEVICES": ""}
    report = compile_json(warm_daemon, "-a", "native", "k.ll", env=hidden, status=3)
    assert report["status"] == "driver_error" and "CUDA_VISIBLE_DEVICES" in report["message"]


def test_doctor_lists_the_gpus(warm_daemon, three_gpus):
    assert f"sm_90, {gpu_uuid(1)}" in warm_daemon.nvvmc("doctor", env=three_gpus).stdout


def test_the_driver_is_loaded_only_when_needed(warm_daemon, folder):
    write(folder / "broken/libcuda.so.1", "no library")
    env = {"LD_LIBRARY_PATH": folder / "broken", "LD_DEBUG": "libs"}
    assert "libcuda" not in warm_daemon.nvvmc("compile", "-a", "90", "k.ll", env=env).stderr
    result = warm_daemon.nvvmc("compile", "-a", "native", "k.ll", env=env, status=3)
    assert "install NVIDIA's driver" in result.stderr


def test_the_toolkits_stub_is_recognised(warm_daemon, folder, toolkit):
    if not (stub := next(toolkit.glob("lib*/stubs/libcuda.so"), None)):
        pytest.skip("this toolkit has no stub driver")
    (folder / "libcuda.so.1").symlink_to(stub)
    env = {"LD_LIBRARY_PATH": folder}
    assert "stub" in warm_daemon.nvvmc("compile", "-a", "native", "k.ll", env=env, status=3).stderr
