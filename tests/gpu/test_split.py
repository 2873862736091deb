"""Parts that were compiled alone and joined still find their code and variables."""

import math

import pytest

from harness import kernels
from harness.executor import Launch, Pointer
from harness.parts import with_ballast
from harness.values import pack, unpack

# Variables of each kind, an address in an initial value, a stack, shared memory and a system call.
PIECES = with_ballast("""
    @count = addrspace(1) global i32 3
    @where = addrspace(1) global ptr addrspacecast (ptr addrspace(1) @count to ptr)
    @others = addrspace(1) global [3 x i32] [i32 10, i32 20, i32 30]
    @total = addrspace(1) global i32 0
    @table = addrspace(4) global [2 x i32] [i32 700, i32 800]
    @tile = internal addrspace(3) global [33 x i32] undef
    @text = private constant [7 x i8] c"joined\\00"
    declare i32 @vprintf(ptr, ptr)

    define internal i32 @deep(i32 %i) noinline {
      %own = alloca [20 x i32]
      %at = getelementptr i32, ptr %own, i32 %i
      store volatile i32 77, ptr %at
      %back = load volatile i32, ptr %at
      ret i32 %back
    }
    define ptx_kernel void @first(ptr %p) {
      %count = load ptr, ptr addrspace(1) @where
      %old = atomicrmw add ptr %count, i32 1 monotonic
      store i32 %old, ptr %p
      ret void
    }
    define ptx_kernel void @second(ptr %p) {
      %i = load i32, ptr %p
      %in.others = getelementptr i32, ptr addrspace(1) @others, i32 %i
      %in.table = getelementptr i32, ptr addrspace(4) @table, i32 %i
      %a = load i32, ptr addrspace(1) %in.others
      %b = load i32, ptr addrspace(4) %in.table
      %sum = add i32 %a, %b
      store i32 %sum, ptr addrspace(1) @total
      ret void
    }
    define ptx_kernel void @third(ptr %p) {
      %i = load i32, ptr %p
      %result = call i32 @deep(i32 %i)
      store i32 %result, ptr %p
      ret void
    }
    define ptx_kernel void @fourth(ptr %p) {
      %i = load i32, ptr %p
      %at = getelementptr i32, ptr addrspace(3) @tile, i32 %i
      store volatile i32 55, ptr addrspace(3) %at
      %back = load volatile i32, ptr addrspace(3) %at
      store i32 %back, ptr %p
      %printed = call i32 @vprintf(ptr @text, ptr null)
      ret void
    }
""")


@pytest.mark.parametrize("emit", ["ptx", "cubin", "fatbin"])
def test_modules_join(gpu, build, emit):
    modules = [kernels.small(3, "a"), kernels.with_libdevice("b"), kernels.with_libdevice("c")]
    image = build(*map(with_ballast, modules), emit=emit, split=True)
    launches = [Launch(name, [Pointer(0)]) for name in "abc"]
    [result] = unpack("f", gpu.run(image, launches, [pack("f", 0.5)]).buffers[0])
    assert result == pytest.approx(math.sin(math.sin(1.5)))


@pytest.mark.parametrize("joiner", ["nvlink", "nvvmd"])
def test_parts_keep_their_variables(gpu, compiler, build, arch, joiner):
    if (joiner == "nvlink") != (int(arch[3:]) >= 90):
        pytest.skip(f"{joiner} does not join the parts for {arch}")
    reply = compiler.compile(PIECES, arch=arch, emit="cubin", explain=True, split=True).ok()
    assert reply["parts"] > 1 and "not joined" not in str(reply["explain"])

    names = ["first", "second", "third", "fourth"]
    launches = [Launch(name, [Pointer(0, 4 * i)]) for i, name in enumerate(names)]
    buffers, variables = [pack("i", 0, 1, 19, 32)], {"count": None, "total": None}
    outcome = gpu.run(build(PIECES, split=True), launches, buffers, variables)
    assert unpack("i", outcome.buffers[0]) == [3, 1, 77, 55]
    assert outcome.variables == {"count": pack("i", 4), "total": pack("i", 820)}
    assert outcome.printed == "joined"
