#include "client/launcher/nvcc/dryrun.h"

#include <limits.h>

#include "client/launcher/manifest.h"
#include "client/launcher/process.h"
#include "client/launcher/trace.h"

#define TEMPORARY_PREFIX "tmpxft_"
#define TEMPORARY_ID_SIZE (sizeof TEMPORARY_PREFIX "01234567_01234567" - 1)

static Bytes mark_temporaries(Session *session, const char *text) {
    const char *folder = arena_printf(&session->arena, "%s/" TEMPORARY_PREFIX, session->folder);
    const char *first = strstr(text, folder);
    size_t folder_size = strlen(session->folder) + 1;
    Buffer marked = {0};

    if (!first || strlen(first) < folder_size + TEMPORARY_ID_SIZE)
        return bytes_of_string(text);

    const char *id = arena_copy(&session->arena, BYTES(first + folder_size, TEMPORARY_ID_SIZE));
    for (const char *found; (found = strstr(text, id)); text = found + TEMPORARY_ID_SIZE) {
        size_t before = (size_t)(found - text);
        bool is_path = before >= folder_size && startswith(found - folder_size, folder);

        buffer_add(&marked, BYTES(text, before - (is_path ? folder_size : 0)));
        buffer_printf(&marked, "%c", is_path ? TEMPORARY_PATH : TEMPORARY_NAME);
    }
    buffer_add_string(&marked, text);
    return session_take_buffer(session, &marked);
}

/* nvcc resolves each source's path inside the C library, where the tracer does not see it. */
static void add_real_paths(Dependencies *dependencies, const char *text) {
    while ((text = strstr(text, SOURCE_OPTION))) {
        text += strlen(SOURCE_OPTION);
        dependencies_add_fact(
            dependencies, FACT_REAL_PATH,
            arena_copy(&dependencies->session->arena, BYTES(text, strcspn(text, "\""))));
    }
}

static int run(Session *session, Strings words, Process *process) {
    Strings command = {0};

    array_foreach (word, &words) {
        *array_push(&session->arena, &command) = *word;
        if (word == words.items)
            *array_push(&session->arena, &command) = "--dryrun";
    }
    int r = process_start(process, session, command, own_environment(), false);
    while (r == 0)
        r = process_read(process);
    if (r < 0)
        return r;
    if (process->status != 0 || process->messages.output.size > 0)
        return session_decline(session, LAUNCH_BAD_COMMAND_LINE, "nvcc refuses the command line");
    if (strpbrk((const char *)process->messages.errors.data,
                (const char[]){TEMPORARY_PATH, TEMPORARY_NAME, '\0'}))
        return session_decline(session, LAUNCH_UNSUPPORTED_OPTION,
                               "an argument has a control character");
    return 0;
}

static int make_key(Session *session, Strings words, Strings *key) {
    char directory[PATH_MAX];

    if (!getcwd(directory, sizeof directory))
        return session_decline(session, LAUNCH_LOCAL_ERROR, "no working directory: %m");
    *array_push(&session->arena, key) = "nvcc --dryrun";
    *array_push(&session->arena, key) = arena_strdup(&session->arena, directory);
    array_foreach (word, &words)
        *array_push(&session->arena, key) = *word;
    return 0;
}

int nvcc_dryrun(Session *session, Strings words, Bytes *text) {
    CommandResult result = {0};
    Manifest manifest;
    Process process;
    Strings key = {0};

    if (make_key(session, words, &key) < 0)
        return -ECANCELED;
    manifest_init(&manifest, session, own_environment(), key);

    int r = manifest_find(&manifest, &result);
    if (r > 0 && result.files.count == 1)
        *text = result.files.items[0];
    if (r != 0)
        return MIN(r, 0);

    if (run(session, words, &process) < 0)
        return -ECANCELED;
    *text = mark_temporaries(session, (const char *)process.messages.errors.data);

    /* For -arch=native, nvcc has asked the driver, and no file says which GPUs there are. */
    if (bytes_contain(process.trace, "__nvcc_device_query"))
        return 0;
    if (trace_collect(&manifest.dependencies, process.trace, "/nvcc.profile", "") < 0)
        return -ECANCELED;
    add_real_paths(&manifest.dependencies, (const char *)text->data);
    manifest_store(&manifest, &(CommandResult){.files = {text, 1}});
    return 0;
}
