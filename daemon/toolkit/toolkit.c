#include "daemon/toolkit/toolkit.h"

#include <limits.h>

#include "daemon/util/log.h"
#include "daemon/util/spawn.h"
#include "protocol/base/io.h"
#include "protocol/job.h"
#include "protocol/paths.h"

#define IDENTITY_ATTEMPTS 5

static const char *copy_or_null(Arena *arena, const char *text) {
    return text ? arena_strdup(arena, text) : NULL;
}

static const char *real_path_of(const char *path, Arena *arena) {
    char real[PATH_MAX];

    return path ? copy_or_null(arena, realpath(path, real)) : NULL;
}

Toolkit *toolkit_new(const char *name, const char *root, const ToolFiles *chosen) {
    static uint64_t last_id;
    Toolkit *toolkit = must_new(Toolkit);

    *toolkit = (Toolkit){.references = 1, .arena = MUST_ARENA, .id = ++last_id};
    toolkit->name = copy_or_null(&toolkit->arena, name);
    toolkit->root = copy_or_null(&toolkit->arena, root);
    for (Tool tool = 0; tool < TOOL_COUNT; tool++)
        toolkit->chosen_paths[tool] = copy_or_null(&toolkit->arena, tool_files_path(chosen, tool));
    list_init(&toolkit->link);
    list_init(&toolkit->waiters);
    return toolkit;
}

/* The stamp is the earlier one, so a write between the two hashes makes the toolkit stale. */
static int digest_file(FileDigest *file, const char *path, const char *cache_folder) {
    char hex[DIGEST_HEX_SIZE];
    int r = file_hash(path, &hash_sha256, cache_folder, hex, &file->stamp);

    if (r < 0)
        return r;
    digest_parse(&file->digest, hex);
    return file_hash(path, &hash_xxh3, cache_folder, file->content, &(FileStamp){0});
}

static void load_tool(Toolkit *toolkit, Tool tool, const char *cache_folder) {
    WatchedFile *watched = &toolkit->tools[tool];

    watched->path = toolkit->chosen_paths[tool];
    toolkit->awaited = toolkit->root;
    if (!watched->path && toolkit->root)
        watched->path = toolkit_find_tool(toolkit->root, tool, &toolkit->arena);
    if (!watched->path)
        return;

    toolkit->awaited = watched->path;
    watched->real_path = real_path_of(watched->path, &toolkit->arena);
    int r = digest_file(&watched->file, watched->path, cache_folder);
    if (r < 0) {
        watched->file.stamp = file_stamp(watched->path);
        toolkit->problem =
            arena_printf(&toolkit->arena, "cannot read %s: %s", watched->path, strerror(-r));
    }
}

/* The worker counts by its source, LLVM's version and its host, so that builds of a release share.
 */
static void load_worker(Toolkit *toolkit) {
    _cleanup_(buffer_deinit) Buffer answer = {0};
    WatchedFile *worker = &toolkit->tools[TOOL_WORKER], *llvm = &toolkit->tools[TOOL_LLVM];
    Bytes identity, llvm_path;

    toolkit->awaited = worker->path = path_of_program(WORKER_PROGRAM, &toolkit->arena);
    worker->file.stamp = file_stamp(worker->path);

    /* One that was killed, as for want of memory, says nothing of the program. */
    int r = -EINTR;
    for (int i = 0; i < IDENTITY_ATTEMPTS && r == -EINTR; i++) {
        buffer_truncate(&answer, 0);
        r = program_identify(worker->path, &answer);
    }

    Bytes lines = buffer_bytes(&answer);
    if (r < 0 || !bytes_next_line(&lines, &identity) || !bytes_next_line(&lines, &llvm_path)) {
        toolkit->problem = arena_printf(&toolkit->arena, "cannot run %s: %s", worker->path,
                                        answer.size > 0 ? buffer_string(&answer) : strerror(-r));
        return;
    }
    worker->file.digest = digest_of(identity);
    llvm->path = arena_copy(&toolkit->arena, llvm_path);
    llvm->file.stamp = file_stamp(llvm->path);
}

void toolkit_load(Toolkit *toolkit, const char *cache_folder) {
    toolkit->awaited = toolkit->root;
    toolkit->real_root = real_path_of(toolkit->root, &toolkit->arena);
    for (Tool tool = 0; tool < TOOL_COUNT; tool++)
        load_tool(toolkit, tool, cache_folder);
    load_worker(toolkit);
    toolkit->loaded_usec = now_usec();
}

Toolkit *toolkit_ref(Toolkit *toolkit) {
    toolkit->references++;
    return toolkit;
}

void toolkit_unref(Toolkit *toolkit) {
    if (!toolkit || --toolkit->references > 0)
        return;
    arena_deinit(&toolkit->arena);
    free(toolkit);
}

const char *toolkit_problem(const Toolkit *toolkit, Arena *arena) {
    if (!toolkit->hung)
        return copy_or_null(arena, toolkit->problem);
    return arena_printf(arena, "the file system of %s has not answered for %g s or more",
                        toolkit->awaited ?: "a tool", (double)toolkit->file_timeout_ms / 1000);
}

bool toolkit_has(const Toolkit *toolkit, Tool tool) {
    return toolkit->tools[tool].path;
}

ToolFiles toolkit_files(const Toolkit *toolkit, Arena *arena) {
    ToolFiles files = {0};

    for (Tool tool = 0; tool < TOOL_COUNT; tool++) {
        const WatchedFile *watched = &toolkit->tools[tool];

        if (watched->path)
            *array_push(arena, &files) = (ToolFile){tool, watched->path, watched->file.content};
    }
    return files;
}
