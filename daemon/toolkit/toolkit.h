#pragma once

/*
 * A Toolkit is a set of tool files as they were at one moment: their paths, digests and stamps. It
 * never changes. Once a file does, the toolkit is stale, its workers end, what they were making is
 * thrown away, and a new one is loaded in its place. So no result is stored under another's key.
 */

#include <uv.h>

#include "cache/key.h"
#include "protocol/base/list.h"
#include "protocol/message.h"

/* Our own worker and its LLVM make code too, so they are watched like the toolkit's files. */
enum { TOOL_WORKER = TOOL_COUNT, TOOL_LLVM, WATCHED_COUNT };

#define OWN_TOOLS (TOOL_BIT(TOOL_WORKER) | TOOL_BIT(TOOL_LLVM))
#define ALL_TOOLS (TOOL_BIT(WATCHED_COUNT) - 1)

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
    bool loading, stale;

    const char *name, *root, *real_root;
    const char *chosen_paths[TOOL_COUNT]; /* what a client named instead of the root's own */
    WatchedFile tools[WATCHED_COUNT];
    const char *problem; /* why it cannot be used at all */
    uint64_t loaded_usec;
} Toolkit;

/* Copies the strings, any of which may be NULL. */
Toolkit *toolkit_new(const char *name, const char *root, const ToolFiles *chosen);
/* Finds and hashes the files. Blocks. */
void toolkit_load(Toolkit *toolkit, const char *cache_folder);

Toolkit *toolkit_ref(Toolkit *toolkit);
/* Takes NULL. */
void toolkit_unref(Toolkit *toolkit);

/* One stat() for each of these tools. Marks the toolkit stale if one has changed. */
bool toolkit_is_current(Toolkit *toolkit, ToolSet tools);
/* Also marks the toolkit stale if a tool that it lacked has been installed since. */
bool toolkit_has(Toolkit *toolkit, Tool tool);
ToolFiles toolkit_files(const Toolkit *toolkit, Arena *arena);
