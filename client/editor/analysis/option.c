#include "client/editor/analysis/option.h"

bool option_next(OptionCursor *at) {
    if (at->next == at->end)
        return false;
    at->word = at->next++;
    return true;
}

static bool is_among(Bytes name, const char *names) {
    for (size_t length; (length = strcspn(names, " ")); names += length + (names[length] == ' '))
        if (bytes_equal(name, BYTES(names, length)))
            return true;
    return false;
}

bool option_is(const OptionCursor *at, const char *names) {
    return is_among(bytes_of_string(*at->word), names);
}

const char *option_value(OptionCursor *at, const char *names) {
    const char *word = *at->word;
    size_t length = strcspn(word, "=");

    if (!is_among(BYTES(word, length), names))
        return NULL;
    if (word[length])
        return word + length + 1;
    return option_next(at) ? *at->word : "";
}

const char *option_joined_value(OptionCursor *at, const char *name) {
    return option_value(at, name) ?: startswith(*at->word, name);
}
