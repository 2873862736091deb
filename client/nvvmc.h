#ifndef NVVMC_H
#define NVVMC_H

/*
 * libnvvmc compiles GPU code through the nvvmd daemon. Link with `pkg-config --libs nvvmc`.
 *
 *     NvvmcClient *client = nvvmc_client_new(NULL, 0);
 *     NvvmcRequest *request = nvvmc_request_new();
 *     nvvmc_request_add_input(request, "kernel.bc", bitcode, bitcode_size, 0);
 *     nvvmc_request_set(request, NVVMC_ARCH, "sm_90");
 *     nvvmc_request_set(request, NVVMC_EMIT, "cubin");
 *
 *     NvvmcReply *reply = nvvmc_compile(client, request);
 *     if (nvvmc_reply_status(reply) == NVVMC_OK)
 *         cuModuleLoadData(&module, nvvmc_reply_output(reply, NULL));
 *     else
 *         fprintf(stderr, "%s%s\n", nvvmc_reply_log(reply, NULL), nvvmc_reply_message(reply));
 *
 * The reply is the one thing to check. It is never NULL, and an earlier failure shows in it: a
 * value that a request refused, or a constructor that found no memory and returned NULL. Functions
 * that return int give 0 or a negative errno, and the `free` functions take NULL.
 *
 * The library finds the daemon or starts one, checks whose it is, waits while it is busy, and
 * repeats a request when it restarts. It waits for a long job, but gives up on a daemon that is
 * frozen. It never prints, exits, starts a thread or raises a signal.
 *
 * Any number of threads may share a client, a reply, or a request that none of them changes. A
 * queue is for one thread at a time. All of them keep working in the child of a fork().
 */

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct NvvmcClient NvvmcClient;
typedef struct NvvmcRequest NvvmcRequest;
typedef struct NvvmcReply NvvmcReply;
typedef struct NvvmcQueue NvvmcQueue;

/* Later versions may add statuses. Take any but NVVMC_OK as a failure. */
typedef enum NvvmcStatus {
    NVVMC_OK,
    NVVMC_INTERNAL,        /* a fault of the daemon, or no memory in this process */
    NVVMC_INVALID_INPUT,   /* an input is empty, damaged or of the wrong kind */
    NVVMC_COMPILE_ERROR,   /* a compiler refused the program: see the log */
    NVVMC_TOO_LARGE,       /* past a limit, which the message names */
    NVVMC_INVALID_OPTION,  /* an unknown architecture or option, or a senseless combination */
    NVVMC_BAD_REQUEST,     /* the daemon could not parse the request */
    NVVMC_UNSUPPORTED,     /* the daemon is too old for the request */
    NVVMC_NO_TOOLKIT,      /* the CUDA toolkit, or one of its tools, is missing or too old */
    NVVMC_UNKNOWN_TOOLKIT, /* a shared daemon does not offer that toolkit */
    NVVMC_DRIVER_ERROR,    /* no usable GPU driver or device */
    NVVMC_CRASHED,         /* the compiler crashed twice */
    NVVMC_TIMEOUT,         /* the compiler ran too long */
    NVVMC_MEMORY_LIMIT,    /* the compiler took too much memory */
    NVVMC_DENIED,          /* not for this user, or not on this daemon */
    NVVMC_BUSY,            /* never returned: the library waits and repeats */
    NVVMC_SHUTTING_DOWN,   /* never returned: the library reconnects and repeats */
    NVVMC_CANCELLED,       /* by nvvmc_queue_cancel() */
    NVVMC_SUPERSEDED,      /* a newer request has the same tag */
    NVVMC_UNAVAILABLE      /* no trustworthy daemon answers in time, and none could be started */
} NvvmcStatus;

/* The protocol's name for a status, such as "compile_error". */
const char *nvvmc_status_name(NvvmcStatus status);
/* The library's version, such as "0.1.0". */
const char *nvvmc_version(void);

/* Clients */

enum {
    NVVMC_NO_START = 1 << 0 /* never start a daemon; so does NVVMD_NO_START=1 */
};

/*
 * With a NULL `socket_path` the daemon is the one at $NVVMD_SOCKET if that is set, else the
 * system's, else the user's private one. The socket and the CUDA toolkit are picked from the
 * environment here, once. Connections are made when needed, and kept for later calls.
 */
NvvmcClient *nvvmc_client_new(const char *socket_path, unsigned flags);
/* Its calls must have returned, and its queues must have been freed. Replies outlive it. */
void nvvmc_client_free(NvvmcClient *client);

/* Requests */

NvvmcRequest *nvvmc_request_new(void);
void nvvmc_request_free(NvvmcRequest *request);

enum {
    NVVMC_INPUT_LAZY = 1 << 0,     /* link only what the other inputs use */
    NVVMC_INPUT_IR = 1 << 1,       /* take it as IR, whatever it looks like */
    NVVMC_INPUT_PTX = 1 << 2,      /* take it as PTX, whatever it looks like */
    NVVMC_INPUT_LIBDEVICE = 1 << 3 /* no data: stands for the toolkit's libdevice */
};

/*
 * Adds LLVM bitcode or text, PTX, a cubin, LTO-IR, a fatbin, an object or an archive, in link
 * order. `data` is NOT copied: keep it unchanged for as long as the request is in use. `name`, or
 * NULL, is for messages. It is part of the cache key, so leave out folders that vary.
 */
int nvvmc_request_add_input(NvvmcRequest *request, const char *name, const void *data, size_t size,
                            unsigned flags);

typedef enum NvvmcOption {
    /* Each call adds one value to these. */
    NVVMC_ARCH,         /* "sm_90", "sm_90a", "compute_90" or "90"; none: the input's own */
    NVVMC_NVVM_OPTION,  /* one argument for libNVVM; "-fma=1" fuses whatever the IR says */
    NVVMC_PTXAS_OPTION, /* one argument for ptxas */
    NVVMC_KEEP,         /* a symbol to keep visible */

    /* Each call replaces the value of these. The first one listed is the default. */
    NVVMC_EMIT,     /* "ptx", "cubin", "ltoir", "fatbin", "object", "ir", "sass" */
    NVVMC_BACKEND,  /* "auto", "nvvm", "llvm" */
    NVVMC_ATOMICS,  /* "auto", "strict", "relaxed": how to read seq_cst read-modify-writes */
    NVVMC_PRIORITY, /* "normal", "interactive", "background": among the user's own work */
    NVVMC_DEVICE,   /* for NVVMC_JIT: "GPU-" or "MIG-", and a UUID */
    NVVMC_TOOLKIT,  /* a name from the daemon's configuration, or an absolute root */
    NVVMC_TAG,      /* supersedes the user's unanswered request with the same tag */
    NVVMC_NAME      /* what NVVMC_EXPLAIN compares under; else the first input's name */
} NvvmcOption;

/* Copies `value`. -EINVAL for an unknown option, or a word that is not among its values. */
int nvvmc_request_set(NvvmcRequest *request, NvvmcOption option, const char *value);

enum {
    NVVMC_RAW = 1 << 0,          /* no preparing, no checks: libNVVM's or ptxas's own answer */
    NVVMC_NO_LIBDEVICE = 1 << 1, /* do not add the toolkit's libdevice */
    NVVMC_VERIFY = 1 << 2,       /* run libNVVM's verifier instead of compiling */
    NVVMC_RELOCATABLE = 1 << 3,  /* keep external symbols, for a later device link */
    NVVMC_SPLIT = 1 << 4,        /* compile and cache kernel by kernel */
    NVVMC_JIT = 1 << 5,          /* make the cubin with the GPU driver */
    NVVMC_HEADER = 1 << 6,       /* with an object, also nvvmc_reply_header() */
    NVVMC_REPORT = 1 << 7,       /* ask for nvvmc_reply_kernel() */
    NVVMC_EXPLAIN = 1 << 8       /* ask for nvvmc_reply_key_part() */
};

/* Turns on the given flags, and leaves the others. -EINVAL for an unknown one. */
int nvvmc_request_enable(NvvmcRequest *request, unsigned flags);

/*
 * Names the file of one tool: "nvvm", "libdevice", "ptxas", "nvlink", "fatbinary", "nvjitlink",
 * "cudart" or "nvdisasm". A shared daemon uses its own file of the same content, or refuses. The
 * other tools then come from NVVMC_TOOLKIT or else the daemon's choice, not from this process's
 * environment.
 */
int nvvmc_request_set_tool(NvvmcRequest *request, const char *tool, const char *path);

/* Runs inside nvvmc_compile() or nvvmc_queue_next(), and must not use that queue. */
typedef void NvvmcProgress(void *context, const char *step, uint64_t done, uint64_t total);
int nvvmc_request_on_progress(NvvmcRequest *request, NvvmcProgress *function, void *context);
/* Likewise, once a step has run for some seconds, and perhaps again. `advice` may be "". */
typedef void NvvmcSlow(void *context, const char *step, const char *advice);
int nvvmc_request_on_slow(NvvmcRequest *request, NvvmcSlow *function, void *context);

/* Blocking calls */

/* Waits for the answer. The request can be used again. */
NvvmcReply *nvvmc_compile(NvvmcClient *client, const NvvmcRequest *request);

typedef enum NvvmcCommand {
    NVVMC_HELLO = 1, /* what the daemon is and offers; also tells whether one can serve */
    NVVMC_STATS = 4,
    NVVMC_CLEAR = 5,
    NVVMC_STOP = 6,
    NVVMC_RELOAD = 7,
    NVVMC_VERIFY_CACHE = 8,
    NVVMC_EXPORT = 9,
    NVVMC_IMPORT = 10,
    NVVMC_DIAGNOSE = 12 /* what is wrong with the daemon's configuration, and the remedies */
} NvvmcCommand;

/*
 * Sends any other request of the protocol, with its metadata as `json` (NULL for none) and its
 * blobs. Read the answer with nvvmc_reply_json() and nvvmc_reply_blob().
 */
NvvmcReply *nvvmc_command(NvvmcClient *client, NvvmcCommand command, const char *json,
                          const struct iovec *blobs, size_t blob_count);

/* Asynchronous calls: a queue keeps many requests in flight on one connection. */

NvvmcQueue *nvvmc_queue_new(NvvmcClient *client);
/* Cancels what is unanswered, and frees the replies that were not taken. */
void nvvmc_queue_free(NvvmcQueue *queue);

/*
 * After success exactly one reply will carry `context`. Keep the request and its inputs unchanged
 * until then. Neither this nor nvvmc_queue_next() with a timeout of 0 waits for the daemon, except
 * while one is being started.
 */
int nvvmc_queue_submit(NvvmcQueue *queue, const NvvmcRequest *request, void *context);
/*
 * The same, but the request leaves only with the queue's next submit, next or cancel. Small ones
 * that were added in a row then share one system call.
 */
int nvvmc_queue_add(NvvmcQueue *queue, const NvvmcRequest *request, void *context);
/*
 * The next reply, in any order. NULL when nothing is unanswered, or after `timeout_ms`: 0 only
 * looks, and -1 waits for as long as it takes.
 */
NvvmcReply *nvvmc_queue_next(NvvmcQueue *queue, int timeout_ms);
/*
 * A descriptor for poll(), epoll or any event loop, or a negative errno. When it is readable, call
 * nvvmc_queue_next(queue, 0) until that returns NULL. It belongs to the queue, and stays the same
 * across reconnections. The child of a fork() must ask again.
 */
int nvvmc_queue_fd(NvvmcQueue *queue);
/*
 * Ends the requests submitted with `context`. Their replies still come: NVVMC_CANCELLED, or the
 * real answer if it was on its way. -ENOENT if none is unanswered.
 */
int nvvmc_queue_cancel(NvvmcQueue *queue, const void *context);

/* Replies. All that these functions return lives as long as the reply. */

void nvvmc_reply_free(NvvmcReply *reply);

NvvmcStatus nvvmc_reply_status(const NvvmcReply *reply);
/* Why it failed, for people. Empty after success. */
const char *nvvmc_reply_message(const NvvmcReply *reply);
/* What nvvmc_queue_submit() was given. */
void *nvvmc_reply_context(const NvvmcReply *reply);

/*
 * These three are never NULL, and are followed by a NUL that `size` does not count. `size` may be
 * NULL. The output is aligned as by malloc(), so it can go straight to cuModuleLoadData().
 */
const void *nvvmc_reply_output(const NvvmcReply *reply, size_t *size);
const char *nvvmc_reply_log(const NvvmcReply *reply, size_t *size);
const char *nvvmc_reply_header(const NvvmcReply *reply, size_t *size);

/* "hit": no job ran for it. "joined": it waited for others' jobs. Else "miss". */
const char *nvvmc_reply_cache(const NvvmcReply *reply);
/* "nvvm" or "llvm", or NULL if no back end ran. */
const char *nvvmc_reply_backend(const NvvmcReply *reply);
/* Why LLVM's back end was taken, or NULL. */
const char *nvvmc_reply_backend_reason(const NvvmcReply *reply);
/* Nonzero if seq_cst read-modify-writes were read as relaxed. */
int nvvmc_reply_relaxed_atomics(const NvvmcReply *reply);
/* After a tool's failure, libNVVM's nvvmResult or ptxas's exit status. Else 0. */
int nvvmc_reply_tool_status(const NvvmcReply *reply);
/* How many parts NVVMC_SPLIT made. */
size_t nvvmc_reply_parts(const NvvmcReply *reply);

/* Later versions may add members at the end of these four, so never allocate one yourself. */

typedef struct NvvmcDiagnostic {
    const char *severity;  /* "error", "warning" or "note" */
    const char *file;      /* an input's name, or a source file from debug info; or NULL */
    uint64_t line, column; /* from 1; 0 if unknown */
    const char *message;
} NvvmcDiagnostic;

typedef struct NvvmcKernel {
    const char *name, *demangled, *arch;
    uint64_t registers;
    uint64_t spill_stores, spill_loads, stack, shared, constant; /* in bytes */
    uint64_t barriers;

    /*
     * Theoretical occupancy, for blocks of the kernel's launch bounds or else of 256 threads, with
     * no dynamic shared memory. `limited_by` is "warps", "blocks", "registers", "shared" or
     * "barriers"; or NULL, with no figures, if the daemon does not know the architecture's limits.
     */
    uint64_t block_size;
    uint64_t warps, max_warps; /* of one multiprocessor */
    uint64_t occupancy;        /* their ratio, in per cent */
    const char *limited_by;

    const char *file; /* where it is defined; NULL without line info */
    uint64_t line;
} NvvmcKernel;

typedef struct NvvmcKeyPart {
    const char *part, *value;
    const char *previous; /* NULL unless the last request of that name had another value */
} NvvmcKeyPart;

/* One tool of one of the daemon's toolkits, from NVVMC_HELLO. */
typedef struct NvvmcTool {
    const char *toolkit, *root, *tool, *path;
    const char *content; /* XXH3-128 of the file, in lower-case hex */
} NvvmcTool;

/* Each returns NULL past the last one. */
const NvvmcDiagnostic *nvvmc_reply_diagnostic(const NvvmcReply *reply, size_t index);
const NvvmcKernel *nvvmc_reply_kernel(const NvvmcReply *reply, size_t index);
const NvvmcKeyPart *nvvmc_reply_key_part(const NvvmcReply *reply, size_t index);
const NvvmcTool *nvvmc_reply_tool(const NvvmcReply *reply, size_t index);

/* The metadata as the daemon sent it: one JSON object. */
const char *nvvmc_reply_json(const NvvmcReply *reply);
/* NULL past the last one. */
const void *nvvmc_reply_blob(const NvvmcReply *reply, size_t index, size_t *size);
/* The socket of the daemon that answered, or NULL if none did. */
const char *nvvmc_reply_socket(const NvvmcReply *reply);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
