#pragma once

/*
 * The drop-in libNVVM. nvvm.c is its interface, nvvm_locate.c finds the library that it stands in
 * for, and nvvm_ask.c has the daemon compile or verify.
 */

#include "client/dropin/dropin.h"

/* The values of libNVVM's nvvmResult that we return ourselves. */
enum {
    NVVM_SUCCESS = 0,
    NVVM_ERROR_OUT_OF_MEMORY = 1,
    NVVM_ERROR_PROGRAM_CREATION_FAILURE = 2,
    NVVM_ERROR_INVALID_INPUT = 4,
    NVVM_ERROR_INVALID_PROGRAM = 5,
    NVVM_ERROR_INVALID_IR = 6,
    NVVM_ERROR_INVALID_OPTION = 7,
    NVVM_ERROR_COMPILATION = 9,
};

typedef struct Module {
    const char *name;
    Bytes data;
    bool lazy;
} Module;

typedef struct Program {
    void *twin; /* the real library's program, which has the same modules */
    Arena arena;
    ARRAY(Module) modules;
    Buffer result, log; /* as libNVVM gives them out: with their NUL, or else empty */
} Program;

/* One call of nvvmCompileProgram() or nvvmVerifyProgram(). */
typedef struct NvvmCall {
    Program *program;
    const char **options;
    int option_count;
    bool verify;
} NvvmCall;

/* The libNVVM that this process would have loaded without the drop-in, or NULL. */
const char *nvvm_locate(Arena *arena);

/* Fills in the program's result and log, and returns an nvvmResult. -1: ask the real library. */
int nvvm_ask(const NvvmCall *call, const char *library);
