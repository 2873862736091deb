#include "daemon/worker/ir/link/link.h"

#include <llvm-c/Linker.h>

#include "daemon/worker/ir/layout.h"
#include "daemon/worker/ir/read/kernel_calls.h"
#include "daemon/worker/ir/read/passthrough.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/symbols.h"

/* Free for this use, since symbols_protect() has moved its members to llvm.used. */
#define HELD_LIST "llvm.compiler.used"
#define FLAG_BEHAVIOUR_ERROR 1
#define FLAG_BEHAVIOUR_WARNING 2
#define FLAG_BEHAVIOUR_OVERRIDE 4

typedef ARRAY(LLVMModuleRef) Modules;

const char *origin_of(Unit *unit, const Origins *origins, const char *name, bool defines) {
    return map_get(defines ? &origins->definers : &origins->users,
                   name_key(unit, bytes_of_string(name)))
                   .text
               ?: module_name(unit->module);
}

static bool is_strong(LLVMValueRef symbol) {
    return !LLVMIsDeclaration(symbol) && LLVMGetLinkage(symbol) == LLVMExternalLinkage;
}

static int record_origins(Unit *unit, LLVMModuleRef module, Origins *origins) {
    Values symbols = symbols_of(unit, module);
    const char *input = arena_strdup(unit->arena, module_name(module));
    unsigned errors = 0;

    array_foreach (symbol, &symbols) {
        const char *name = value_name(*symbol);

        if (!*name || (!LLVMIsDeclaration(*symbol) && !is_strong(*symbol)))
            continue;

        MapValue *first =
            map_slot(unit->arena, is_strong(*symbol) ? &origins->definers : &origins->users,
                     name_key(unit, bytes_of_string(name)));

        if (!first->text)
            first->text = input;
        else if (is_strong(*symbol) && errors++ < MAX_REPORTED)
            unit_fail(unit, *symbol, "%s is defined twice: in %s and in %s",
                      job_demangle(unit->job, name), first->text, input);
    }
    return errors ? -EINVAL : 0;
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

/*
 * Into the first of them. Each call of LLVM's linker walks all of its destination, so taking the
 * modules one by one would be quadratic.
 */
static int merge(Unit *unit, LLVMModuleRef *modules, size_t count) {
    size_t half = (count + 1) / 2;

    if (count < 2)
        return 0;

    const char *first = arena_strdup(unit->arena, module_name(modules[half]));
    const char *names = count - half == 1
                            ? first
                            : arena_printf(unit->arena, "one of the inputs from %s to %s", first,
                                           module_name(modules[count - 1]));

    if (merge(unit, modules, half) < 0 || merge(unit, modules + half, count - half) < 0)
        return -EINVAL;
    if (LLVMLinkModules2(modules[0], modules[half]))
        return unit_fail(unit, NULL, "%s cannot be linked: %s", names, unit->llvm_error ?: "");
    return 0;
}

/* Of a library's external definitions; those that are to be kept are never discardable. */
static void set_linkages(Unit *unit, LLVMModuleRef library, LLVMLinkage linkage) {
    Values symbols = symbols_of(unit, library);

    array_foreach (symbol, &symbols)
        if (!LLVMIsDeclaration(*symbol) && !is_internal(*symbol))
            LLVMSetLinkage(*symbol, is_kept(unit, *symbol) ? LLVMWeakODRLinkage : linkage);
}

/*
 * The linker drops a linkonce definition that neither of its two modules uses, though a third may.
 */
static void hold_what_others_use(Unit *unit, LLVMModuleRef module, const Origins *origins) {
    Values symbols = symbols_of(unit, module), held = {0};

    array_foreach (symbol, &symbols)
        if (!LLVMIsDeclaration(*symbol) && !is_internal(*symbol) && !is_strong(*symbol) &&
            map_get(&origins->users, name_key(unit, bytes_of_string(value_name(*symbol)))).text)
            *array_push(unit->arena, &held) = *symbol;
    symbols_add_list(unit, module, HELD_LIST, held);
}

static int load_all(Unit *unit, bool lazy, Origins *origins, Modules *modules) {
    array_foreach (input, &unit->job->spec.inputs) {
        LLVMModuleRef module;

        if (input->kind == INPUT_LIBDEVICE || input->lazy != lazy)
            continue;
        if (load(unit, input, &module) < 0)
            return -EINVAL;
        symbols_protect(unit, module);
        if (lazy) {
            symbols_take_used(unit, module);
            set_linkages(unit, module, LLVMWeakODRLinkage);
        }
        if (record_origins(unit, module, origins) < 0)
            return -EINVAL;
        unit->module = unit->module ?: module;
        *array_push(unit->arena, modules) = module;
    }
    return 0;
}

static int link_program(Unit *unit, const Modules *modules, const Origins *origins) {
    for (size_t i = 1; i < modules->count; i++)
        hold_what_others_use(unit, modules->items[i], origins);
    if (merge(unit, modules->items, modules->count) < 0)
        return -EINVAL;

    LLVMValueRef held = LLVMGetNamedGlobal(unit->module, HELD_LIST);

    if (held)
        LLVMDeleteGlobal(held);
    return 0;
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

/* The libraries become one first, so that they may use each other in any order. */
static int link_libraries(Unit *unit, const Modules *libraries) {
    if (!libraries->count)
        return 0;
    if (merge(unit, libraries->items, libraries->count) < 0)
        return -EINVAL;
    /* The linker takes a linkonce definition only if it is used. */
    set_linkages(unit, libraries->items[0], LLVMLinkOnceODRLinkage);
    return merge(unit, (LLVMModuleRef[]){unit->module, libraries->items[0]}, 2);
}

int link_inputs(Unit *unit, Origins *origins) {
    Modules program = {0}, libraries = {0};

    if (load_all(unit, false, origins, &program) < 0)
        return -EINVAL;
    if (!program.count)
        return job_fail(unit->job, STATUS_INVALID_INPUT, "there is no module but lazy ones");
    if (load_all(unit, true, origins, &libraries) < 0 ||
        link_program(unit, &program, origins) < 0 || choose_arch(unit) < 0)
        return -EINVAL;
    /* A back end gets one module, which is then also what `--emit ir` shows. */
    unit->differs |= program.count + libraries.count > 1;
    return link_libraries(unit, &libraries);
}
