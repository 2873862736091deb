/* With this folder first on the include path, a small compile takes a tenth of the time. */
#pragma once

#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <crt/host_defines.h>

struct dim3 {
    unsigned x;
    __host__ __device__ dim3(unsigned size) : x(size) {}
};

extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" void exit(int);
