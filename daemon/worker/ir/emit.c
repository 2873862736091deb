#include "daemon/worker/ir/emit.h"

#include <ctype.h>
#include <llvm-c/Comdat.h>

#define HELPER_PREFIX "__nvvmd_"

unsigned member_count(Type aggregate) {
    return type_is(aggregate, LLVMStructTypeKind) ? LLVMCountStructElementTypes(aggregate)
                                                  : LLVMGetArrayLength2(aggregate);
}

Type member_type(Type aggregate, unsigned index) {
    return type_is(aggregate, LLVMStructTypeKind) ? LLVMStructGetTypeAtIndex(aggregate, index)
                                                  : LLVMGetElementType(aggregate);
}

Value number(Type type, int64_t value) {
    unsigned bits = integer_bits(type);

    return bits < 64 ? LLVMConstInt(type, (uint64_t)value & ((UINT64_C(1) << bits) - 1), false)
                     : LLVMConstInt(type, value, true);
}

static Value compose_constant(Type type, Value *parts, unsigned count) {
    if (type_is(type, LLVMVectorTypeKind))
        return LLVMConstVector(parts, count);
    if (type_is(type, LLVMArrayTypeKind))
        return LLVMConstArray2(LLVMGetElementType(type), parts, count);
    return LLVMConstNamedStruct(type, parts, count);
}

Value emit_compose(Unit *unit, Type type, Value *parts) {
    bool is_vector = type_is(type, LLVMVectorTypeKind);
    unsigned count = is_vector ? LLVMGetVectorSize(type) : member_count(type), constants = 0;
    Value whole = LLVMGetUndef(type);

    while (constants < count && LLVMIsConstant(parts[constants]))
        constants++;
    if (constants == count)
        return compose_constant(type, parts, count);
    for (unsigned i = 0; i < count; i++)
        whole = is_vector
                    ? LLVMBuildInsertElement(unit->builder, whole, parts[i], number32(unit, i), "")
                    : LLVMBuildInsertValue(unit->builder, whole, parts[i], i, "");
    return whole;
}

/* Vectors go lane by lane: that folds for constants, and works for lanes of any width. */
Value emit_bits_of(Unit *unit, Value x) {
    Type type = LLVMTypeOf(x), bits = integer_type(unit, type_bits(unit, type));

    if (!type_is(type, LLVMVectorTypeKind))
        return emit_cast(unit, type_is(type, LLVMPointerTypeKind) ? LLVMPtrToInt : LLVMBitCast, x,
                         bits);

    Value whole = number(bits, 0);

    for (unsigned i = 0; i < LLVMGetVectorSize(type); i++) {
        Value lane = emit_bits_of(unit, emit_lane(unit, x, i));

        lane = emit_resize(unit, lane, integer_bits(bits), false);
        whole = emit_or(unit, whole, emit_shl_by(unit, lane, i * type_bits(unit, lane_type(type))));
    }
    return whole;
}

Value emit_from_bits(Unit *unit, Value bits, Type type) {
    bits = emit_resize(unit, bits, type_bits(unit, type), false);
    if (!type_is(type, LLVMVectorTypeKind))
        return emit_cast(unit, type_is(type, LLVMPointerTypeKind) ? LLVMIntToPtr : LLVMBitCast,
                         bits, type);

    Value *lanes = arena_new(unit->arena, Value, LLVMGetVectorSize(type));
    Type lane = lane_type(type);

    for (unsigned i = 0; i < LLVMGetVectorSize(type); i++)
        lanes[i] = emit_from_bits(unit, emit_lshr_by(unit, bits, i * type_bits(unit, lane)), lane);
    return emit_compose(unit, type, lanes);
}

Value emit_align_down(Unit *unit, Value pointer, unsigned alignment) {
    Value address = emit_bits_of(unit, pointer);
    Value excess = emit_and(unit, address, number_like(address, alignment - 1));

    return emit_offset(unit, pointer, emit_negate(unit, excess));
}

Value emit_load(Unit *unit, Type type, Value pointer, unsigned alignment) {
    Value load = LLVMBuildLoad2(unit->builder, type, pointer, "");

    LLVMSetAlignment(load, alignment);
    return load;
}

Value emit_store(Unit *unit, Value x, Value pointer, unsigned alignment) {
    Value store = LLVMBuildStore(unit->builder, x, pointer);

    LLVMSetAlignment(store, alignment);
    return store;
}

static Value current_function(const Unit *unit) {
    return LLVMGetBasicBlockParent(LLVMGetInsertBlock(unit->builder));
}

void position_at_start(Unit *unit, Value function) {
    Value first = first_instruction(function);

    while (LLVMIsAAllocaInst(first))
        first = LLVMGetNextInstruction(first);
    LLVMPositionBuilderBefore(unit->builder, first);
}

Value emit_variable(Unit *unit, Type type) {
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(unit->context);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(current_function(unit));

    LLVMPositionBuilder(builder, entry, LLVMGetFirstInstruction(entry));
    LLVMSetCurrentDebugLocation2(builder, NULL);

    Value variable = LLVMBuildAlloca(builder, type, "");

    LLVMDisposeBuilder(builder);
    return variable;
}

static Type signature_for(Unit *unit, Type result, Value *arguments, unsigned count) {
    Type *parameters = arena_new(unit->arena, Type, count);

    for (unsigned i = 0; i < count; i++)
        parameters[i] = LLVMTypeOf(arguments[i]);
    return LLVMFunctionType(result, parameters, count, false);
}

static Value declare(Unit *unit, const char *name, Type signature) {
    return LLVMGetNamedFunction(unit->module, name)
               ?: LLVMAddFunction(unit->module, name, signature);
}

Value emit_call(Unit *unit, const char *name, Type result, Value *arguments, unsigned count) {
    Type signature = signature_for(unit, result, arguments, count);

    return LLVMBuildCall2(unit->builder, signature, declare(unit, name, signature), arguments,
                          count, "");
}

Value emit_intrinsic(Unit *unit, const char *name, Value *arguments, unsigned count) {
    const char *full_name = arena_printf(unit->arena, "llvm.%s", name);
    Type overload = LLVMTypeOf(arguments[0]);
    Value function = LLVMGetIntrinsicDeclaration(
        unit->module, LLVMLookupIntrinsicID(full_name, strlen(full_name)), &overload, 1);

    return LLVMBuildCall2(unit->builder, LLVMGlobalGetValueType(function), function, arguments,
                          count, "");
}

LLVMAttributeRef new_attribute(const Unit *unit, const char *name) {
    return LLVMCreateEnumAttribute(unit->context,
                                   LLVMGetEnumAttributeKindForName(name, strlen(name)), 0);
}

static char register_class(const Unit *unit, Type type) {
    if (type_is(type, LLVMFloatTypeKind))
        return 'f';
    if (type_is(type, LLVMDoubleTypeKind))
        return 'd';
    return type_bits(unit, type) == 1 ? 'b' : "hrl"[type_bits(unit, type) / 32];
}

Value emit_ptx(Unit *unit, PtxEffect effect, const char *text, Type result, Value *arguments,
               unsigned count) {
    _cleanup_(buffer_deinit) Buffer constraints = {0};

    if (type_is(result, LLVMStructTypeKind))
        for (unsigned i = 0; i < member_count(result); i++)
            buffer_printf(&constraints, ",=%c", register_class(unit, member_type(result, i)));
    else if (!type_is(result, LLVMVoidTypeKind))
        buffer_printf(&constraints, ",=%c", register_class(unit, result));
    for (unsigned i = 0; i < count; i++)
        buffer_printf(&constraints, ",%c", register_class(unit, LLVMTypeOf(arguments[i])));
    buffer_add_string(&constraints, effect != PTX_PURE ? ",~{memory}" : "");
    if (constraints.failed)
        unit->arena->exhausted();

    Type signature = signature_for(unit, result, arguments, count);
    Value code = LLVMGetInlineAsm(signature, text, strlen(text), buffer_string(&constraints) + 1,
                                  constraints.size - 1, effect != PTX_PURE, false,
                                  LLVMInlineAsmDialectATT, false);
    Value call = LLVMBuildCall2(unit->builder, signature, code, arguments, count, "");

    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, new_attribute(unit, "nounwind"));
    if (effect == PTX_CONVERGENT)
        LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                                 new_attribute(unit, "convergent"));
    if (effect == PTX_PURE) { /* a `memory` attribute of zero is memory(none) */
        LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, new_attribute(unit, "memory"));
        LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                                 new_attribute(unit, "willreturn"));
    }
    return call;
}

Value emit_opaque(Unit *unit, Value word) {
    const char *text = arena_printf(unit->arena, "mov.b%u $0, $1;", width_of(word));

    return emit_ptx(unit, PTX_PURE, text, LLVMTypeOf(word), VALUES(word));
}

Value emit_hidden(Unit *unit, Value x) {
    Value bits = emit_bits_of(unit, x);

    bits = emit_resize(unit, bits, MAX(width_of(bits), 16), false);
    return emit_from_bits(unit, emit_opaque(unit, bits), LLVMTypeOf(x));
}

void emit_return(Unit *unit, Value result) {
    if (result)
        LLVMBuildRet(unit->builder, result);
    else
        LLVMBuildRetVoid(unit->builder);
}

static void define_helper(Unit *unit, Value helper, HelperBody *body, const void *context) {
    Value *parameters = arena_new(unit->arena, Value, LLVMCountParams(helper));
    LLVMBuilderRef callers = TAKE(unit->builder, LLVMCreateBuilderInContext(unit->context));

    LLVMSetLinkage(helper, LLVMInternalLinkage);
    LLVMAddAttributeAtIndex(helper, LLVMAttributeFunctionIndex,
                            new_attribute(unit, "alwaysinline"));
    LLVMAddAttributeAtIndex(helper, LLVMAttributeFunctionIndex, new_attribute(unit, "nounwind"));
    LLVMGetParams(helper, parameters);
    LLVMPositionBuilderAtEnd(unit->builder,
                             LLVMAppendBasicBlockInContext(unit->context, helper, ""));
    emit_return(unit, body(unit, parameters, context));
    LLVMDisposeBuilder(unit->builder);
    unit->builder = callers;
}

Value emit_helper_call(Unit *unit, const char *name, HelperBody *body, const void *context,
                       Type result, Value *arguments, unsigned count) {
    char *symbol = arena_printf(unit->arena, HELPER_PREFIX "%s", name);

    for (char *c = symbol; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';

    Value call = emit_call(unit, symbol, result, arguments, count);

    if (LLVMIsDeclaration(LLVMGetCalledValue(call)))
        define_helper(unit, LLVMGetCalledValue(call), body, context);
    return call;
}

LLVMBasicBlockRef emit_block(Unit *unit) {
    return LLVMAppendBasicBlockInContext(unit->context, current_function(unit), "");
}

Value loop_variable(Unit *unit, Loop *loop, Value initial) {
    if (!loop->body) {
        *loop = (Loop){LLVMGetInsertBlock(unit->builder), emit_block(unit)};
        LLVMBuildBr(unit->builder, loop->body);
        LLVMPositionBuilderAtEnd(unit->builder, loop->body);
    }

    Value variable = LLVMBuildPhi(unit->builder, LLVMTypeOf(initial), "");

    LLVMAddIncoming(variable, &initial, &loop->before, 1);
    return variable;
}

void loop_update(Loop *loop, Value variable, Value next) {
    LLVMAddIncoming(variable, &next, &loop->body, 1);
}

void loop_until(Unit *unit, Loop *loop, Value done) {
    LLVMBasicBlockRef after = emit_block(unit);

    LLVMBuildCondBr(unit->builder, done, after, loop->body);
    LLVMPositionBuilderAtEnd(unit->builder, after);
}

void replace_instruction(Value instruction, Value replacement) {
    /* In unreachable code, an instruction can be its own operand, and so its own replacement. */
    if (replacement == instruction)
        replacement = LLVMGetUndef(LLVMTypeOf(instruction));
    if (!type_is(LLVMTypeOf(instruction), LLVMVoidTypeKind))
        LLVMReplaceAllUsesWith(instruction, replacement);
    LLVMInstructionEraseFromParent(instruction);
}

void succeed_global(Unit *unit, Value old, Value new) {
    const char *name = arena_strdup(unit->arena, value_name(old));
    size_t count;
    LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(old, &count);

    for (size_t i = 0; i < count; i++)
        LLVMGlobalAddMetadata(new, LLVMValueMetadataEntriesGetKind(entries, i),
                              LLVMValueMetadataEntriesGetMetadata(entries, i));
    LLVMDisposeValueMetadataEntries(entries);

    LLVMSetValueName2(old, "", 0);
    LLVMSetValueName2(new, name, strlen(name));
    LLVMSetLinkage(new, LLVMGetLinkage(old));
    LLVMSetVisibility(new, LLVMGetVisibility(old));
    LLVMSetUnnamedAddress(new, LLVMGetUnnamedAddress(old));
    LLVMSetAlignment(new, LLVMGetAlignment(old));
    LLVMSetSection(new, LLVMGetSection(old) ?: "");
    LLVMSetComdat(new, LLVMGetComdat(old));
    LLVMReplaceAllUsesWith(old, new);
}
