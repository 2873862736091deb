#pragma once

/*
 * How a request asks for its toolkit. A private daemon takes any path. A shared one has only its
 * own toolkits, so when it does not know the path, the request is sent again with the tools'
 * contents, and last, if the user chose no toolkit, for any toolkit.
 */

#include "protocol/message.h"

typedef enum ToolkitSelector { SELECT_BY_PATH, SELECT_BY_CONTENT, SELECT_ANY } ToolkitSelector;

/* What the environment picks. */
typedef struct LocalToolkit {
    const char *root; /* or NULL */
    bool chosen;      /* by the user, rather than found */
} LocalToolkit;

int local_toolkit_init(LocalToolkit *local, Arena *arena);

/* Where to begin. `for_local` is the first selector for the local toolkit not yet refused. */
ToolkitSelector toolkit_selector_first(const CompileRequest *request, ToolkitSelector for_local);
/* After a refusal. False if there is nothing else to try. */
bool toolkit_selector_next(ToolkitSelector *selector, const CompileRequest *request,
                           const LocalToolkit *local, ToolkitSelector *for_local);
/* Whether it says which files it wants, so that any private daemon can serve it. */
bool toolkit_is_named_by_path(const CompileRequest *request, const LocalToolkit *local);
/* Rewrites the toolkit and tools of a request's shallow copy. */
int toolkit_selector_apply(ToolkitSelector selector, CompileRequest *request,
                           const LocalToolkit *local, Arena *arena);
