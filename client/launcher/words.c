#include "client/launcher/words.h"

Strings words_expand(Strings words, const char *prefix, Arena *arena) {
    Strings expanded = {0};

    array_foreach (word, &words) {
        const char *mark = strchr(*word, TEMPORARY_PATH);

        *array_push(arena, &expanded) =
            mark ? arena_printf(arena, "%.*s%s%s", (int)(mark - *word), *word, prefix, mark + 1)
                 : *word;
    }
    return expanded;
}

const char *words_find(Strings words, const char *const *prefixes) {
    array_foreach (word, &words)
        for (const char *const *prefix = prefixes; *prefix; prefix++)
            if (startswith(*word, *prefix))
                return *word;
    return NULL;
}

const char **words_value(Strings words, const char *option) {
    for (size_t i = words.count; i > 1; i--)
        if (streq(words.items[i - 2], option))
            return &words.items[i - 1];
    return NULL;
}

Bytes words_join(Session *session, Strings words) {
    Buffer joined = {0};

    array_foreach (word, &words)
        buffer_add(&joined, BYTES(*word, strlen(*word) + 1));
    return session_take_buffer(session, &joined);
}

Strings words_split(Bytes bytes, Arena *arena) {
    const char *word = arena_copy(arena, bytes), *end = word + bytes.size;
    Strings words = {0};

    for (; word < end; word += strlen(word) + 1)
        *array_push(arena, &words) = word;
    return words;
}
