#include "daemon/worker/formats/report.h"

#include "daemon/worker/formats/kernel_lines.h"
#include "daemon/worker/formats/occupancy.h"

#define ANNOTATION_SPILL 1
#define FIRST_CUDA_WITH_ANNOTATIONS 130
/* Before CUDA 13, a kernel's count of barriers is in the flags of its code. */
#define BARRIERS_IN(flags) ((flags) >> 20 & 0x7f)

/* Since sm_70, an instruction has 16 bytes, its opcode in bits 0-8 and its width in bits 73-75. */
#define OPCODE_MASK 0x1ff
#define OPCODE_LOAD_LOCAL 0x183
#define OPCODE_STORE_LOCAL 0x187

/* A section of code: one function, with the copies of its callees that ptxas made for it. */
typedef struct Code {
    Kernel figures;
    ARRAY(struct Code *) callees;
    const struct Code *counted_for;
} Code;

typedef struct Report {
    Cubin cubin;
    Code *code; /* by the section's index */
    Arena *arena;
} Report;

static Code *code_of_symbol(Report *report, uint32_t index) {
    const Cubin *cubin = &report->cubin;
    const CubinSection *section =
        index < cubin->symbols.count ? cubin->symbols.items[index].section : NULL;

    return section ? &report->code[section - cubin->sections.items] : NULL;
}

static void count_spill(Kernel *figures, Bytes text, uint32_t offset) {
    static const uint8_t widths[8] = {1, 1, 2, 2, 4, 8, 16, 32};
    Reader instruction = {.rest = text};

    reader_bytes(&instruction, offset);
    uint64_t opcode = reader_u64(&instruction) & OPCODE_MASK;
    uint8_t width = widths[reader_u64(&instruction) >> (73 - 64) & 7];

    if (opcode == OPCODE_STORE_LOCAL)
        figures->spill_stores += width;
    else if (opcode == OPCODE_LOAD_LOCAL)
        figures->spill_loads += width;
}

static uint64_t read_thread_count(Reader *extents) {
    uint64_t count = 1;

    for (int axis = 0; axis < 3; axis++)
        count *= reader_u32(extents) & UINT16_MAX;
    return count;
}

/* An annotation is a kind and the offset of an instruction. */
static void read_function_info(Reader info, const CubinSection *text, Kernel *figures) {
    CubinAttribute attribute;

    figures->barriers = BARRIERS_IN(text->header.sh_flags);
    while (cubin_next_attribute(&info, &attribute)) {
        if (attribute.id == ATTRIBUTE_BARRIER_COUNT)
            figures->barriers = reader_u8(&attribute.value);
        if (attribute.id == ATTRIBUTE_MAX_THREADS || attribute.id == ATTRIBUTE_REQUIRED_THREADS)
            figures->block_size = read_thread_count(&attribute.value);
        while (attribute.id == ATTRIBUTE_ANNOTATIONS &&
               reader_u32(&attribute.value) == ANNOTATION_SPILL)
            count_spill(figures, text->data, reader_u32(&attribute.value));
    }
}

/* These attributes are a symbol's index and a number. */
static void read_module_info(Report *report, Reader info) {
    CubinAttribute attribute;

    while (cubin_next_attribute(&info, &attribute)) {
        Code *code = code_of_symbol(report, reader_u32(&attribute.value));
        uint32_t value = reader_u32(&attribute.value);

        if (code && attribute.id == ATTRIBUTE_REGISTER_COUNT)
            code->figures.registers = MAX(code->figures.registers, value);
        if (code && value != STACK_UNKNOWN &&
            (attribute.id == ATTRIBUTE_FRAME_SIZE || attribute.id == ATTRIBUTE_MIN_STACK_SIZE))
            code->figures.stack = MAX(code->figures.stack, value);
    }
}

/* Pairs of symbols, in lists that each start with (0, -N). The first list has the direct calls. */
static void read_calls(Report *report, Reader graph) {
    reader_u64(&graph);
    for (uint32_t from; (from = reader_u32(&graph));) {
        Code *caller = code_of_symbol(report, from);
        Code *callee = code_of_symbol(report, reader_u32(&graph));

        if (caller && callee)
            *array_push(report->arena, &caller->callees) = callee;
    }
}

static void read_section(Report *report, const CubinSection *section) {
    const Cubin *cubin = &report->cubin;
    Reader data = {.rest = section->data};

    if (streq(section->name, ".nv.info"))
        read_module_info(report, data);
    else if (streq(section->name, ".nv.callgraph"))
        read_calls(report, data);
    else if (section->header.sh_info >= cubin->sections.count)
        return;
    else if (startswith(section->name, ".nv.info."))
        read_function_info(data, &cubin->sections.items[section->header.sh_info],
                           &report->code[section->header.sh_info].figures);
    else if (startswith(section->name, ".nv.shared."))
        report->code[section->header.sh_info].figures.shared = section->header.sh_size;
}

/* A kernel answers for the spills of all that it calls, whether or not ptxas gave it copies. */
static void add_callees(Report *report, Code *root, Kernel *kernel) {
    ARRAY(Code *) pending = {0};

    root->counted_for = root;
    *array_push(report->arena, &pending) = root;
    while (pending.count) {
        Code *caller = pending.items[--pending.count];

        array_foreach (next, &caller->callees) {
            Code *callee = *next;

            if (callee->counted_for == root)
                continue;
            callee->counted_for = root;
            kernel->spill_stores += callee->figures.spill_stores;
            kernel->spill_loads += callee->figures.spill_loads;
            *array_push(report->arena, &pending) = callee;
        }
    }
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Kernel *)a)->name, ((const Kernel *)b)->name);
}

static void report_kernels(Job *job, Report *report) {
    const Cubin *cubin = &report->cubin;
    const CubinSection *constants = cubin_section(cubin, ".nv.constant3", "");
    bool reserves = cubin->header.e_type == ET_EXEC && cubin->arch >= RESERVED_SHARED_ARCH;
    const char *arch = job->spec.arch ?: cubin_arch_name(cubin, &job->arena);
    const SourceLine *lines = kernel_lines(cubin, &job->arena);
    Kernels *kernels = &job->result.kernels;

    array_foreach (symbol, &cubin->symbols) {
        if (!cubin_symbol_is_kernel(symbol))
            continue;

        Code *code = &report->code[symbol->section - cubin->sections.items];
        Kernel *kernel = array_push(&job->arena, kernels);
        *kernel = code->figures;
        kernel->name = symbol->name;
        kernel->demangled = job_demangle(job, symbol->name);
        kernel->arch = arch;
        kernel->constant = constants ? constants->header.sh_size : 0;
        if (reserves && kernel->shared >= RESERVED_SHARED_SIZE)
            kernel->shared -= RESERVED_SHARED_SIZE;
        kernel->file = lines[symbol - cubin->symbols.items].file;
        kernel->line = lines[symbol - cubin->symbols.items].line;
        add_callees(report, code, kernel);
        occupancy_calculate(kernel, cubin->arch);
    }
    array_sort(kernels, compare_names);
}

int report_cubin(Job *job, const char *tool, Bytes image) {
    Report report = {.arena = &job->arena};

    if (cubin_read(&report.cubin, image, &job->arena) < 0)
        return job_fail_for_output(job, tool);

    report.code = arena_new(&job->arena, Code, report.cubin.sections.count);
    array_foreach (section, &report.cubin.sections)
        read_section(&report, section);
    report_kernels(job, &report);
    *array_push(&job->arena, &job->outputs) = image;
    return 0;
}

Kernel *report_find_kernel(const Job *job, const char *name) {
    return array_search(&job->result.kernels, &(Kernel){.name = name}, compare_names);
}

static uint32_t cuda_version(const Cubin *cubin) {
    CubinAttribute attribute;

    array_foreach (section, &cubin->sections)
        for (Reader info = {.rest = section->data};
             startswith(section->name, ".nv.info.") && cubin_next_attribute(&info, &attribute);)
            if (attribute.id == ATTRIBUTE_CUDA_VERSION)
                return reader_u32(&attribute.value);
    return 0;
}

bool report_lacks_spills(Job *job, Bytes image) {
    bool may_spill = false;
    Cubin cubin;

    array_foreach (kernel, &job->result.kernels) {
        if (kernel->spill_stores)
            return false;
        may_spill |= kernel->stack > 0;
    }
    return may_spill && cubin_read(&cubin, image, &job->arena) >= 0 &&
           cuda_version(&cubin) < FIRST_CUDA_WITH_ANNOTATIONS;
}

/* The number that ends where `label` starts. */
static uint64_t number_before(const char *line, const char *label) {
    const char *at = strstr(line, label);

    if (!at)
        return 0;
    while (at > line && at[-1] != ' ')
        at--;
    return strtoull(at, NULL, 10);
}

/* The figures of a kernel's callees follow its own. */
void report_spills_from_log(Job *job, Bytes log) {
    static const char opening[] = "Compiling entry function '";
    Kernel *kernel = NULL;

    for (Bytes next; bytes_next_line(&log, &next);) {
        char *line = arena_copy(&job->arena, next), *name = strstr(line, opening);

        if (name) {
            name += strlen(opening);
            *strchrnul(name, '\'') = '\0';
            kernel = report_find_kernel(job, name);
        } else if (kernel && strstr(line, " bytes stack frame, ")) {
            kernel->spill_stores += number_before(line, " bytes spill stores");
            kernel->spill_loads += number_before(line, " bytes spill loads");
        }
    }
}
