"""--jit and the driver's worker, against the stand-in driver and the toolkit's stub."""

import json
from contextlib import suppress

import pytest

from harness import BUILD, is_running, kernels, run, wait_for
from harness.device_code import ASSEMBLY, kernel_names
from harness.stand_in_driver import EXCLUSIVE_PROCESS, gpu_uuid, has_context, install_driver
from harness.worker_client import Worker


@pytest.fixture
def driver_worker(folder, tmp_path):
    def start(env=None, **machine):
        env = install_driver(folder / "driver", **machine) if env is None else env
        return Worker(BUILD, tmp_path, {}, "nvvmd-driver", env)

    return start


def driver_workers(daemon):
    def is_driver(pid):
        with suppress(OSError), open(f"/proc/{pid}/comm") as name:
            return name.read() == "nvvmd-driver\n"
        return False

    return list(filter(is_driver, daemon.workers()))


def test_jit_compiles_for_the_device_and_is_cached(start_daemon, folder):
    daemon = start_daemon(env=install_driver(folder / "driver", gpus=(80, 90)))
    assert not driver_workers(daemon)
    for device, arch in ((None, "sm_80"), (gpu_uuid(1), "sm_90")):
        request = {"arch": None, "emit": "cubin", "jit": True, "report": True}
        request |= {"device": device} if device else {}
        first, again = (daemon.compile(kernels.small(), **request).ok() for _ in range(2))
        assert kernel_names(first.output) == ["kernel"]
        assert [kernel["arch"] for kernel in first["kernels"]] == [arch]
        assert (again.output, again["kernels"]) == (first.output, first["kernels"])
    assert daemon.stats()["steps"]["jit"]["jobs"] == 2


def test_another_driver_misses(start_daemon, folder):
    daemon = start_daemon(env=install_driver(folder / "driver"))
    jobs = []
    for release in (b"", b"", b"a later release"):
        with (folder / "driver/libcuda.so.1").open("ab") as library:
            library.write(release)
        daemon.compile(kernels.small(), emit="cubin", jit=True).ok()
        jobs.append(daemon.stats()["steps"]["jit"].get("jobs", 0))
        daemon.restart()
    assert jobs == [1, 0, 1]


def test_the_command_names_the_clients_gpu(start_daemon, folder):
    env = install_driver(folder / "driver", gpus=(80, 90))
    daemon = start_daemon(env=env)
    (source := folder / "k.ll").write_text(kernels.small())
    arguments = ["compile", "--jit", "--json", "-a", "native", "-o", folder / "k.cubin", source]
    reply = json.loads(daemon.nvvmc(*arguments, env=env | {"CUDA_VISIBLE_DEVICES": "1"}).stdout)
    assert [kernel["arch"] for kernel in reply["kernels"]] == ["sm_90"]


def test_each_client_gets_its_own_mig_instance(start_daemon, folder):
    env = install_driver(folder / "driver", gpus=(80, 86, 90), mig=1)
    names = [gpu_uuid(position).replace("GPU", "MIG") for position in range(3)]
    daemon = start_daemon(env=env | {"CUDA_VISIBLE_DEVICES": names[1]})
    (source := folder / "k.ll").write_text(kernels.small())
    arguments = ["compile", "--jit", "--json", "-a", "native", "-o", folder / "k.cubin", source]
    for visible, arch in ((names[2], "sm_90"), (names[1], "sm_86"), (names[0], "sm_80")):
        output = daemon.nvvmc(*arguments, env=env | {"CUDA_VISIBLE_DEVICES": visible}).stdout
        assert [kernel["arch"] for kernel in json.loads(output)["kernels"]] == [arch]

    unnamed = daemon.compile(kernels.small(), arch=None, emit="cubin", jit=True, report=True)
    assert unnamed.ok()["kernels"][0]["arch"] == "sm_86"


def test_a_shared_daemons_own_devices_confine_its_users(start_daemon, folder):
    env = install_driver(folder / "driver", gpus=(80, 90)) | {"CUDA_VISIBLE_DEVICES": "0"}
    daemon = start_daemon("--shared", env=env, config={"workers": {"driver": True}})
    daemon.compile(kernels.small(), emit="cubin", jit=True, device=gpu_uuid(0)).ok()
    other = daemon.compile(kernels.small(), emit="cubin", jit=True, device=gpu_uuid(1))
    assert "sees no GPU" in other.message


def test_the_cubin_is_really_loaded(start_daemon, folder):
    daemon = start_daemon(env=install_driver(folder / "driver", full=1))
    assert "no memory left" in daemon.compile(kernels.small(), emit="cubin", jit=True).message


def test_an_idle_driver_worker_ends(start_daemon, folder):
    config = {"workers": {"driver_idle": "200ms"}}
    daemon = start_daemon(env=install_driver(folder / "driver"), config=config)
    daemon.compile(kernels.small(), emit="cubin", jit=True).ok()
    wait_for(lambda: not driver_workers(daemon), "the driver's worker to end")
    daemon.compile(kernels.unique(), emit="cubin", jit=True).ok()


def test_a_toolkit_without_ptxas_uses_the_driver(start_daemon, folder, toolkit):
    (bare := folder / "bare").mkdir()
    for part in ("nvvm", "lib", "lib64"):
        if (toolkit / part).exists():
            (bare / part).symlink_to(toolkit / part)
    daemon = start_daemon(env=install_driver(folder / "driver") | {"CUDA_HOME": bare})
    assert kernel_names(daemon.compile(kernels.small(), emit="cubin").ok().output) == ["kernel"]
    assert daemon.stats()["steps"]["jit"]["jobs"] == 1


def test_a_probe_makes_no_context_and_a_compile_keeps_one(driver_worker):
    with driver_worker(gpus=(86,)) as worker:
        probe = worker.run("probe")
        assert (probe.arch, probe.driver[:10]) == ("sm_86", "CUDA 13.2 ")
        assert not has_context(worker.process.pid)
        for _ in range(2):
            result = worker.run("jit", [ASSEMBLY], arch="sm_80", driver=probe.driver)
            assert kernel_names(result.output) == ["k"]
            assert has_context(worker.process.pid)
        assert "changed" in worker.run("jit", [ASSEMBLY], driver="CUDA 13.0 0").message


@pytest.mark.parametrize("ptx", [ASSEMBLY, "not PTX"], ids=["compiled", "refused"])
def test_exclusive_mode_lets_go_of_the_gpu_at_once(driver_worker, ptx):
    with driver_worker(mode=EXCLUSIVE_PROCESS) as worker:
        assert worker.run("jit", [{"data": ptx, "kind": "ptx"}], arch="sm_80").retire
        wait_for(lambda: not is_running(worker.process.pid), "the worker's end")


def test_options_reach_the_driver_and_its_log_comes_back(driver_worker):
    options = ["-v", "--maxrregcount", "40", "-O2", "-dlcm=cg", "-lineinfo"]
    with driver_worker(gpus=(90,)) as worker:
        result = worker.run("jit", [ASSEMBLY], arch="sm_90a", ptxas_options=options)
        assert b"-maxrregcount 40" in result.output
        assert b"-dlcm cg" in result.output
        assert "Compiling entry function 'k' for 'sm_90a'" in result.log
        for option in ("--fmad=false", "-O9", "-maxrregcount", "-dlcm=cv", "-vv"):
            refused = worker.run("jit", [ASSEMBLY], arch="sm_90", ptxas_options=[option])
            assert refused.status == "invalid_option"
            assert option in refused.message


def test_bad_code_is_located(driver_worker):
    with driver_worker() as worker:
        bad = {"name": "k.ptx", "data": ASSEMBLY.replace("ret;", "rot;")}
        result = worker.run("jit", [bad], arch="sm_80")
    assert result.status == "compile_error"
    assert result.message == "k.ptx:8: Not a name of any known instruction: 'rot'"


@pytest.mark.parametrize(
    ("machine", "job", "advice"),
    [
        ({"gpus": ()}, {}, "finds no GPU: check that nvidia-smi"),
        ({"init": 803}, {}, "restart the machine"),
        ({"init": 802}, {}, "cannot start: system not yet initialized (error 802)"),
        ({"init": 804}, {}, "cannot start: no reason given (error 804)"),
        ({"taken": 1}, {}, "end the program that holds it"),
        ({"version": 11080}, {}, "newer than the driver, which is for CUDA 11.8: update"),
        ({}, {"device": gpu_uuid(1)}, f"sees no GPU {gpu_uuid(1)}"),
        ({}, {"device": gpu_uuid(0) + "0"}, "sees no GPU"),
        ({}, {"arch": "sm_90"}, "sm_90 does not run on this GPU, which is sm_80"),
    ],
)
def test_a_driver_that_cannot_serve_says_what_to_do(driver_worker, machine, job, advice):
    with driver_worker(**machine) as worker:
        result = worker.run("jit", [ASSEMBLY], **{"arch": "sm_80"} | job)
    assert result.status == "driver_error"
    assert advice in result.message


@pytest.mark.skipif(
    "libcuda.so.1" in run("/sbin/ldconfig", "-p").stdout, reason="this machine has a driver"
)
def test_no_driver_is_named_and_not_remembered(start_daemon, folder):
    daemon = start_daemon(env={"LD_LIBRARY_PATH": folder / "driver"})
    reply = daemon.compile(kernels.small(), emit="cubin", jit=True)
    assert reply.status == "driver_error"
    assert "no GPU driver" in reply.message
    install_driver(folder / "driver")
    daemon.compile(kernels.small(), emit="cubin", jit=True).ok()


def test_the_toolkits_stub_is_recognised(driver_worker, folder, toolkit):
    if not (stub := next(toolkit.glob("lib*/stubs/libcuda.so"), None)):
        pytest.skip("this toolkit has no stub driver")
    (folder / "libcuda.so.1").symlink_to(stub)
    with driver_worker(env={"LD_LIBRARY_PATH": str(folder)}) as worker:
        result = worker.run("probe")
    assert (result.status, result.retire) == ("driver_error", True)
    assert "the toolkit's stub" in result.message
