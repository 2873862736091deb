#pragma once

/*
 * A Toolkit is a set of tool files as they were at one moment: their paths, digests and stamps. It
 * never changes. Once a file does, the toolkit is stale, its workers end, what they were making is
 * thrown away, and a new one is loaded in its place. So no result is stored under another's key.
 */

#include <stdatomic.h>
#include <uv.h>

#include "cache/key.h"
#include "protocol/base/list.h"
#include "protocol/message.h"

/* Our own worker and its LLVM make code too, so they are watched like the toolkit's files. */
enum { TOOL_WORKER = TOOL_COUNT, TOOL_LLVM, WATCHED_COUNT };

typedef struct FileDigest {
    FileStamp stamp;
    Digest digest;
    char content[XXH3_HEX_SIZE]; /* as in ToolFile */
} FileDigest;

typedef struct WatchedFile {
    const char *path, *real_path; /* NULL for a tool that is missing */
    FileDigest file;
} WatchedFile;

typedef struct Toolkit {
    List link;
    size_t references;
    Arena arena;
    uint64_t id;
    bool stale;
    bool loading; /* till then, the loop may read only the name, root and chosen paths */

    const char *name, *root, *real_root;
    const char *chosen_paths[TOOL_COUNT]; /* what a client named instead of the root's own */
    WatchedFile tools[WATCHED_COUNT];
    const char *problem; /* why it cannot be used at all */
    uint64_t loaded_usec;

    /* check.c's */
    List waiters;
    bool checking, hung, is_watched;
    const char *_Atomic awaited; /* the file that its thread is at */
    uint64_t file_timeout_ms;
    uint64_t checked_usec, watched_usec, watched_epoch; /* when the last check and watch began */
} Toolkit;

/* Copies the strings, any of which may be NULL. */
Toolkit *toolkit_new(const char *name, const char *root, const ToolFiles *chosen);
/* Finds and hashes the files. Blocks. */
void toolkit_load(Toolkit *toolkit, const char *cache_folder);

Toolkit *toolkit_ref(Toolkit *toolkit);
/* Takes NULL. */
void toolkit_unref(Toolkit *toolkit);

/* Why it cannot be used, or NULL. For one that is loaded, or hung. */
const char *toolkit_problem(const Toolkit *toolkit, Arena *arena);
bool toolkit_has(const Toolkit *toolkit, Tool tool);
ToolFiles toolkit_files(const Toolkit *toolkit, Arena *arena);
