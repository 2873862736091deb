#include "client/launcher/history.h"

#include "client/launcher/words.h"
#include "protocol/paths.h"

#define MOST_WORDS_SHOWN 4

static Bytes key_of(History history) {
    Session *session = history.manifest->dependencies.session;
    const char *words[] = {"history", history.destination,
                           path_make_absolute(history.source, &session->arena) ?: ""};

    return record_key(session, (Strings){words, ARRAY_SIZE(words)});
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

static const char *describe_miss(History history, Bytes last_key) {
    Session *session = history.manifest->dependencies.session;
    Arena *arena = &session->arena;
    Buffer text = {0};

    if (last_key.size == 0 || bytes_equal(last_key, history.manifest->key))
        return history.manifest->change ?: "there is no manifest";

    Strings now = words_split(history.manifest->key, arena), then = words_split(last_key, arena);
    buffer_add_string(&text, "the commands have changed");
    add_difference(&text, "; new:", now, then, arena);
    add_difference(&text, "; gone:", then, now, arena);
    return (const char *)session_take_buffer(session, &text).data;
}

int history_load(History history, const char **note) {
    Session *session = history.manifest->dependencies.session;
    Reader reader = {0};

    if (session_get_record(session, key_of(history), false, &reader.rest) < 0)
        return -ECANCELED;
    if (reader.rest.size > 0) {
        *note = arena_copy(&session->arena, reader.rest);
        reader_bytes(&reader, strlen(*note) + 1);
    }
    if (session->explain)
        session_explain(session, "%s: miss: %s", history.source,
                        describe_miss(history, reader.rest));
    return 0;
}

void history_store(History history, const char *note) {
    Session *session = history.manifest->dependencies.session;
    Buffer record = {0};

    buffer_add(&record, BYTES(note, strlen(note) + 1));
    buffer_add(&record, history.manifest->key);
    session_put_record(session, key_of(history), session_take_buffer(session, &record), false);
}
