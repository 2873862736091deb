/* clang-format off */
/*
 * Kernels that share state, code and constants in each way that a part has to respect. Every
 * kernel takes 64 words, for 32 threads. The macros in capitals come from the test.
 */
#include "choices.h"

#define BUILTIN extern "C" __device__ __attribute__((device_builtin))
BUILTIN float sinf(float);
BUILTIN float sqrtf(float);
BUILTIN int printf(const char *, ...);
BUILTIN void __syncthreads();
BUILTIN int __iAtomicAdd(int *, int);
BUILTIN int __iAtomicAdd_block(int *, int);
BUILTIN int __iAtomicAdd_system(int *, int);

/* Work that cicc drops at once, and that makes a small kernel look worth a part. */
#define TEN(x) x x x x x x x x x x
#define BALLAST TEN(TEN(sinf(1);))
#define KERNEL(name, ...) __global__ void __VA_ARGS__ name(int *x) { BALLAST int t = thread();

static __device__ int thread() {
    int t;
    asm("mov.u32 %0, %%tid.x;" : "=r"(t));
    return t;
}

#if HAS_FIRST
KERNEL(first) if (t == 0) printf("an earlier literal %d\n", x[0]); }
#endif

__device__ int state[32] = {STATE};
__device__ int *to_state = &state[OFFSET];
__device__ int only_the_hosts = HOSTS;
__device__ char bytes[3];
__device__ struct Empty {} empty;
MANAGED __device__ int tally;
KERNEL(writes) state[t] += x[t]; ATOMIC(&tally, t); }
KERNEL(reads) x[t] = *to_state + tally; }

__constant__ int bank_one[2] = {BANK, 20};
__constant__ int bank_two[2] = {30, 40};
KERNEL(bank_a) x[t] += bank_one[t & 1]; }
KERNEL(bank_b) x[t] += bank_two[t & 1]; }

__device__ INLINE int callee(int a) { return CALLEE; }
__device__ __noinline__ int twice(int a) { return TWICE * a; }
__device__ __noinline__ int negated(int a) { return -a; }
__device__ int (*chosen)(int);
KERNEL(stores_pointer) if (t == 0) chosen = x[0] == 77 ? negated : twice; }
KERNEL(calls_pointer) x[t] = chosen(x[t]); }

template <int N> KERNEL(shares, BOUNDS)
    __shared__ int tile[TILE];
    tile[t] = callee(x[t]) + N;
    __syncthreads();
    x[t] = tile[31 - t];
}
template __global__ void shares<1>(int *);
template __global__ void shares<2>(int *);

KERNEL(dynamic)
    extern __shared__ int room[];
    room[t] = callee(x[t]);
    __syncthreads();
    x[t] = room[t ^ 1];
}

KERNEL(prints) if (t == 0) printf(FORMAT, x[1]); }

KERNEL(maths) x[t] = int(sqrtf(float(x[t] & 255)) / FACTOR); }

struct ALIGNMENT Pair { FIELD a; int b; };
KERNEL(looks_up)
    static const int table[4] = {TABLE, 2, 3, 4};
    Pair pair = ((Pair *)x)[t & 7];
    x[32 + t] = table[t & 3] + pair.a * pair.b;
}

__global__ void loops(int *RESTRICT x) {
    BALLAST int t = thread();
    PRAGMA
    for (int i = 0; i < (x[63] & 7); i++)
        x[t] += i * x[62];
    asm(ASSEMBLY : "+r"(x[t]));
}

__device__ int next() {
    static int count = COUNT;
    return count++;
}
KERNEL(counts) if (t == 0) x[0] = next(); }
namespace {
KERNEL(hidden) if (t == 0) x[1] = next(); }
}
void *keeps_hidden = (void *)hidden;

struct Shape { __device__ virtual int size() { return 1; } };
struct Square : Shape { __device__ int size() override { return VIRTUAL; } };
KERNEL(virtual_call)
    Shape plain;
    Square square;
    x[t] += (x[t] & 1 ? &plain : &square)->size();
}

#if HAS_EXTRA
KERNEL(extra) x[t] += EXTRA; }
#endif
