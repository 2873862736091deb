// C++ as kernels use it. It needs none of CUDA's headers, so every clang compiles it quickly.

extern "C" __device__ int vprintf(const char *, const char *);
extern "C" __device__ void *malloc(unsigned long);
extern "C" __device__ void free(void *);

namespace shapes {
enum class Kind : unsigned char { disc, box = 200 };

struct Shape {
    __device__ virtual float area() const { return 0; }
    static constexpr int corners = 4;
};

struct Disc : Shape {
    float radius;
    __device__ explicit Disc(float r) : radius(r) {}
    __device__ float area() const override { return 3.14159f * radius * radius; }
};
} // namespace shapes

struct alignas(32) Wide {
    double lanes[4];
    char tag;
};

struct __attribute__((packed)) Packed {
    char a;
    long b;
    unsigned c : 5, d : 19;
};

union Bits {
    float real;
    unsigned word;
};

__device__ int counter = 7;
__device__ int *counter_address = &counter;
__constant__ float weights[4] = {0.5f, -0.0f, __builtin_inff(), __builtin_nanf("")};
__device__ const char *const words[] = {"one", "two \"quoted\"\n"};
static __device__ long hidden[3];
extern __shared__ char pool[];

__device__ __attribute__((noinline)) Wide scale(Wide w, short by) {
    for (double &lane : w.lanes)
        lane *= by;
    return w;
}

__device__ long fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__device__ float twice(float x) { return 2 * x; }
__device__ float negated(float x) { return -x; }
__device__ float (*table[2])(float) = {twice, negated};

template <typename T, int N, typename... Rest> __global__ void sum(T *out, Rest... rest) {
    __shared__ T tile[N];
    auto add = [&](T x) { tile[threadIdx.x % N] += x; };
    (add(rest), ...);
    __syncthreads();
    out[threadIdx.x] = tile[N - 1 - threadIdx.x % N];
}
template __global__ void sum<float, 32, float, int>(float *, float, int);

extern "C" __global__ __attribute__((launch_bounds(128, 2))) void
by_value(Wide w, Packed p, bool flag, shapes::Kind kind, Wide *out) {
    *out = scale(w, flag ? p.c : p.d);
    out->tag = (char)kind + p.b;
}

extern "C" __global__ void dispatch(float *x, int which, int shapes::Disc::*, __int128 *wide) {
    shapes::Disc disc(*x);
    shapes::Shape plain, *volatile shape = which ? &disc : &plain;
    float (shapes::Shape::*method)() const = &shapes::Shape::area;
    Bits bits = {(shape->*method)()};

    switch (which) {
    case 1: bits.word ^= 1; break;
    case 5: bits.real = table[*counter_address & 1](bits.real); break;
    case 9: bits.word = fibonacci(hidden[which % 3]++); break;
    case 11: *wide = *wide * *wide / (which + *wide); break;
    default: bits.real += weights[which & 3] + pool[which];
    }
    *x = bits.real;
}

extern "C" __global__ void heap(int n, int *out) {
    int *block = (int *)malloc(n * sizeof(int)), local[24];

#pragma unroll 4
    for (int i = 0; i < n; i++)
        local[i % 24] = block[i] = i;
    vprintf(words[n & 1], nullptr);
    *out = local[n % 24] + __builtin_popcount(block[n / 2]);
    free(block);
}
