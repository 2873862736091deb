"""IR of a chosen size or number of kernels."""

from harness import kernels

SMALL = {
    "trivial": kernels.small(),
    "sine": kernels.with_libdevice(),
    "power": kernels.module(
        "  %y = call float @__nv_powf(float %x, float 1.5)",
        declarations="declare float @__nv_powf(float, float)",
    ),
}


def polynomial(name, degree, seed):
    """A kernel in LLVM 22's dialect, which libNVVM takes only after lowering."""
    lines = [
        f"define ptx_kernel void @{name}(ptr %data) {{",
        "  %x = load float, ptr %data",
        "  %sum0 = fneg float %x",
    ]
    for i in range(degree):
        lines.append(f"  %term{i} = fmul float %sum{i}, %x")
        lines.append(f"  %sum{i + 1} = fadd float %term{i}, {seed + i}.0")
    return "\n".join([*lines, f"  store float %sum{degree}, ptr %data", "  ret void", "}", ""])


def with_kernels(count, degree=2):
    text = "".join(polynomial(f"kernel{i}", degree, i) for i in range(count))
    return f'target triple = "nvptx64-nvidia-cuda"\n{text}'


def cuda_kernels(count):
    """CUDA source of small kernels, written through templates as people do."""
    head = """
        template <class T> struct Span {
            T *items; int size;
            __device__ T &operator[](int i) const { return items[i]; }
        };
        template <class T, class F> __device__ void each(Span<T> span, F f) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < span.size) span[i] = f(span[i]);
        }
        template <class T> __device__ T mix(T a, T b, T t) { return a + (b - a) * t; }
    """
    return head + "".join(
        f"__global__ void k{i}(Span<float> span, float t) {{"
        f" each(span, [=](float x) {{ return mix(x, {i}.5f, t); }}); }}\n"
        for i in range(count)
    )


def of_size(size):
    """Kernels of about 4 KB each."""
    degree = 50
    return with_kernels(round(size / len(polynomial("kernel", degree, 100))), degree)
