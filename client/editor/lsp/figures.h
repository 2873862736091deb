#pragma once

/* A kernel's figures in words. The instances of a template are the kernels of one line. */

#include "client/editor/lsp/workspace.h"

/* Those that are defined on that line of the document, or with line 0 in all of it. */
Kernels kernels_at(const Document *document, uint64_t line);

/* "40 regs (+8), 1024 B shared, 75% occupancy", without what is zero and has been. */
void figures_add_brief(Kernels instances, const Kernels *baseline, Buffer *text);
/* All figures, and what the occupancy rests on. */
void figures_add_full(Kernels instances, const Kernels *baseline, Buffer *text);
/* In Markdown, with a row for each instance. */
void figures_add_table(Kernels instances, const Kernels *baseline, Buffer *text);
