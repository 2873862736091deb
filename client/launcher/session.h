#pragma once

/*
 * What all parts of one launch share: its memory, its connection to the daemon, its temporary
 * folder, and the reason if it has to leave the call to the real compiler.
 *
 * Every function of the launcher that fails has called session_decline(), and has written nothing
 * that the real compiler will not write again.
 */

#include "client/cleanup.h"
#include "protocol/message.h"

typedef struct Session {
    Arena arena; /* never returns NULL */

    /* Set by the caller. */
    bool explain;
    bool terminal;      /* messages will go to one, so they get their colours */
    int failure_status; /* if not 0, the compiler exits with this whichever command fails */
    unsigned jobs;      /* how many commands may run at once; 0: as many as there are idle cores */
    const char *base_folder;
    bool split; /* device code is compiled by parts */
    /*
     * For an editor. No compile's manifest is used, since it knows nothing of an overlay and keeps
     * no parts. Parts are small, the host's side is not preprocessed, and nvcc's check of PTX is
     * left to the caller.
     */
    bool is_preview;
    Priority priority;
    const char *tag; /* its requests supersede those of an earlier session with this one; or NULL */
    int interrupt_fd;                             /* once it is readable, all work ends; or -1 */
    void (*before_work)(struct Session *session); /* called before there is anything to clean up */

    NvvmcClient *client;
    NvvmcQueue *queue;
    ARRAY(NvvmcReply *) replies; /* all, since their bytes are borrowed */
    size_t replies_seen;
    const char *folder;
    bool has_overlay;

    LaunchOutcome outcome;
    const char *reason; /* set once it has declined */
} Session;

/* What a command printed. */
typedef struct Messages {
    Bytes output, errors;
} Messages;

void session_init(Session *session, void (*exhausted)(void));
/* Removes the temporary folder. */
void session_deinit(Session *session);

/* The first reason stands. Always negative. */
_printf_(3, 4) int session_decline(Session *session, LaunchOutcome outcome, const char *format,
                                   ...);
/* Prints a line if --explain is on. */
_printf_(2, 3) void session_explain(Session *session, const char *format, ...);
/* Moves a buffer's bytes into the arena, where a NUL follows them. */
Bytes session_take_buffer(Session *session, Buffer *buffer);

/* The temporary folder, which the first call makes. NULL after declining. */
const char *session_folder(Session *session);
int session_write_file(Session *session, const char *name, Bytes data);
int session_read_file(Session *session, const char *name, Bytes *data);
/* Has the compilers read this text in place of that file. Needs `is_preview`. */
int session_overlay_file(Session *session, const char *path, Bytes text);

/* A record is kept by the daemon for this user alone. `value` is empty if there is none. */
int session_get_record(Session *session, Bytes key, bool remote, Bytes *value);
/* Does not wait, and borrows the bytes. With `remote`, the remote store gets it too. */
void session_put_record(Session *session, Bytes key, Bytes value, bool remote);

/* The next reply to a request of the queue that has a context, or NULL if none has come. */
NvvmcReply *session_next_reply(Session *session);
bool session_is_interrupted(const Session *session);
/* Counts the outcome, and waits until the daemon has all records. */
void session_report(Session *session);
