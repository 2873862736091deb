#include "daemon/request/explain.h"

#include "daemon/util/log.h"

/* Enough to tell two digests apart by eye. */
#define SHOWN_DIGEST_SIZE 8

_printf_(3, 4) static void add_part(Buffer *parts, const char *name, const char *format, ...) {
    va_list arguments;

    buffer_add(parts, BYTES(name, strlen(name) + 1));
    va_start(arguments, format);
    buffer_vprintf(parts, format, arguments);
    va_end(arguments);
    buffer_add(parts, BYTES("", 1));
}

static void add_digest(Buffer *parts, const char *name, const Digest *digest, const char *label) {
    char hex[2 * SHOWN_DIGEST_SIZE + 1];

    bytes_to_hex(BYTES(digest->bytes, SHOWN_DIGEST_SIZE), hex);
    add_part(parts, name, "%s%s%s", hex, *label ? " " : "", label);
}

/* Through the schema, so that an option which is added later is explained without more ado. */
static void add_options(Buffer *parts, const CompileRequest *request) {
    static const char *const not_hashed[] = {
        "inputs", "toolkit", "tools",    "priority", "name", "tag",
        "report", "explain", "progress", "header",   NULL,
    };
    CompileRequest options = *request;
    const cJSON *option;

    options.inputs.count = 0;
    _cleanup_(cJSON_Deletep) cJSON *json = must(schema_to_json(&compile_request_schema, &options));
    add_part(parts, "emit", "%s", emit_names[request->emit]);
    cJSON_ArrayForEach (option, json) {
        _cleanup_(buffer_deinit) Buffer value = {0};

        if (name_index(not_hashed, option->string) < 0 && !streq(option->string, "emit") &&
            json_print(option, &value) >= 0)
            add_part(parts, option->string, "%s", buffer_string(&value));
    }
}

void explain_describe(Buffer *parts, const CompileRequest *request, const Artifacts *inputs,
                      const Toolkit *toolkit, ToolSet tools) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;

    array_foreach (input, inputs)
        add_digest(
            parts, arena_printf(&arena, "input %td", input - inputs->items + 1), &input->digest,
            arena_printf(&arena, "%s%s", input->input.name, input->input.lazy ? " (lazy)" : ""));
    add_options(parts, request);
    for (Tool tool = 0; tool < TOOL_COUNT; tool++)
        if ((tools & TOOL_BIT(tool)) && toolkit->tools[tool].path)
            add_digest(parts, tool_names[tool], &toolkit->tools[tool].file.digest, "");
    add_digest(parts, "worker", &toolkit->tools[TOOL_WORKER].file.digest, "");
    if (parts->failed)
        out_of_memory();
}

static const char *next_string(Reader *reader, Arena *arena) {
    const char *text = (const char *)reader->rest.data;

    return arena_copy(arena, reader_bytes(reader, strlen(text) + 1));
}

static KeyParts parse_parts(Bytes bytes, Arena *arena) {
    KeyParts parts = {0};

    for (Reader reader = {.rest = bytes}; reader.rest.size > 0;) {
        KeyPart *part = array_push(arena, &parts);

        part->part = next_string(&reader, arena);
        part->value = next_string(&reader, arena);
    }
    return parts;
}

/* The search starts at the same index, where it nearly always ends. */
static KeyPart *find_part(const KeyParts *parts, const char *name, size_t start) {
    for (size_t i = 0; i < parts->count; i++)
        if (streq(parts->items[(start + i) % parts->count].part, name))
            return &parts->items[(start + i) % parts->count];
    return NULL;
}

KeyParts explain_compare(Daemon *daemon, const User *user, const char *name, Bytes parts,
                         Arena *arena) {
    _cleanup_(blob_unrefp) Blob *last =
        memory_tier_get(daemon->history, user->own_domain, bytes_of_string(name));
    KeyParts now = parse_parts(parts, arena);

    if (!last)
        return now;

    KeyParts before = parse_parts(blob_bytes(last), arena);
    array_foreach (part, &now) {
        KeyPart *old = find_part(&before, part->part, (size_t)(part - now.items));
        const char *previous = old ? TAKE_PTR(old->value) : "(none)";

        part->changed = !streq(part->value, previous);
        part->previous = part->changed ? previous : NULL;
    }
    array_foreach (gone, &before)
        if (gone->value)
            *array_push(arena, &now) = (KeyPart){gone->part, "(none)", gone->value, true};
    return now;
}

void explain_remember(Daemon *daemon, const User *user, const char *name, Bytes parts) {
    _cleanup_(blob_unrefp) Blob *last =
        memory_tier_get(daemon->history, user->own_domain, bytes_of_string(name));

    if (last && bytes_equal(blob_bytes(last), parts))
        return;

    _cleanup_(blob_unrefp) Blob *copy = blob_copy(parts);
    if (copy)
        memory_tier_put(daemon->history, user->own_domain, user->uid, bytes_of_string(name), copy);
}
