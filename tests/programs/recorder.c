/*
 * A stand-in for libcudart that prints each call as a line of words. It knows nothing of kernels,
 * so the variable SIZES_kernel lists the sizes of that kernel's parameters.
 */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

typedef struct Dim3 {
    unsigned x, y, z;
} Dim3;

typedef struct Wrapper {
    uint32_t magic, version;
    const uint32_t *fatbin;
    const void *prelinked;
} Wrapper;

typedef struct Entry {
    const void *key;
    const char *name;
    void **handle;
    size_t managed_size;
} Entry;

static Entry entries[256];
static size_t entry_count;
static void *handles[8];
static size_t handle_count;
static struct {
    Dim3 grid, block;
    size_t shared;
    void *stream;
} pushed;

static const Entry *find(const void *key) {
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i].key == key)
            return &entries[i];
    return NULL;
}

static void add(const char *call, Entry entry) {
    if (find(entry.key) || entry_count == sizeof entries / sizeof entry)
        abort();
    entries[entry_count++] = entry;
    printf("%s %td %s", call, entry.handle - handles, entry.name);
}

static const Entry *use(const char *call, const void *key) {
    const Entry *entry = find(key);

    if (!entry)
        abort();
    printf("%s %td %s", call, entry->handle - handles, entry->name);
    return entry;
}

void **__cudaRegisterFatBinary(const Wrapper *wrapper) {
    printf("fatbin %zu %x %u %x aligned=%d prelinked=%d\n", handle_count, wrapper->magic,
           wrapper->version, *wrapper->fatbin,
           ((uintptr_t)wrapper | (uintptr_t)wrapper->fatbin) % 8 == 0, wrapper->prelinked != NULL);
    return &handles[handle_count++];
}

void __cudaRegisterFatBinaryEnd(void **handle) {
    printf("end %td\n", handle - handles);
}

void __cudaUnregisterFatBinary(void **handle) {
    printf("unregister %td\n", handle - handles);
}

void __cudaRegisterFunction(void **handle, const void *stub, const char *function, const char *name,
                            int limit, void *a, void *b, void *c, void *d, void *e) {
    add("function", (Entry){stub, name, handle, 0});
    printf(" %s %d %d\n", function, limit, a || b || c || d || e);
}

void __cudaRegisterVar(void **handle, const void *shadow, const char *address, const char *name,
                       int external, size_t size, int constant, int global) {
    add("variable", (Entry){shadow, name, handle, 0});
    printf(" %s %d %zu %d %d\n", address, external, size, constant, global);
}

void __cudaRegisterManagedVar(void **handle, void **pointer, const char *address, const char *name,
                              int external, size_t size, int constant, int global) {
    add("managed", (Entry){(void *)pointer, name, handle, size});
    printf(" %s %d %zu %d %d\n", address, external, size, constant, global);
}

void __cudaRegisterTexture(void **handle, const void *reference, const char *address,
                           const char *name, int geometry, int read_mode, int external) {
    add("texture", (Entry){reference, name, handle, 0});
    printf(" %s %d %d %d\n", address, geometry, read_mode, external);
}

void __cudaRegisterSurface(void **handle, const void *reference, const char *address,
                           const char *name, int geometry, int external) {
    add("surface", (Entry){reference, name, handle, 0});
    printf(" %s %d %d\n", address, geometry, external);
}

char __cudaInitModule(void **handle) {
    printf("init %td\n", handle - handles);
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i].handle == handle && entries[i].managed_size)
            *(void **)entries[i].key = calloc(1, entries[i].managed_size);
    return 1;
}

int cudaMemcpyToSymbol(const void *symbol, const void *source, size_t size, size_t offset,
                       int kind) {
    use("copy", symbol);
    printf(" %d %zu %zu %d\n", source != NULL, size, offset, kind);
    return 0;
}

int cudaLaunchKernel(const void *stub, Dim3 grid, Dim3 block, unsigned char **arguments,
                     size_t shared, void *stream) {
    char variable[256];

    snprintf(variable, sizeof variable, "SIZES_%s", use("launch", stub)->name);
    printf(" %u,%u,%u %u,%u,%u %zu %p", grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
           stream);
    for (char *sizes = getenv(variable); sizes && *sizes; arguments++) {
        putchar(' ');
        for (size_t i = 0, size = strtoul(sizes, &sizes, 10); i < size; i++)
            printf("%02x", (*arguments)[i]);
    }
    putchar('\n');
    return 0;
}

/* What nvcc and clang make of <<<...>>>. */

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared, void *stream) {
    pushed = (__typeof__(pushed)){grid, block, shared, stream};
    return 0;
}

int __cudaPopCallConfiguration(Dim3 *grid, Dim3 *block, size_t *shared, void **stream) {
    *grid = pushed.grid;
    *block = pushed.block;
    *shared = pushed.shared;
    *stream = pushed.stream;
    return 0;
}

int __cudaGetKernel(const void **kernel, const void *stub) {
    *kernel = stub;
    return 0;
}

__typeof__(cudaLaunchKernel) __cudaLaunchKernel __attribute__((alias("cudaLaunchKernel")));
