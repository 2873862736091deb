#pragma once

/*
 * A unit is the module that a job works on, with an LLVM context of its own: a context remembers
 * the names of types, so a reused one would make a result depend on earlier jobs.
 *
 * Functions return 0, or what job_fail() returns.
 */

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

#include "daemon/worker/ir/map.h"
#include "daemon/worker/job.h"
#include "protocol/arch.h"

#define NVPTX_TRIPLE "nvptx64-nvidia-cuda"
/* From this architecture on, libNVVM reads IR with a recent LLVM, and below it with LLVM 7. */
#define MODERN_READER_ARCH 100

typedef enum AddressSpace {
    SPACE_GENERIC = 0,
    SPACE_GLOBAL = 1,
    SPACE_SHARED = 3,
    SPACE_CONSTANT = 4,
    SPACE_LOCAL = 5,
    SPACE_TENSOR = 6, /* from sm_100 on */
} AddressSpace;

typedef ARRAY(LLVMValueRef) Values;
typedef ARRAY(Values) ValueLists;
typedef ARRAY(LLVMAttributeRef) Attributes;

typedef struct Unit {
    Job *job;
    Arena *arena; /* the job's */
    LLVMContextRef context;
    LLVMBuilderRef builder; /* anyone's to position */
    LLVMModuleRef module;   /* owned; NULL until it is set */
    Arch arch;
    Backend backend;        /* what the module is being prepared for: never auto */
    const char *llvm_error; /* the first error that LLVM reported through the context */
    bool differs;           /* the inputs as they came would not do for libNVVM */
    Map kept_whole;         /* variables that only libNVVM is told that the host may set */
} Unit;

/* The unit must stay where it is: LLVM keeps its address. Sets neither arch nor back end. */
void unit_init(Unit *unit, Job *job);
/* Also frees every module of the context. */
void unit_deinit(Unit *unit);
/* For a module that LLVM could not even free. It is left to the end of the worker, which retires.
 */
void unit_abandon(Unit *unit);

/*
 * Parses bitcode or text into the unit's context, and names the module after the input. What is
 * not IR for a 64-bit NVIDIA GPU is refused, and a missing triple or layout is filled in.
 */
int unit_parse(Unit *unit, const Input *input, LLVMModuleRef *module);
/* LLVM's verifier, with its complaint as a located error. */
int unit_verify(Unit *unit, LLVMModuleRef module);
/* Runs a pipeline of LLVM's passes, as `opt -passes` spells it, with no target machine. */
int unit_run_passes(Unit *unit, const char *pipeline);
int unit_run_passes_for(Unit *unit, LLVMTargetMachineRef machine, const char *pipeline);

/*
 * Refuses the input with a diagnostic at an instruction, function or variable: at its source line
 * if it has debug info, and naming the function that an instruction is in.
 */
_printf_(3, 4) int unit_fail(Unit *unit, LLVMValueRef where, const char *format, ...);
_printf_(3, 4) void unit_warn(Unit *unit, LLVMValueRef where, const char *format, ...);

/* Copies a string that LLVM allocated into the arena, and frees it. */
const char *unit_take_message(Unit *unit, char *message);

static inline bool has_nvvm_option(const Unit *unit, const char *option) {
    return strings_contain(&unit->job->spec.nvvm_options, option);
}

static inline bool is_old_reader(const Unit *unit) {
    return unit->backend == BACKEND_NVVM && unit->arch.number < MODERN_READER_ARCH;
}

static inline bool is_modern_reader(const Unit *unit) {
    return unit->backend == BACKEND_NVVM && !is_old_reader(unit);
}

/* Otherwise debug info is cut down to line tables, which is all that an optimising ptxas takes. */
static inline bool wants_full_debug(const Unit *unit) {
    return has_nvvm_option(unit, "-g");
}

/* Never NULL. */
static inline const char *value_name(LLVMValueRef value) {
    size_t length;

    return LLVMGetValueName2(value, &length);
}

/* For a Map by name. LLVM keeps one copy of each string of metadata. */
static inline const void *name_key(const Unit *unit, Bytes name) {
    return LLVMMDStringInContext2(unit->context, (const char *)name.data, name.size);
}

static inline const char *module_name(LLVMModuleRef module) {
    size_t length;

    return LLVMGetModuleIdentifier(module, &length);
}

/* LLVM's readers turn a "kernel" annotation into this calling convention. */
static inline bool is_kernel(LLVMValueRef function) {
    return LLVMGetFunctionCallConv(function) == LLVMPTXKernelCallConv;
}

static inline bool is_kernel_argument(LLVMValueRef object) {
    return LLVMIsAArgument(object) && is_kernel(LLVMGetParamParent(object));
}

static inline bool type_is(LLVMTypeRef type, LLVMTypeKind kind) {
    return LLVMGetTypeKind(type) == kind;
}

/* A vector's element; any other type as it is. */
static inline LLVMTypeRef lane_type(LLVMTypeRef type) {
    return type_is(type, LLVMVectorTypeKind) ? LLVMGetElementType(type) : type;
}

static inline bool is_internal(LLVMValueRef global) {
    LLVMLinkage linkage = LLVMGetLinkage(global);

    return linkage == LLVMInternalLinkage || linkage == LLVMPrivateLinkage;
}

/* Whether a link may put another definition, with another meaning, in its place. */
static inline bool is_replaceable(LLVMValueRef global) {
    LLVMLinkage linkage = LLVMGetLinkage(global);

    return linkage == LLVMWeakAnyLinkage || linkage == LLVMLinkOnceAnyLinkage;
}

static inline bool has_one_use(LLVMValueRef value) {
    return LLVMGetFirstUse(value) && !LLVMGetNextUse(LLVMGetFirstUse(value));
}

static inline LLVMValueRef function_of(LLVMValueRef instruction) {
    return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

/* LLVM's view of bytes that outlive it. A NUL must follow text. */
LLVMMemoryBufferRef borrow_buffer(Bytes data);

static inline unsigned metadata_kind(const Unit *unit, const char *name) {
    return LLVMGetMDKindIDInContext(unit->context, name, strlen(name));
}

/* The operands of a metadata node, some perhaps NULL, and the nodes of named metadata. */
Values node_operands(Arena *arena, LLVMValueRef node);
Values named_nodes(Arena *arena, LLVMModuleRef module, const char *name);
/* No bytes if the operand is not a string. */
Bytes metadata_string(LLVMValueRef operand);

static inline unsigned attribute_kind(const char *name) {
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

/* Of a function or a call, by its name in IR text. NULL if it is absent. */
LLVMAttributeRef attribute_at(LLVMValueRef holder, LLVMAttributeIndex index, const char *name);
void add_attribute(LLVMValueRef holder, LLVMAttributeIndex index, LLVMAttributeRef attribute);
void remove_attribute(LLVMValueRef holder, LLVMAttributeIndex index, const char *name);

static inline bool has_attribute(LLVMValueRef holder, const char *name) {
    return attribute_at(holder, LLVMAttributeFunctionIndex, name);
}

/* All that a function or a call has at an index. */
Attributes attributes_of(Arena *arena, LLVMValueRef holder, LLVMAttributeIndex index);
/* No bytes unless it is a string attribute. */
Bytes attribute_name(LLVMAttributeRef attribute);
/* The value of a function's string attribute, or NULL. */
const char *string_attribute(Unit *unit, LLVMValueRef function, const char *name);
/* What a function does with denormal floats, such as "preserve-sign,preserve-sign". */
const char *denormal_mode(Unit *unit, LLVMValueRef function);
/* What a parameter of a function or a call passes by value, or NULL. */
LLVMTypeRef byval_type(LLVMValueRef holder, unsigned parameter);
void set_byval_type(Unit *unit, LLVMValueRef holder, unsigned parameter, LLVMTypeRef type);

/* Both walk all of a function's instructions, across its blocks, and end with NULL. */
LLVMValueRef first_instruction(LLVMValueRef function);
LLVMValueRef next_instruction(LLVMValueRef instruction);

/* The body may erase the current item. What it adds right after that item is not visited. */
#define chain_foreach(type, item, first, next)                                                     \
    for (type item = (first), item##_next; (item) && (item##_next = next(item), true);             \
         (item) = item##_next)

#define function_foreach(function, module)                                                         \
    chain_foreach (LLVMValueRef, function, LLVMGetFirstFunction(module), LLVMGetNextFunction)
#define variable_foreach(variable, module)                                                         \
    chain_foreach (LLVMValueRef, variable, LLVMGetFirstGlobal(module), LLVMGetNextGlobal)
#define alias_foreach(alias, module)                                                               \
    chain_foreach (LLVMValueRef, alias, LLVMGetFirstGlobalAlias(module), LLVMGetNextGlobalAlias)
#define block_foreach(block, function)                                                             \
    chain_foreach (LLVMBasicBlockRef, block, LLVMGetFirstBasicBlock(function),                     \
                   LLVMGetNextBasicBlock)
#define instruction_foreach(instruction, function)                                                 \
    chain_foreach (LLVMValueRef, instruction, first_instruction(function), next_instruction)
#define use_foreach(use, value)                                                                    \
    chain_foreach (LLVMUseRef, use, LLVMGetFirstUse(value), LLVMGetNextUse)
