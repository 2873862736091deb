#pragma once

/* Modules as the parser leaves them, and as the linker completes them. */

#include "tests/ptx/device.h"

/* A parameter, an argument or a result: a slot, or bytes of a frame or of a kernel's parameters. */
typedef struct Place {
    bool in_slot;
    uint32_t at, size;
} Place;

typedef ARRAY(Place) Places;

/* Operand 0 of the instruction is the callee's address. */
typedef struct Call {
    Places arguments, results;
} Call;

/* Where variables lie in a region, and nothing else does. */
typedef struct Layout {
    Places variables;
    size_t size, alignment;
    uint8_t *mapped; /* once it is complete */
} Layout;

/* A function of the driver's. It has at most one result. */
typedef uint64_t Builtin(Thread *thread, const uint64_t *arguments);

struct PtxFunction {
    const char *name;
    PtxProgram *program;
    bool is_kernel;
    Places parameters, results;
    Layout frame, kernel_parameters;
    ARRAY(Instruction) code;
    ARRAY(uint64_t) slots; /* as a call finds them: constants and noise */
    uint32_t required_block[3], thread_limit;
    Builtin *builtin;
};

typedef enum Linkage { LINKAGE_INTERNAL, LINKAGE_WEAK, LINKAGE_VISIBLE } Linkage;

/* A function, or a variable that is not on the stack. */
typedef struct Symbol {
    struct Name *name;
    Linkage linkage;
    bool defined;
    Space space; /* SPACE_GENERIC for a function */
    size_t size, alignment;
    ARRAY(uint8_t) initial;
    PtxFunction *function;
    struct Symbol *aliasee;
    uint64_t address;      /* in its space */
    uint64_t host_address; /* for ptx_variable() */
} Symbol;

/* An address that goes into a function's slot, or else into a variable's initial value. */
typedef struct Relocation {
    Symbol *target;
    int64_t addend;
    bool generic;
    PtxFunction *function;
    Symbol *variable;
    size_t at;
    unsigned size, shift;
} Relocation;

struct PtxProgram {
    PtxDevice *device;
    Arena arena;
    ARRAY(Symbol *) symbols;
    ARRAY(Relocation) relocations;
    ARRAY(PtxFunction *) functions; /* by address */
    Layout shared, constant;
    uint8_t *constants;
    size_t dynamic_shared_start;
    bool fuse;
};

#define FUNCTION_STRIDE 16

/* Returns the variable's offset. */
uint32_t layout_add(Arena *arena, Layout *layout, size_t size, size_t alignment);
void layout_finish(Arena *arena, Layout *layout);

/* The driver's function of that name, or NULL. */
PtxFunction *builtin_new(PtxProgram *program, const char *name);
/* Makes an addition of a product that has no rounding modifier round only once. */
void fuse_products(PtxFunction *function);
