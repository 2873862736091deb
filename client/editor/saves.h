#pragma once

/*
 * Notices when files are saved. It watches their folders, since editors replace a file by renaming
 * another onto it, and it finds a folder again that was removed and made anew.
 */

#include "protocol/base/arena.h"

/* What was saved, as bits. A caller may use any others. */
enum { SAVED_INPUT = 1 << 0, SAVED_SOURCE = 1 << 1 };

typedef struct Watched {
    const char *folder;
    const char *name; /* NULL: any source file */
    unsigned kind;
    int descriptor; /* inotify's; -1 while the folder is missing */
} Watched;

typedef struct Saves {
    int fd;
    ARRAY(Watched) watched;
} Saves;

int saves_init(Saves *saves);
void saves_deinit(Saves *saves);
/* The file need not exist yet, and may have been added before. */
int saves_add(Saves *saves, const char *path, unsigned kind, Arena *arena);

/* Never waits. Call it when `fd` is readable, and now and then while a folder is missing. */
unsigned saves_collect(Saves *saves);
/* For poll(): how soon that is, or -1. */
int saves_timeout(const Saves *saves);
