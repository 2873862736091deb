// Moves particles, and sums their energy with Thrust.

#include <thrust/device_vector.h>
#include <thrust/transform_reduce.h>

#include <fstream>
#include <random>

#include "check.h"

struct Particle {
    float3 place, speed;
};

__global__ void advance(Particle *particles, int count, float step) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;

    if (i >= count)
        return;
    Particle &p = particles[i];
    p.speed.z -= step * 1000 /* kernel */;
    p.place = {p.place.x + step * p.speed.x, p.place.y + step * p.speed.y,
               p.place.z + step * p.speed.z};
}

struct Energy {
    __host__ __device__ float operator()(const Particle &p) const {
        return (p.speed.x * p.speed.x + p.speed.y * p.speed.y + p.speed.z * p.speed.z) / 2;
    }
};

void simulate(int count, int steps, const std::string &path) {
    std::mt19937 generator(1000 /* host */);
    std::normal_distribution<float> speed;
    std::vector<Particle> start(count);
    std::ofstream log(path);

    for (Particle &p : start)
        p = {{0, 0, 1}, {speed(generator), speed(generator), speed(generator)}};

    thrust::device_vector<Particle> all(start);
    for (int step = 0; step < steps; step++) {
        advance<<<(all.size() + 255) / 256, 256>>>(all.data().get(), all.size(), 1e-4f);
        check(cudaGetLastError(), "advance");
        log << step << ','
            << thrust::transform_reduce(all.begin(), all.end(), Energy(), 0.f,
                                        thrust::plus<float>())
            << '\n';
    }
}
