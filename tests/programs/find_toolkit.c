/* Prints the root of the toolkit that nvvmd would use, if that can make a cubin: for set-up. */

#include <stdio.h>

#include "protocol/toolkit.h"

int main(void) {
    _cleanup_(arena_deinit) Arena arena = {0};
    const char *root = toolkit_find_root(&arena);

    if (!root)
        return EXIT_FAILURE;
    for (Tool tool = TOOL_NVVM; tool <= TOOL_PTXAS; tool++)
        if (!toolkit_find_tool(root, tool, &arena)) {
            fprintf(stderr, "setup: %s has no %s\n", root, tool_names[tool]);
            return EXIT_FAILURE;
        }
    puts(root);
    return EXIT_SUCCESS;
}
