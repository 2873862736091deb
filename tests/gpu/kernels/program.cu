// A whole program for the launcher: templates, and each kind of variable that the host registers.
// The test replaces the word in capitals.

#include <stdio.h>

__constant__ int offset;
__device__ int launches = 40;
__managed__ int result = 10;

template <typename Number> __global__ void scale(Number factor) {
    result *= factor * FACTOR;
    launches++;
}

static __global__ void shift() {
    result += offset;
    launches++;
}

int main() {
    int seven = 7, count = 0;

    cudaMemcpyToSymbol(offset, &seven, sizeof seven);
    scale<<<1, 1>>>(1);
    shift<<<1, 1>>>();
    cudaMemcpyFromSymbol(&count, launches, sizeof count);
    cudaDeviceSynchronize();
    printf("%d %d %s\n", result, count, cudaGetErrorName(cudaGetLastError()));
}
