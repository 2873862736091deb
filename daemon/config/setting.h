#pragma once

/* The kinds of value that a configuration key can have, and how each is spelled. */

#include "daemon/config/config.h"

/* Stores the value in `member`, or returns what is wrong with it. */
typedef const char *SettingParser(const char *text, void *member, Arena *arena);

SettingParser parse_string, parse_path, parse_bool, parse_count, parse_size, parse_time,
    parse_time_or_zero, parse_time_or_never, parse_sharing, parse_words, parse_users, parse_groups,
    parse_namespace;

/* user:NAME, group:NAME or all, to the name of that domain. */
SettingParser parse_domain, parse_domains;
/* NAME=VALUE... */
SettingParser parse_properties;
