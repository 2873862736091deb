#pragma once

/* One line an event on standard error: its name, then key="value" pairs with the values escaped. */

#include <syslog.h>

#include "protocol/base/arena.h"

/* Takes keys and values in turn. A pair whose value is NULL is left out. */
#define log_at(priority, event, ...)                                                               \
    log_fields((priority), (event), (const char *const[]){__VA_ARGS__, NULL})
#define log_event(event, ...) log_at(LOG_INFO, (event), __VA_ARGS__)
void log_fields(int priority, const char *event, const char *const *fields);
/* An error in plain words, for whoever typed the command. */
void log_complaint(const char *text);
/* If standard error is the journal, lines begin with their priority from here on. */
void log_open(void);

/* A number as text, until the end of the enclosing block. */
#define DECIMAL(number) format_decimal((char[sizeof "18446744073709551615"]){0}, (number))
const char *format_decimal(char *text, uint64_t number);

/*
 * What a user can make large is charged to a quota and may be refused. For the small rest, a daemon
 * without memory can do nothing better than end: its clients repeat their requests.
 */
_Noreturn void out_of_memory(void);

#define must(pointer) ((pointer) ?: (out_of_memory(), (__typeof__(pointer))NULL))
#define must_new(type) ((type *)must(calloc(1, sizeof(type))))
#define MUST_ARENA ((Arena){.exhausted = out_of_memory})
