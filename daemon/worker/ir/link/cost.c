#include "daemon/worker/ir/link/cost.h"

/* Measured with CUDA 13.0, on modules of many kernels that each have one kind of code. */
#define KERNEL_WORK 1200
#define ARITHMETIC_WORK 20
#define ACCESS_WORK 100 /* to memory, or of a call, an intrinsic or a phi */
#define BRANCH_WORK 200
#define INSTRUCTION_READING 10

/* The work of each call, and the reading of libdevice's code. The first match counts. */
static const struct {
    const char *pattern;
    Cost cost;
} declarations[] = {
    {"?(__nv_)@(sin|cos|tan|sincos|[jy][01n]|[lt]gamma)?(f)", {8000, 4000}},
    {"?(__nv_)pow?(f)", {2000, 2000}},
    {"__nv_*", {ACCESS_WORK, 500}},
    {"llvm.@(lifetime.*|assume)", {0}},
    {"llvm.nvvm.@(add|sub|mul|fma|fabs|fmin|fmax).*", {ARITHMETIC_WORK}},
    {"llvm.@(nvvm.|mem)*", {ACCESS_WORK}},
    {"llvm.*", {ARITHMETIC_WORK}},
    {"*", {ACCESS_WORK}},
};

typedef struct CostNode {
    Cost cost;
    uint64_t call_work; /* for each call of it */
    ARRAY(struct CostNode *) callees;
    size_t last_walk;
} CostNode;

static CostNode *node_of(CostModel *model, LLVMValueRef function) {
    MapValue *slot = map_slot(model->arena, &model->functions, function);

    return slot->pointer = slot->pointer ?: arena_new(model->arena, CostNode, 1);
}

static bool is_on_stack(LLVMValueRef pointer) {
    for (int depth = 0; depth < 4; depth++)
        if (LLVMIsAGetElementPtrInst(pointer) || LLVMIsACastInst(pointer))
            pointer = LLVMGetOperand(pointer, 0);
    return LLVMIsAAllocaInst(pointer);
}

static uint64_t work_of(CostModel *model, LLVMValueRef instruction) {
    LLVMValueRef callee;

    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMAlloca:
    case LLVMBitCast:
    case LLVMAddrSpaceCast:
    case LLVMRet:
        return 0;
    case LLVMBr:
        return LLVMIsConditional(instruction) ? BRANCH_WORK : 0;
    case LLVMLoad:
        return is_on_stack(LLVMGetOperand(instruction, 0)) ? 0 : ACCESS_WORK;
    case LLVMStore:
        return is_on_stack(LLVMGetOperand(instruction, 1)) ? 0 : ACCESS_WORK;
    case LLVMPHI:
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
        return ACCESS_WORK;
    case LLVMCall:
        callee = LLVMGetCalledValue(instruction);
        if (LLVMIsAInlineAsm(callee) && !LLVMGetInlineAsmHasSideEffects(callee))
            return ARITHMETIC_WORK;
        return LLVMIsAFunction(callee) ? node_of(model, callee)->call_work : ACCESS_WORK;
    default:
        return ARITHMETIC_WORK;
    }
}

static void weigh_declaration(CostNode *node, const char *name) {
    size_t row = 0;

    while (!matches(declarations[row].pattern, name))
        row++;
    node->call_work = declarations[row].cost.work;
    node->cost.reading = declarations[row].cost.reading;
}

static void weigh_definition(CostModel *model, LLVMValueRef function) {
    Cost *cost = &node_of(model, function)->cost;

    instruction_foreach (instruction, function) {
        cost->work += work_of(model, instruction);
        cost->reading += INSTRUCTION_READING;
    }
    /* ptxas copies a function that is not inlined into each kernel, but libNVVM does not. */
    if (is_kernel(function))
        cost->work += KERNEL_WORK;
    else if (attribute_at(function, LLVMAttributeFunctionIndex, "noinline"))
        cost->reading += cost->work /= 2;
}

static void note_callers(CostModel *model, LLVMValueRef function) {
    CostNode *node = node_of(model, function);

    use_foreach (use, function)
        if (node->cost.reading && LLVMIsAInstruction(LLVMGetUser(use))) {
            CostNode *caller = node_of(model, function_of(LLVMGetUser(use)));

            *array_push(model->arena, &caller->callees) = node;
        }
}

void cost_model_init(CostModel *model, const Unit *unit) {
    *model = (CostModel){.arena = unit->arena};
    function_foreach (function, unit->module)
        if (LLVMIsDeclaration(function))
            weigh_declaration(node_of(model, function), value_name(function));
    function_foreach (function, unit->module) {
        if (!LLVMIsDeclaration(function))
            weigh_definition(model, function);
        note_callers(model, function);
    }
}

void cost_start(CostModel *model) {
    model->walk++;
    model->sum = (Cost){0};
}

static void visit(CostModel *model, CostNode *node) {
    if (node->last_walk != model->walk)
        *array_push(model->arena, &model->pending) = node;
    node->last_walk = model->walk;
}

void cost_add(CostModel *model, const Values *roots) {
    array_foreach (root, roots)
        visit(model, node_of(model, *root));
    while (model->pending.count) {
        const CostNode *node = model->pending.items[--model->pending.count];

        model->sum.work += node->cost.work;
        model->sum.reading += node->cost.reading;
        array_foreach (callee, &node->callees)
            visit(model, *callee);
    }
}
