#include "client/launcher/trace.h"

#include "client/launcher/tracer/event.h"

/* What these tell is not part of a result. */
static const char *const ignored_prefixes[] = {
    "/proc/", "/sys/", "/dev/null", "/dev/urandom", "/dev/tty", NULL,
};

static bool is_ignored(const char *path, const Session *session) {
    for (const char *const *prefix = ignored_prefixes; *prefix; prefix++)
        if (startswith(path, *prefix))
            return true;
    return startswith(path, session->folder);
}

static bool is_read(const TraceEvent *event) {
    return event->kind == TRACE_READ || event->kind == TRACE_STREAM;
}

static void add_path(Dependencies *dependencies, const TraceEvent *event, const char *path) {
    if (is_read(event))
        dependencies_add_file(dependencies, path, event->stamp)->is_stream =
            event->kind == TRACE_STREAM;
    else if (event->kind == TRACE_LISTING)
        dependencies_add_fact(dependencies, FACT_LISTING, path);
    else if (event->kind == TRACE_REFUSED)
        dependencies_add_lookup(dependencies, path, access(path, F_OK) == 0);
    else
        dependencies_add_lookup(dependencies, path, event->kind == TRACE_FOUND);
}

static void add_event(Dependencies *dependencies, const TraceEvent *event, const char *name) {
    Session *session = dependencies->session;

    switch (event->kind) {
    case TRACE_WRITE:
        break;
    case TRACE_VARIABLE_READ:
        if (variable_matters(name))
            dependencies_add_fact(dependencies, FACT_VARIABLE, name);
        break;
    case TRACE_PROGRAM:
        dependencies_add_fact(dependencies, FACT_PROGRAM, name);
        break;
    case TRACE_SCRIPT:
        dependencies_add_fact(dependencies, FACT_ENVIRONMENT, name);
        break;
    case TRACE_CPU:
        dependencies_add_fact(dependencies, FACT_CPU, name);
        break;
    case TRACE_UNKNOWN:
        dependencies->uncheckable = arena_printf(&session->arena, "it depends on %s", name);
        break;
    default:
        if (!is_ignored(name, session))
            add_path(dependencies, event, name);
    }
}

/* A compiler's own temporary files are gone by now. */
static bool is_side_output(const char *path, const char *output, const Session *session) {
    const char *name = startswith(path, session->folder);
    struct stat status;

    return !(name && *name == '/' && streq(name + 1, output)) && stat(path, &status) == 0 &&
           !S_ISCHR(status.st_mode);
}

int trace_collect(Dependencies *dependencies, Bytes trace, const char *witness,
                  const char *output) {
    Session *session = dependencies->session;
    Reader reader = {.rest = trace};
    bool is_whole = false;
    TraceEvent event;

    while (reader.rest.size >= sizeof event) {
        memcpy(&event, reader_bytes(&reader, sizeof event).data, sizeof event);
        const char *name = (const char *)reader_bytes(&reader, event.name_size).data;

        if (reader.failed || event.name_size == 0 || name[event.name_size - 1])
            break;
        if (event.kind == TRACE_WRITE && is_side_output(name, output, session))
            return session_decline(session, LAUNCH_SIDE_OUTPUT, "the compiler also writes %s",
                                   name);
        is_whole |= is_read(&event) && endswith(name, witness);
        add_event(dependencies, &event, name);
    }
    if (!is_whole || reader.failed || reader.rest.size > 0)
        dependencies->uncheckable = "what the compiler read could not be traced";

    /* The dynamic loader reads these before the tracer is there. */
    dependencies_add_fact(dependencies, FACT_VARIABLE, "LD_LIBRARY_PATH");
    dependencies_add_fact(dependencies, FACT_VARIABLE, "LD_PRELOAD");
    return 0;
}
