#pragma once

/*
 * What an action needs to run one kind of step with one toolkit, as a folder in the farm's store:
 *
 *   libexec/nvvmd/   our program for actions, and what it preloads
 *   lib/             its libraries, but for the C library, which is the farm's own
 *   tools/           NVIDIA's
 */

#include <pthread.h>

#include "daemon/executor/farm/cas.h"
#include "daemon/toolkit/toolkit.h"

/* Its name in the input root. Farms mount their own /lib and /usr over that. */
#define TOOL_TREE "nvvmd"

typedef struct ToolTree {
    List link;
    Toolkit *toolkit;
    ToolSet tools;
    size_t users;

    /* The rest belongs to the thread that holds the mutex, and does not change once it is read. */
    pthread_mutex_t mutex;
    Arena arena;
    CasBlobs blobs;
    Re__Digest *root; /* NULL until it has been read */
    ToolFiles files;  /* by their paths in the input root */
    uint64_t uploaded_usec;
} ToolTree;

ToolTree *tool_tree_new(Toolkit *toolkit, ToolSet tools);
void tool_tree_free(ToolTree *tree);

/* Blocks. Sees to it that the farm had it all at some time after `since_usec`. */
int tool_tree_upload(ToolTree *tree, Cas *cas, uint64_t since_usec);

/* These keep the names in order, as the protocol demands. */
void directory_add_file(Re__Directory *directory, const char *name, Re__Digest *digest,
                        bool is_executable, Arena *arena);
void directory_add_folder(Re__Directory *directory, const char *name, Re__Digest *digest,
                          Arena *arena);
