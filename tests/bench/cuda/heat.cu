// The heat equation on a grid: plain kernels, and a program around them.

#include <chrono>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <sstream>

#include "check.h"

constexpr int SIDE = 16;

__global__ void ignite(float *grid, int size) {
    int x = blockIdx.x * SIDE + threadIdx.x, y = blockIdx.y * SIDE + threadIdx.y;

    grid[y * size + x] = 1000 /* kernel */ * expf(-hypotf(x - size / 2, y - size / 2));
}

__global__ void diffuse(const float *from, float *to, int size, float rate) {
    __shared__ float tile[SIDE + 2][SIDE + 2];
    int x = blockIdx.x * SIDE + threadIdx.x, y = blockIdx.y * SIDE + threadIdx.y;
    int column = threadIdx.x + 1, row = threadIdx.y + 1;

    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            tile[row + dy][column + dx] =
                from[(y + dy + size) % size * size + (x + dx + size) % size];
    __syncthreads();

    float around = tile[row - 1][column] + tile[row + 1][column] + tile[row][column - 1] +
                   tile[row][column + 1];
    to[y * size + x] = tile[row][column] + rate * (around - 4 * tile[row][column]);
}

static std::map<std::string, double> read_settings(const char *path) {
    std::map<std::string, double> settings{
        {"size", 512}, {"rate", 0.2}, {"steps", 1000 /* host */}};
    std::ifstream file(path);

    for (std::string line, name; std::getline(file, line);) {
        std::istringstream words(line);

        if (words >> name && !(words >> settings.at(name)))
            throw std::runtime_error(name + " needs a number");
    }
    return settings;
}

int main(int argc, char **argv) try {
    auto settings = read_settings(argc > 1 ? argv[1] : "heat.conf");
    int size = settings["size"];
    auto from = std::make_unique<DeviceArray<float>>(size * size);
    auto to = std::make_unique<DeviceArray<float>>(size * size);
    dim3 blocks(size / SIDE, size / SIDE), threads(SIDE, SIDE);
    auto start = std::chrono::steady_clock::now();

    ignite<<<blocks, threads>>>(from->data(), size);
    for (int step = 0; step < settings["steps"]; step++, from.swap(to))
        diffuse<<<blocks, threads>>>(from->data(), to->data(), size, settings["rate"]);

    std::cout << "P2 " << size << ' ' << size << " 255\n";
    for (float value : from->download())
        std::cout << std::min(int(value), 255) << '\n';
    std::cerr << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
              << " s\n";
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
