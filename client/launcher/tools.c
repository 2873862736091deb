#include "client/launcher/tools.h"

#include "client/lib/queue.h"
#include "protocol/base/io.h"

static bool is_same_file(const char *a, const char *b) {
    return b && file_stamp_equal(file_stamp(a), file_stamp(b));
}

int tools_select(Dependencies *dependencies, ToolFiles files, CompileRequest *request) {
    Session *session = dependencies->session;
    const char *root = session->queue->settings->toolkit.root;

    array_foreach (file, &files) {
        const char *path = file->path;

        if (!path || path[0] != '/' || !tool_is_real(path) ||
            (file->tool != TOOL_LIBDEVICE && !tool_is_binary(path)))
            return session_decline(session, LAUNCH_UNSUPPORTED_COMMAND,
                                   "the compiler's %s is missing, or is a script",
                                   tool_names[file->tool]);
        dependencies_add_file(dependencies, path, file_stamp(path));
        if (root && !is_same_file(path, toolkit_find_tool(root, file->tool, &session->arena)))
            root = NULL;
    }

    /* By its root, the toolkit has the same workers as for all other requests. */
    *request = root ? (CompileRequest){.toolkit = root} : (CompileRequest){.tools = files};
    return 0;
}

/*
 * ptxas looks up the time and size of each source that a .file directive names, unless they follow
 * the name. A time of 0 means "look", and only the low 32 bits are written.
 */
Bytes ptx_with_file_times(Session *session, Bytes ptx) {
    Buffer stamped = {0};
    Bytes line;

    if (!bytes_contain(ptx, "\t.file\t"))
        return ptx;
    while (bytes_next_line(&ptx, &line)) {
        const uint8_t *name = memchr(line.data, '"', line.size);
        const uint8_t *end = line.data + line.size - 1;
        struct stat file = {0};

        buffer_add(&stamped, line);
        if (bytes_start_with(line, "\t.file\t") && name && name < end && *end == '"') {
            stat(arena_copy(&session->arena, BYTES(name + 1, (size_t)(end - name - 1))), &file);
            buffer_printf(&stamped, ", %jd, %jd", (intmax_t)file.st_mtime ?: INTMAX_C(1) << 32,
                          (intmax_t)file.st_size);
        }
        buffer_add_string(&stamped, "\n");
    }
    return session_take_buffer(session, &stamped);
}
