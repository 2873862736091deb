#pragma once

/* Where a CUDA toolkit keeps its tools, in NVIDIA's, Debian's, conda's and pip's layouts. */

#include "protocol/schema.h"

typedef enum Tool {
    TOOL_NVVM,
    TOOL_LIBDEVICE,
    TOOL_PTXAS,
    TOOL_NVLINK,
    TOOL_FATBINARY,
    TOOL_NVJITLINK,
    TOOL_CUDART,
    TOOL_CUDAFE,
    TOOL_CICC,
    TOOL_NVDISASM,
    TOOL_COUNT,
} Tool;

/* Version 0.1.0 knows only the tools before this one, so the others are never named unasked. */
#define FIRST_LATER_TOOL TOOL_CUDAFE

typedef unsigned ToolSet;

#define TOOL_BIT(tool) (1U << (tool))

typedef struct ToolFile {
    Tool tool;
    const char *path;
    /*
     * Its hash_xxh3, by which a client finds its tools among a shared daemon's. That only picks
     * among files that the administrator trusts, and never names a cache entry.
     */
    const char *content;
} ToolFile;

typedef ARRAY(ToolFile) ToolFiles;

extern const char *const tool_names[];
extern const Schema tool_file_schema;

/*
 * The absolute root of the toolkit that the environment picks, or NULL: CUDA_HOME (even if nothing
 * is there), CUDA_PATH, nvcc on PATH, the standard prefix, conda's and pip's environments, and last
 * the folder that `make setup` fills, if this program runs from a checkout.
 */
const char *toolkit_find_root(Arena *arena);
/* NULL if the toolkit lacks it, or has one of our drop-ins in its place. */
const char *toolkit_find_tool(const char *root, Tool tool, Arena *arena);
const char *tool_files_path(const ToolFiles *files, Tool tool);

/* The drop-ins carry this in an ELF note, so that no copy of one is taken for the real tool. */
#define DROPIN_MARK "nvvmd drop-in"
/* Whether the file exists and is no drop-in. */
bool tool_is_real(const char *path);
/* What a script runs is not in its content, by which the daemon knows a tool. */
bool tool_is_binary(const char *path);
