/* The calls that the stand-in driver lacks for a launch. They run nothing, and say what they got.
 */

#include <cuda.h>
#include <stdio.h>
#include <string.h>

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    *hfunc = (CUfunction)name;
    return hmod ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    *dptr = 0x1000;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
    printf("%s(%#llx)\n", (const char *)f, *(CUdeviceptr *)kernelParams[0]);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    memset(dstHost, 0, ByteCount);
    return CUDA_SUCCESS;
}
