#include "client/launcher/base_folder.h"

#include <limits.h>

static const char *rest_after(const char *path, const char *folder) {
    size_t length = strlen(folder);

    while (length > 0 && folder[length - 1] == '/')
        length--;
    if (length == 0 || strncmp(path, folder, length) != 0)
        return NULL;
    return path[length] == '/' || path[length] == '\0' ? path + length : NULL;
}

const char *base_folder_rest(Session *session, const char *path) {
    char real[PATH_MAX];

    if (!session->base_folder || path[0] != '/' || !realpath(session->base_folder, real))
        return NULL;
    return rest_after(path, real) ?: rest_after(path, session->base_folder);
}

/* The working directory's path has no links in it, so each ".." leads where it seems to. */
const char *base_folder_relative(Session *session, const char *path) {
    char directory[PATH_MAX];
    const char *to = base_folder_rest(session, path);
    const char *from =
        to && getcwd(directory, sizeof directory) ? base_folder_rest(session, directory) : NULL;
    Buffer relative = {0};

    if (!from)
        return path;

    while (*from) {
        size_t length = 1 + strcspn(from + 1, "/");

        if (strncmp(from, to, length) != 0 || (to[length] != '/' && to[length] != '\0'))
            break;
        from += length;
        to += length;
    }
    for (; *from; from++)
        buffer_add_string(&relative, *from == '/' ? "/.." : "");
    buffer_add_string(&relative, to);

    const char *text = (const char *)session_take_buffer(session, &relative).data;
    text += strspn(text, "/");
    return *text ? text : ".";
}
