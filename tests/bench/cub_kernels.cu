// Block-wide sorts, scans and reductions, for the key types that a small library would offer.

#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

constexpr int THREADS = 128, ITEMS = 8;

template <class T> __device__ void load_tile(const T *from, T (&items)[ITEMS]) {
    cub::LoadDirectBlocked(threadIdx.x, from + blockIdx.x * THREADS * ITEMS, items);
}

template <class T> __device__ void store_tile(T *to, T (&items)[ITEMS]) {
    cub::StoreDirectBlocked(threadIdx.x, to + blockIdx.x * THREADS * ITEMS, items);
}

template <class T> __global__ void __launch_bounds__(THREADS) radix_sort(T *keys, int *values) {
    using Sort = cub::BlockRadixSort<T, THREADS, ITEMS, int>;
    __shared__ typename Sort::TempStorage storage;
    T items[ITEMS];
    int payload[ITEMS];

    load_tile(keys, items);
    load_tile(values, payload);
    Sort(storage).Sort(items, payload);
    store_tile(keys, items);
    store_tile(values, payload);
}

template <class T> __global__ void __launch_bounds__(THREADS) merge_sort(T *keys) {
    using Sort = cub::BlockMergeSort<T, THREADS, ITEMS>;
    __shared__ typename Sort::TempStorage storage;
    T items[ITEMS];

    load_tile(keys, items);
    Sort(storage).Sort(items, [](T a, T b) { return a < b; });
    store_tile(keys, items);
}

template <class T> __global__ void __launch_bounds__(THREADS) prefix_sums(T *data) {
    using Scan = cub::BlockScan<T, THREADS>;
    __shared__ typename Scan::TempStorage storage;
    T items[ITEMS];

    load_tile(data, items);
    Scan(storage).ExclusiveSum(items, items);
    store_tile(data, items);
}

__global__ void __launch_bounds__(THREADS) scaled_sums(const float *data, float *sums) {
    using Reduce = cub::BlockReduce<float, THREADS>;
    __shared__ Reduce::TempStorage storage;
    float items[ITEMS];

    load_tile(data, items);
    float sum = Reduce(storage).Sum(items);
    if (threadIdx.x == 0)
        sums[blockIdx.x] = sum * 1000 /* kernel */;
}

#define FOR_KEY(T)                                                                                 \
    template __global__ void radix_sort(T *, int *);                                               \
    template __global__ void merge_sort(T *);                                                      \
    template __global__ void prefix_sums(T *);

FOR_KEY(short)
FOR_KEY(int)
FOR_KEY(unsigned)
FOR_KEY(long long)
FOR_KEY(float)
FOR_KEY(double)
