#pragma once

/* Walks a compiler's command line. `names` are an option's spellings, with spaces between them. */

#include "protocol/base/arena.h"

typedef struct OptionCursor {
    const char *const *word, *const *next, *const *end;
} OptionCursor;

static inline OptionCursor option_cursor(Strings words) {
    return (OptionCursor){NULL, words.items, words.count ? words.items + words.count : words.items};
}

/* False at the end. */
bool option_next(OptionCursor *at);
bool option_is(const OptionCursor *at, const char *names);
/* What follows an equals sign, or the next word, to which it then moves. NULL for other options. */
const char *option_value(OptionCursor *at, const char *names);
/* The same for one name that its value may follow directly, as -I. */
const char *option_joined_value(OptionCursor *at, const char *name);
