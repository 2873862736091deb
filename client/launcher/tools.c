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

/* Writing them after the name would change the PTX, whose hash is in a relocatable cubin. */
const char *ptx_describe_sources(Session *session, Bytes ptx) {
    Buffer sources = {0};
    Bytes line;

    if (!bytes_contain(ptx, "\t.file\t"))
        return NULL;
    while (bytes_next_line(&ptx, &line)) {
        const uint8_t *open = memchr(line.data, '"', line.size);
        const uint8_t *close = memrchr(line.data, '"', line.size);
        struct stat file = {0};

        if (!bytes_start_with(line, "\t.file\t") || open == close)
            continue;

        const char *path = arena_copy(&session->arena, BYTES(open + 1, (size_t)(close - open - 1)));
        stat(path, &file);
        buffer_printf(&sources, "%jd %jd %s\n", (intmax_t)file.st_mtime, (intmax_t)file.st_size,
                      path);
    }
    return (const char *)session_take_buffer(session, &sources).data;
}
