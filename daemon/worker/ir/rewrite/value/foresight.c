#include "daemon/worker/ir/rewrite/value/foresight.h"

#include "daemon/worker/ir/rewrite/value/parts.h"

#define MAX_CONSTANTS 16
#define MAX_STEPS 1024

bool findings_contain(const Findings *found, Value x) {
    for (unsigned i = 0; i < found->count; i++)
        if (found->items[i] == x)
            return true;
    return false;
}

void findings_add(Findings *found, Value x) {
    if (found->count < MAX_FINDINGS && !findings_contain(found, x))
        found->items[found->count++] = x;
}

static bool is_lifetime_marker(Value instruction) {
    return LLVMIsACallInst(instruction) &&
           startswith(value_name(LLVMGetCalledValue(instruction)), "llvm.lifetime.");
}

static bool take_step(Foresight *search) {
    return is_within(search, search->steps++, MAX_STEPS);
}

bool is_only_accessed(Value address) {
    unsigned count = 0;

    use_foreach (use, address) {
        Value user = LLVMGetUser(use);
        bool is_access = (LLVMIsALoadInst(user) || LLVMIsAStoreInst(user)) &&
                         use == LLVMGetOperandUse(user, address_index(user));

        if (++count > MAX_STEPS || (!is_access && !is_lifetime_marker(user)))
            return false;
    }
    return true;
}

bool is_plain_call(Value call, Value function) {
    return LLVMIsACallInst(call) && LLVMGetCalledValue(call) == function &&
           LLVMGetCalledFunctionType(call) == LLVMGlobalGetValueType(function);
}

static void add_arguments(Foresight *search, Value parameter, Findings *sources) {
    Value function = LLVMGetParamParent(parameter);
    unsigned index = 0;

    while (LLVMGetParam(function, index) != parameter)
        index++;
    use_foreach (use, function) {
        if (!take_step(search))
            return;
        if (is_plain_call(LLVMGetUser(use), function))
            findings_add(sources, LLVMGetOperand(LLVMGetUser(use), index));
        else if (!is_kernel(function))
            search->is_unsure = true; /* a call through a pointer may become a direct one */
    }
}

static void add_results(Foresight *search, Value call, Findings *sources) {
    Value callee = LLVMIsAFunction(LLVMGetCalledValue(call));

    if (!callee || !is_plain_call(call, callee)) {
        search->is_unsure |= !LLVMIsAInlineAsm(LLVMGetCalledValue(call));
        return;
    }
    /* libNVVM inlines these from libdevice. */
    if (matches("__nv_?(u|ll|ull)@(min|max)", value_name(callee)))
        for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
            if (LLVMTypeOf(LLVMGetOperand(call, i)) == LLVMTypeOf(call))
                findings_add(sources, LLVMGetOperand(call, i));
    block_foreach (block, callee) {
        if (!take_step(search))
            return;
        if (LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(block)))
            findings_add(sources, LLVMGetOperand(LLVMGetBasicBlockTerminator(block), 0));
    }
}

void add_sources(Foresight *search, Value x, Findings *sources) {
    if (LLVMIsAArgument(x))
        add_arguments(search, x, sources);
    else if (LLVMIsALoadInst(x) || LLVMIsAExtractValueInst(x) || LLVMIsAExtractElementInst(x) ||
             LLVMIsATruncInst(x) || is_part(x))
        add_contents(search, x, sources);
    else if (LLVMIsACallInst(x))
        add_results(search, x, sources);
    else if (LLVMIsASelectInst(x) || LLVMIsAPHINode(x) || LLVMIsAFreezeInst(x))
        for (int i = !!LLVMIsASelectInst(x); i < LLVMGetNumOperands(x) && take_step(search); i++)
            findings_add(sources, LLVMGetOperand(x, i));
    search->is_unsure |= sources->count == MAX_FINDINGS;
}

Findings terms_of(Unit *unit, Value x) {
    Findings terms = {.count = 1, .items = {x}};
    Foresight search = {unit};

    for (unsigned i = 0; i < terms.count && terms.count < MAX_FINDINGS; i++) {
        Value term = terms.items[i];
        LLVMOpcode opcode = LLVMGetInstructionOpcode(term);
        Findings sources;

        sources.count = 0;
        if (opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMOr || LLVMIsACastInst(term))
            for (int j = 0; j < LLVMGetNumOperands(term); j++)
                findings_add(&sources, LLVMGetOperand(term, j));
        else
            add_sources(&search, term, &sources);
        array_foreach (source, &sources)
            if (!LLVMIsAConstantInt(*source))
                findings_add(&terms, *source);
    }
    terms.is_partial = search.is_unsure || terms.count == MAX_FINDINGS;
    return terms;
}

static void add_constant(Foresight *search, Findings *values, Value constant) {
    if (!LLVMIsAConstantInt(constant) && !LLVMIsAConstantFP(constant))
        return;
    if (width_of(constant) > 1 && width_of(constant) <= 64)
        search->goes_down |= LLVMConstIntGetSExtValue(constant) < 0;
    if (is_within(search, values->count, MAX_CONSTANTS))
        findings_add(values, constant);
}

static bool add_flag(Foresight *search, Findings *values, Value model) {
    add_constant(search, values, number_like(model, 0));
    add_constant(search, values, number_like(model, 1));
    values->is_chosen = true;
    return true;
}

/* The builder folds these, and so emits nothing. */
static bool foresee_arithmetic(Foresight *search, Value x, Findings *values) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(x);
    Findings left = {0}, right = {0};

    search->goes_down |= opcode == LLVMSub;
    if (!foresee(search, LLVMGetOperand(x, 0), &left) ||
        (LLVMIsABinaryOperator(x) && !foresee(search, LLVMGetOperand(x, 1), &right)))
        return false;
    for (unsigned i = 0; i < left.count; i++) {
        if (LLVMIsACastInst(x))
            add_constant(search, values,
                         emit_cast(search->unit, opcode, left.items[i], LLVMTypeOf(x)));
        for (unsigned j = 0; j < right.count; j++)
            add_constant(
                search, values,
                LLVMBuildBinOp(search->unit->builder, opcode, left.items[i], right.items[j], ""));
    }
    values->is_chosen |= left.is_chosen || right.is_chosen;
    return true;
}

/* Each call is inlined by itself, so one that passes what is known is enough for a parameter. */
static bool foresee_sources(Foresight *search, Value x, Findings *values) {
    Findings sources = {0}, found = *values;
    bool is_known = false;

    add_sources(search, x, &sources);
    array_foreach (source, &sources)
        if (foresee(search, *source, &found))
            is_known = true;
        else if (!search->takes_any_way && !LLVMIsAArgument(x))
            return false;
    found.is_chosen |= is_known && sources.count > 1 && !LLVMIsAArgument(x);
    *values = found;
    return is_known;
}

bool foresee(Foresight *search, Value x, Findings *values) {
    bool is_integer = type_is(LLVMTypeOf(x), LLVMIntegerTypeKind);

    if (!is_integer && !type_is(LLVMTypeOf(x), LLVMFloatTypeKind) &&
        !type_is(LLVMTypeOf(x), LLVMDoubleTypeKind))
        return false;
    if (LLVMIsAConstant(x)) {
        add_constant(search, values, x);
        return true;
    }
    if (width_of(x) == 1)
        return add_flag(search, values, x);
    if (search->memory_holds_flags && is_integer && LLVMIsALoadInst(x) &&
        !LLVMIsAAllocaInst(LLVMGetOperand(x, 0)))
        return add_flag(search, values, x);
    for (unsigned i = 0; i < search->depth; i++)
        if (search->path[i] == x) {
            search->has_cycle = true;
            return false;
        }
    if (!is_within(search, search->depth, MAX_DEPTH) || !take_step(search))
        return false;
    search->path[search->depth++] = x;

    bool is_arithmetic = LLVMIsABinaryOperator(x) || LLVMIsACastInst(x);
    bool is_known = is_arithmetic && foresee_arithmetic(search, x, values);

    /* Of two members in one word, only the one that is cut out may be known. */
    if (!is_known && (!is_arithmetic || LLVMIsATruncInst(x)))
        is_known = foresee_sources(search, x, values);
    search->depth--;
    return is_known;
}
