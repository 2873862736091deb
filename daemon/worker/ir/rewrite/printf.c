/*
 * A GPU prints with vprintf(format, arguments). Calls of printf become that, and so do the puts and
 * putchar that optimisers make of it. A program that defines one of them keeps its own. The last
 * two are ordinary functions, so they get a body where their address is taken or another object may
 * have them.
 */

#include "daemon/worker/ir/forwarder.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/rewrite/variadic.h"
#include "daemon/worker/ir/supplied.h"
#include "daemon/worker/ir/symbols.h"

/* The driver's limit. It prints the rest of the format as it stands. */
#define MAX_ARGUMENTS 32

typedef struct Printer {
    const char *name;
    const char *format; /* NULL: the first argument */
    LLVMTypeKind first_argument;
} Printer;

static const Printer printers[] = {
    {"printf", NULL, LLVMPointerTypeKind},
    {"puts", "%s\n", LLVMPointerTypeKind},
    {"putchar", "%c", LLVMIntegerTypeKind},
};

static Value declaration_of(Unit *unit, const Printer *printer) {
    Value function = LLVMGetNamedFunction(unit->module, printer->name);

    return function && LLVMIsDeclaration(function) && LLVMGetFirstUse(function) ? function : NULL;
}

static Value format_of(Unit *unit, const Printer *printer) {
    const char *name = arena_printf(unit->arena, "__nvvmd_%s_format", printer->name);
    Value variable = LLVMGetNamedGlobal(unit->module, name);

    if (variable)
        return variable;

    Value text =
        LLVMConstStringInContext2(unit->context, printer->format, strlen(printer->format), false);

    variable = LLVMAddGlobalInAddressSpace(unit->module, LLVMTypeOf(text), name, SPACE_GLOBAL);
    LLVMSetInitializer(variable, text);
    LLVMSetGlobalConstant(variable, true);
    LLVMSetLinkage(variable, LLVMPrivateLinkage);
    return variable;
}

/* C's default promotions, for the front ends that leave them out. */
static VariadicArgument promote(Unit *unit, Value call, unsigned index) {
    Value value = LLVMGetOperand(call, index);
    Type type = LLVMTypeOf(value), pointee = byval_type(call, index);

    if (type_is(type, LLVMPointerTypeKind) && !pointee)
        value = emit_to_space(unit, value, SPACE_GENERIC);
    else if (is_short_float(type) || type_is(type, LLVMFloatTypeKind))
        value = emit_cast(unit, LLVMFPExt, value, LLVMDoubleTypeInContext(unit->context));
    else if (type_is(type, LLVMIntegerTypeKind) && integer_bits(type) < 64)
        value = emit_resize(unit, value, integer_bits(type) <= 32 ? 32 : 64,
                            attribute_at(call, index + 1, "signext"));
    return (VariadicArgument){value, pointee};
}

static int rewrite_call(Unit *unit, const Printer *printer, Value call, Value *buffer) {
    unsigned given = LLVMGetNumArgOperands(call), first = printer->format ? 0 : 1;
    Type result_type = LLVMTypeOf(call);
    VariadicArgument arguments[MAX_ARGUMENTS] = {0};

    if (given == 0 || !type_is(LLVMTypeOf(LLVMGetOperand(call, 0)), printer->first_argument) ||
        !(type_is(result_type, LLVMIntegerTypeKind) || type_is(result_type, LLVMVoidTypeKind)))
        return unit_fail(unit, call, "%s is called with other types than C gives it",
                         printer->name);
    if (given - first > MAX_ARGUMENTS)
        return unit_fail(unit, call,
                         "%s has %u arguments after its format, and a GPU prints %d at most",
                         printer->name, given - first, MAX_ARGUMENTS);

    LLVMPositionBuilderBefore(unit->builder, call);
    for (unsigned i = first; i < given; i++)
        arguments[i - first] = promote(unit, call, i);

    Value format = printer->format ? format_of(unit, printer) : LLVMGetOperand(call, 0);
    Value values = emit_variadic_buffer(unit, buffer, arguments, given - first);

    format = emit_to_space(unit, format, SPACE_GENERIC);

    Value result = emit_call(unit, "vprintf", integer_type(unit, 32), VALUES(format, values));

    if (printer->first_argument == LLVMIntegerTypeKind) /* putchar returns what it wrote */
        result = emit_and(unit, arguments[0].value, number_like(arguments[0].value, UINT8_MAX));
    if (integer_bits(result_type))
        result = emit_resize(unit, result, integer_bits(result_type), true);
    replace_instruction(call, result);
    return 0;
}

static int rewrite_function(Unit *unit, Value function, const Value *declarations) {
    Value buffer = NULL;

    instruction_foreach (instruction, function) {
        Value callee = LLVMIsACallInst(instruction) ? LLVMGetCalledValue(instruction) : NULL;

        for (size_t i = 0; callee && i < ARRAY_SIZE(printers); i++)
            if (callee == declarations[i] &&
                rewrite_call(unit, &printers[i], instruction, &buffer) < 0)
                return -EINVAL;
    }
    return 0;
}

static bool needs_body(Unit *unit, const Printer *printer, Value declaration) {
    return printer->format && !LLVMIsFunctionVarArg(LLVMGlobalGetValueType(declaration)) &&
           (is_library(unit) || is_address_taken(declaration));
}

/* The body starts as a call of the function itself, which is then rewritten like any other. */
static int define(Unit *unit, const Printer *printer, Value declaration) {
    Value call = forward_calls(unit, declaration, declaration);

    if (is_library(unit))
        make_default(unit, declaration);
    else
        LLVMSetLinkage(declaration, LLVMInternalLinkage);
    return rewrite_call(unit, printer, call, &(Value){NULL});
}

int rewrite_printf(Unit *unit) {
    Value declarations[ARRAY_SIZE(printers)];
    bool needed = false;

    for (size_t i = 0; i < ARRAY_SIZE(printers); i++) {
        declarations[i] = declaration_of(unit, &printers[i]);
        needed |= declarations[i] != NULL;
        if (!declarations[i] || !needs_body(unit, &printers[i], declarations[i]))
            continue;
        if (define(unit, &printers[i], declarations[i]) < 0)
            return -EINVAL;
        declarations[i] = NULL;
    }
    if (!needed)
        return 0;

    function_foreach (function, unit->module)
        if (rewrite_function(unit, function, declarations) < 0)
            return -EINVAL;

    for (size_t i = 0; i < ARRAY_SIZE(printers); i++)
        if (declaration_of(unit, &printers[i]))
            return unit_fail(unit, LLVMGetUser(LLVMGetFirstUse(declarations[i])),
                             "the address of %s is taken, but on a GPU it can only be called",
                             printers[i].name);
    return 1;
}
