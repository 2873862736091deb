/*
 * A remembered id is a symbolic link in the user's cache folder, which is made and read whole in
 * one call each:
 *
 *   tool-ids/DEVICE-INODE-SIZE-CHANGE_TIME -> ID
 */

#include "client/lib/tool_id.h"

#include "protocol/base/io.h"
#include "protocol/paths.h"

/* A file that has just changed could change again within the same tick of its clock. */
#define SETTLED_SECONDS 2

static const char *note_for(const struct stat *file, Arena *arena) {
    const char *cache = path_of_cache(arena);

    return cache ? arena_printf(arena, "%s/tool-ids/%jx-%jx-%jx-%jx.%lx", cache,
                                (uintmax_t)file->st_dev, (uintmax_t)file->st_ino,
                                (uintmax_t)file->st_size, (uintmax_t)file->st_ctim.tv_sec,
                                file->st_ctim.tv_nsec)
                 : NULL;
}

int tool_id_recall(const char *path, char id[TOOL_CONTENT_SIZE]) {
    _cleanup_(arena_deinit) Arena arena = {0};
    time_t now = time(NULL);
    struct stat file;

    if (stat(path, &file) < 0)
        return -errno;

    const char *note = note_for(&file, &arena), *folder = path_parent(note, &arena);
    if (note && readlink(note, id, TOOL_CONTENT_SIZE) == TOOL_CONTENT_SIZE - 1) {
        id[TOOL_CONTENT_SIZE - 1] = '\0';
        return 0;
    }

    int r = tool_content_id(path, id);
    if (r == 0 && note && folder && file.st_ctime + SETTLED_SECONDS < now &&
        make_directories(folder, 0700) == 0)
        (void)!symlink(id, note);
    return r;
}
