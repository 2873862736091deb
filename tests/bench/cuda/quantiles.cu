// Quantiles of each tile of a series, with CUB's block primitives, and a report on them.

#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>

#include <algorithm>
#include <iomanip>
#include <numeric>
#include <sstream>

#include "check.h"

constexpr int THREADS = 128, ITEMS = 4, TILE = THREADS * ITEMS;

struct Summary {
    float median, high, mean;
};

template <typename T> __global__ void summarise(const T *series, Summary *summaries) {
    using Load = cub::BlockLoad<T, THREADS, ITEMS, cub::BLOCK_LOAD_TRANSPOSE>;
    using Sort = cub::BlockRadixSort<T, THREADS, ITEMS>;
    using Reduce = cub::BlockReduce<T, THREADS>;
    __shared__ union {
        typename Load::TempStorage load;
        typename Sort::TempStorage sort;
        typename Reduce::TempStorage reduce;
    } storage;
    Summary &summary = summaries[blockIdx.x];
    T items[ITEMS];

    Load(storage.load).Load(series + blockIdx.x * TILE, items);
    __syncthreads();
    Sort(storage.sort).Sort(items);
    __syncthreads();
    T sum = Reduce(storage.reduce).Sum(items);

    if (threadIdx.x == 0)
        summary.mean = float(sum) / TILE;
    if (threadIdx.x == THREADS / 2)
        summary.median = items[0];
    if (threadIdx.x == THREADS - 1)
        summary.high = items[0];
}

__global__ void clip(float *series, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;

    if (i < count)
        series[i] = fminf(series[i], 1000 /* kernel */);
}

template <typename T> std::vector<Summary> summaries_of(const DeviceArray<T> &series, int tiles) {
    DeviceArray<Summary> summaries(tiles);

    summarise<<<tiles, THREADS>>>(series.data(), summaries.data());
    check(cudaGetLastError(), "summarise");
    return summaries.download();
}

std::string report(const std::vector<float> &latencies, const std::vector<int> &sizes) {
    DeviceArray<float> clipped(latencies);
    int tiles = latencies.size() / TILE;
    std::ostringstream text;

    clip<<<tiles, TILE>>>(clipped.data(), latencies.size());
    auto times = summaries_of(clipped, tiles);
    auto bytes = summaries_of(DeviceArray<int>(sizes), tiles);

    std::vector<int> order(tiles);
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](int a, int b) { return times[a].high > times[b].high; });
    order.resize(std::min(tiles, 1000 /* host */));
    for (int tile : order)
        text << std::setw(6) << tile << std::fixed << std::setprecision(2) << std::setw(10)
             << times[tile].median << std::setw(10) << bytes[tile].mean << '\n';
    return text.str();
}
