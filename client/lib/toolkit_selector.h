#pragma once

/*
 * How a request asks for its toolkit. A private daemon takes any path. A shared one has only its
 * own toolkits, so when it does not know the path, the request is sent again with the tools'
 * contents, and last, if the user chose no toolkit, with no wish at all.
 */

#include "protocol/message.h"

typedef enum Wish { WISH_BY_PATH, WISH_BY_CONTENT, WISH_NONE } Wish;

/* What the environment picks. */
typedef struct LocalToolkit {
    const char *root; /* or NULL */
    bool chosen;      /* by the user, rather than found */
} LocalToolkit;

int local_toolkit_init(LocalToolkit *local, Arena *arena);

/* Where to begin. `for_local` is the first wish for the local toolkit that has not been refused. */
Wish wish_first(const CompileRequest *request, Wish for_local);
/* After a refusal. False if there is nothing else to try. */
bool wish_next(Wish *wish, const CompileRequest *request, const LocalToolkit *local,
               Wish *for_local);
/* Rewrites the toolkit and tools of a request's shallow copy. */
int wish_apply(Wish wish, CompileRequest *request, const LocalToolkit *local, Arena *arena);
