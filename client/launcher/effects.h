#pragma once

/*
 * What a compiler's command line comes to, as things that are yet to be done in order. Working them
 * out writes nothing outside the session's folder, so the real compiler can still take over.
 */

#include "client/launcher/environment.h"
#include "client/launcher/session.h"

typedef struct OutputFile {
    const char *path;
    Bytes data;
    BytesList parts; /* the same code in pieces, if it has just been compiled so */
} OutputFile;

typedef struct Effect {
    ARRAY(OutputFile) files;
    Strings stale_files; /* to be removed, as the compiler does after a failure */
    Messages messages;
    int status; /* other than 0, it ends the call */

    /* Or one of the compiler's commands that is not ours to cache, such as the link. */
    const char *shell_command;
    Environment environment;
} Effect;

typedef ARRAY(Effect) Effects;

/* One for each compiler. `words` is its command line. Sets the session's outcome. */
typedef int CompilerDriver(Session *session, Strings words, Effects *effects);
