// Kernels to time. Each thread reads `in`, which has COUNT small whole numbers, works for `rounds`,
// and writes one result. Blocks have 256 threads.

#define COUNT 65536
#define KERNEL(name) extern "C" __global__ void name(const float *in, float *out, int rounds)
#define THREAD (blockIdx.x * 256 + threadIdx.x)

KERNEL(stream) {
    float sum = 0;

    for (int i = 0; i < rounds; i++)
        sum += 2 * in[(THREAD + i * 4099u) % COUNT];
    out[THREAD] = sum;
}

KERNEL(tiled_product) {
    __shared__ float a[16][16], b[16][16];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    float sum = 0;

    for (int tile = 0; tile < rounds / 4; tile++) {
        a[y][x] = in[(THREAD + tile * 256u) % COUNT];
        b[y][x] = in[(threadIdx.x + tile * 512u) % COUNT];
        __syncthreads();
        for (int k = 0; k < 16; k++)
            sum += a[y][k] * b[k][x];
        __syncthreads();
    }
    out[THREAD] = sum;
}

KERNEL(warp_scan) {
    float total = 0;

    for (int i = 0; i < rounds / 4; i++) {
        float value = in[(THREAD + i * 32u) % COUNT];

        for (int step = 1; step < 32; step *= 2) {
            float below = __shfl_up_sync(~0u, value, step);
            value += threadIdx.x % 32 >= step ? below : 0;
        }
        total += value;
    }
    out[THREAD] = total;
}

KERNEL(histogram) {
    __shared__ unsigned bins[256];

    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = 0; i < rounds; i++)
        atomicAdd(&bins[((unsigned)in[(THREAD + i) % COUNT] * 37 + i) % 256], 1);
    __syncthreads();
    out[THREAD] = bins[threadIdx.x];
}

KERNEL(forces) {
    float own = in[THREAD % COUNT], force = 0;

    for (int i = 0; i < rounds; i++) {
        float distance = in[i % COUNT] - own;
        force += 1 / sqrtf(distance * distance + 1);
    }
    out[THREAD] = force;
}

KERNEL(waves) {
    float own = in[THREAD % COUNT], sum = 0;

    for (int i = 0; i < rounds / 4; i++)
        sum += expf(sinf(own + i % 64));
    out[THREAD] = sum;
}

KERNEL(hash) {
    unsigned long long state = THREAD;

    for (int i = 0; i < rounds; i++)
        state = (state ^ state >> 29) * 0x9E3779B97F4A7C15 + state % 1000003;
    out[THREAD] = state >> 48;
}
