/*
 * Finds the memory that a generic pointer points into. A back end does that for its own
 * instructions, but it cannot look inside inline PTX.
 */

#include "daemon/worker/ir/rewrite/atomic/atomic.h"

/* Keeps the search linear in the size of the module. */
#define MAX_SOURCES 64

typedef struct Search {
    Value sources[MAX_SOURCES];
    unsigned count;
    unsigned space; /* of the objects found so far; generic before the first */
} Search;

/* These return false once the pointer's space cannot be known. */

static bool follow(Search *search, Value source) {
    for (unsigned i = 0; i < search->count; i++)
        if (search->sources[i] == source)
            return true;
    if (search->count == MAX_SOURCES)
        return false;
    search->sources[search->count++] = source;
    return true;
}

static bool found(Search *search, unsigned space) {
    unsigned before = TAKE(search->space, space);

    return before == SPACE_GENERIC || before == space;
}

static bool follow_parameter(Search *search, Value parameter) {
    Value function = LLVMGetParamParent(parameter);
    unsigned index = 0, calls = 0;

    while (LLVMGetParam(function, index) != parameter)
        index++;
    if (byval_type(function, index))
        return found(search, SPACE_LOCAL);
    if (is_kernel(function))
        return found(search, SPACE_GLOBAL);
    if (!is_internal(function))
        return false;

    use_foreach (use, function) {
        Value call = LLVMIsACallInst(LLVMGetUser(use));

        if (!call || ++calls > MAX_SOURCES ||
            use != LLVMGetOperandUse(call, LLVMGetNumOperands(call) - 1) ||
            LLVMGetCalledFunctionType(call) != LLVMGlobalGetValueType(function) ||
            !follow(search, LLVMGetOperand(call, index)))
            return false;
    }
    return true;
}

static bool follow_operands(Search *search, Value pointer, int first) {
    for (int i = first; i < LLVMGetNumOperands(pointer); i++)
        if (!follow(search, LLVMGetOperand(pointer, i)))
            return false;
    return true;
}

static bool examine(Search *search, Value pointer) {
    if (space_of(pointer) != SPACE_GENERIC)
        return found(search, space_of(pointer));
    if (LLVMIsAGlobalVariable(pointer))
        return found(search, SPACE_GLOBAL);
    if (LLVMIsAArgument(pointer))
        return follow_parameter(search, pointer);

    switch (LLVMIsAConstantExpr(pointer) ? LLVMGetConstOpcode(pointer)
                                         : LLVMGetInstructionOpcode(pointer)) {
    case LLVMAlloca:
        return found(search, SPACE_LOCAL);
    case LLVMGetElementPtr:
    case LLVMBitCast:
    case LLVMAddrSpaceCast:
    case LLVMFreeze:
        return type_is(LLVMTypeOf(LLVMGetOperand(pointer, 0)), LLVMPointerTypeKind) &&
               follow(search, LLVMGetOperand(pointer, 0));
    case LLVMPHI:
        return follow_operands(search, pointer, 0);
    case LLVMSelect:
        return follow_operands(search, pointer, 1);
    default:
        return false;
    }
}

unsigned infer_space(Value pointer) {
    Search search = {.sources = {pointer}, .count = 1};

    for (unsigned i = 0; i < search.count; i++)
        if (!examine(&search, search.sources[i]))
            return SPACE_GENERIC;
    return search.space;
}
