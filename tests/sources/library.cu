// CUB, half precision, tensor cores, textures and the other parts of CUDA's headers.

#include <cub/block/block_reduce.cuh>
#include <cuda_fp16.h>
#include <mma.h>

extern "C" __global__ void block_sum(const float *__restrict__ in, float *out) {
    using Reduce = cub::BlockReduce<float, 128>;
    __shared__ Reduce::TempStorage storage;
    float total = Reduce(storage).Sum(expf(__ldg(in + threadIdx.x)));

    if (__syncthreads_or(total > 0) && threadIdx.x == 0)
        atomicAdd(out, total);
}

extern "C" __global__ void tensor(const half *a, const half *b, float *c) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> x;
    fragment<matrix_b, 16, 16, 16, half, col_major> y;
    fragment<accumulator, 16, 16, 16, float> z;

    fill_fragment(z, 0);
    load_matrix_sync(x, a, 16);
    load_matrix_sync(y, b, 16);
    mma_sync(z, x, y, z);
    store_matrix_sync(c, z, 16, mem_row_major);
}

extern "C" __global__ void sample(cudaTextureObject_t image, half2 *out) {
    float texel = tex2D<float>(image, threadIdx.x, blockIdx.x);

    *out = __hfma2(*out, __float2half2_rn(texel), __shfl_xor_sync(__activemask(), *out, 1));
    printf("%f\n", texel);
}
