// The kernels of test_programs.py.

#include <assert.h>
#include <mma.h>
#include <stdio.h>

using namespace nvcuda;

#define KERNEL extern "C" __global__ void

KERNEL places(int *out) {
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;

    out[block * blockDim.x * blockDim.y * blockDim.z + thread] =
        (blockIdx.z * 100 + blockIdx.y * 10 + blockIdx.x) * 1000 + threadIdx.z * 100 +
        threadIdx.y * 10 + threadIdx.x;
}

KERNEL barriers(int4 *out) {
    __shared__ int cells[70];
    int t = threadIdx.x;

    if (t >= 70)
        return;
    cells[t] = t;
    int count = __syncthreads_count(t % 3 == 0);
    out[t] = {cells[69 - t], count, __syncthreads_and(t < 69), __syncthreads_or(t == 40)};
}

KERNEL lanes(unsigned *out) {
    unsigned lane = threadIdx.x, square = lane * lane;

    out += 9 * lane;
    out[0] = __shfl_up_sync(~0u, square, 3, 8);
    out[1] = __shfl_down_sync(~0u, square, 5, 16);
    out[2] = __shfl_xor_sync(~0u, square, 9);
    out[3] = __shfl_sync(~0u, square, 6, 4);
    out[4] = __ballot_sync(~0u, lane % 3 == 0);
    out[5] = __match_any_sync(~0u, lane % 5) & 0x7fffffff;
    out[6] = __reduce_add_sync(0x55555555u << lane % 2, lane);
    if (!(lane & 4))
        out[7] = __activemask();
    out[8] = __any_sync(~0u, lane == 31) + 2 * __all_sync(~0u, lane) + 4 * __uni_sync(~0u, lane > 40);
}

KERNEL meet(unsigned *count) {
    atomicAdd(count, 1);
    while (*(volatile unsigned *)count < gridDim.x)
        ;
}

// A is stored by rows, and B by columns.
template <class Element, class Sum>
static __device__ void multiply(int *out, const Element *a, const Element *b) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, Element, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, Element, wmma::col_major> right;
    wmma::fragment<wmma::accumulator, 16, 16, 16, Sum> sum;
    __shared__ __align__(32) Sum by_columns[256];

    wmma::fill_fragment(sum, 3);
    wmma::load_matrix_sync(left, a, 16);
    wmma::load_matrix_sync(right, b, 16);
    wmma::mma_sync(sum, left, right, sum);
    wmma::store_matrix_sync(by_columns, sum, 16, wmma::mem_col_major);
    __syncwarp();
    for (int i = threadIdx.x; i < 256; i += 32)
        out[i] = by_columns[i % 16 * 16 + i / 16] - 3;
}

KERNEL wmma_f16(int *out, const half *a, const half *b) {
    multiply<half, float>(out, a, b);
}

KERNEL wmma_s8(int *out, const signed char *a, const signed char *b) {
    multiply<signed char, int>(out, a, b);
}

KERNEL mma_f16(int *out, const uint4 *a, const unsigned *b) {
    __shared__ uint4 tile[32];
    unsigned lane = threadIdx.x, group = lane / 4, pair = lane % 4, left[4];

    tile[lane] = a[lane];
    __syncwarp();
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(left[0]), "=r"(left[1]), "=r"(left[2]), "=r"(left[3])
                 : "l"(&tile[lane % 16 * 2 + lane / 16])
                 : "memory");
    for (int first = 0; first < 16; first += 8) {
        const unsigned *column = b + (first + group) * 8;
        float sum[4] = {};

        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                     "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                     : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(column[pair]),
                       "r"(column[pair + 4]));
        for (int i = 0; i < 4; i++)
            out[(group + i / 2 * 8) * 16 + first + 2 * pair + i % 2] = sum[i];
    }
}

KERNEL complain(int value) {
    printf("[%4d|%-*u|%#x|%.3f|%.2s|%lld|%%|%c]\n", value, 4, value, value, value / -16.0, "text",
           value * 1000000000LL, 'A');
    assert(value > 7);
}
