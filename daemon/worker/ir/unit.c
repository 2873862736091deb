#include "daemon/worker/ir/unit.h"

#include <llvm-c/Transforms/PassBuilder.h>

/* Without a handler, LLVM prints its errors and exits. */
static void on_llvm_diagnostic(LLVMDiagnosticInfoRef info, void *context) {
    Unit *unit = context;
    const char *text = unit_take_message(unit, LLVMGetDiagInfoDescription(info));

    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !unit->llvm_error)
        unit->llvm_error = text;
}

void unit_init(Unit *unit, Job *job) {
    *unit = (Unit){.job = job, .arena = &job->arena, .context = LLVMContextCreate()};
    unit->builder = LLVMCreateBuilderInContext(unit->context);
    LLVMContextSetDiagnosticHandler(unit->context, on_llvm_diagnostic, unit);
}

void unit_deinit(Unit *unit) {
    if (!unit->context)
        return;
    LLVMDisposeBuilder(unit->builder);
    LLVMContextDispose(unit->context);
    *unit = (Unit){0};
}

/* Keeps it from counting as a leak. */
static LLVMContextRef abandoned __attribute__((used));

void unit_abandon(Unit *unit) {
    LLVMDisposeBuilder(TAKE_PTR(unit->builder));
    abandoned = TAKE_PTR(unit->context);
    unit->job->result.retire = true;
}

const char *unit_take_message(Unit *unit, char *message) {
    const char *copy = arena_strdup(unit->arena, message ?: "");

    LLVMDisposeMessage(message);
    return copy;
}

int unit_run_passes(Unit *unit, const char *pipeline) {
    return unit_run_passes_for(unit, NULL, pipeline);
}

int unit_run_passes_for(Unit *unit, LLVMTargetMachineRef machine, const char *pipeline) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(unit->module, pipeline, machine, options);

    LLVMDisposePassBuilderOptions(options);
    if (!error)
        return 0;

    char *message = LLVMGetErrorMessage(error);
    int r = job_fail(unit->job, STATUS_INTERNAL, "LLVM cannot run '%s': %s", pipeline, message);

    LLVMDisposeErrorMessage(message);
    return r;
}

static Diagnostic place_of(Unit *unit, LLVMValueRef where, Severity severity) {
    Diagnostic place = {.severity = severity};
    bool instruction = where && LLVMIsAInstruction(where);

    if (!instruction && !(where && (LLVMIsAFunction(where) || LLVMIsAGlobalVariable(where))))
        return place;
    if (LLVMGetDebugLocLine(where) == 0)
        return instruction ? place_of(unit, function_of(where), severity) : place;

    unsigned length = 0;
    const char *file = LLVMGetDebugLocFilename(where, &length);

    place.file = length ? arena_copy(unit->arena, BYTES(file, length)) : NULL;
    place.line = LLVMGetDebugLocLine(where);
    place.column = instruction ? LLVMGetDebugLocColumn(where) : 0;
    return place;
}

static const char *diagnose(Unit *unit, LLVMValueRef where, Severity severity, const char *text) {
    if (where && LLVMIsAInstruction(where))
        text = arena_printf(unit->arena, "in %s: %s",
                            job_demangle(unit->job, value_name(function_of(where))), text);
    job_diagnose(unit->job, place_of(unit, where, severity), "%s", text);
    return text;
}

int unit_fail(Unit *unit, LLVMValueRef where, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    const char *text = arena_vprintf(unit->arena, format, arguments);
    va_end(arguments);
    text = diagnose(unit, where, SEVERITY_ERROR, text);
    return job_fail(unit->job, STATUS_COMPILE_ERROR, "%s", text);
}

void unit_warn(Unit *unit, LLVMValueRef where, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    diagnose(unit, where, SEVERITY_WARNING, arena_vprintf(unit->arena, format, arguments));
    va_end(arguments);
}

static Values new_values(Arena *arena, size_t count) {
    return (Values){arena_new(arena, LLVMValueRef, count + 1), count, count + 1};
}

Values node_operands(Arena *arena, LLVMValueRef node) {
    Values operands = new_values(arena, LLVMGetMDNodeNumOperands(node));

    LLVMGetMDNodeOperands(node, operands.items);
    return operands;
}

Values named_nodes(Arena *arena, LLVMModuleRef module, const char *name) {
    Values nodes = new_values(arena, LLVMGetNamedMetadataNumOperands(module, name));

    LLVMGetNamedMetadataOperands(module, name, nodes.items);
    return nodes;
}

Bytes metadata_string(LLVMValueRef operand) {
    unsigned size = 0;
    const char *text = operand ? LLVMGetMDString(operand, &size) : NULL;

    return BYTES(text, size);
}

LLVMAttributeRef attribute_at(LLVMValueRef holder, LLVMAttributeIndex index, const char *name) {
    if (LLVMIsAFunction(holder))
        return LLVMGetEnumAttributeAtIndex(holder, index, attribute_kind(name));
    /* Most calls have none, and looking up the name is what costs. */
    return LLVMGetCallSiteAttributeCount(holder, index)
               ? LLVMGetCallSiteEnumAttribute(holder, index, attribute_kind(name))
               : NULL;
}

void add_attribute(LLVMValueRef holder, LLVMAttributeIndex index, LLVMAttributeRef attribute) {
    (LLVMIsAFunction(holder) ? LLVMAddAttributeAtIndex : LLVMAddCallSiteAttribute)(holder, index,
                                                                                   attribute);
}

void remove_attribute(LLVMValueRef holder, LLVMAttributeIndex index, const char *name) {
    (LLVMIsAFunction(holder) ? LLVMRemoveEnumAttributeAtIndex : LLVMRemoveCallSiteEnumAttribute)(
        holder, index, attribute_kind(name));
}

Attributes attributes_of(Arena *arena, LLVMValueRef holder, LLVMAttributeIndex index) {
    bool function = LLVMIsAFunction(holder);
    size_t count =
        (function ? LLVMGetAttributeCountAtIndex : LLVMGetCallSiteAttributeCount)(holder, index);
    Attributes attributes = {count ? arena_new(arena, LLVMAttributeRef, count) : NULL, count,
                             count};

    if (count)
        (function ? LLVMGetAttributesAtIndex : LLVMGetCallSiteAttributes)(holder, index,
                                                                          attributes.items);
    return attributes;
}

Bytes attribute_name(LLVMAttributeRef attribute) {
    unsigned size = 0;
    const char *name =
        LLVMIsStringAttribute(attribute) ? LLVMGetStringAttributeKind(attribute, &size) : NULL;

    return BYTES(name, size);
}

const char *string_attribute(Unit *unit, LLVMValueRef function, const char *name) {
    LLVMAttributeRef attribute =
        LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, name, strlen(name));
    unsigned length = 0;
    const char *value = attribute ? LLVMGetStringAttributeValue(attribute, &length) : NULL;

    return attribute ? arena_copy(unit->arena, BYTES(value, length)) : NULL;
}

const char *denormal_mode(Unit *unit, LLVMValueRef function) {
    return string_attribute(unit, function, "denormal-fp-math-f32")
               ?: string_attribute(unit, function, "denormal-fp-math") ?: "ieee";
}

LLVMTypeRef byval_type(LLVMValueRef holder, unsigned parameter) {
    LLVMAttributeRef attribute = attribute_at(holder, parameter + 1, "byval");

    return attribute ? LLVMGetTypeAttributeValue(attribute) : NULL;
}

void set_byval_type(Unit *unit, LLVMValueRef holder, unsigned parameter, LLVMTypeRef type) {
    add_attribute(holder, parameter + 1,
                  LLVMCreateTypeAttribute(unit->context, attribute_kind("byval"), type));
}

static LLVMValueRef first_instruction_from(LLVMBasicBlockRef block) {
    while (block && !LLVMGetFirstInstruction(block))
        block = LLVMGetNextBasicBlock(block);
    return block ? LLVMGetFirstInstruction(block) : NULL;
}

LLVMValueRef first_instruction(LLVMValueRef function) {
    return first_instruction_from(LLVMGetFirstBasicBlock(function));
}

LLVMValueRef next_instruction(LLVMValueRef instruction) {
    return LLVMGetNextInstruction(instruction)
               ?: first_instruction_from(
                      LLVMGetNextBasicBlock(LLVMGetInstructionParent(instruction)));
}
