/* Finds an opcode's row, and reads its modifiers. */

#include "tests/ptx/instruction.h"

#include <ctype.h>
#include <stdio.h>

static const Opcode *const tables[] = {
    integer_opcodes,  float_opcodes,   compare_opcodes, convert_opcodes,
    transfer_opcodes, control_opcodes, sync_opcodes,    tensor_opcodes,
};

/* These are in the order of their enumerations. */
static const char *const spaces[] = {"generic", "shared", "const", "param",
                                     "local",   "global", NULL};
static const char *const roundings[] = {"", "rn", "rz", "rm", "rp", "rna", NULL};
static const char *const integral_roundings[] = {"", "rni", "rzi", "rmi", "rpi", NULL};
static const char *const flags[] = {
    "ftz", "sat",   "satfinite", "relu", "approx", "full",           "NaN", "xorsign", "abs",
    "cc",  "clamp", "shiftamt",  "to",   "trans",  "L2::cache_hint", NULL,
};
static const char *const modes[] = {
    "",         "eq",     "ne",         "lt",     "le",        "gt",   "ge",   "lo",
    "ls",       "hi",     "hs",         "equ",    "neu",       "ltu",  "leu",  "gtu",
    "geu",      "num",    "nan",        "and",    "or",        "xor",  "add",  "inc",
    "dec",      "min",    "max",        "cas",    "exch",      "popc", "wide", "l",
    "r",        "f4e",    "b4e",        "rc8",    "ecl",       "ecr",  "rc16", "finite",
    "infinite", "number", "notanumber", "normal", "subnormal", "up",   "down", "bfly",
    "idx",      "all",    "any",        "uni",    "ballot",    "row",  "col",  NULL,
};
_Static_assert(ARRAY_SIZE(modes) == MODE_COUNT + 1, "a name for each mode");

Space space_named(const char *name) {
    for (Space space = SPACE_SHARED; spaces[space]; space++) {
        const char *rest = startswith(name, spaces[space]);

        if (rest && (!*rest || *rest == ':'))
            return space;
    }
    return SPACE_GENERIC;
}

const char *space_name(Space space) {
    return spaces[space];
}

static bool takes(const Opcode *opcode, const char *modifier) {
    size_t length = strlen(modifier);

    for (const char *at = opcode->modifiers; length && (at = strstr(at, modifier)); at += length)
        if ((at == opcode->modifiers || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static bool read_shape(Instruction *in, const char *modifier) {
    uint16_t *sizes[] = {&in->m, &in->n, &in->k};
    char *rest = (char *)modifier;

    for (int i = 0; i < 3 && *rest == "mnk"[i] && isdigit(rest[1]); i++)
        *sizes[i] = strtoul(rest + 1, &rest, 10);
    return in->n && !*rest;
}

/* What a row takes and nothing here names is a hint or an ordering, which changes no result. */
static void apply(Instruction *in, const char *modifier) {
    int mode = name_index(modes, modifier), flag = name_index(flags, modifier);
    int rounding = name_index(roundings, modifier);
    int integral = name_index(integral_roundings, modifier);

    if (mode > 0) {
        *(in->mode ? &in->second_mode : &in->mode) = mode;
    } else if (flag >= 0) {
        in->flags |= 1 << flag;
    } else if (rounding > 0) {
        in->rounding = rounding;
    } else if (integral > 0) {
        in->rounding = integral;
        in->flags |= FLAG_INTEGRAL;
    } else if (strchr("vx", modifier[0]) && isdigit(modifier[1])) {
        in->vector = modifier[1] - '0';
    } else if (!in->space) {
        in->space = space_named(modifier);
    }
}

static bool decode_as(Instruction *in, const Opcode *opcode, const char *text) {
    const char *rest = startswith(text, opcode->name);
    unsigned type_count = 0;
    char modifier[64];

    if (!rest)
        return false;
    *in = (Instruction){.run = opcode->run, .opcode = opcode, .text = text, .vector = 1};
    while (*rest == '.') {
        int length = strcspn(++rest, ".");

        snprintf(modifier, sizeof modifier, "%.*s", length, rest);
        rest += length;
        if (modifier[0] == 'm' && read_shape(in, modifier) && takes(opcode, "SHAPE"))
            continue;
        if (!takes(opcode, modifier))
            return false;

        Type type = type_named(modifier);
        if (!type)
            apply(in, modifier);
        else if (type_count++ < opcode->type_count)
            *(type_count == 1 ? &in->type : &in->more_types[type_count - 2]) = type;
    }
    return !*rest && type_count == opcode->type_count;
}

bool instruction_decode(Instruction *in, const char *text) {
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const Opcode *opcode = tables[i]; opcode->name; opcode++)
            if (opcode->name[0] == text[0] && decode_as(in, opcode, text))
                return true;
    return false;
}
