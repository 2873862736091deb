/*
 * Calls of C's maths library, which optimisers also make up, go to libdevice. It has most of them
 * under the same name after "__nv_".
 */

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/supplied.h"
#include "daemon/worker/ir/symbols.h"

#define MAX_PARAMETERS 3

/*
 * A signature is the result and then the parameters: r is the real type, which is float if the name
 * has an f added; i and l have 32 and 64 bits; p is a pointer, and v is void.
 */
static const struct {
    const char *signature;
    const char *names; /* each between spaces */
} families[] = {
    {"rr", " acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp10 exp2"
           " expm1 fabs floor j0 j1 lgamma log log10 log1p log2 logb nearbyint rint round roundeven"
           " rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc y0 y1 "},
    {"rrr", " atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder "},
    {"rrrr", " fma "},
    {"rri", " ldexp scalbn "},
    {"rir", " jn yn "},
    {"rrp", " frexp modf "},
    {"rrrp", " remquo "},
    {"rp", " nan "},
    {"ir", " ilogb "},
    {"lr", " llrint llround lrint lround "},
    {"vrpp", " sincos sincospi "},
    {"ii", " abs "},
    {"ll", " labs llabs "},
};

static const struct {
    const char *in_c, *in_libdevice;
} synonyms[] = {
    {"roundeven", "rint"},
    {"lrint", "llrint"},
    {"lround", "llround"},
    {"labs", "llabs"},
};

static Type type_for(Unit *unit, char letter, bool single) {
    switch (letter) {
    case 'r':
        return single ? LLVMFloatTypeInContext(unit->context)
                      : LLVMDoubleTypeInContext(unit->context);
    case 'i':
        return integer_type(unit, 32);
    case 'l':
        return integer_type(unit, 64);
    case 'p':
        return pointer_type(unit, SPACE_GENERIC);
    default:
        return LLVMVoidTypeInContext(unit->context);
    }
}

static Type parse_signature(Unit *unit, const char *signature, bool single) {
    Type parameters[MAX_PARAMETERS];
    unsigned count = strlen(signature) - 1;

    for (unsigned i = 0; i < count; i++)
        parameters[i] = type_for(unit, signature[i + 1], single);
    return LLVMFunctionType(type_for(unit, signature[0], single), parameters, count, false);
}

static const char *libdevice_name(Unit *unit, const char *stem, bool single) {
    for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
        if (streq(stem, synonyms[i].in_c))
            stem = synonyms[i].in_libdevice;
    return arena_printf(unit->arena, "__nv_%s%s", stem, single ? "f" : "");
}

static bool redirect(Unit *unit, Value declaration, const char *stem, bool single, bool library) {
    const char *word = arena_printf(unit->arena, " %s ", stem);

    for (size_t i = 0; i < ARRAY_SIZE(families); i++)
        if (strstr(families[i].names, word) && (!single || strchr(families[i].signature, 'r')))
            return supply_function(unit, declaration, libdevice_name(unit, stem, single),
                                   parse_signature(unit, families[i].signature, single), library);
    return false;
}

int rewrite_libm(Unit *unit) {
    bool library = is_library(unit), changed = false;

    function_foreach (function, unit->module) {
        const char *name = value_name(function);
        size_t length = strlen(name);

        if (!LLVMIsDeclaration(function) || !LLVMGetFirstUse(function) || length == 0 ||
            strpbrk(name, " ._"))
            continue;
        changed |= redirect(unit, function, name, false, library) ||
                   (name[length - 1] == 'f' &&
                    redirect(unit, function, arena_copy(unit->arena, BYTES(name, length - 1)), true,
                             library));
    }
    return changed;
}
