#pragma once

/*
 * The SASS and PTX of a line or a kernel, as text for people. Only the parts that have them are
 * disassembled. These wait for the daemon, so each is the function of a subprocess, and prints.
 */

#include "client/editor/lsp/workspace.h"

typedef struct CodeQuery {
    const Workspace *workspace;
    const Document *document;
    uint64_t line;
} CodeQuery;

/* In Markdown: the table of the kernels that the line defines, or else the line's instructions. */
void print_hover(void *query);
/* All instructions of the kernels that the line defines, each run under its source line. */
void print_listing(void *query);
