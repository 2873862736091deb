#include "daemon/worker/tools/library.h"

#include <dlfcn.h>

Bytes library_get(LibraryGetter getter, void *handle, Arena *arena) {
    size_t size = 0;

    if (getter.size(handle, &size) != 0)
        size = 0;

    char *bytes = arena_alloc(arena, size + 1);
    return BYTES(bytes, size && getter.bytes(handle, bytes) == 0 ? size : 0);
}

bool library_open(const char *path, const LibrarySymbol *symbols) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);

    if (!library)
        return false;
    for (; symbols->name; symbols++) {
        void *address = dlsym(library, symbols->name);

        if (!address)
            return false;
        memcpy(symbols->slot, (void *)&address, sizeof address);
    }
    return true;
}
