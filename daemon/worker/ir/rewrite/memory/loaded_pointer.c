/*
 * libNVVM takes a pointer that a kernel loads for one into global memory, unless it sees the kernel
 * store another kind of pointer, as a pointer. It overlooks those that are copied as integers or
 * bytes, and those that were there before. Inline PTX that may write memory ends the assumption. It
 * goes into each kernel that loads pointers and in which such an address may have reached memory.
 *
 * LLVM's back end assumes the same only of what a kernel loads from a `byval` parameter, even one
 * that it has written to. There, the kernel works on a copy.
 */

#include "daemon/worker/ir/flow.h"
#include "daemon/worker/ir/rewrite/memory/escape.h"
#include "daemon/worker/ir/rewrite/memory/parameter.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

typedef struct Survey {
    Trace transient; /* shared and local addresses, which mean nothing after their kernel */
    Trace lasting;   /* constant ones */
    Graph calls;
    Map loading, leaking; /* functions, with their callers */
} Survey;

static bool is_generic_pointer(Type type) {
    return type_is(lane_type(type), LLVMPointerTypeKind) &&
           LLVMGetPointerAddressSpace(lane_type(type)) == SPACE_GENERIC;
}

static void trace_cast(Unit *unit, Survey *survey, Value cast) {
    unsigned space = LLVMGetPointerAddressSpace(lane_type(LLVMTypeOf(LLVMGetOperand(cast, 0))));

    if (space != SPACE_GENERIC && space != SPACE_GLOBAL)
        trace_address(unit, space == SPACE_CONSTANT ? &survey->lasting : &survey->transient, cast);
}

static void trace_constant_casts(Unit *unit, Survey *survey, Value pointer) {
    use_foreach (use, pointer) {
        Value user = LLVMIsAConstantExpr(LLVMGetUser(use));

        if (user && LLVMGetConstOpcode(user) == LLVMAddrSpaceCast)
            trace_cast(unit, survey, user);
        else if (user)
            trace_constant_casts(unit, survey, user);
    }
}

static bool may_load_pointer(const Unit *unit, Value instruction) {
    if (LLVMIsACallInst(instruction)) /* the linker may inline another module's function */
        return unit->job->spec.lto && !LLVMIsAIntrinsicInst(instruction) &&
               !LLVMIsAInlineAsm(LLVMGetCalledValue(instruction));
    return (LLVMIsALoadInst(instruction) || LLVMIsAIntToPtrInst(instruction)) &&
           is_generic_pointer(LLVMTypeOf(instruction));
}

static void survey_function(Unit *unit, Survey *survey, Value function) {
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        if (byval_type(function, i))
            trace_address(unit, &survey->transient, LLVMGetParam(function, i));
    instruction_foreach (instruction, function) {
        LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);

        if (opcode == LLVMAlloca)
            trace_address(unit, &survey->transient, instruction);
        else if (opcode == LLVMAddrSpaceCast)
            trace_cast(unit, survey, instruction);
        else if (may_load_pointer(unit, instruction))
            graph_reach(&survey->calls, function, BACKWARD, &survey->loading);
    }
}

static Values kernels_at_risk(Unit *unit) {
    Survey survey = {.calls = call_graph(unit)};
    Values kernels = {0};

    variable_foreach (variable, unit->module)
        trace_constant_casts(unit, &survey, variable);
    function_foreach (function, unit->module)
        survey_function(unit, &survey, function);
    array_foreach (place, &survey.transient.escapes)
        if (LLVMIsAInstruction(*place))
            graph_reach(&survey.calls, function_of(*place), BACKWARD, &survey.leaking);
    function_foreach (function, unit->module)
        if (is_kernel(function) && set_has(&survey.loading, function) &&
            (survey.lasting.escapes.count || set_has(&survey.leaking, function)))
            *array_push(unit->arena, &kernels) = function;
    return kernels;
}

static bool is_writable_copy(Value kernel, unsigned parameter) {
    return byval_type(kernel, parameter) && !attribute_at(kernel, parameter + 1, "readonly") &&
           !is_grid_constant(kernel, parameter);
}

static void end_assumption(Unit *unit, Value kernel) {
    position_at_start(unit, kernel);
    if (unit->backend == BACKEND_NVVM)
        emit_ptx(unit, PTX_ORDERED, "", LLVMVoidTypeInContext(unit->context), NULL, 0);
    for (unsigned i = 0; unit->backend == BACKEND_LLVM && i < LLVMCountParams(kernel); i++)
        if (is_writable_copy(kernel, i))
            copy_parameter(unit, kernel, i);
}

int rewrite_loaded_pointers(Unit *unit) {
    if (!kernels_at_risk(unit).count)
        return 0;

    /* Unoptimised code keeps every pointer in memory, so look again at a copy that does not. */
    LLVMModuleRef module = TAKE(unit->module, LLVMCloneModule(unit->module));
    int r = unit_run_passes(unit, "sroa");
    Values kernels = kernels_at_risk(unit);
    LLVMModuleRef copy = TAKE(unit->module, module);

    array_foreach (kernel, &kernels)
        end_assumption(unit, LLVMGetNamedFunction(module, value_name(*kernel)));
    LLVMDisposeModule(copy);
    return r < 0 ? r : kernels.count > 0;
}
