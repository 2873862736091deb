/*
 * Function bodies. Flags that LLVM 7 lacks (nneg, samesign, nuw on trunc and
 * getelementptr) only promise more about a value, so leaving them out keeps the meaning.
 */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/write/writer.h"

static LLVMValueRef operand(LLVMValueRef instruction, unsigned index) {
    return LLVMGetOperand(instruction, index);
}

void put_result(Writer *w, LLVMValueRef instruction) {
    bool is_void = type_is(LLVMTypeOf(instruction), LLVMVoidTypeKind);

    put(w, is_void ? "  " : "  %v$N = ", instruction);
}

void put_fast_math(Writer *w, LLVMValueRef instruction) {
    static const struct {
        LLVMFastMathFlags flag;
        const char *text;
    } flags[] = {
        {LLVMFastMathAllowReassoc, " reassoc"}, {LLVMFastMathNoNaNs, " nnan"},
        {LLVMFastMathNoInfs, " ninf"},          {LLVMFastMathNoSignedZeros, " nsz"},
        {LLVMFastMathAllowReciprocal, " arcp"}, {LLVMFastMathAllowContract, " contract"},
        {LLVMFastMathApproxFunc, " afn"},
    };

    LLVMTypeKind kind = LLVMGetTypeKind(lane_type(LLVMTypeOf(instruction)));

    if (!LLVMCanValueUseFastMathFlags(instruction) || kind == LLVMStructTypeKind ||
        kind == LLVMArrayTypeKind || kind == LLVMBFloatTypeKind)
        return;

    /* libNVVM would follow the flag rather than its option. */
    LLVMFastMathFlags dropped = has_nvvm_option(w->unit, "-fma=0") ? LLVMFastMathAllowContract : 0;

    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        if (LLVMGetFastMathFlags(instruction) & ~dropped & flags[i].flag)
            put(w, flags[i].text);
}

static void write_binary(Writer *w, LLVMValueRef binary, LLVMOpcode opcode) {
    bool wraps = opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMShl;
    bool divides =
        opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMLShr || opcode == LLVMAShr;

    /* LLVM 7 could not tell that it is a sum, and so not fold it into an address. */
    if (opcode == LLVMOr && LLVMGetIsDisjoint(binary) && width_of(binary) > 1)
        return put(w, "  $V = add nuw nsw $O, $V", binary, operand(binary, 0), operand(binary, 1));
    put(w, "  $V = $s$s$s$s", binary, operator_name(opcode),
        wraps && LLVMGetNUW(binary) ? " nuw" : "", wraps && LLVMGetNSW(binary) ? " nsw" : "",
        divides && LLVMGetExact(binary) ? " exact" : "");
    put_fast_math(w, binary);
    put(w, " $O, $V", operand(binary, 0), operand(binary, 1));
}

static void write_cast(Writer *w, LLVMValueRef cast, LLVMOpcode opcode) {
    put(w, "  $V = $s $O to $T", cast, operator_name(opcode), operand(cast, 0), LLVMTypeOf(cast));
}

static void write_negation(Writer *w, LLVMValueRef negation) {
    LLVMValueRef minus_zero = LLVMConstReal(LLVMTypeOf(negation), -0.0);

    put(w, w->typed ? "  $V = fsub" : "  $V = fneg", negation);
    put_fast_math(w, negation);
    if (w->typed)
        put(w, " $O, $V", minus_zero, operand(negation, 0));
    else
        put(w, " $O", operand(negation, 0));
}

static void write_comparison(Writer *w, LLVMValueRef comparison, LLVMOpcode opcode) {
    static const char *const integer[] = {"eq",  "ne",  "ugt", "uge", "ult",
                                          "ule", "sgt", "sge", "slt", "sle"};
    static const char *const real[] = {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
                                       "uno",   "ueq", "ugt", "uge", "ult", "ule", "une", "true"};

    put(w, opcode == LLVMICmp ? "  $V = icmp" : "  $V = fcmp", comparison);
    put_fast_math(w, comparison);
    put(w, " $s $O, $V",
        opcode == LLVMICmp ? integer[LLVMGetICmpPredicate(comparison) - LLVMIntEQ]
                           : real[LLVMGetFCmpPredicate(comparison)],
        operand(comparison, 0), operand(comparison, 1));
}

/* For an instruction that only lists its operands, and perhaps indices. */
static void write_plain(Writer *w, LLVMValueRef instruction, const char *name) {
    put_result(w, instruction);
    put(w, name);
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(instruction); i++)
        put(w, i ? ", $O" : " $O", operand(instruction, i));
    if (LLVMIsAExtractValueInst(instruction) || LLVMIsAInsertValueInst(instruction))
        for (unsigned i = 0; i < LLVMGetNumIndices(instruction); i++)
            put(w, ", $u", LLVMGetIndices(instruction)[i]);
}

static void write_phi(Writer *w, LLVMValueRef phi) {
    put(w, "  $V = phi $T", phi, LLVMTypeOf(phi));
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
        put(w, i ? ", [$V, $B]" : " [$V, $B]", LLVMGetIncomingValue(phi, i),
            LLVMGetIncomingBlock(phi, i));
}

static void write_branch(Writer *w, LLVMValueRef branch) {
    if (LLVMIsConditional(branch))
        put(w, "  br $O, label $B, label $B", LLVMGetCondition(branch), LLVMGetSuccessor(branch, 0),
            LLVMGetSuccessor(branch, 1));
    else
        put(w, "  br label $B", LLVMGetSuccessor(branch, 0));
}

static void write_switch(Writer *w, LLVMValueRef choice) {
    put(w, "  switch $O, label $B [", operand(choice, 0), LLVMGetSwitchDefaultDest(choice));
    for (unsigned i = 1; i < LLVMGetNumSuccessors(choice); i++)
        put(w, "\n    $O, label $B", LLVMGetSwitchCaseValue(choice, i),
            LLVMGetSuccessor(choice, i));
    put(w, "]");
}

/* Ends the line that defined %pN, a pointer to `pointee`, and starts one that makes it plain. */
static void put_cast_back(Writer *w, LLVMValueRef pointer, LLVMTypeRef pointee) {
    LLVMTypeRef type = LLVMTypeOf(pointer);

    end_instruction(w, pointer);
    put(w, "  $V = bitcast $s %p$N to $T", pointer, pointer_text(w, type, written_type(w, pointee)),
        pointer, type);
}

static void write_alloca(Writer *w, LLVMValueRef alloca) {
    LLVMValueRef count = operand(alloca, 0);
    LLVMTypeRef type = LLVMGetAllocatedType(alloca);

    if (LLVMGetPointerAddressSpace(LLVMTypeOf(alloca)) != SPACE_GENERIC)
        refuse(w, "an alloca outside the generic address space");
    put(w, "  %$s$N = alloca $T, $O, align $u", w->typed ? "p" : "v", alloca, type, count,
        LLVMGetAlignment(alloca));
    if (w->typed)
        put_cast_back(w, alloca, type);
}

static void write_gep(Writer *w, LLVMValueRef gep) {
    const char *element = written_type(w, LLVMGetGEPSourceElementType(gep));
    TypedPointer base = address_of(w, operand(gep, 0), element);
    LLVMTypeRef pointee = indexed_type(gep);
    bool cast = w->typed && !streq(written_type(w, pointee), "i8");

    put(w, "  %$s$N = getelementptr $s$s, $A", cast ? "p" : "v", gep,
        LLVMIsInBounds(gep) ? "inbounds " : "", element, &base);
    for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(gep); i++)
        put(w, ", $O", operand(gep, i));
    if (cast)
        put_cast_back(w, gep, pointee);
}

static const char *volatility(LLVMValueRef access) {
    return LLVMGetVolatile(access) ? "volatile " : "";
}

static void write_access(Writer *w, LLVMValueRef access, bool store) {
    LLVMValueRef value = store ? operand(access, 0) : access;
    const char *type = written_type(w, LLVMTypeOf(value));
    TypedPointer address = address_of(w, operand(access, store), type);

    if (LLVMGetOrdering(access) != LLVMAtomicOrderingNotAtomic)
        refuse(w, "an atomic %s of %s", store ? "store" : "load", type);
    if (store)
        put(w, "  store $s$O", volatility(access), value);
    else
        put(w, "  $V = load $s$s", access, volatility(access), type);
    put(w, ", $A, align $u", &address, LLVMGetAlignment(access));
}

/* libNVVM ignores orderings and scopes, so it gets only the atomics that have none. */
static TypedPointer atomic_address(Writer *w, LLVMValueRef atomic, LLVMAtomicOrdering ordering) {
    static const char *const widths[] = {"i32", "i64", "float", "double", NULL};
    const char *type = written_type(w, LLVMTypeOf(operand(atomic, 1)));

    if (ordering != LLVMAtomicOrderingMonotonic ||
        LLVMGetAtomicSyncScopeID(atomic) != LLVMGetSyncScopeID(w->unit->context, "", 0))
        refuse(w, "an atomic operation with an ordering or a scope");
    if (name_index(widths, type) < 0)
        refuse(w, "an atomic operation on %s", type);
    return address_of(w, operand(atomic, 0), type);
}

static void write_exchange(Writer *w, LLVMValueRef exchange) {
    LLVMAtomicOrdering ordering =
        MAX(LLVMGetCmpXchgSuccessOrdering(exchange), LLVMGetCmpXchgFailureOrdering(exchange));
    TypedPointer address = atomic_address(w, exchange, ordering);

    put(w, "  $V = cmpxchg $s$A, $O, $O monotonic monotonic", exchange, volatility(exchange),
        &address, operand(exchange, 1), operand(exchange, 2));
}

/* The part after llvm.nvvm.atomic.load. of the intrinsic that LLVM read as this atomicrmw. */
static const char *atomic_intrinsic(LLVMAtomicRMWBinOp operation, const char *type) {
    if (operation == LLVMAtomicRMWBinOpFAdd)
        return streq(type, "float") ? "add.f32" : "add.f64";
    if (operation == LLVMAtomicRMWBinOpUIncWrap && streq(type, "i32"))
        return "inc.32";
    if (operation == LLVMAtomicRMWBinOpUDecWrap && streq(type, "i32"))
        return "dec.32";
    return NULL;
}

static void write_modification(Writer *w, LLVMValueRef atomic) {
    static const char *const names[] = {
        [LLVMAtomicRMWBinOpXchg] = "xchg", [LLVMAtomicRMWBinOpAdd] = "add",
        [LLVMAtomicRMWBinOpSub] = "sub",   [LLVMAtomicRMWBinOpAnd] = "and",
        [LLVMAtomicRMWBinOpOr] = "or",     [LLVMAtomicRMWBinOpXor] = "xor",
        [LLVMAtomicRMWBinOpMax] = "max",   [LLVMAtomicRMWBinOpMin] = "min",
        [LLVMAtomicRMWBinOpUMax] = "umax", [LLVMAtomicRMWBinOpUMin] = "umin",
    };
    LLVMAtomicRMWBinOp operation = LLVMGetAtomicRMWBinOp(atomic);
    LLVMValueRef value = operand(atomic, 1);
    LLVMTypeRef pointer = LLVMTypeOf(operand(atomic, 0));
    const char *type = written_type(w, LLVMTypeOf(value));
    const char *intrinsic = atomic_intrinsic(operation, type);
    TypedPointer address = atomic_address(w, atomic, LLVMGetOrdering(atomic));

    if (intrinsic) {
        const char *pointee = *type == 'i' ? type : strchr(intrinsic, '.') + 1;
        const char *callee = text_of(w, "$s @llvm.nvvm.atomic.load.$s.p$u$s", type, intrinsic,
                                     LLVMGetPointerAddressSpace(pointer), w->typed ? pointee : "");

        declare(w, text_of(w, "$s($s, $s)", callee, pointer_text(w, pointer, type), type));
        put(w, "  $V = call $s($A, $O)", atomic, callee, &address, value);
    } else if ((size_t)operation < ARRAY_SIZE(names) && names[operation] && *type == 'i') {
        put(w, "  $V = atomicrmw $s$s $A, $O monotonic", atomic, volatility(atomic),
            names[operation], &address, value);
    } else {
        refuse(w, "this atomicrmw operation on %s", type);
    }
}

static void refuse_instruction(Writer *w, LLVMValueRef instruction) {
    const char *text = unit_take_message(w->unit, LLVMPrintValueToString(instruction));

    text += strspn(text, " ");
    if (!type_is(LLVMTypeOf(instruction), LLVMVoidTypeKind))
        text = strstr(text, " = ") + strlen(" = ");

    LLVMValueRef subject = LLVMGetNumOperands(instruction) && !LLVMIsALoadInst(instruction) &&
                                   !LLVMIsASelectInst(instruction)
                               ? operand(instruction, 0)
                               : instruction;
    LLVMTypeRef type = LLVMIsACastInst(instruction) && is_core_type(w->unit, LLVMTypeOf(subject))
                           ? LLVMTypeOf(instruction)
                           : LLVMTypeOf(subject);

    refuse(w, "the instruction %.*s on %s", (int)strcspn(text, " "), text,
           type_text(w->unit, type));
}

static void put_instruction(Writer *w, LLVMValueRef instruction, LLVMOpcode opcode) {
    switch (opcode) {
    case LLVMRet:
        return write_plain(w, instruction, LLVMGetNumOperands(instruction) ? "ret" : "ret void");
    case LLVMBr:
        return write_branch(w, instruction);
    case LLVMSwitch:
        return write_switch(w, instruction);
    case LLVMUnreachable:
        return write_plain(w, instruction, "unreachable");
    case LLVMFNeg:
        return write_negation(w, instruction);
    case LLVMFreeze:
        return write_plain(w, instruction, "freeze");
    case LLVMICmp:
    case LLVMFCmp:
        return write_comparison(w, instruction, opcode);
    case LLVMPHI:
        return write_phi(w, instruction);
    case LLVMSelect:
        return write_plain(w, instruction, "select");
    case LLVMExtractElement:
        return write_plain(w, instruction, "extractelement");
    case LLVMInsertElement:
        return write_plain(w, instruction, "insertelement");
    case LLVMExtractValue:
        return write_plain(w, instruction, "extractvalue");
    case LLVMInsertValue:
        return write_plain(w, instruction, "insertvalue");
    case LLVMAlloca:
        return write_alloca(w, instruction);
    case LLVMGetElementPtr:
        return write_gep(w, instruction);
    case LLVMLoad:
    case LLVMStore:
        return write_access(w, instruction, opcode == LLVMStore);
    case LLVMAtomicCmpXchg:
        return write_exchange(w, instruction);
    case LLVMAtomicRMW:
        return write_modification(w, instruction);
    default:
        if (LLVMIsACastInst(instruction))
            write_cast(w, instruction, opcode);
        else
            write_binary(w, instruction, opcode);
    }
}

static void write_instruction(Writer *w, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);

    w->place = instruction;
    if (w->has_lines && w->source->full_debug)
        write_debug_records(w, instruction);
    if (!core_has(w->unit, instruction))
        return refuse_instruction(w, instruction);
    if (opcode == LLVMCall)
        return write_call(w, instruction);
    put_instruction(w, instruction, opcode);
    end_instruction(w, instruction);
}

static void number_locals(Writer *w, LLVMValueRef function) {
    size_t count = LLVMCountParams(function);

    w->temporary_count = 0;
    block_foreach (block, function)
        map_slot(&w->arena, &w->locals, block)->number = count++;
    instruction_foreach (instruction, function)
        map_slot(&w->arena, &w->locals, instruction)->number = count++;
}

static void cast_parameters(Writer *w, LLVMValueRef function) {
    for (unsigned i = 0; w->typed && i < LLVMCountParams(function); i++) {
        LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(function, i));

        if (byval_type(function, i))
            put(w, "  %v$u = bitcast $s %p$u to $T\n", i, parameter_text(w, function, i, type), i,
                type);
    }
}

void write_body(Writer *w, LLVMValueRef function) {
    number_locals(w, function);
    block_foreach (block, function) {
        put(w, "b$N:\n", block);
        if (block == LLVMGetEntryBasicBlock(function))
            cast_parameters(w, function);
        chain_foreach (LLVMValueRef, instruction, LLVMGetFirstInstruction(block),
                       LLVMGetNextInstruction)
            write_instruction(w, instruction);
    }
}
