#pragma once

/*
 * The driver's commands, understood. Those for one source are a unit:
 *
 *   for each architecture: cc1 -> ptxas -> fatbinary, or the packager -> cc1 for the host
 *
 * The packager takes fatbinary's place for -fgpu-rdc. A unit can end early, as with
 * --cuda-device-only, or have only its last command.
 */

#include "client/launcher/clang/rehearsal.h"

typedef enum ClangKind {
    CLANG_DEVICE,
    CLANG_PTXAS,
    CLANG_FATBINARY,
    CLANG_PACKAGER,
    CLANG_HOST,
} ClangKind;

typedef struct ClangCommand {
    ClangKind kind;
    Strings words; /* all that it writes is a temporary file in them */
    Strings inputs;
    const char *output, *depfile; /* temporary files; only cc1 can have the second */
    /* Where the user wants those, or NULL. */
    const char *destination, *depfile_destination;
} ClangCommand;

typedef struct ClangCommands {
    const char *source;
    ARRAY(ClangCommand) list;
} ClangCommands;

typedef struct ClangScript {
    ARRAY(ClangCommands) units;
    Strings link; /* it reads the units' last outputs; or empty */
} ClangScript;

int clang_script_parse(ClangScript *script, Session *session, const Rehearsal *rehearsal);

static inline bool clang_is_cc1(const ClangCommand *command) {
    return command->kind == CLANG_DEVICE || command->kind == CLANG_HOST;
}
