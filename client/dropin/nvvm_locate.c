/*
 * Finds the libNVVM that the program would have loaded. The dynamic loader cannot be asked, since
 * it answers that name with the drop-in, so its search is repeated here, and so is cuda-python's.
 */

#include <dlfcn.h>
#include <link.h>

#include "client/dropin/nvvm.h"
#include "protocol/base/io.h"
#include "protocol/paths.h"
#include "protocol/toolkit.h"

#define SONAME "libnvvm.so.4"

typedef struct Search {
    Arena *arena;
    Strings objects; /* the paths of all that is loaded; the program's is "" */
} Search;

static int note_object(struct dl_phdr_info *info, size_t size, void *context) {
    Search *search = context;
    const char *path = arena_strdup(search->arena, info->dlpi_name);
    const char **slot = path ? array_push(search->arena, &search->objects) : NULL;

    (void)size;
    if (slot)
        *slot = path;
    return 0;
}

static const char *in_toolkit(const char *root, Arena *arena) {
    return root && *root ? real_tool(toolkit_find_tool(root, TOOL_NVVM, arena), arena) : NULL;
}

/* glibc's cache: a header of 48 bytes, then entries of 24 that point at a name and a path. */
static const char *in_loader_cache(Arena *arena) {
    _cleanup_(buffer_deinit) Buffer cache = {0};

    if (read_file("/etc/ld.so.cache", 64 * MIB, &cache) < 0 ||
        !bytes_start_with(buffer_bytes(&cache), "glibc-ld.so.cache1.1"))
        return NULL;

    Reader reader = {.rest = buffer_bytes(&cache)};
    reader_bytes(&reader, 20);
    uint32_t count = reader_u32(&reader);
    reader_bytes(&reader, 24);
    for (; count > 0 && !reader.failed; count--) {
        reader_u32(&reader);
        uint32_t name = reader_u32(&reader), path = reader_u32(&reader);
        reader_bytes(&reader, 12);

        const char *strings = buffer_string(&cache);
        if (MAX(name, path) < cache.size && streq(strings + name, SONAME) &&
            tool_is_real(strings + path))
            return real_tool(strings + path, arena);
    }
    return NULL;
}

/* On this object's RPATH, LD_LIBRARY_PATH, its RUNPATH or the system's folders. */
static const char *as_loader_would(void *object, Arena *arena) {
    Dl_serinfo sizes;
    Dl_serinfo *folders = dlinfo(object, RTLD_DI_SERINFOSIZE, &sizes) == 0
                              ? arena_alloc(arena, sizes.dls_size)
                              : NULL;
    const char *found = NULL;

    if (folders) {
        folders->dls_size = sizes.dls_size;
        folders->dls_cnt = sizes.dls_cnt;
        dlinfo(object, RTLD_DI_SERINFO, folders);

        const Dl_serpath *folder = folders->dls_serpath;
        for (unsigned i = 0; i < folders->dls_cnt && !found; i++)
            found = real_tool_in(folder[i].dls_name, SONAME, arena);
    }
    return found ?: in_loader_cache(arena);
}

static bool links_libnvvm(void *object) {
    const char *strings = NULL;
    struct link_map *map;

    if (dlinfo(object, RTLD_DI_LINKMAP, &map) != 0 || !map->l_ld)
        return false;
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB) {
            /* The loader has relocated it, unless the section is read-only. */
            ElfW(Addr) address = entry->d_un.d_ptr;
            strings = (const char *)(address < map->l_addr ? address + map->l_addr : address);
        }
    for (const ElfW(Dyn) *entry = map->l_ld; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && streq(strings + entry->d_un.d_val, SONAME))
            return true;
    return false;
}

DEFINE_CLEANUP(void *, dlclose)

static void *open_loaded(const char *path) {
    return dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
}

/* These three look at one loaded object each. */

static const char *if_libnvvm(const char *path, Arena *arena) {
    return startswith(basename(path), "libnvvm.so") ? real_tool(path, arena) : NULL;
}

static const char *if_linked(const char *path, Arena *arena) {
    _cleanup_(dlclosep) void *object = open_loaded(path);

    return object && links_libnvvm(object) ? as_loader_would(object, arena) : NULL;
}

static const char *if_in_wheel(const char *path, Arena *arena) {
    const char *site = path_before(path, "-packages/", arena);

    if (!site)
        return NULL;
    return real_tool_in(arena_printf(arena, "%s-packages/nvidia", site), "cu13/lib/" SONAME, arena)
               ?: in_toolkit(arena_printf(arena, "%s-packages/nvidia/cuda_nvcc", site), arena);
}

static const char *among_objects(const Search *search, const char *(*look)(const char *, Arena *)) {
    array_foreach (path, &search->objects) {
        const char *found = look(*path, search->arena);

        if (found)
            return found;
    }
    return NULL;
}

/* Where a program that loads the library by itself looks first. */
static const char *by_own_rules(const Search *search) {
    Arena *arena = search->arena;

    if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized"))
        return real_tool(getenv("NVVMD_REAL_LIBNVVM_PATH"), arena);
    return among_objects(search, if_in_wheel) ?: in_toolkit(getenv("CONDA_PREFIX"), arena);
}

const char *nvvm_locate(Arena *arena) {
    const char *chosen = getenv("NVVMD_LIBNVVM");
    _cleanup_(dlclosep) void *program = open_loaded("");
    Search search = {.arena = arena};

    if (chosen && *chosen)
        return real_tool(chosen, arena);

    dl_iterate_phdr(note_object, &search);
    return among_objects(&search, if_libnvvm)
        ?: among_objects(&search, if_linked)
        ?: by_own_rules(&search)
        ?: as_loader_would(program, arena)
        ?: in_toolkit(getenv("CUDA_PATH"), arena)
        ?: in_toolkit(toolkit_find_root(arena), arena);
}
