#pragma once

/* The C source in which fatbinary wraps a fatbin: its bytes as assembly, and their declarations. */

#include "client/launcher/session.h"

typedef struct FatbinSource {
    const char *section;
    Bytes data;
    Bytes rest; /* the text, without the data and its size */
} FatbinSource;

/* -EBADMSG if it has another form. It does not decline. */
int fatbin_source_parse(FatbinSource *source, Session *session, Bytes text);
