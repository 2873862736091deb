/* cicc's bitcode -> each part's selection and fingerprint. LLVM only reads it. */

#include <llvm-c/DebugInfo.h>

#include "daemon/worker/formats/bitstream.h"
#include "daemon/worker/ir/link/fingerprint.h"
#include "daemon/worker/ir/link/split.h"
#include "daemon/worker/ir/symbols.h"
#include "daemon/worker/steps/steps.h"

/* In microseconds: a part starts cicc and ptxas, and reads the module but for the others' bodies.
 */
#define CICC_PART_COST(bytes) (40000 + (bytes) / 50)
/* About the least that nvcc's front ends and the host compiler take for a module of that size. */
#define FRONT_END_WORK(bytes) (4 * (bytes))
/* An editor compiles a file once and then a kernel at a time, so parts may double the first. */
#define SMALL_PART_DISCOUNT 8

static bool disguise_names(const BitcodeRecord *record, void *context) {
    static const char prefix[] = "llvm.nvvm.";
    const uint8_t *end = record->blob.data + record->blob.size;

    (void)context;
    for (uint8_t *name = (uint8_t *)record->blob.data;
         name && (name = memmem(name, (size_t)(end - name), prefix, strlen(prefix)));)
        name[strlen("llvm")] = '-';
    return true;
}

/* LLVM would upgrade the intrinsics that it knows, and may make the same of two. */
static int read_module(Unit *unit, Input input) {
    input.data.data = (uint8_t *)arena_copy(unit->arena, input.data);
    bitcode_visit(unit->arena, input.data, BLOCK_BIT(BLOCK_STRING_TABLE), disguise_names, NULL);
    LLVMContextSetDiscardValueNames(unit->context, true);
    if (unit_parse(unit, &input, &unit->module) < 0)
        return -EINVAL;

    /* It always has lines, for its messages. */
    if (!strings_contain(&unit->job->spec.arguments, CICC_LINE_INFO))
        LLVMStripModuleDebugInfo(unit->module);
    return 0;
}

static Values list_roots(Unit *unit) {
    Values roots = symbols_take_used(unit, unit->module), unique = {0};

    symbols_sort(roots);
    array_foreach (root, &roots)
        if (root == roots.items || *root != root[-1])
            *array_push(unit->arena, &unique) = *root;
    return unique;
}

/* cicc's own library could bind to any other external name. */
static const char *what_is_not_understood(Unit *unit, Values roots) {
    Values symbols = symbols_of(unit, unit->module);
    Map root_set = set_of(unit->arena, roots);
    size_t assembly_size;

    LLVMGetModuleInlineAsm(unit->module, &assembly_size);
    if (assembly_size || LLVMGetFirstGlobalAlias(unit->module))
        return "PTX or an alias outside its functions";
    variable_foreach (variable, unit->module)
        if (startswith(value_name(variable), "llvm."))
            return value_name(variable);
    array_foreach (symbol, &symbols) {
        bool is_a_kernel = LLVMIsAFunction(*symbol) && is_kernel(*symbol);

        if (!LLVMIsDeclaration(*symbol) &&
            (is_a_kernel ? !set_has(&root_set, *symbol) : !is_internal(*symbol)))
            return arena_printf(unit->arena, "the external symbol %s", value_name(*symbol));
    }
    return NULL;
}

static int partition(Unit *unit, size_t size) {
    Job *job = unit->job;
    Values roots = list_roots(unit);
    const char *problem = what_is_not_understood(unit, roots);
    Map root_set = set_of(unit->arena, roots);
    Fingerprinter printer;
    ValueLists parts;

    if (!problem && !fingerprinter_init(&printer, unit, roots))
        problem = "a name with unusual characters";
    if (problem)
        return job_fail(job, STATUS_INVALID_INPUT, "the module has %s", problem);
    if (group_roots(unit, roots, &parts) < 0)
        return -EINVAL;

    size_t discount =
        strings_contain(&job->spec.arguments, CICC_SMALL_PARTS) ? SMALL_PART_DISCOUNT : 1;
    parts = bundle_groups(unit, parts, CICC_PART_COST(size) / discount, FRONT_END_WORK(size));
    if (!parts.count)
        array_push(unit->arena, &parts);

    array_foreach (part, &parts) {
        /* Grouping adds those that only inline PTX keeps alive, which a cut cannot do. */
        array_foreach (root, part)
            if (!set_has(&root_set, *root))
                return job_fail(job, STATUS_INVALID_INPUT, "inline PTX names %s",
                                value_name(*root));

        Bytes selection, fingerprint = fingerprint_part(&printer, *part, &selection);
        *array_push(unit->arena, &job->outputs) = selection;
        *array_push(unit->arena, &job->outputs) = fingerprint;
    }
    return 0;
}

int step_partition(Job *job) {
    _cleanup_(unit_deinit) Unit unit;
    const Input *bitcode = job->spec.inputs.items;

    unit_init(&unit, job);
    return read_module(&unit, *bitcode) ?: partition(&unit, bitcode->data.size);
}
