#include "daemon/worker/ir/rewrite/memory/escape.h"

#include "daemon/worker/ir/symbols.h"

static void derive(Unit *unit, Trace *trace, Value value) {
    if (set_add(unit->arena, &trace->seen, value))
        *array_push(unit->arena, &trace->derived) = value;
}

static void escape(Unit *unit, Trace *trace, Value place) {
    *array_push(unit->arena, &trace->escapes) = place;
}

static bool is_captured(Value holder, unsigned parameter) {
    LLVMAttributeRef captures = attribute_at(holder, parameter + 1, "captures");

    return !captures || LLVMGetEnumAttributeValue(captures) != 0;
}

/* What has no effect on memory cannot keep an address, and nor do the driver's functions. */
static bool may_keep(Value call, unsigned argument) {
    Value callee = LLVMGetCalledValue(call);

    if (LLVMIsAInlineAsm(callee))
        return LLVMGetInlineAsmHasSideEffects(callee);
    if (!LLVMIsAFunction(callee))
        return is_captured(call, argument);
    return !matches("@(llvm.*|__nv_*|vprintf)", value_name(callee)) && is_captured(call, argument);
}

static void follow_call(Unit *unit, Trace *trace, Value call, Value address) {
    Value callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    bool visible = callee && !LLVMIsDeclaration(callee) &&
                   LLVMGlobalGetValueType(callee) == LLVMGetCalledFunctionType(call);

    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
        if (LLVMGetOperand(call, i) != address)
            continue;
        if (visible) {
            derive(unit, trace, LLVMGetParam(callee, i));
            continue;
        }
        if (may_keep(call, i))
            escape(unit, trace, call);
        if (type_is(LLVMTypeOf(call), LLVMPointerTypeKind) ||
            integer_bits(LLVMTypeOf(call)) == 64 ||
            !type_is(LLVMTypeOf(address), LLVMPointerTypeKind))
            derive(unit, trace, call);
    }
}

static void follow_return(Unit *unit, Trace *trace, Value instruction) {
    Value function = function_of(instruction);

    if (!is_internal(function) || is_address_taken(function))
        escape(unit, trace, instruction);
    use_foreach (use, function)
        if (LLVMIsACallInst(LLVMGetUser(use)))
            derive(unit, trace, LLVMGetUser(use));
}

static void follow_use(Unit *unit, Trace *trace, LLVMUseRef use) {
    Value user = LLVMGetUser(use);

    if (LLVMIsAGlobalValue(user))
        return escape(unit, trace, user);

    switch (LLVMGetInstructionOpcode(user)) {
    case LLVMLoad:
    case LLVMICmp:
        return;
    case LLVMStore:
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
        if (use != LLVMGetOperandUse(user, address_index(user)))
            escape(unit, trace, user);
        return;
    case LLVMCall:
        return follow_call(unit, trace, user, LLVMGetUsedValue(use));
    case LLVMRet:
        return follow_return(unit, trace, user);
    default:
        return derive(unit, trace, user);
    }
}

void trace_address(Unit *unit, Trace *trace, Value address) {
    size_t next = trace->derived.count;

    derive(unit, trace, address);
    for (; next < trace->derived.count; next++)
        use_foreach (use, trace->derived.items[next])
            follow_use(unit, trace, use);
}

Trace trace_variables(Unit *unit) {
    Trace trace = {0};

    function_foreach (function, unit->module)
        instruction_foreach (instruction, function)
            if (LLVMIsAAllocaInst(instruction))
                trace_address(unit, &trace, instruction);
    return trace;
}

static bool writes(LLVMUseRef use) {
    Value user = LLVMGetUser(use);

    if (LLVMIsAStoreInst(user))
        return use == LLVMGetOperandUse(user, 1);
    return LLVMIsAMemIntrinsic(user) && use == LLVMGetOperandUse(user, 0);
}

bool is_written(const Trace *trace) {
    array_foreach (value, &trace->derived)
        use_foreach (use, *value)
            if (writes(use))
                return true;
    return false;
}

void hide_address(Unit *unit, Value pointer) {
    Value bits = emit_bits_of(unit, pointer);

    LLVMReplaceAllUsesWith(pointer,
                           emit_from_bits(unit, emit_opaque(unit, bits), LLVMTypeOf(pointer)));
    LLVMSetOperand(bits, 0, pointer);
}
