#pragma once

/* The protocol's places: URIs, lines from 0, and columns in UTF-16 code units. */

#include "client/editor/lsp/rpc.h"

/* NULL unless it names a local file. */
const char *uri_to_path(const char *uri, Arena *arena);
const char *path_to_uri(const char *path, Arena *arena);

/* These take a line's number from 1, its text, and offsets in bytes. */
cJSON *position_in_line(uint64_t number, Bytes line, size_t offset);
cJSON *range_in_line(uint64_t number, Bytes line, size_t start, size_t end);
/* All but its indentation. */
cJSON *range_of_line(uint64_t number, Bytes line);

/* From 1. 0 if it is no position. */
uint64_t position_line(const cJSON *position);
/* Applies one of didChange's changes. False if it is malformed. */
bool text_change(Buffer *text, const cJSON *change);
