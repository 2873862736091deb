#pragma once

/* Where the daemon and its clients expect each other. Results live in the arena. */

#include <limits.h>
#include <sys/un.h>

#include "protocol/base/arena.h"

#define SERVICE_ACCOUNT "nvvmd"
#define SYSTEM_SOCKET_PATH "/run/nvvmd/socket"
/* Set for a daemon whose command line nobody typed, so that its file's idle_exit counts. */
#define ON_DEMAND_VARIABLE "NVVMD_ON_DEMAND"

/* $XDG_RUNTIME_DIR/nvvmd/socket, else /tmp/nvvmd-UID/socket. */
const char *path_of_default_socket(Arena *arena);
/* The same, unless NVVMD_SOCKET overrides it. */
const char *path_of_private_socket(Arena *arena);
/* $XDG_CACHE_HOME/nvvmd, else ~/.cache/nvvmd. NVVMD_CACHE_DIR overrides it. NULL without a home. */
const char *path_of_cache(Arena *arena);
/* $XDG_CONFIG_HOME/nvvmd/nvvmd.conf, else below ~/.config. NULL without a home. */
const char *path_of_private_config(Arena *arena);
/* A path below the installed tree, found from the program or library that holds this code. */
const char *path_in_prefix(const char *relative, Arena *arena);
const char *path_make_absolute(const char *path, Arena *arena);
const char *path_parent(const char *path, Arena *arena);
/* What comes before the first `marker` in the path. */
const char *path_before(const char *path, const char *marker, Arena *arena);

/*
 * The first executable of that name on PATH that `accept`, if given, takes. The result is `found`,
 * with a slash in it, or NULL. Safe after vfork().
 */
char *find_on_path(const char *name, bool (*accept)(const char *), char found[PATH_MAX]);
/* The same in another list than PATH. */
char *find_in_folders(const char *folders, const char *name, bool (*accept)(const char *),
                      char found[PATH_MAX]);

/* -ENAMETOOLONG rather than a path that was cut. */
int socket_address(struct sockaddr_un *address, const char *path);
