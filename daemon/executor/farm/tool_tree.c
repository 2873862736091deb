#include "daemon/executor/farm/tool_tree.h"

#include "cache/thread.h"
#include "daemon/util/log.h"
#include "daemon/util/spawn.h"
#include "protocol/base/io.h"
#include "protocol/job.h"

ToolTree *tool_tree_new(Toolkit *toolkit, ToolSet tools) {
    ToolTree *tree = must_new(ToolTree);

    *tree = (ToolTree){.toolkit = toolkit_ref(toolkit), .tools = tools, .arena = MUST_ARENA};
    pthread_mutex_init(&tree->mutex, NULL);
    return tree;
}

void tool_tree_free(ToolTree *tree) {
    list_unlink(&tree->link);
    toolkit_unref(tree->toolkit);
    pthread_mutex_destroy(&tree->mutex);
    arena_deinit(&tree->arena);
    free(tree);
}

/* A longer copy of `nodes`, with `node` at its place by name. */
#define WITH_NODE(nodes, count, node, arena)                                                       \
    ({                                                                                             \
        __auto_type longer = arena_new(arena, __typeof__(node), (count) + 1);                      \
        size_t place = 0;                                                                          \
        for (size_t i = 0; i < (count); i++)                                                       \
            place += strcmp((nodes)[i]->name, (node)->name) < 0;                                   \
        for (size_t i = 0; i < (count); i++)                                                       \
            longer[i + (i >= place)] = (nodes)[i];                                                 \
        longer[place] = (node);                                                                    \
        longer;                                                                                    \
    })

void directory_add_file(Re__Directory *directory, const char *name, Re__Digest *digest,
                        bool is_executable, Arena *arena) {
    Re__FileNode *node = arena_new(arena, Re__FileNode, 1);

    re__file_node__init(node);
    node->name = arena_strdup(arena, name);
    node->digest = digest;
    node->is_executable = is_executable;
    directory->files = WITH_NODE(directory->files, directory->n_files, node, arena);
    directory->n_files++;
}

void directory_add_folder(Re__Directory *directory, const char *name, Re__Digest *digest,
                          Arena *arena) {
    Re__DirectoryNode *node = arena_new(arena, Re__DirectoryNode, 1);

    re__directory_node__init(node);
    node->name = arena_strdup(arena, name);
    node->digest = digest;
    directory->directories =
        WITH_NODE(directory->directories, directory->n_directories, node, arena);
    directory->n_directories++;
}

static void add_file(ToolTree *tree, Re__Directory *directory, const char *path, Digest digest,
                     uint64_t size) {
    CasBlob blob = {cas_digest(&digest, size, &tree->arena), .path = path};

    *array_push(&tree->arena, &tree->blobs) = blob;
    directory_add_file(directory, basename(path), blob.digest, true, &tree->arena);
}

static int add_own_file(ToolTree *tree, Re__Directory *directory, const char *path, Cas *cas) {
    _cleanup_(buffer_deinit) Buffer file = {0};
    int r = read_file(path, GIB, &file);

    if (r < 0)
        return grpc_fail(cas->channel, r, "cannot read %s: %s", path, strerror(-r));
    add_file(tree, directory, path, digest_of(buffer_bytes(&file)), file.size);
    return 0;
}

static int add_libraries(ToolTree *tree, Re__Directory *directory, const char *program, Cas *cas) {
    _cleanup_(buffer_deinit) Buffer answer = {0};
    int r = program_identify(program, &answer);

    if (r < 0)
        return grpc_fail(cas->channel, r, "cannot run %s: %s", program, strerror(-r));
    for (Bytes rest = buffer_bytes(&answer), path; r == 0 && bytes_next_line(&rest, &path);)
        r = add_own_file(tree, directory, arena_copy(&tree->arena, path), cas);
    return r;
}

/* They go by the digests that are in the keys, so the farm refuses one that has changed since. */
static void add_tools(ToolTree *tree, Re__Directory *directory) {
    for (Tool tool = 0; tool < TOOL_COUNT; tool++) {
        const WatchedFile *watched = &tree->toolkit->tools[tool];

        if (!(tree->tools & TOOL_BIT(tool)) || !watched->path)
            continue;
        add_file(tree, directory, watched->path, watched->file.digest, watched->file.stamp.size);
        *array_push(&tree->arena, &tree->files) = (ToolFile){
            tool, arena_printf(&tree->arena, TOOL_TREE "/tools/%s", basename(watched->path))};
    }
}

static void add_folder(ToolTree *tree, Re__Directory *parent, const char *name,
                       const Re__Directory *folder) {
    directory_add_folder(parent, name, cas_add_message(&tree->blobs, &folder->base, &tree->arena),
                         &tree->arena);
}

static int tool_tree_read(ToolTree *tree, Cas *cas) {
    Re__Directory root = RE__DIRECTORY__INIT, lib = root, libexec = root, own = root, tools = root;
    const char *program = path_of_program(ACTION_PROGRAM, &tree->arena);

    tree->blobs.count = 0;

    int r = add_own_file(tree, &own, program, cas)
                ?: add_own_file(tree, &own, path_of_program(CONTEXT_LIBRARY, &tree->arena), cas)
                ?: add_libraries(tree, &lib, program, cas);
    if (r < 0)
        return r;

    add_tools(tree, &tools);
    add_folder(tree, &libexec, "nvvmd", &own);
    add_folder(tree, &root, "lib", &lib);
    add_folder(tree, &root, "libexec", &libexec);
    add_folder(tree, &root, "tools", &tools);
    tree->root = cas_add_message(&tree->blobs, &root.base, &tree->arena);
    return 0;
}

int tool_tree_upload(ToolTree *tree, Cas *cas, uint64_t since_usec) {
    LOCK(&tree->mutex);
    uint64_t began_usec = now_usec();

    if (tree->uploaded_usec > since_usec)
        return 0;

    int r = tree->root ? 0 : tool_tree_read(tree, cas);

    r = r ?: cas_upload_missing(cas, &tree->blobs);
    if (r == 0)
        tree->uploaded_usec = began_usec;
    return r;
}
