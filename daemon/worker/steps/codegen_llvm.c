/*
 * One prepared module to PTX, by LLVM's NVPTX back end: link libdevice, optimise, select. It takes
 * libNVVM's options and architectures, and writes the PTX version that libNVVM would.
 */

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/nvptx.h"
#include "daemon/worker/ir/rewrite/precision.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/steps/steps.h"
#include "daemon/worker/tools/libnvvm.h"

#define MAX_JUMP_TABLE_DENSITY 101

typedef struct CodegenOptions {
    bool optimise;
    Precision precision;
} CodegenOptions;

/* -g needs nothing here: preparing has decided what the debug info asks for. Jump tables are a
 * hint. */
static bool has_no_effect(const char *option) {
    const char *density = startswith(option, "-jump-table-density=");
    char *end;

    return streq(option, "-g") || streq(option, "-generate-line-info") ||
           (density && *density && strtoul(density, &end, 10) <= MAX_JUMP_TABLE_DENSITY && !*end);
}

static bool set_option(CodegenOptions *options, const char *option) {
    const struct {
        const char *name, *on;
        bool *value;
    } switches[] = {
        {"-opt=", "3", &options->optimise},
        {"-ftz=", "1", &options->precision.flush_denormals},
        {"-prec-div=", "1", &options->precision.precise_division},
        {"-prec-sqrt=", "1", &options->precision.precise_sqrt},
        {"-fma=", "1", &options->precision.fuse},
    };

    for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
        const char *value = startswith(option, switches[i].name);

        if (value && (streq(value, "0") || streq(value, switches[i].on))) {
            *switches[i].value = !streq(value, "0");
            return true;
        }
    }
    return has_no_effect(option);
}

static int parse_options(Job *job, CodegenOptions *options) {
    *options = (CodegenOptions){
        .optimise = true,
        .precision = {.precise_division = true, .precise_sqrt = true, .fuse = true},
    };
    if (job->spec.lto || strings_contain(&job->spec.nvvm_options, "-gen-lto"))
        return job_fail(job, STATUS_INVALID_OPTION, "only libNVVM can make LTO-IR");
    array_foreach (option, &job->spec.nvvm_options)
        if (!set_option(options, *option))
            return job_fail(job, STATUS_INVALID_OPTION, "LLVM's back end has no option %s",
                            *option);
    return 0;
}

static bool computes(Value instruction) {
    return LLVMIsABinaryOperator(instruction) || LLVMIsAFCmpInst(instruction) ||
           (LLVMIsACastInst(instruction) && !LLVMIsABitCastInst(instruction));
}

/* LLVM would say no more than "unsupported library call operation". */
static int check_reals(Unit *unit) {
    function_foreach (function, unit->module) {
        instruction_foreach (instruction, function) {
            if (!computes(instruction))
                continue;

            Type type = is_long_float(LLVMTypeOf(instruction))
                            ? LLVMTypeOf(instruction)
                            : LLVMTypeOf(LLVMGetOperand(instruction, 0));

            if (is_long_float(type))
                return unit_fail(unit, instruction, "a GPU cannot compute with the type %s",
                                 type_text(unit, type));
        }
    }
    return 0;
}

static bool needs_libdevice(const Unit *unit) {
    function_foreach (function, unit->module)
        if (LLVMIsDeclaration(function) && startswith(value_name(function), "__nv_"))
            return !unit->job->spec.no_libdevice;
    return false;
}

/*
 * The bitcode is read lazily, and the linker takes a definition that is available externally only
 * if something uses it and the program has none of its own.
 */
static int link_libdevice(Unit *unit) {
    LLVMModuleRef libdevice;
    Bytes bitcode;
    Map own = {0};

    if (libnvvm_libdevice(unit->job, &bitcode) < 0)
        return -ENOENT;

    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(
        (const char *)bitcode.data, bitcode.size, "libdevice", false);

    if (LLVMGetBitcodeModuleInContext2(unit->context, buffer, &libdevice))
        return job_fail(unit->job, STATUS_NO_TOOLKIT, "LLVM cannot read libdevice: %s",
                        unit->llvm_error);
    LLVMSetTarget(libdevice, LLVMGetTarget(unit->module));
    LLVMSetDataLayout(libdevice, LLVMGetDataLayoutStr(unit->module));
    function_foreach (function, libdevice)
        if (!LLVMIsDeclaration(function) && !is_internal(function))
            LLVMSetLinkage(function, LLVMAvailableExternallyLinkage);
    function_foreach (function, unit->module)
        if (!LLVMIsDeclaration(function))
            set_add(unit->arena, &own, function);
    if (LLVMLinkModules2(unit->module, libdevice))
        return nvptx_fail(unit->job, unit->llvm_error);

    function_foreach (function, unit->module) {
        if (LLVMGetLinkage(function) == LLVMAvailableExternallyLinkage)
            LLVMSetLinkage(function, LLVMInternalLinkage);
        if (!set_has(&own, function)) /* libdevice is NVVM IR */
            precision_allow_fusing(function);
    }
    return 0;
}

static int optimise(Unit *unit, LLVMTargetMachineRef machine, const CodegenOptions *options) {
    precision_before_optimising(unit, options->precision);

    int r = unit_run_passes_for(
        unit, machine, options->optimise ? "default<O3>" : "nvvm-reflect,always-inline,globaldce");

    if (r >= 0)
        r = rewrite_after_optimising(unit);
    if (r < 0)
        return r;
    precision_after_optimising(unit, options->precision);
    return check_reals(unit);
}

static int emit_code(Unit *unit, LLVMTargetMachineRef machine) {
    Bytes ptx;

    if (nvptx_emit(unit, machine, unit->module, &ptx) < 0)
        return -EINVAL;
    *array_push(unit->arena, &unit->job->outputs) = codegen_repair(unit->job, ptx);
    if (codegen_check_symbols(unit->job, ptx) < 0)
        return job_fail_as_logged(unit->job, STATUS_COMPILE_ERROR, "LLVM's back end");
    return 0;
}

static int compile(Job *job) {
    unsigned ptx_version;
    CodegenOptions options;

    if (job->spec.inputs.count != 1 || !job->spec.arch)
        return job_fail(job, STATUS_INVALID_OPTION,
                        "LLVM's back end takes one prepared module and an architecture");
    if (parse_options(job, &options) < 0 ||
        libnvvm_ptx_version(job, job->spec.arch, &ptx_version) < 0)
        return -EINVAL;

    _cleanup_(unit_deinit) Unit unit;

    unit_init(&unit, job);
    unit.backend = BACKEND_LLVM;
    arch_parse(&unit.arch, job->spec.arch);
    if (unit_parse(&unit, &job->spec.inputs.items[0], &unit.module) < 0 ||
        unit_verify(&unit, unit.module) < 0 ||
        (needs_libdevice(&unit) && link_libdevice(&unit) < 0))
        return -EINVAL;

    _cleanup_(LLVMDisposeTargetMachinep) LLVMTargetMachineRef machine = nvptx_machine(
        &unit, ptx_version, options.optimise ? LLVMCodeGenLevelAggressive : LLVMCodeGenLevelNone);
    int r = optimise(&unit, machine, &options);

    return r < 0 ? r : emit_code(&unit, machine);
}

/* Here, so that a program which has only libNVVM's half does not link LLVM. */
int step_codegen(Job *job) {
    return job->spec.backend == BACKEND_LLVM ? nvptx_guard(job, compile)
                                             : step_codegen_with_libnvvm(job);
}
