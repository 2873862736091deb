"""
Runs kernels through the CUDA driver, in a child process. A fault spoils a context for good, so the
child is replaced after one, and after a time-out.
"""

import ctypes
import multiprocessing
import os
import tempfile
import time
from ctypes import byref, c_char_p, c_size_t, c_uint64

from driver import Driver, GpuError
from harness.executor import Launch, Outcome

ARENA_SIZE = 256 << 20
BUFFER_STRIDE = 2 << 20
MULTIPROCESSOR_COUNT = 16
MAX_DYNAMIC_SHARED = 8
SCRUBBED_SHARED = 64 << 10
TIMED_ROUNDS = 3

# Zeroes shared memory, so that a kernel that reads what it never wrote is repeatable.
SCRUB = b"""
.version 7.0
.target sm_75
.address_size 64
.extern .shared .align 4 .b8 memory[];
.visible .entry scrub() {
    .reg .b32 base, at, size;
    .reg .pred more;
    mov.u32 base, memory;
    mov.u32 at, %tid.x;
    mad.lo.u32 at, at, 4, base;
    mov.u32 size, %dynamic_smem_size;
    add.u32 size, size, base;
again:
    st.volatile.shared.u32 [at], 0;
    add.u32 at, at, 1024;
    setp.lt.u32 more, at, size;
    @more bra again;
    ret;
}
"""


class Context(Driver):
    def __init__(self, library):
        super().__init__(library)
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", self.device))
        self.arena = self.create("cuMemAlloc_v2", c_size_t(ARENA_SIZE), kind=c_uint64)
        self.scrubber = self.create("cuModuleLoadData", SCRUB)
        # The driver writes kernels' printf to standard output.
        self.stdout = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        os.dup2(self.stdout.fileno(), 1)

    def address(self, buffer):
        return self.arena.value + (buffer + 1) * BUFFER_STRIDE

    def launch(self, module, launch, addresses=()):
        kernel = self.create("cuModuleGetFunction", module, launch.kernel.encode())
        values = launch.encode(addresses)
        pointers = (c_char_p * (len(values) + 1))(*values)
        shape = [kernel, *launch.grid, *launch.block, launch.shared, None, pointers]
        if launch.shared:
            self.call("cuFuncSetAttribute", kernel, MAX_DYNAMIC_SHARED, launch.shared)
        if launch.cooperative:
            self.call("cuLaunchCooperativeKernel", *shape)
        else:
            self.call("cuLaunchKernel", *shape, None)

    def variable(self, module, name):
        size = c_size_t()
        address = self.create(
            "cuModuleGetGlobal_v2", byref(size), module, name.encode(), kind=c_uint64
        )
        return address, size.value

    def write(self, address, data):
        self.call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))

    def read(self, address, size):
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", data, address, c_size_t(size))
        return data.raw

    def take_printed(self):
        ctypes.CDLL(None).fflush(None)
        self.stdout.seek(0)
        text = self.stdout.read().decode(errors="replace")
        self.stdout.seek(0)
        self.stdout.truncate()
        return text

    def seconds_of(self, module, launches, addresses, repeats):
        """They queue up, so the host's part is hidden if a kernel runs for longer than that."""
        start = time.perf_counter()
        for launch in launches * repeats:
            self.launch(module, launch, addresses)
        self.call("cuCtxSynchronize")
        return (time.perf_counter() - start) / repeats

    def run(self, image, launches, buffers, variables, repeats, on_launch):
        module = self.create("cuModuleLoadData", image)
        self.call("cuMemsetD8_v2", self.arena, 0, c_size_t(ARENA_SIZE))
        addresses = list(map(self.address, range(len(buffers))))
        for address, data in zip(addresses, buffers, strict=True):
            self.write(c_uint64(address), data)
        for name, data in variables.items():
            if data:
                self.write(self.variable(module, name)[0], data)
        on_launch()
        everywhere = (8 * self.attribute(MULTIPROCESSOR_COUNT), 1, 1)
        self.launch(self.scrubber, Launch("scrub", [], everywhere, (256, 1, 1), SCRUBBED_SHARED))
        for launch in launches:
            self.launch(module, launch, addresses)
        self.call("cuCtxSynchronize")
        outcome = Outcome(
            list(map(self.read, map(c_uint64, addresses), map(len, buffers))),
            {name: self.read(*self.variable(module, name)) for name in variables},
            self.take_printed(),
        )
        if repeats:
            rounds = range(TIMED_ROUNDS)
            outcome.seconds = min(
                self.seconds_of(module, launches, addresses, repeats) for _ in rounds
            )
        self.call("cuModuleUnload", module)
        return outcome


def serve(pipe, library):
    try:
        context = Context(library)
        while request := pipe.recv():
            pipe.send(context.run(*request, on_launch=lambda: pipe.send(None)))
    except GpuError as error:
        pipe.send(error)
    os._exit(0)


class Gpu:
    def __init__(self, library):
        self.library = library
        self.child = self.pipe = None

    def close(self):
        if self.child:
            self.child.kill()
            self.child.join()
            self.pipe.close()
            self.child = None

    def receive(self, seconds):
        try:
            answer = self.pipe.recv() if self.pipe.poll(seconds) else GpuError("timed out")
        except (EOFError, ConnectionError):
            answer = GpuError("the process died")
        if isinstance(answer, GpuError):
            self.close()
            raise answer
        return answer

    def run(self, image, launches, buffers=(), variables=None, seconds=30, repeats=0):
        """
        Loads an image, fills the buffers and those variables that have bytes, and makes the
        launches. The Outcome has the buffers and variables as they are afterwards. With
        `repeats`, the launches are then timed.
        """
        if not self.child:
            spawning = multiprocessing.get_context("spawn")
            self.pipe, theirs = spawning.Pipe()
            self.child = spawning.Process(target=serve, args=[theirs, self.library], daemon=True)
            self.child.start()
            theirs.close()
        self.pipe.send((image, launches, list(map(bytes, buffers)), variables or {}, repeats))
        self.receive(60)
        return self.receive(seconds)
