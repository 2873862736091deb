#pragma once

/* The compilers' messages, each with the piece of a source line that it is about. */

#include "client/editor/analysis/sources.h"
#include "protocol/message.h"

typedef struct Finding {
    Severity severity;
    const char *tool, *message;
    const char *file;              /* canonical; NULL if it has no place yet */
    uint64_t line, column, length; /* from 1, in bytes; with column 0, it is the whole line */
} Finding;

typedef ARRAY(Finding) Findings;

extern const Schema finding_schema;

/* Reads what nvcc, its preprocessor or clang printed in the working directory. */
void findings_parse(Findings *findings, Bytes log, const char *tool, Sources *sources);
/* Does nothing if it is there already. */
void findings_add(Findings *findings, Finding finding, Arena *arena);
bool findings_have_error(const Findings *findings);
