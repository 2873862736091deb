/* For clang with -nogpuinc: all that a small kernel and its launch need. */
#pragma once

#define __constant__ __attribute__((constant))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __host__ __attribute__((host))

struct dim3 {
    unsigned x, y = 1, z = 1;
    dim3(unsigned size = 1) : x(size) {}
};

extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
