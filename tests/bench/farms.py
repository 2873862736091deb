"""Rows on the farm executor, against buildbox-casd on loopback."""

from bench import cpu_seconds, seconds
from harness import kernels, run, wait_for
from harness.device_code import ASSEMBLY, ptxas
from harness.farm import Casd, executor
from results import Result

CUBIN = {"raw": True, "emit": "cubin"}

# It takes as long on a loaded machine as on an idle one, which makes two cores stand for 64.
SLEEPING_PTXAS = r"""
#include <stdio.h>
#include <string.h>
#include <unistd.h>
static const unsigned char cubin[] = {%s};
int main(int argc, char **argv) {
    sleep(%d);
    for (int i = 1; i < argc; i++)
        if (strstr(argv[i], "--output-file="))
            fwrite(cubin, 1, sizeof cubin, fopen(strchr(argv[i], '=') + 1, "w"));
}
"""


def start(bench, slots, *flags):
    farm = Casd(bench.folder / "farm", slots).start()
    bench.callback(farm.kill)
    return bench.daemon("--workers", 1, "--executor", farm.url, *flags)


def farm_action(bench):
    daemon, local = start(bench, 2), bench.daemon()
    daemon.connect().submit(kernels.endless(), raw=True)
    wait_for(lambda: daemon.stats()["running"] == 1)
    cpu, trips, here = [], [], []
    for _ in range(8):
        module, before = kernels.slow(80), cpu_seconds(daemon.pid)
        trips.append(seconds(lambda m=module: daemon.compile(m, raw=True).ok()))
        cpu.append(cpu_seconds(daemon.pid) - before)
        here.append(seconds(lambda m=module: local.compile(m, raw=True).ok()))
    assert executor(daemon)["jobs"] == len(trips)
    yield Result("the daemon's CPU for an action", cpu[1:], "the budget", [0.01], at_most=1)
    yield Result("libNVVM on the farm, the whole trip", trips[1:], "a local worker", here[1:])
    yield Result("the first trip, with the tools' upload", trips[:1], "a local worker", here[:1])


def farm_simulation(bench):
    steps, slots, sleep = 200, 64, 20
    cubin = ",".join(map(str, ptxas(ASSEMBLY, "-arch=sm_80")[0]))
    run("cc", "-xc", "-", "-o", bench.folder / "ptxas", input=SLEEPING_PTXAS % (cubin, sleep))
    daemon = start(bench, slots, "--executor-actions", slots)
    tools = [{"tool": "ptxas", "path": str(bench.folder / "ptxas")}]

    def compile_all():
        with daemon.connect() as client:
            client.socket.settimeout(None)
            sent = [client.submit(f"{ASSEMBLY}// {n}", tools=tools, **CUBIN) for n in range(steps)]
            assert all(client.wait(request).ok() for request in sent)

    took, ideal = seconds(compile_all), -(-steps // (slots + 1)) * sleep
    assert executor(daemon)["failed"] == 0, executor(daemon)
    work = f"simulation: {steps} steps that sleep {sleep} s, on {slots} slots and one worker"
    yield Result(work, [took], "the ideal", [ideal], at_most=1.2)


ROWS = [farm_action, farm_simulation]
