#pragma once

/*
 * A build's command, cut down to what the figures need: PTX with lines for one architecture, and a
 * depfile. What the compiler would have told ptxas is kept apart.
 */

#include "client/editor/analysis/database.h"

#define DEVICE_PTX "nvvmc-device.ptx"
#define DEVICE_DEPFILE "nvvmc-device.d"

/* How the PTX is to be assembled. */
typedef struct Assembler {
    Strings options;
    const char *toolkit; /* NULL: the usual one */
    bool relocatable;
} Assembler;

typedef struct ArchChoice {
    const char *wanted; /* whatever the command says; or NULL */
    const char *native; /* the first GPU's, or NULL */
} ArchChoice;

typedef struct DeviceCommand {
    bool is_nvcc;
    Strings words;
    Assembler assembler;
} DeviceCommand;

/* In the command's directory. Returns NULL, or why its compiler cannot be used. */
const char *device_command_make(DeviceCommand *device, const CompileCommand *command,
                                ArchChoice arch, Arena *arena);
/* The words, with the two outputs behind that prefix. */
Strings device_command_words(const DeviceCommand *device, const char *prefix, Arena *arena);
