// One of each thing that a host object registers. nvcc also compiles the launches at the end.

struct Tone {
    char channel;
    double gamma;
    int taps[3];
};
struct __attribute__((aligned(16))) Quad {
    float x, y, z, w;
};
struct Nested {
    short id;
    Quad quad;
    float *data;
};

__device__ int counter = 3;
__device__ Tone fallback;
__device__ short table[3][5];
__constant__ float weights[4] = {1, 2, 3, 4};
namespace space {
__device__ double inner;
}
#ifdef __NVCC__ // clang has no __managed__ for CUDA: see managed.ll
__managed__ int shared_total = 7;
#endif

extern "C" __global__ void mixed(char c, Tone tone, unsigned short s, Nested nested, bool b,
                                 float *out, long l, float f, double d) {
    static __device__ int calls;
    *out = c + tone.gamma + tone.taps[s] + nested.quad.y + b + l + f + d + counter + calls++ +
           weights[s] + table[s][c] + fallback.gamma + space::inner;
}

__global__ void plain() {}

template <class T> __global__ void fill(T *out, T value) {
    *out = value;
}
template __global__ void fill<double>(double *, double);

#ifdef __NVCC__
int main() {
    Tone tone = {'t', 2.2, {10, 20, 30}};
    Nested nested = {-5, {1, 2, 3, 4}, (float *)0x5000};
    float values[4] = {0};

    mixed<<<dim3(1, 2, 3), dim3(4, 5, 6), 78, (cudaStream_t)0x90>>>(
        'c', tone, 65535, nested, true, (float *)0x1000, -1L << 40, 0.5f, 1e100);
    plain<<<7, 8>>>();
    fill<double><<<9, 10>>>((double *)0x2000, 0.25);
    cudaMemcpyToSymbol(weights, values, sizeof weights);
    cudaMemcpyToSymbol(table, values, sizeof table[0], 10);
    shared_total = 1;
    return shared_total - 1;
}
#endif
