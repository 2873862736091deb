/* Branches, calls and the stack. */

#include "tests/ptx/thread.h"

/* Frames have gaps, so this is more than a GPU's 512 KiB. */
#define STACK_MAX (16 * MIB)
#define SLOTS_MAX (16 * MIB)
#define BUILTIN_ARGUMENTS_MAX 5

/* Adds noise to the stack, none of it mapped, and returns its offset. */
static size_t grow_stack(Thread *thread, size_t start, size_t size) {
    Region *stack = &thread->stack;

    if (size > STACK_MAX || start + size > STACK_MAX)
        fault(thread, PTX_STACK_OVERFLOW, "the stack overflows");
    if (start + size >= thread->stack_capacity) {
        thread->stack_capacity = 2 * (start + size) + GAP;
        stack->data = resize_or_abort(stack->data, thread->stack_capacity);
        stack->mapped = resize_or_abort(stack->mapped, thread->stack_capacity);
    }
    memset(stack->mapped + stack->size, MAPPED_NOT, start + size - stack->size);
    device_fill_with_noise(thread->grid->device, stack->data + start, size);
    stack->size = start + size;
    return start;
}

void thread_enter(Thread *thread, const PtxFunction *function, const Instruction *call) {
    const Layout *layout = &function->frame;
    size_t first = thread->slots.count;

    *array_push(&thread->grid->arena, &thread->frames) =
        (Frame){function, call, first, thread->stack.size};
    thread->slots.count += function->slots.count;
    if (thread->slots.count > SLOTS_MAX)
        fault(thread, PTX_STACK_OVERFLOW, "the stack overflows");
    if (thread->slots.count > thread->slots.capacity) {
        thread->slots.capacity = first + thread->slots.count;
        thread->slots.items =
            resize_or_abort(thread->slots.items, thread->slots.capacity * sizeof(uint64_t));
    }
    thread->r = memcpy(thread->slots.items + first, function->slots.items,
                       function->slots.count * sizeof(uint64_t));

    size_t start = roundup(thread->stack.size + GAP, MAX(layout->alignment, 1));
    grow_stack(thread, start, layout->size);
    memcpy(thread->stack.mapped + start, layout->mapped, layout->size);
    thread->r[SLOT_FRAME] = space_start(SPACE_LOCAL) + start;
    thread->next = function->code.items;
}

static void *bytes_at(Thread *thread, uint64_t *slots, const Place *place) {
    return place->in_slot
               ? (void *)&slots[place->at]
               : thread->stack.data + (slots[SLOT_FRAME] - space_start(SPACE_LOCAL)) + place->at;
}

static void copy_places(Thread *thread, uint64_t *to_slots, const Places *to, uint64_t *from_slots,
                        const Places *from) {
    for (size_t i = 0; i < to->count; i++)
        memcpy(bytes_at(thread, to_slots, &to->items[i]),
               bytes_at(thread, from_slots, &from->items[i]), to->items[i].size);
}

static void check_places(Thread *thread, const PtxFunction *callee, const char *what,
                         const Places *given, const Places *declared) {
    if (given->count != declared->count)
        fault(thread, PTX_BAD_CALL, "%s has %zu %ss, not %zu", callee->name, declared->count, what,
              given->count);
    for (size_t i = 0; i < given->count; i++) {
        const Place *place = &given->items[i];
        uint32_t size = declared->items[i].size;

        if (place->in_slot && !place->size ? size > sizeof(uint64_t) : place->size != size)
            fault(thread, PTX_BAD_CALL, "%s %zu of %s has %u bytes, not %u", what, i, callee->name,
                  size, place->size);
    }
}

static void call_builtin(Thread *thread, const PtxFunction *callee, const Call *call) {
    uint64_t arguments[BUILTIN_ARGUMENTS_MAX] = {0};

    copy_places(thread, arguments, &callee->parameters, thread->r, &call->arguments);

    uint64_t result = callee->builtin(thread, arguments);
    copy_places(thread, thread->r, &call->results, &result, &callee->results);
}

static void run_call(Thread *thread, const Instruction *in) {
    const PtxProgram *program = thread->grid->kernel->program;
    uint64_t offset = SLOT(0) - CODE_START, index = offset / FUNCTION_STRIDE;
    size_t caller = thread->r - thread->slots.items;

    if (offset % FUNCTION_STRIDE || index >= program->functions.count ||
        program->functions.items[index]->is_kernel)
        fault(thread, PTX_BAD_CALL, "%#llx is no function", (unsigned long long)SLOT(0));

    const PtxFunction *callee = program->functions.items[index];
    check_places(thread, callee, "parameter", &in->call->arguments, &callee->parameters);
    if (in->call->results.count)
        check_places(thread, callee, "result", &in->call->results, &callee->results);
    if (callee->builtin) {
        call_builtin(thread, callee, in->call);
        return;
    }
    thread_enter(thread, callee, in);
    copy_places(thread, thread->r, &callee->parameters, thread->slots.items + caller,
                &in->call->arguments);
}

static void run_exit(Thread *thread, const Instruction *in) {
    (void)in;
    thread_exit(thread);
}

static void run_ret(Thread *thread, const Instruction *in) {
    const Frame *frame = &thread->frames.items[thread->frames.count - 1];

    if (!frame->call) {
        run_exit(thread, in);
        return;
    }

    uint64_t *caller = thread->slots.items + frame[-1].first_slot;
    copy_places(thread, caller, &frame->call->call->results, thread->r, &frame->function->results);
    thread->r = caller;
    thread->next = frame->call + 1;
    thread->slots.count = frame->first_slot;
    thread->stack.size = frame->stack_start;
    thread->frames.count--;
}

static void run_bra(Thread *thread, const Instruction *in) {
    thread->next = in + in->op[0].offset;
}

static void run_brx(Thread *thread, const Instruction *in) {
    uint32_t index = SLOT(0);

    if (index >= in->op[0].offset)
        fault(thread, PTX_BAD_INSTRUCTION, "there is no target %u", index);
    thread->next = in + in->op[1 + index].offset;
}

static void run_trap(Thread *thread, const Instruction *in) {
    (void)in;
    fault(thread, PTX_TRAP, "trapped");
}

static void run_alloca(Thread *thread, const Instruction *in) {
    size_t size = VALUE(1), alignment = MIN(MAX((uint32_t)SLOT(2), 8), ALIGNMENT_MAX);
    size_t start = grow_stack(thread, place_after(thread->stack.size, alignment), size);

    memset(thread->stack.mapped + start, MAPPED_VARIABLE, size);
    SLOT(0) = space_start(SPACE_LOCAL) + start;
}

static void run_stacksave(Thread *thread, const Instruction *in) {
    SLOT(0) = space_start(SPACE_LOCAL) + thread->stack.size;
}

static void run_stackrestore(Thread *thread, const Instruction *in) {
    const PtxFunction *function = thread->frames.items[thread->frames.count - 1].function;
    uint64_t top = VALUE(0), size = top - space_start(SPACE_LOCAL);

    if (top < thread->r[SLOT_FRAME] + function->frame.size || size > thread->stack.size)
        fault(thread, PTX_BAD_ADDRESS, "%#llx is not from stacksave", (unsigned long long)top);
    thread->stack.size = size;
}

const Opcode control_opcodes[] = {
    {"bra", "l", 0, "uni", run_bra},
    {"brx.idx", "", 0, "uni", run_brx},
    {"call", "s", 0, "uni", run_call},
    {"ret", "", 0, "uni", run_ret},
    {"exit", "", 0, "", run_exit},
    {"trap", "", 0, "", run_trap},
    {"brkpt", "", 0, "", run_trap},
    {"alloca", "ds?s", 1, "u32 u64", run_alloca},
    {"stacksave", "d", 1, "u32 u64", run_stacksave},
    {"stackrestore", "s", 1, "u32 u64", run_stackrestore},
    {0},
};
