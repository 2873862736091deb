"""import nvvmd. Each case runs in a Python of its own, as a user's program would."""

import signal
import subprocess
import sys
import textwrap

import pytest

from harness import clang, kernels, run, wait_for
from harness.system import environment, python_with_binding

PRELUDE = f"""
import asyncio, os, pathlib, threading, time
import nvvmd
small = lambda number=2: {kernels.small(77)!r}.replace("77.0", f"{{number}}.0")
endless = {kernels.endless()!r}
"""


def program(text):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(text)]


@pytest.fixture
def python(daemon, folder):
    return lambda text: run(*program(text), env=python_with_binding(), cwd=folder).stdout


def test_every_sort_of_input_gives_the_daemons_bytes(python, daemon, folder):
    (folder / "k.bc").write_bytes(bitcode := clang("__global__ void k(int *p) { *p = 1; }"))
    python("""
        class Module:
            def __str__(self):
                return small()
        texts = [small(), small().encode(), bytearray(small().encode()), Module(), [small()]]
        results = [nvvmd.compile(ir, arch=80, backend=None, emit=False) for ir in texts]
        assert len({result.output for result in results}) == 1
        assert [result.cache for result in results] == ["miss"] + 4 * ["hit"]
        assert results[0].backend == "nvvm"

        result = nvvmd.compile(pathlib.Path("k.bc"), arch="sm_90", emit="cubin")
        (kernel,) = result.kernels
        assert (kernel.demangled, kernel.arch) == ("k(int*)", "sm_90") and kernel.registers > 0
        pathlib.Path("k.cubin").write_bytes(result.output)
    """)
    theirs = daemon.compile(bitcode, arch="sm_90", emit="cubin").ok().output
    assert (folder / "k.cubin").read_bytes() == theirs


def test_each_option_reaches_the_daemon(python):
    python("""
        def key(ir=small(), **options):
            explained = nvvmd.compile(ir, explain=True, **options).explain
            return {part.part: part.value for part in explained}

        parts = key(
            arch=["sm_80", 90], emit="fatbin", backend="llvm", atomics="strict", keep="kernel",
            nvvm_options=["-ftz=1"], ptxas_options="-O1", fp_contract="off", relocatable=True,
            no_libdevice=True, priority="background", tag="t", name="n",
            toolkit=pathlib.Path(os.environ["CUDA_HOME"]),
        )
        expected = dict(
            archs='["sm_80","sm_90"]', emit="fatbin", backend='"llvm"', atomics='"strict"',
            keep='["kernel"]', nvvm_options='["-ftz=1","-fma=0"]', ptxas_options='["-O1"]',
            relocatable="true", no_libdevice="true",
        )
        assert expected.items() <= parts.items(), parts
        assert key(raw=True)["raw"] == key(split=True)["split"] == "true"
        assert "verify" in key(verify=True)["step 2"]
        lazy = nvvmd.Input("define void @unused() { ret void }", "library", lazy=True)
        assert key([small(), lazy])["input 2"].endswith("library (lazy)")
        assert "kernel" in nvvmd.compile(small(), emit="object", header=True).header
    """)


def test_failures_are_exceptions_with_their_diagnostics(python):
    python("""
        import pickle
        def failure(*arguments, compile=nvvmd.compile, **options):
            try:
                compile(*arguments, **options)
            except Exception as error:
                return error
            raise AssertionError("it succeeded")

        error = failure(nvvmd.Input("\\ndefine nonsense", "mine é.ll"))
        error = pickle.loads(pickle.dumps(error))
        assert isinstance(error, nvvmd.CompileError) and "mine é.ll:2" in str(error)
        (found,) = error.diagnostics
        assert (found.severity, found.file, found.line) == ("error", "mine é.ll", 2)
        for options in ({"emit": "exe"}, {"arch": "sm_1"}, {"fp_contract": "x"}, {"tag": "a\\0"}):
            assert isinstance(failure(small(), **options), nvvmd.UsageError), options
        assert "'archs'" in str(failure(small(), archs="sm_80"))
        assert isinstance(failure(pathlib.Path("missing.ll")), FileNotFoundError)
        absent = nvvmd.Client(pathlib.Path("absent").resolve(), start=False)
        assert failure(small(), compile=absent.compile).status == "unavailable"
    """)


def test_many_and_async_keep_their_order(python, daemon):
    python("""
        def is_right(results, first):
            floats = [f"0f41{number - 8}00000" for number in range(9, 15)]
            return all(f in r.output.decode() for r, f in zip(results, floats[first - 9 :]))

        assert is_right(nvvmd.compile_many(small(n) for n in (9, 10, 11)), 9)
        assert nvvmd.compile_many([]) == []
        async def main():
            return await asyncio.gather(*(nvvmd.compile_async(small(n)) for n in (12, 13, 14)))
        assert is_right(asyncio.run(main()), 12)
        try:
            nvvmd.compile_many([small(15), "first nonsense", small(16)])
        except nvvmd.CompileError:
            assert nvvmd.compile(small(16)).cache == "hit"
        else:
            raise AssertionError
    """)
    assert daemon.stats()["steps"]["codegen"]["jobs"] == 8


def test_a_burst_of_async_calls_runs_out_of_nothing(python):
    python("""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        async def main():
            return await asyncio.gather(*(nvvmd.compile_async(small()) for _ in range(1100)))
        assert len({result.output for result in asyncio.run(main())}) == 1
        assert len(os.listdir("/proc/self/fd")) < 100
    """)


def test_a_forked_child_and_its_parent_get_their_own_answers(python):
    python("""
        expected = {n: nvvmd.compile(small(n)).output for n in (3, 4)}
        child = os.fork()
        number = 3 if child else 4
        right = all(nvvmd.compile(small(number)).output == expected[number] for _ in range(300))
        right &= asyncio.run(nvvmd.compile_async(small(number))).output == expected[number]
        if not child:
            os._exit(not right)
        assert right and os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.parametrize(
    "call",
    [
        "nvvmd.compile(endless, **raw)",
        "nvvmd.compile_many([endless], **raw)",
        "asyncio.run(nvvmd.compile_async(endless, **raw))",
    ],
)
def test_other_threads_run_meanwhile_and_ctrl_c_cancels(daemon, call):
    text = f"""
        import signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # Only a call that lets go of the GIL gives the other thread a turn.
        sys.setswitchinterval(1000)
        raw = dict(raw=True, arch="sm_80")
        threading.Thread(target=lambda: print(input(), flush=True)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(nvvmd.compile(small()).cache, flush=True)
            input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(program(text), env=environment(python_with_binding()), **pipes) as user:
        try:
            wait_for(lambda: daemon.stats()["running"])
            user.stdin.write("meanwhile\n")
            assert user.stdout.readline() == "meanwhile\n"
            user.send_signal(signal.SIGINT)
            assert user.stdout.readline() == "miss\n"
            wait_for(lambda: not daemon.stats()["running"], "the job's end")
        finally:
            user.kill()
