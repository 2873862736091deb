#include "client/launcher/nvcc/history.h"

#include "protocol/paths.h"

#define MOST_WORDS_SHOWN 4

static Bytes key_of(const NvccUnit *unit) {
    Session *session = unit->session;
    const char *words[] = {"nvcc history", unit->destination,
                           path_make_absolute(unit->source, &session->arena) ?: ""};

    return record_key(session, (Strings){words, ARRAY_SIZE(words)});
}

static Strings split_words(Bytes bytes, Arena *arena) {
    const char *word = arena_copy(arena, bytes), *end = word + bytes.size;
    Strings words = {0};

    for (; word < end; word += strlen(word) + 1)
        *array_push(arena, &words) = word;
    return words;
}

/* Names of temporary files and counts of words only follow from the rest. */
static void add_difference(Buffer *text, const char *heading, Strings words, Strings others,
                           Arena *arena) {
    Strings shown = {0};

    array_foreach (word, &words)
        if (**word && !strchr(*word, TEMPORARY_PATH) && !endswith(*word, " words") &&
            shown.count < MOST_WORDS_SHOWN && !strings_contain(&others, *word) &&
            !strings_contain(&shown, *word)) {
            buffer_printf(text, "%s %s", shown.count ? "" : heading, *word);
            *array_push(arena, &shown) = *word;
        }
}

static const char *describe_miss(const NvccUnit *unit, Bytes last_key) {
    Session *session = unit->session;
    Arena *arena = &session->arena;
    Buffer text = {0};

    if (last_key.size == 0 || bytes_equal(last_key, unit->manifest.key))
        return unit->manifest.change ?: "there is no manifest";

    Strings now = split_words(unit->manifest.key, arena), then = split_words(last_key, arena);
    buffer_add_string(&text, "the commands have changed");
    add_difference(&text, "; new:", now, then, arena);
    add_difference(&text, "; gone:", then, now, arena);
    return (const char *)session_take_buffer(session, &text).data;
}

int history_load(NvccUnit *unit) {
    Session *session = unit->session;
    Reader reader = {0};

    if (session_get_record(session, key_of(unit), false, &reader.rest) < 0)
        return -ECANCELED;
    if (reader.rest.size > 0) {
        unit->module_id.guess = arena_copy(&session->arena, reader.rest);
        reader_bytes(&reader, strlen(unit->module_id.guess) + 1);
    }
    if (session->explain)
        session_explain(session, "%s: miss: %s", unit->source, describe_miss(unit, reader.rest));
    return 0;
}

void history_store(const NvccUnit *unit) {
    const char *guess = unit->module_id.guess ?: "";
    Buffer history = {0};

    buffer_add(&history, BYTES(guess, strlen(guess) + 1));
    buffer_add(&history, unit->manifest.key);
    session_put_record(unit->session, key_of(unit), session_take_buffer(unit->session, &history),
                       false);
}
