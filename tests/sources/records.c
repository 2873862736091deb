// Plain C, with what only C has: alloca, complex numbers and compound literals.

typedef float Quad __attribute__((vector_size(16)));

struct Record {
    char name[11];
    _Complex double z;
    Quad quad;
};

int printf(const char *, ...);

struct Record first = {"first", 1.0, {1, 2, 3, 4}};

__attribute__((noinline)) static struct Record square(struct Record r) {
    r.z += r.z;
    r.quad = __builtin_shufflevector(r.quad, -r.quad, 7, 0, 5, 2) * r.quad;
    return r;
}

__attribute__((nvptx_kernel)) void records(struct Record *out, int n) {
    static int calls;
    int *sums = __builtin_alloca(n * sizeof(int));

    for (int i = 0; i < n; i++)
        sums[i] = i ? sums[i - 1] + out[i].name[i % 11] : calls++;
    out[0] = square(n & 1 ? first : (struct Record){.name = "other"});
    printf("%s %d\n", out->name, sums[n / 2]);
}
