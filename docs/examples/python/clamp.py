"""Builds a kernel with llvmlite, compiles it with nvvmd, and runs it with cuda-python."""

import ctypes
from array import array
from typing import Any

from cuda.bindings import driver
from llvmlite import ir

import nvvmd


def build_kernel() -> ir.Module:
    """data[i] = min(|data[i]|, limit), with opaque pointers and intrinsics that libNVVM lacks."""
    module, i32 = ir.Module("clamp"), ir.IntType(32)
    module.triple = "nvptx64-nvidia-cuda"

    def declare(name: str, *parameters: ir.Type) -> ir.Function:
        return ir.Function(module, ir.FunctionType(i32, parameters), name)

    kernel = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.PointerType(), i32]), "clamp")
    kernel.calling_convention = "ptx_kernel"
    data, limit = kernel.args
    builder = ir.IRBuilder(kernel.append_basic_block())
    thread = builder.call(declare("llvm.nvvm.read.ptx.sreg.tid.x"), [])
    place = builder.gep(data, [thread], source_etype=i32)
    value = builder.load(place, typ=i32)
    size = builder.call(declare("llvm.abs.i32", i32, ir.IntType(1)), [value, ir.IntType(1)(0)])
    builder.store(builder.call(declare("llvm.smin.i32", i32, i32), [size, limit]), place)
    builder.ret_void()
    return module


def check(answer: tuple[Any, ...]) -> Any:
    error, *values = answer
    if error != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(error.name)
    return values[0] if values else None


def main() -> None:
    check(driver.cuInit(0))
    gpu = check(driver.cuDeviceGet(0))
    check(driver.cuCtxSetCurrent(check(driver.cuDevicePrimaryCtxRetain(gpu))))

    ptx = nvvmd.compile(build_kernel(), arch="sm_75").output
    module = check(driver.cuModuleLoadData(ptx + b"\0"))
    kernel = check(driver.cuModuleGetFunction(module, b"clamp"))

    numbers = array("i", [3, -7, 12, -1])
    size = len(numbers) * numbers.itemsize
    data = check(driver.cuMemAlloc(size))
    check(driver.cuMemcpyHtoD(data, numbers, size))
    arguments = (int(data), 5), (ctypes.c_void_p, ctypes.c_int)
    check(driver.cuLaunchKernel(kernel, 1, 1, 1, len(numbers), 1, 1, 0, 0, arguments, 0))
    check(driver.cuMemcpyDtoH(numbers, data, size))
    print(*numbers)


if __name__ == "__main__":
    main()
