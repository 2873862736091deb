#include "daemon/request/explain.h"

#include "daemon/util/log.h"

/* Enough to tell two digests apart by eye. */
#define SHOWN_DIGEST_SIZE 8
/* A module may have thousands of parts. */
#define MOST_STEPS_SHOWN 1024

/* One of the request's inputs, among the recipes' fields: its digest, then its label. */
#define KEY_REQUEST_INPUT 'r'

void explain_describe(Buffer *parts, const Plan *plan, const Artifacts *inputs) {
    _cleanup_(buffer_deinit) Buffer field = {0};

    array_foreach (input, inputs) {
        buffer_truncate(&field, 0);
        buffer_add(&field, digest_bytes(&input->digest));
        buffer_printf(&field, "%s%s", input->input.name, input->input.lazy ? " (lazy)" : "");
        key_add_field(parts, KEY_REQUEST_INPUT, buffer_bytes(&field));
    }
    /* It is in no key, but it decides which steps there are. */
    key_add_field(parts, KEY_NAME, bytes_of_string("emit"));
    key_add_field(parts, KEY_TEXT, bytes_of_string(emit_names[plan->request->emit]));
    array_foreach (settings, &plan->key_settings)
        buffer_add(parts, *settings);
    if (parts->failed || field.failed)
        out_of_memory();
}

static const char *show_digest(Bytes digest, Arena *arena) {
    char hex[2 * SHOWN_DIGEST_SIZE + 1];

    bytes_to_hex(BYTES(digest.data, SHOWN_DIGEST_SIZE), hex);
    return arena_strdup(arena, hex);
}

void explain_add_steps(KeyParts *parts, const Plan *plan, Arena *arena) {
    for (size_t i = 0; i < MIN(plan->started.count, MOST_STEPS_SHOWN); i++) {
        const StepRequest *step = plan->started.items[i];
        const JobResult *meta = step->result ? &step->result->meta : NULL;
        bool tells_why = meta && meta->unjoinable && meta->message;

        *array_push(arena, parts) = (KeyPart){
            .part = arena_printf(arena, "step %zu", i + 1),
            .value = arena_printf(
                arena, "%s %s: %s%s%s", show_digest(digest_bytes(&step->key), arena),
                step_table[step->step].name, meta ? cache_use_names[step->use] : "cancelled",
                tells_why ? ", not joined: " : "", tells_why ? meta->message : ""),
        };
    }
}

/* What the steps' keys have under one name. */
typedef struct KeySetting {
    const char *name;
    Strings values;
} KeySetting;

typedef ARRAY(KeySetting) KeySettings;

static void add_setting(KeySettings *settings, const char *name, const char *value, Arena *arena) {
    KeySetting *found = NULL;

    array_foreach (setting, settings)
        found = streq(setting->name, name) ? setting : found;
    if (!found) {
        found = array_push(arena, settings);
        found->name = arena_strdup(arena, name);
    }
    if (!strings_contain(&found->values, value))
        *array_push(arena, &found->values) = arena_strdup(arena, value);
}

static void add_spec(KeySettings *settings, Bytes spec, Arena *arena) {
    _cleanup_(cJSON_Deletep) cJSON *json = must(json_parse_object(spec));
    const cJSON *option;

    cJSON_ArrayForEach (option, json) {
        _cleanup_(buffer_deinit) Buffer value = {0};
        /* The request's name for it. */
        const char *name = streq(option->string, "arch") ? "archs" : option->string;

        if (!streq(name, "step") && !streq(name, "inputs") && json_print(option, &value) >= 0)
            add_setting(settings, name, buffer_string(&value), arena);
    }
}

static KeyPart part_of_setting(const KeySetting *setting, Arena *arena) {
    bool is_list = streq(setting->name, "archs");
    const char *text = setting->values.items[0];

    for (size_t i = 1; i < setting->values.count; i++)
        text = arena_printf(arena, "%s,%s", text, setting->values.items[i]);
    return (KeyPart){setting->name, is_list ? arena_printf(arena, "[%s]", text) : text};
}

static KeyPart part_of_input(Bytes field, size_t number, Arena *arena) {
    Bytes label = BYTES(field.data + DIGEST_SIZE, field.size - DIGEST_SIZE);

    return (KeyPart){
        arena_printf(arena, "input %zu", number),
        arena_printf(arena, "%s %s", show_digest(field, arena), arena_copy(arena, label)),
    };
}

static KeyParts parse_parts(Bytes fields, Arena *arena) {
    KeySettings settings = {0};
    KeyParts parts = {0};
    const char *name = "";

    for (Reader reader = {.rest = fields}; reader.rest.size > 0;) {
        uint8_t tag = reader_u8(&reader);
        Bytes value = reader_bytes(&reader, reader_u64(&reader));
        size_t next_input = parts.count + 1;

        if (tag == KEY_REQUEST_INPUT)
            *array_push(arena, &parts) = part_of_input(value, next_input, arena);
        else if (tag == KEY_NAME)
            name = arena_copy(arena, value);
        else if (tag == KEY_SPEC)
            add_spec(&settings, value, arena);
        else
            add_setting(&settings, name,
                        tag == KEY_DIGEST ? show_digest(value, arena) : arena_copy(arena, value),
                        arena);
    }
    array_foreach (setting, &settings)
        *array_push(arena, &parts) = part_of_setting(setting, arena);
    return parts;
}

/* The search starts at the same index, where it nearly always ends. */
static KeyPart *find_part(const KeyParts *parts, const char *name, size_t start) {
    for (size_t i = 0; i < parts->count; i++)
        if (streq(parts->items[(start + i) % parts->count].part, name))
            return &parts->items[(start + i) % parts->count];
    return NULL;
}

KeyParts explain_compare(Server *server, const User *user, const char *name, Bytes parts,
                         Arena *arena) {
    _cleanup_(blob_unrefp) Blob *last =
        memory_tier_get(server->history, user->own_domain, bytes_of_string(name));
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

void explain_remember(Server *server, const User *user, const char *name, Bytes parts) {
    _cleanup_(blob_unrefp) Blob *last =
        memory_tier_get(server->history, user->own_domain, bytes_of_string(name));

    if (last && bytes_equal(blob_bytes(last), parts))
        return;

    _cleanup_(blob_unrefp) Blob *copy = blob_copy(parts);
    if (copy)
        memory_tier_put(server->history, user->own_domain, user->uid, bytes_of_string(name), copy);
}
