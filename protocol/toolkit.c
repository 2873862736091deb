#include "protocol/toolkit.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "protocol/base/io.h"
#include "protocol/paths.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

const char *const tool_names[] = {
    "nvvm",   "libdevice", "ptxas", "nvlink",   "fatbinary", "nvjitlink",
    "cudart", "cudafe++",  "cicc",  "nvdisasm", NULL,
};

const Schema tool_file_schema =
    SCHEMA(ToolFile, FIELD(ToolFile, tool, ENUM, .detail = tool_names, .always = true),
           FIELD(ToolFile, path, STRING), FIELD(ToolFile, content, STRING));

static const char *const library_folders[] = {
    "nvvm/lib64",          "lib64", "lib", "targets/*/lib", "lib/*-linux-gnu", "../nvjitlink/lib",
    "../cuda_runtime/lib", NULL,
};

/* Patterns, in order of preference. Debian's root is /usr, and pip's for CUDA 12 is cuda_nvcc. */
static const struct {
    const char *const *folders, *const *files;
} tool_places[TOOL_COUNT] = {
    [TOOL_NVVM] = {library_folders, NAMES("libnvvm.so.4", "libnvvm.so")},
    [TOOL_LIBDEVICE] = {NAMES("nvvm/libdevice", "lib/nvidia-cuda-toolkit/libdevice"),
                        NAMES("libdevice.10.bc")},
    [TOOL_PTXAS] = {NAMES("bin"), NAMES("ptxas")},
    [TOOL_NVLINK] = {NAMES("bin"), NAMES("nvlink")},
    [TOOL_FATBINARY] = {NAMES("bin"), NAMES("fatbinary")},
    [TOOL_NVJITLINK] = {library_folders, NAMES("libnvJitLink.so.[0-9][0-9]")},
    [TOOL_CUDART] = {library_folders, NAMES("libcudart.so.[0-9][0-9]")},
    [TOOL_CUDAFE] = {NAMES("bin"), NAMES("cudafe++")},
    [TOOL_CICC] = {NAMES("nvvm/bin", "lib/nvidia-cuda-toolkit/bin"), NAMES("cicc")},
    [TOOL_NVDISASM] = {NAMES("bin"), NAMES("nvdisasm")},
};

/* The last match, which among versions is the newest. Only the pattern has wildcards. */
static const char *find_below(const char *root, const char *pattern, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer whole = {0};
    glob_t matches;

    for (const char *letter = root; *letter; letter++)
        buffer_printf(&whole, "%s%c", strchr("\\*?[", *letter) ? "\\" : "", *letter);
    buffer_printf(&whole, "/%s", pattern);
    if (whole.failed || glob(buffer_string(&whole), 0, NULL, &matches) != 0)
        return NULL;

    const char *path = arena_strdup(arena, matches.gl_pathv[matches.gl_pathc - 1]);
    globfree(&matches);
    return path;
}

bool tool_is_real(const char *path) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    uint8_t start[4 * KIB]; /* linkers put notes right after the headers */
    ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof start);

    return size >= 0 && !bytes_contain(BYTES(start, (size_t)size), DROPIN_MARK);
}

bool tool_is_binary(const char *path) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    char magic[4];

    return fd >= 0 && read_exactly(fd, magic, sizeof magic) == 0 && !memcmp(magic, "\177ELF", 4);
}

const char *toolkit_find_tool(const char *root, Tool tool, Arena *arena) {
    for (const char *const *folder = tool_places[tool].folders; *folder; folder++)
        for (const char *const *file = tool_places[tool].files; *file; file++) {
            const char *pattern = arena_printf(arena, "%s/%s", *folder, *file);
            const char *path = pattern ? find_below(root, pattern, arena) : NULL;

            if (path && tool_is_real(path))
                return path;
        }
    return NULL;
}

static const char *root_if_toolkit(const char *root, Arena *arena) {
    return root && *root && toolkit_find_tool(root, TOOL_NVVM, arena) ? root : NULL;
}

/* Scripts that only forward to a toolkit make none, even with a link to its libNVVM beside them. */
static const char *root_of_nvcc(Arena *arena) {
    char path[PATH_MAX], real[PATH_MAX];

    if (!find_on_path("nvcc", NULL, path) || !realpath(path, real))
        return NULL;

    const char *root = root_if_toolkit(path_parent(path_parent(real, arena), arena), arena);
    const char *ptxas = root ? toolkit_find_tool(root, TOOL_PTXAS, arena) : NULL;

    return ptxas && !tool_is_binary(ptxas) ? NULL : root;
}

static const char *root_in_python_prefix(const char *prefix, Arena *arena) {
    if (!prefix || !*prefix)
        return NULL;
    return root_if_toolkit(find_below(prefix, "lib/python3*/*-packages/nvidia/cu[0-9]*", arena),
                           arena)
               ?: root_if_toolkit(
                      find_below(prefix, "lib/python3*/*-packages/nvidia/cuda_nvcc", arena), arena);
}

/* What pip installed together with our own wheel, whose environment need not be active. */
static const char *root_beside_wheel(Arena *arena) {
    const char *site = path_before(path_in_prefix("", arena), "/nvvmd/_bundle/", arena);

    return site ? root_if_toolkit(find_below(site, "nvidia/cu[0-9]*", arena), arena) : NULL;
}

static const char *root_from_pip(Arena *arena) {
    const char *home = getenv("HOME");

    return root_beside_wheel(arena)
        ?: root_in_python_prefix(getenv("VIRTUAL_ENV"), arena)
        ?: root_in_python_prefix(getenv("CONDA_PREFIX"), arena)
        ?: root_in_python_prefix(home ? arena_printf(arena, "%s/.local", home) : NULL, arena)
        ?: root_in_python_prefix("/usr/local", arena);
}

const char *toolkit_find_root(Arena *arena) {
    const char *root = getenv("CUDA_HOME");

    if (!root || !*root)
        root = root_if_toolkit(getenv("CUDA_PATH"), arena)
            ?: root_of_nvcc(arena)
            ?: root_if_toolkit("/usr/local/cuda", arena)
            ?: root_if_toolkit("/opt/cuda", arena)
            ?: root_if_toolkit(getenv("CONDA_PREFIX"), arena)
            ?: root_from_pip(arena)
            ?: root_if_toolkit(path_in_prefix("../.deps/cuda", arena), arena);
    return root ? path_make_absolute(root, arena) : NULL;
}

const char *tool_files_path(const ToolFiles *files, Tool tool) {
    array_foreach (file, files)
        if (file->tool == tool)
            return file->path;
    return NULL;
}
