/*
 * The plan for one of nvcc's sub-commands. That is one step, unless it is to be split:
 *
 *   cicc:  front half -> partition -> back half for each part -> merge
 *   ptxas: assemble each part -> link
 *
 * Parts are only a shortcut. If one fails, has something to say or is not understood, the command
 * runs as it was given, so every message is the tool's own about the whole.
 */

#include "protocol/subcommand.h"
#include "daemon/plan/cicc_options.h"
#include "daemon/plan/private.h"
#include "protocol/arch.h"
#include "protocol/tool_options.h"

#define OUTPUTS_PER_PART 2

/* It has what each option of the back end changes, and needs no header. */
#define PROBE_KERNEL                                                                               \
    "# 1 \"probe.cu\"\n"                                                                           \
    "extern \"C\" __attribute__((device, device_builtin)) float sinf(float), sqrtf(float);\n"      \
    "__attribute__((device)) int count;\n"                                                         \
    "__attribute__((device, noinline)) float ratio(float a, float b) { return a / b; }\n"          \
    "__attribute__((global, launch_bounds(64))) void probe(float *p, double *q, int n) {\n"        \
    "    for (int i = 0; i < n; i++)\n"                                                            \
    "        p[i] = sinf(p[i]) * p[n] + sqrtf(ratio(p[0], p[1]));\n"                               \
    "    q[0] = q[1] * q[2] + q[3] / count++;\n"                                                   \
    "}\n"
/* It seems to be enough work for a part of its own. */
#define EIGHT(text) text text text text text text text text
#define OTHER_KERNEL "__attribute__((global)) void other() {" EIGHT(EIGHT("sinf(1);")) "}\n"

/* clang-format off */
static const char *const probe_arguments[] = {
    "--c++17", "--gnu_version=120200", "-tused", "--gen_module_id_file",
    "--module_id_file_name", "probe.id", "--orig_src_file_name", "probe.cu",
    "--orig_src_path_name", "probe.cu", "--include_file_name", "probe.fatbin.c",
    "--gen_c_file_name", "probe.c", "--stub_file_name", "probe.stub.c",
    "--gen_device_file_name", "probe.gpu", "probe.ii", "-o", "probe.ptx",
};
/* clang-format on */

/* One command of cicc's, by parts. */
typedef struct SplitCompile {
    JobSpec command;
    Artifacts inputs;
    CiccHalves halves;
    bool has_small_parts;
    StepRequest front, partition, *parts, merge;
    Artifacts code; /* each part's */
    Artifact ptx;
} SplitCompile;

typedef struct SplitCommand {
    SplitCompile source, probe;
    StepRequest plain_probe;
    StepRequest *assemblies, link;
} SplitCommand;

static JobSpec command_of(const CompileRequest *request) {
    return (JobSpec){
        .step = (Step)subcommand_step(request->program),
        .arguments = request->arguments,
        .outputs = request->outputs,
        .environment = request->environment,
        .directory = request->directory,
        .sources = request->sources,
        .terminal = request->terminal,
        .raw = true,
    };
}

static PlanState give_up(Plan *plan, SplitOutcome outcome, const char *detail) {
    plan->reply.split = outcome;
    plan->reply.split_detail = detail;
    return PLAN_FAILED;
}

/* Takes a step that has to succeed without a word. */
static PlanState take_quietly(Plan *plan, StepRequest *step, JobSpec spec, Artifacts inputs) {
    PlanState state = take_step(plan, step, spec, inputs);

    if (state == PLAN_PENDING)
        return state;

    const JobResult *meta = &step->result->meta;
    if (meta->unjoinable)
        return give_up(plan, SPLIT_UNJOINABLE, meta->message);
    if (state == PLAN_FAILED && spec.step == STEP_PARTITION)
        return give_up(plan, SPLIT_UNSUPPORTED_MODULE, meta->message);
    if (state == PLAN_FAILED || step->result->log.input.data.size > 0)
        return give_up(plan, SPLIT_MESSAGES, meta->message ?: "a part drew a message");
    return PLAN_DONE;
}

static void report_parts(Plan *plan, const StepRequest *parts, size_t count) {
    size_t compiled = 0;

    for (size_t i = 0; i < count; i++)
        compiled += parts[i].use != CACHE_HIT;
    plan->reply.split = SPLIT_IN_PARTS;
    plan->reply.split_detail = arena_printf(&plan->arena, "%zu of %zu parts", compiled, count);
}

/* cicc. */

/* The front half exits with 0 whatever it finds. The source that it quotes is indented. */
static bool tells_of_error(Bytes log) {
    for (Bytes line; bytes_next_line(&log, &line);)
        if (!bytes_start_with(line, " ") &&
            (bytes_contain(line, " detected in ") ||
             (bytes_contain(line, "rror") && !bytes_contain(line, "warning"))))
            return true;
    return false;
}

/* The bitcode takes the place of the PTX among the outputs. */
static PlanState run_front_half(Plan *plan, SplitCompile *compile, Artifact *bitcode) {
    JobSpec spec = compile->command;
    size_t place = spec.outputs.count;

    spec.step = STEP_CICC_FRONT;
    spec.arguments = compile->halves.front;
    spec.outputs = (Strings){0};
    array_foreach (name, &compile->command.outputs) {
        bool is_ptx = streq(*name, compile->halves.output);

        place = is_ptx ? spec.outputs.count : place;
        *array_push(&plan->arena, &spec.outputs) = is_ptx ? CICC_BITCODE : *name;
    }
    if (place == spec.outputs.count)
        return give_up(plan, SPLIT_UNSUPPORTED_OPTION, "the PTX is not asked for");

    PlanState state = take_step(plan, &compile->front, spec, compile->inputs);
    if (state == PLAN_PENDING)
        return state;

    const Result *result = compile->front.result;
    if (state == PLAN_FAILED || tells_of_error(result->log.input.data) ||
        result->outputs.count != spec.outputs.count)
        return give_up(plan, SPLIT_MESSAGES, "the front half failed");
    *bitcode = result->outputs.items[place];
    bitcode->input.name = CICC_BITCODE;
    return PLAN_DONE;
}

static PlanState run_back_half(Plan *plan, SplitCompile *compile, Artifact bitcode, size_t index) {
    static const char *outputs[] = {CICC_PART_PTX};
    JobSpec spec = {STEP_CICC_PART, .arguments = compile->halves.back, .outputs = {outputs, 1},
                    .raw = true};
    Artifacts inputs = {0};

    if (is_new(&compile->parts[index])) {
        *array_push(&plan->arena, &inputs) = bitcode;
        for (size_t i = 0; i < OUTPUTS_PER_PART; i++)
            *array_push(&plan->arena, &inputs) =
                compile->partition.result->outputs.items[OUTPUTS_PER_PART * index + i];
    }
    return take_quietly(plan, &compile->parts[index], spec, inputs);
}

static PlanState run_partition(Plan *plan, SplitCompile *compile, Artifact bitcode) {
    JobSpec spec = {STEP_PARTITION};

    if (strings_contain(&compile->halves.back, CICC_LINE_INFO))
        *array_push(&plan->arena, &spec.arguments) = CICC_LINE_INFO;
    if (compile->has_small_parts)
        *array_push(&plan->arena, &spec.arguments) = CICC_SMALL_PARTS;
    return take_quietly(plan, &compile->partition, spec, ONLY(bitcode));
}

static PlanState compile_in_parts(Plan *plan, SplitCompile *compile) {
    PlanState all = PLAN_DONE;
    Artifact bitcode;

    AWAIT(run_front_half(plan, compile, &bitcode));
    AWAIT(run_partition(plan, compile, bitcode));

    size_t count = compile->partition.result->outputs.count / OUTPUTS_PER_PART;

    if (count == 0)
        return give_up(plan, SPLIT_UNSUPPORTED_MODULE, "the module has no parts");
    compile->parts = compile->parts ?: arena_new(&plan->arena, StepRequest, count);
    for (size_t i = 0; i < count && all != PLAN_FAILED; i++)
        all = run_back_half(plan, compile, bitcode, i) ?: all;
    AWAIT(all);

    for (size_t i = compile->code.count; i < count; i++)
        *array_push(&plan->arena, &compile->code) = output_of(&compile->parts[i], "ptx", INPUT_PTX);
    if (count > 1)
        AWAIT(take_quietly(plan, &compile->merge, (JobSpec){STEP_MERGE}, compile->code));
    compile->ptx =
        count > 1 ? output_of(&compile->merge, "ptx", INPUT_PTX) : compile->code.items[0];
    return PLAN_DONE;
}

static Artifacts probe_input(Plan *plan, const char *source) {
    Bytes text = bytes_of_string(source);
    Artifacts inputs = {0};

    *array_push(&plan->arena, &inputs) = (Artifact){{"probe.ii", .data = text}, digest_of(text)};
    return inputs;
}

static void set_up_probe(Plan *plan, SplitCommand *split) {
    static const char *outputs[] = {"probe.ptx"};
    SplitCompile *probe = &split->probe;

    probe->command = (JobSpec){STEP_CICC, .outputs = {outputs, 1},
                               .directory = plan->request->directory ? "/" : NULL, .raw = true};
    array_foreach (option, &split->source.halves.code_options)
        *array_push(&plan->arena, &probe->command.arguments) = *option;
    for (size_t i = 0; i < ARRAY_SIZE(probe_arguments); i++)
        *array_push(&plan->arena, &probe->command.arguments) = probe_arguments[i];
    cicc_halve(&probe->halves, probe->command.arguments, &plan->arena);
    probe->inputs = probe_input(plan, PROBE_KERNEL OTHER_KERNEL);
    start_step(plan, &split->plain_probe, probe->command, probe_input(plan, PROBE_KERNEL));
}

/*
 * A kernel that is cut out of a module must come out as plain cicc compiles it alone. These steps
 * are cached like any, so they run once for a toolkit and a set of options. Both sides are awaited
 * even if one has failed, since a step that is abandoned would be started again by every compile.
 */
static PlanState probe_toolkit(Plan *plan, SplitCommand *split) {
    PlanState parts = compile_in_parts(plan, &split->probe);
    PlanState plain = read_step(plan, &split->plain_probe);

    plan->results.count = 0;
    if (parts == PLAN_PENDING || plain == PLAN_PENDING)
        return PLAN_PENDING;
    array_foreach (part, &split->probe.code)
        if (gather(parts, plain) == PLAN_DONE && split->plain_probe.result->outputs.count == 1 &&
            digest_equal(&split->plain_probe.result->outputs.items[0].digest, &part->digest))
            return PLAN_DONE;
    return give_up(plan, SPLIT_UNSUPPORTED_TOOLKIT, "cicc's halves do not give what cicc gives");
}

/* Parts are shared by their fingerprints, which hold only for bitcode that cicc has written. */
static bool could_plant_bitcode(const CompileRequest *request) {
    array_foreach (input, &request->inputs)
        if (streq(input->name, CICC_BITCODE))
            return true;
    array_foreach (argument, &request->arguments)
        if (strstr(*argument, CICC_BITCODE))
            return true;
    return false;
}

static PlanState split_cicc(Plan *plan, SplitCommand *split) {
    SplitCompile *source = &split->source;

    if (is_new(&split->plain_probe)) {
        const char *unknown = cicc_halve(&source->halves, plan->request->arguments, &plan->arena);

        if (unknown || could_plant_bitcode(plan->request))
            return give_up(plan, SPLIT_UNSUPPORTED_OPTION, unknown ?: CICC_BITCODE);
        source->command = command_of(plan->request);
        source->inputs = plan->inputs;
        source->has_small_parts = plan->request->small_parts;
        set_up_probe(plan, split);
    }
    AWAIT(probe_toolkit(plan, split));
    AWAIT(compile_in_parts(plan, source));

    for (size_t i = 0; i < source->command.outputs.count; i++)
        *array_push(&plan->arena, &plan->files) =
            streq(source->command.outputs.items[i], source->halves.output)
                ? source->ptx
                : source->front.result->outputs.items[i];
    for (size_t i = 0; source->code.count > 1 && i < source->code.count; i++)
        *array_push(&plan->arena, &plan->files) = source->code.items[i];
    plan->reply.parts = source->code.count;
    report_parts(plan, source->parts, source->code.count);
    return PLAN_DONE;
}

/* ptxas. */

/* False unless the arguments are an architecture, the two files, and options that suit parts. */
static bool read_ptxas_arguments(Plan *plan, JobSpec *spec) {
    const CompileRequest *request = plan->request;
    const char *previous = "";
    Arch arch;

    array_foreach (argument, &request->arguments) {
        const char *name = startswith(*argument, "-arch=");

        if (name && !spec->arch && arch_parse(&arch, name) >= 0 && streq(arch.name, name))
            spec->arch = name;
        else if (!streq(*argument, "-o") && !streq(previous, "-o") &&
                 !streq(*argument, request->inputs.items[0].name))
            *array_push(&plan->arena, &spec->ptxas_options) = *argument;
        previous = *argument;
    }
    return spec->arch && request->outputs.count == 1 &&
           options_suit_parts(&(CompileRequest){.ptxas_options = spec->ptxas_options});
}

static PlanState split_ptxas(Plan *plan, SplitCommand *split) {
    JobSpec spec = {STEP_ASSEMBLE, .split = true};
    size_t count = plan->inputs.count - 1;
    PlanState all = PLAN_DONE;
    Artifacts cubins = {0};

    if (!read_ptxas_arguments(plan, &spec))
        return give_up(plan, SPLIT_UNSUPPORTED_OPTION, "an option does not suit parts");

    split->assemblies = split->assemblies ?: arena_new(&plan->arena, StepRequest, count);
    for (size_t i = 0; i < count && all != PLAN_FAILED; i++)
        all = take_quietly(plan, &split->assemblies[i], spec,
                           ONLY(as_input(&plan->inputs.items[1 + i], INPUT_PTX)))
                  ?: all;
    AWAIT(all);

    for (size_t i = 0; i < count; i++)
        *array_push(&plan->arena, &cubins) = output_of(&split->assemblies[i], "cubin", INPUT_CUBIN);
    spec.step = STEP_LINK;
    AWAIT(take_quietly(plan, &split->link, spec, cubins));
    *array_push(&plan->arena, &plan->files) = output_of(&split->link, "cubin", INPUT_CUBIN);
    report_parts(plan, split->assemblies, count);
    return PLAN_DONE;
}

/* Either. */

static PlanState run_whole(Plan *plan, JobSpec spec, Artifacts inputs) {
    plan->results.count = 0;
    AWAIT(take_step(plan, &plan->subcommand, spec, inputs));
    if (plan->subcommand.result->outputs.count != spec.outputs.count) {
        plan->reply.status = STATUS_INTERNAL;
        plan->reply.message = "the worker gave other outputs than were asked for";
        return PLAN_FAILED;
    }
    plan->files = plan->subcommand.result->outputs;
    return PLAN_DONE;
}

PlanState run_subcommand(Plan *plan) {
    JobSpec spec = command_of(plan->request);
    Artifacts inputs = plan->inputs;
    PlanState state = PLAN_FAILED;

    plan->files = (Artifacts){0};
    if (plan->request->split) {
        plan->split = plan->split ?: arena_new(&plan->arena, SplitCommand, 1);
        if (spec.step == STEP_CICC) {
            state = split_cicc(plan, plan->split);
        } else if (spec.step == STEP_PTXAS && inputs.count > 1) {
            state = split_ptxas(plan, plan->split);
            inputs.count = 1;
        }
    }
    AWAIT(state == PLAN_FAILED ? run_whole(plan, spec, inputs) : state);
    plan->reply.status = STATUS_OK;
    plan->reply.message = NULL;
    return PLAN_DONE;
}
