#pragma once

/* The messages between clients and the daemon. docs/protocol.md says what each field means. */

#include "protocol/frame.h"
#include "protocol/input.h"
#include "protocol/status.h"
#include "protocol/toolkit.h"

typedef enum Emit {
    EMIT_PTX,
    EMIT_CUBIN,
    EMIT_LTOIR,
    EMIT_FATBIN,
    EMIT_OBJECT,
    EMIT_IR,
    EMIT_SASS,
} Emit;

typedef enum Backend { BACKEND_AUTO, BACKEND_NVVM, BACKEND_LLVM } Backend;
/* How to read a seq_cst read-modify-write. Auto: relaxed in a module from clang's CUDA mode. */
typedef enum Atomics { ATOMICS_AUTO, ATOMICS_STRICT, ATOMICS_RELAXED } Atomics;
typedef enum Priority { PRIORITY_NORMAL, PRIORITY_INTERACTIVE, PRIORITY_BACKGROUND } Priority;
typedef enum CacheUse { CACHE_MISS, CACHE_JOINED, CACHE_HIT } CacheUse;
typedef enum Severity { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE } Severity;

/* How a call of the launcher ended. After the first three, the real compiler ran, and this is why.
 */
typedef enum LaunchOutcome {
    LAUNCH_HIT,
    LAUNCH_MISS,
    LAUNCH_FAILED,
    LAUNCH_NO_CUDA_SOURCE,
    LAUNCH_NO_COMPILE,
    LAUNCH_UNSUPPORTED_OPTION,
    LAUNCH_UNSUPPORTED_ENVIRONMENT,
    LAUNCH_UNSUPPORTED_COMMAND,
    LAUNCH_BAD_COMMAND_LINE,
    LAUNCH_OTHER_COMPILER,
    LAUNCH_SIDE_OUTPUT,
    LAUNCH_SERVICE_ERROR,
    LAUNCH_LOCAL_ERROR,
    LAUNCH_COUNT,
} LaunchOutcome;

/* What became of a sub-command that was to be split. After the first two, it ran whole. */
typedef enum SplitOutcome {
    SPLIT_NONE,
    SPLIT_IN_PARTS,
    SPLIT_UNSUPPORTED_OPTION,
    SPLIT_UNSUPPORTED_TOOLKIT,
    SPLIT_UNSUPPORTED_MODULE,
    SPLIT_MESSAGES,
    SPLIT_UNJOINABLE,
    SPLIT_COUNT,
} SplitOutcome;

extern const char *const launch_names[];
extern const char *const split_names[];
extern const char *const emit_names[];
extern const char *const backend_names[];
extern const char *const atomics_names[];
extern const char *const priority_names[];
extern const char *const cache_use_names[];
extern const char *const severity_names[];

typedef struct CompileRequest {
    Inputs inputs;
    Strings archs;
    Emit emit;
    Backend backend;
    Atomics atomics;
    Strings nvvm_options, ptxas_options, keep;
    bool raw, no_libdevice, verify, relocatable, split, jit, header;
    const char *device;
    const char *toolkit;
    ToolFiles tools;

    /* With a program, the request is one of nvcc's sub-commands: see subcommand.h. */
    const char *program;
    Strings arguments, outputs, environment;
    const char *directory; /* what the program takes for its working directory */
    const char *sources;   /* lines of MTIME SIZE PATH: what it finds at those paths */
    bool terminal;         /* it takes its standard error for one */
    bool small_parts;      /* `split` favours the next edit over this compile */

    /* These do not change the output. */
    Priority priority;
    const char *name, *tag;
    bool report, explain, progress;
} CompileRequest;

typedef struct Diagnostic {
    Severity severity;
    const char *file; /* NULL when it has no place */
    uint64_t line, column;
    const char *message;
} Diagnostic;

/* Sizes are in bytes. */
typedef struct Kernel {
    const char *name, *demangled, *arch;
    uint64_t registers, spill_stores, spill_loads, stack, shared, constant, barriers;
    uint64_t block_size, warps, max_warps, occupancy; /* the last in per cent */
    const char *limited_by;                           /* NULL if the occupancy is unknown */
    const char *file;                                 /* NULL without a line table */
    uint64_t line;
} Kernel;

typedef struct KeyPart {
    const char *part, *value, *previous;
    bool changed;
} KeyPart;

typedef ARRAY(Diagnostic) Diagnostics;
typedef ARRAY(Kernel) Kernels;
typedef ARRAY(KeyPart) KeyParts;

/* Any reply decodes as this one, for its status and message. */
typedef struct CompileReply {
    Status status;
    const char *message;
    uint64_t retry_after_ms;
    CacheUse cache;
    Backend backend; /* auto: no back end ran */
    const char *backend_reason;
    bool relaxed_atomics;
    uint64_t tool_status, parts;
    SplitOutcome split;
    const char *split_detail;
    Diagnostics diagnostics;
    Kernels kernels;
    KeyParts explain;
} CompileReply;

enum { REPLY_BLOB_LOG, REPLY_BLOB_OUTPUT, REPLY_BLOB_HEADER };

typedef struct Progress {
    const char *step;
    uint64_t done, total;
    const char *slow, *advice; /* a step that has been running for some seconds, and what to try */
} Progress;

typedef struct ToolkitInfo {
    const char *name, *root;
    ToolFiles tools;
} ToolkitInfo;

typedef struct HelloReply {
    Status status;
    const char *message, *version;
    Strings features;
    uint64_t pid, max_request;
    bool shared;
    const char *sharing, *cache_dir;
    Strings sandbox;
    ARRAY(ToolkitInfo) toolkits;
} HelloReply;

typedef struct Problem {
    const char *message, *remedy;
} Problem;

typedef ARRAY(Problem) Problems;

typedef struct DiagnoseReply {
    Problems problems;
} DiagnoseReply;

/* The metadata of every request but compile. Each uses its own few keys. */
typedef struct ControlRequest {
    const char *format;   /* stats */
    bool all;             /* clear */
    const char *cursor;   /* export */
    bool remote;          /* get-record and put-record */
    LaunchOutcome launch; /* count */
} ControlRequest;

extern const Schema compile_request_schema, compile_reply_schema, diagnostic_schema, kernel_schema,
    key_part_schema, progress_schema, hello_reply_schema, diagnose_reply_schema,
    control_request_schema;

/* Sets a frame's metadata to the encoded struct, in the arena. */
int frame_set_meta(Frame *frame, const Schema *schema, const void *structure, Arena *arena);
