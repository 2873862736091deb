#include "client/launcher/clang/rehearsal.h"

#include "client/launcher/manifest.h"
#include "client/launcher/process.h"
#include "client/launcher/trace.h"
#include "client/launcher/tracer/event.h"

#define LOG_NAME "commands"
#define LOG_HEADING "[Logging clang options]\n"
#define RANDOM_SIZE (sizeof "-012345" - 1)

typedef struct LogReader {
    Session *session;
    const char *at;
    Strings real_names, names; /* of the temporary files */
} LogReader;

/* STEM-012345.EXTENSION without its digits, unless another file has that name. */
static const char *stable_name(LogReader *reader, const char *real) {
    Arena *arena = &reader->session->arena;
    const char *dot = strrchr(real, '.');

    if (!dot || (size_t)(dot - real) < RANDOM_SIZE || *(dot - RANDOM_SIZE) != '-')
        return NULL;

    const char *name = arena_printf(arena, "%.*s%s", (int)(dot - RANDOM_SIZE - real), real, dot);
    if (strings_contain(&reader->real_names, real))
        return name;
    if (strings_contain(&reader->names, name))
        return NULL;
    *array_push(arena, &reader->real_names) = real;
    *array_push(arena, &reader->names) = name;
    return name;
}

static const char *mark_temporary(LogReader *reader, const char *word) {
    Session *session = reader->session;
    const char *folder = strstr(word, session->folder);

    if (strchr(word, TEMPORARY_PATH))
        return NULL;
    if (!folder)
        return word;

    const char *real = folder + strlen(session->folder);
    if (*real++ != '/')
        return NULL;

    size_t size = strcspn(real, ",");
    const char *name = stable_name(reader, arena_copy(&session->arena, BYTES(real, size)));
    return name ? arena_printf(&session->arena, "%.*s%c%s%s", (int)(folder - word), word,
                               TEMPORARY_PATH, name, real + size)
                : NULL;
}

/* Each word has a space before it, and quotes around it. */
static bool read_command(LogReader *reader, Strings *words) {
    const char *at = startswith(reader->at, LOG_HEADING);

    for (; at && startswith(at, " \""); at++) {
        Buffer text = {0};

        for (at += 2; *at && *at != '"'; at++) {
            at += at[0] == '\\' && at[1];
            buffer_add_byte(&text, *at);
        }

        const char *word = (const char *)session_take_buffer(reader->session, &text).data;
        word = *at ? mark_temporary(reader, word) : NULL;
        if (!word)
            return false;
        *array_push(&reader->session->arena, words) = word;
    }
    reader->at = at ? startswith(at, "\n") : NULL;
    return reader->at && words->count > 1;
}

static int read_log(Session *session, BytesList *commands) {
    Bytes log;

    if (session_read_file(session, LOG_NAME, &log) < 0)
        return -ECANCELED;
    for (LogReader reader = {session, (const char *)log.data}; *reader.at;) {
        Strings words = {0};

        if (!read_command(&reader, &words))
            return session_decline(session, LAUNCH_UNSUPPORTED_COMMAND,
                                   "one of clang's commands or temporary files is not understood");
        *array_push(&session->arena, commands) = words_join(session, words);
    }
    return 0;
}

static int run(Session *session, Strings words, Process *process) {
    Arena *arena = &session->arena;

    if (!session_folder(session))
        return -ECANCELED;

    const char *settings[] = {
        "CC_PRINT_OPTIONS=1",
        arena_printf(arena, "CC_PRINT_OPTIONS_FILE=%s/" LOG_NAME, session->folder),
        arena_printf(arena, REHEARSAL_VARIABLE "=%s/" LOG_NAME, session->folder),
        /* Or the driver would run a lone command inside itself. */
        "CC_PRINT_PROC_STAT=1",
        "CC_PRINT_PROC_STAT_FILE=/dev/null",
    };
    Environment environment =
        environment_with(own_environment(), (Strings){settings, ARRAY_SIZE(settings)}, arena);
    int r = process_start(process, session, words, environment, session->terminal);
    while (r == 0)
        r = process_read(process);
    if (r < 0)
        return r;
    if (process->status != 0)
        return session_decline(session, LAUNCH_BAD_COMMAND_LINE, "clang refuses the command line");
    if (process->messages.output.size > 0 || access(strchr(settings[1], '=') + 1, F_OK) < 0)
        return session_decline(session, LAUNCH_NO_COMPILE, "clang only prints something");
    return 0;
}

/* What the driver asks where the tracer does not see it, or leaves it to others. */
static void add_unseen(Dependencies *dependencies, const char *program, Strings words,
                       BytesList commands) {
    Arena *arena = &dependencies->session->arena;
    __auto_type seen = dependencies->list;

    array_foreach (dependency, &seen)
        if (streq(dependency->name, "ptxas") && dependency->kind == DEPENDS_ON_PRESENT)
            dependencies_add_fact(dependencies, FACT_REAL_PATH, dependency_path(dependency, arena));
    dependencies_add_fact(dependencies, FACT_REAL_PATH, program);
    dependencies_add_fact(dependencies, FACT_VARIABLE, "PATH");
    dependencies_add_message_style(dependencies);

    /* From a file of options, -march=native shows only by the features that it turns off. */
    array_foreach (word, &words)
        if (endswith(*word, "=native"))
            dependencies_add_fact(dependencies, FACT_CPU, "clang");
    array_foreach (command, &commands)
        if (memmem(command->data, command->size, "-target-feature\0-", sizeof "-target-feature-"))
            dependencies_add_fact(dependencies, FACT_CPU, "clang");
}

/* A program tells the driver which GPUs there are, and no file does. */
static bool asks_gpu(Strings words, Bytes trace) {
    array_foreach (word, &words)
        if (startswith(*word, "--offload-arch-tool"))
            return true;
    return bytes_contain(trace, "/offload-arch") || bytes_contain(trace, "/nvptx-arch");
}

static int rehearse(Manifest *manifest, Strings words, CommandResult *result) {
    Dependencies *dependencies = &manifest->dependencies;
    Session *session = dependencies->session;
    const char *program =
        environment_find_program(own_environment(), words.items[0], NULL, &session->arena);
    Process process;

    if (run(session, words, &process) < 0)
        return -ECANCELED;

    /* The tracer cannot get into a static program, which has then compiled. Once is enough. */
    if (!bytes_contain(process.trace, REHEARSAL_VARIABLE)) {
        dependencies_add_file(dependencies, program, file_stamp(program));
        dependencies_add_fact(dependencies, FACT_VARIABLE, "PATH");
        manifest_store(manifest, result);
        return 0;
    }
    if (read_log(session, &result->files) < 0 ||
        trace_collect(dependencies, process.trace, "", "") < 0)
        return -ECANCELED;
    result->messages = process.messages;
    add_unseen(dependencies, program, words, result->files);

    if (!asks_gpu(words, process.trace))
        manifest_store(manifest, result);
    return 0;
}

int clang_rehearse(Session *session, Strings words, Rehearsal *rehearsal) {
    Arena *arena = &session->arena;
    CommandResult result = {0};
    Manifest manifest;
    Strings key = {0};

    *array_push(arena, &key) = "clang's driver";
    *array_push(arena, &key) = fact_value(FACT_DIRECTORY, "", own_environment(), arena);
    array_foreach (word, &words)
        *array_push(arena, &key) = *word;
    manifest_init(&manifest, session, own_environment(), key);

    int r = manifest_find(&manifest, &result) ?: rehearse(&manifest, words, &result);
    if (r < 0)
        return r;
    if (result.files.count == 0)
        return session_decline(session, LAUNCH_OTHER_COMPILER, "%s cannot be traced",
                               words.items[0]);

    *rehearsal = (Rehearsal){result.messages.errors};
    array_foreach (command, &result.files)
        *array_push(arena, &rehearsal->commands) = words_split(*command, arena);
    return 0;
}
