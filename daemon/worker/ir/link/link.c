#include "daemon/worker/ir/link/link.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>

#include "daemon/worker/ir/layout.h"
#include "daemon/worker/ir/read/kernel_calls.h"
#include "daemon/worker/ir/read/passthrough.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/symbols.h"
#include "daemon/worker/tools/libnvvm.h"

#define MAX_REPORTED 20
#define FLAG_BEHAVIOUR_ERROR 1
#define FLAG_BEHAVIOUR_WARNING 2
#define FLAG_BEHAVIOUR_OVERRIDE 4

/* The driver has these, or libNVVM folds them. */
static const char provided_names[] =
    "@(vprintf|vfprintf|malloc|free|__assertfail|__profile|__cuda_syscall*|cnp[A-Z]*|"
    "cudaGraph@(Launch|SetConditional|KernelNode*)|__nvvm_reflect?(_ocl))";

static const char *origin_of(const Unit *unit, const Origins *origins, const char *name,
                             bool defines) {
    array_foreach (origin, origins)
        if (origin->defines == defines && streq(origin->symbol, name))
            return origin->module;
    return module_name(unit->module);
}

static bool is_strong(LLVMValueRef symbol) {
    return !LLVMIsDeclaration(symbol) && LLVMGetLinkage(symbol) == LLVMExternalLinkage;
}

static void record_origins(Unit *unit, LLVMModuleRef module, Origins *origins) {
    Values symbols = symbols_of(unit, module);
    const char *name = arena_strdup(unit->arena, module_name(module));

    array_foreach (symbol, &symbols)
        if (LLVMIsDeclaration(*symbol) || is_strong(*symbol))
            *array_push(unit->arena, origins) =
                (Origin){arena_strdup(unit->arena, value_name(*symbol)), name, is_strong(*symbol)};
}

/* LLVM's back end answers this from the module's flag, and libNVVM only from its own options. */
static void reflect_flush_to_zero(Unit *unit, LLVMModuleRef module) {
    static const char key[] = "nvvm-reflect-ftz";
    LLVMMetadataRef flag = LLVMGetModuleFlag(module, key, strlen(key));
    LLVMValueRef reflect = LLVMGetNamedFunction(module, "__nvvm_reflect")
                               ?: LLVMGetNamedFunction(module, "llvm.nvvm.reflect");
    LLVMValueRef answer =
        flag ? node_operands(unit->arena, LLVMMetadataAsValue(unit->context, flag)).items[0] : NULL;
    size_t size;

    if (!reflect || !answer || !LLVMIsAConstantInt(answer) || LLVMIsNull(answer))
        return;
    use_foreach (use, reflect) {
        LLVMValueRef call = LLVMIsACallInst(LLVMGetUser(use));
        LLVMValueRef question = call ? LLVMGetOperand(call, 0) : NULL;

        while (question && (LLVMIsAConstantExpr(question) || LLVMIsAGlobalVariable(question)))
            question = LLVMGetNumOperands(question) ? LLVMGetOperand(question, 0) : NULL;
        if (!question || !LLVMIsAConstantDataArray(question) || !LLVMIsConstantString(question) ||
            LLVMTypeOf(call) != LLVMTypeOf(answer))
            continue;

        const char *text = LLVMGetAsString(question, &size);

        if (bytes_equal(BYTES(text, size), BYTES("__CUDA_FTZ", sizeof "__CUDA_FTZ"))) {
            LLVMReplaceAllUsesWith(call, answer);
            LLVMInstructionEraseFromParent(call);
            unit->differs = true;
        }
    }
}

/* Flags such as the size of wchar_t say nothing about device code, and must not stop a link. */
static void soften_flags(Unit *unit, LLVMModuleRef module) {
    Values flags = named_nodes(unit->arena, module, "llvm.module.flags");
    LLVMValueRef warning =
        LLVMConstInt(LLVMInt32TypeInContext(unit->context), FLAG_BEHAVIOUR_WARNING, false);

    array_foreach (flag, &flags) {
        uint64_t behaviour = LLVMConstIntGetZExtValue(node_operands(unit->arena, *flag).items[0]);

        if (behaviour == FLAG_BEHAVIOUR_ERROR || behaviour == FLAG_BEHAVIOUR_OVERRIDE)
            LLVMReplaceMDNodeOperandWith(*flag, 0, LLVMValueAsMetadata(warning));
    }
}

/* The first module decides between 32-bit and 64-bit pointers into shared memory. */
static int adopt_layout(Unit *unit, LLVMModuleRef module) {
    const char *layout = layout_is_short(unit->module ?: module) ? LAYOUT_LLVM_SHORT : LAYOUT_LLVM;
    const char *conflict = layout_conflict(unit, module, layout);

    if (conflict)
        return unit_fail(unit, NULL,
                         "%s: its data layout \"%s\" lays out %s differently from the target's, "
                         "\"%s\"",
                         module_name(module), LLVMGetDataLayoutStr(module), conflict, layout);
    LLVMSetDataLayout(module, layout);
    if (unit->module)
        LLVMSetTarget(module, LLVMGetTarget(unit->module));
    return 0;
}

static int load(Unit *unit, const Input *input, LLVMModuleRef *module) {
    if (unit_parse(unit, input, module) < 0)
        return -EINVAL;
    separate_called_kernels(unit, *module);
    if (unit_verify(unit, *module) < 0)
        return -EINVAL;
    unit->differs = unit->differs || !can_pass_through(unit, input, *module);
    rewrite_before_linking(unit, input, *module);
    reflect_flush_to_zero(unit, *module);
    soften_flags(unit, *module);
    return adopt_layout(unit, *module);
}

static int check_duplicates(Unit *unit, LLVMModuleRef module, const Origins *origins) {
    Values symbols = symbols_of(unit, module);
    unsigned errors = 0;

    array_foreach (symbol, &symbols) {
        const char *name = value_name(*symbol);
        LLVMValueRef earlier = is_strong(*symbol) ? symbol_named(unit->module, name) : NULL;

        if (earlier && is_strong(earlier) && errors++ < MAX_REPORTED)
            unit_fail(unit, *symbol, "%s is defined twice: in %s and in %s",
                      job_demangle(unit->job, name), origin_of(unit, origins, name, true),
                      module_name(module));
    }
    return errors ? -EINVAL : 0;
}

static int merge(Unit *unit, LLVMModuleRef *into, LLVMModuleRef module) {
    const char *name = arena_strdup(unit->arena, module_name(module));

    if (!*into)
        *into = module;
    else if (LLVMLinkModules2(*into, module))
        return unit_fail(unit, NULL, "%s cannot be linked: %s", name, unit->llvm_error ?: "");
    return 0;
}

/* Of a library's external definitions; those that are to be kept are never discardable. */
static void set_linkages(Unit *unit, LLVMModuleRef library, LLVMLinkage linkage) {
    Values symbols = symbols_of(unit, library);

    array_foreach (symbol, &symbols)
        if (!LLVMIsDeclaration(*symbol) && !is_internal(*symbol))
            LLVMSetLinkage(*symbol, strings_contain(&unit->job->spec.keep, value_name(*symbol))
                                        ? LLVMWeakODRLinkage
                                        : linkage);
}

static int link_eager(Unit *unit, const Input *input, Origins *origins) {
    LLVMModuleRef module;
    int r = load(unit, input, &module);

    if (r >= 0 && unit->module)
        r = check_duplicates(unit, module, origins);
    if (r < 0)
        return r;
    symbols_protect(unit, module);
    record_origins(unit, module, origins);
    return merge(unit, &unit->module, module);
}

/* The libraries become one first, so that they may use each other in any order. */
static int gather_lazy(Unit *unit, const Input *input, Origins *origins, LLVMModuleRef *libraries) {
    LLVMModuleRef module;
    int r = load(unit, input, &module);

    if (r < 0)
        return r;
    symbols_protect(unit, module);
    symbols_take_used(unit, module);
    set_linkages(unit, module, LLVMWeakODRLinkage);
    record_origins(unit, module, origins);
    return merge(unit, libraries, module);
}

static int choose_arch(Unit *unit) {
    const char *asked = unit->job->spec.arch;
    Arch own;

    if (arch_parse(&unit->arch, asked ?: ARCH_DEFAULT) < 0)
        return job_fail(unit->job, STATUS_INVALID_OPTION, "%s is no architecture", asked);
    function_foreach (function, unit->module) {
        const char *cpu = asked ? NULL : string_attribute(unit, function, "target-cpu");

        if (cpu && arch_parse(&own, cpu) >= 0 &&
            (own.number > unit->arch.number || (own.number == unit->arch.number && own.suffix)))
            unit->arch = own;
    }
    unit->job->result.arch = arena_strdup(unit->arena, unit->arch.name);
    return 0;
}

static int link_libraries(Unit *unit, Origins *origins) {
    LLVMModuleRef libraries = NULL;

    array_foreach (input, &unit->job->spec.inputs)
        if (input->kind != INPUT_LIBDEVICE && input->lazy &&
            gather_lazy(unit, input, origins, &libraries) < 0)
            return -EINVAL;
    if (!libraries)
        return 0;
    /* The linker takes a linkonce definition only if it is used. */
    set_linkages(unit, libraries, LLVMLinkOnceODRLinkage);
    return merge(unit, &unit->module, libraries);
}

int link_inputs(Unit *unit, Origins *origins) {
    array_foreach (input, &unit->job->spec.inputs)
        if (input->kind != INPUT_LIBDEVICE && !input->lazy && link_eager(unit, input, origins) < 0)
            return -EINVAL;
    if (!unit->module)
        return job_fail(unit->job, STATUS_INVALID_INPUT, "there is no module but lazy ones");
    return choose_arch(unit) < 0 ? -EINVAL : link_libraries(unit, origins);
}

/* Reads libdevice's names once, into a context that lasts as long as the worker. */
static int libdevice_defines(Job *job, const char *name) {
    static Unit holder;
    Bytes bitcode;

    if (!holder.module) {
        int r = libnvvm_libdevice(job, &bitcode);

        if (r < 0)
            return r;
        unit_deinit(&holder);
        unit_init(&holder, job);
        if (LLVMGetBitcodeModuleInContext2(holder.context, borrow_buffer(bitcode), &holder.module))
            return job_fail(job, STATUS_NO_TOOLKIT, "libdevice is damaged: %s", holder.llvm_error);
    }

    LLVMValueRef function = LLVMGetNamedFunction(holder.module, name);

    return function && !LLVMIsDeclaration(function);
}

/* 1 if something outside the module defines it. */
static int is_provided(Unit *unit, LLVMValueRef symbol) {
    const char *name = value_name(symbol);
    Job *job = unit->job;

    if (LLVMIsAGlobalVariable(symbol))
        return LLVMGetPointerAddressSpace(LLVMTypeOf(symbol)) == SPACE_SHARED;
    if (matches(provided_names, name))
        return 1;

    int r = startswith(name, "__nv_") && !job->spec.no_libdevice ? libdevice_defines(job, name) : 0;

    job->result.libdevice |= r > 0;
    return r;
}

static LLVMValueRef first_user(LLVMValueRef symbol) {
    use_foreach (use, symbol)
        if (LLVMIsAInstruction(LLVMGetUser(use)))
            return LLVMGetUser(use);
    return NULL;
}

static int check_symbol(Unit *unit, LLVMValueRef symbol, const Origins *origins, bool library) {
    const char *name = value_name(symbol);
    bool declared = LLVMIsDeclaration(symbol);

    if (declared && !LLVMGetFirstUse(symbol))
        return 0;

    int r = declared ? is_provided(unit, symbol) : 1;

    if (r < 0)
        return r;
    if (r == 0 && !library)
        return unit_fail(unit, first_user(symbol), "undefined symbol %s, which %s uses",
                         job_demangle(unit->job, name), origin_of(unit, origins, name, false));
    if (is_ptx_name(name))
        return 0;
    unit->differs = true;
    if (is_internal(symbol))
        return 0;
    return unit_fail(unit, symbol,
                     "the exported name \"%s\" in %s is not legal in PTX, which takes only "
                     "letters, digits, _ and $, and reserves a few words",
                     name, origin_of(unit, origins, name, !declared));
}

int link_check(Unit *unit, const Origins *origins) {
    Values symbols = symbols_of(unit, unit->module);
    bool library = is_library(unit);
    unsigned errors = 0;

    for (size_t i = 0; i < symbols.count && errors < MAX_REPORTED; i++)
        errors += check_symbol(unit, symbols.items[i], origins, library) < 0;
    return errors ? -EINVAL : 0;
}
