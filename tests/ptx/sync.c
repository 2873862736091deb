/* Barriers, and the operations of a warp's lanes with each other. */

#include "tests/ptx/thread.h"

/* How many rounds activemask waits for lanes that still run, since they may be waiting for it. */
#define CONVERGENCE_ROUNDS 200

/* An operand of the instruction at which another lane waits. */
static uint64_t *operand_of(Thread *thread, int n) {
    return &thread->r[thread->at->op[n].slot];
}

static bool vote_of(Thread *thread, int n) {
    return (*operand_of(thread, n) & 1) != thread->at->op[n].negated;
}

static void release_if_complete(Block *block, uint32_t number, uint32_t block_size) {
    Barrier *barrier = &block->barriers[number];

    if (!barrier->arrived || barrier->arrived < (barrier->expected ?: block->live))
        return;
    for (Thread *thread = block->threads; thread < block->threads + block_size; thread++) {
        if (thread->state != THREAD_AT_BARRIER || thread->barrier != number)
            continue;

        Mode mode = thread->at->mode;
        if (mode)
            *operand_of(thread, 0) = mode == MODE_POPC  ? barrier->votes
                                     : mode == MODE_AND ? barrier->votes == barrier->arrived
                                                        : barrier->votes > 0;
        thread->state = THREAD_RUNNING;
    }
    *barrier = (Barrier){0};
}

static void arrive(Thread *thread, uint32_t number, uint32_t expected, bool vote, bool waits) {
    if (number >= BARRIER_COUNT || expected % WARP_SIZE)
        fault(thread, PTX_BAD_INSTRUCTION, "there is no barrier %u of %u threads", number,
              expected);

    Barrier *barrier = &thread->block->barriers[number];
    /* A count includes the lanes that the last warp lacks. */
    barrier->expected = MIN(expected, thread->grid->block_size);
    barrier->arrived++;
    barrier->votes += vote;
    if (waits) {
        thread->state = THREAD_AT_BARRIER;
        thread->barrier = number;
    }
    release_if_complete(thread->block, number, thread->grid->block_size);
}

static void run_bar_sync(Thread *thread, const Instruction *in) {
    arrive(thread, SLOT(0), SLOT(1), false, true);
}

static void run_bar_arrive(Thread *thread, const Instruction *in) {
    arrive(thread, SLOT(0), SLOT(1), false, false);
}

static void run_bar_red(Thread *thread, const Instruction *in) {
    bool counted = in->op[3].count;

    arrive(thread, SLOT(1), counted ? SLOT(2) : 0, vote_of(thread, counted ? 3 : 2), true);
}

uint32_t warp_gather(Thread *thread, uint32_t mask) {
    Warp *warp = thread->warp;
    uint32_t members = mask & warp->live;

    if (!(mask >> thread->lane & 1))
        fault(thread, PTX_BAD_INSTRUCTION, "the mask %#x lacks the thread's own lane", mask);
    thread->state = THREAD_AT_WARP;
    thread->members = mask;
    warp->waiting |= 1U << thread->lane;
    if (members & ~warp->waiting)
        return 0;
    lane_foreach (lane, members) {
        const Thread *other = &warp->lanes[lane];

        if (other->members != mask || other->at->opcode != thread->at->opcode ||
            other->at->mode != thread->at->mode || other->at->type != thread->at->type)
            return 0;
    }
    lane_foreach (lane, members)
        warp->lanes[lane].state = THREAD_RUNNING;
    warp->waiting &= ~members;
    return members;
}

void thread_exit(Thread *thread) {
    Warp *warp = thread->warp;

    thread->state = THREAD_EXITED;
    thread->block->live--;
    warp->live &= ~(1U << thread->lane);
    /* Others may have waited for this thread alone. */
    lane_foreach (lane, warp->waiting)
        if (warp->lanes[lane].state == THREAD_AT_WARP)
            warp->lanes[lane].at->run(&warp->lanes[lane], warp->lanes[lane].at);
    for (uint32_t number = 0; number < BARRIER_COUNT; number++)
        release_if_complete(thread->block, number, thread->grid->block_size);
}

static void run_activemask(Thread *thread, const Instruction *in) {
    (void)in;
    thread->state = THREAD_CONVERGING;
    thread->warp->converging |= 1U << thread->lane;
}

/* The lanes at the earliest instruction go first, so that they can catch up with the others. */
bool warp_converge(Warp *warp) {
    const Instruction *earliest = NULL;
    uint32_t together = 0;

    if (!warp->converging)
        return false;
    lane_foreach (lane, warp->live)
        if (warp->lanes[lane].state == THREAD_RUNNING &&
            warp->rounds_converging < CONVERGENCE_ROUNDS)
            return ++warp->rounds_converging;
    lane_foreach (lane, warp->converging) {
        const Instruction *at = warp->lanes[lane].at;

        if (!earliest || at->line < earliest->line) {
            earliest = at;
            together = 0;
        }
        together |= (uint32_t)(at == earliest) << lane;
    }
    lane_foreach (lane, together) {
        *operand_of(&warp->lanes[lane], 0) = together;
        warp->lanes[lane].state = THREAD_RUNNING;
    }
    warp->converging &= ~together;
    warp->rounds_converging = 0;
    return true;
}

static void run_bar_warp(Thread *thread, const Instruction *in) {
    warp_gather(thread, SLOT(0));
}

/* The lane to read from, or -1 if it is out of range. */
static int shuffle_source(Thread *thread) {
    int lane = thread->lane, offset = *operand_of(thread, 2) & 31;
    int clamp = *operand_of(thread, 3) & 31, segment = *operand_of(thread, 3) >> 8 & 31;
    int first = lane & segment, bound = first | (clamp & ~segment);
    Mode mode = thread->at->mode;
    int source = mode == MODE_UP     ? lane - offset
                 : mode == MODE_DOWN ? lane + offset
                 : mode == MODE_BFLY ? lane ^ offset
                                     : first | (offset & ~segment);

    return (mode == MODE_UP ? source >= bound : source <= bound) ? source : -1;
}

static void run_shfl(Thread *thread, const Instruction *in) {
    Thread *lanes = thread->warp->lanes;
    uint32_t members = warp_gather(thread, SLOT(4));
    uint64_t values[WARP_SIZE];

    lane_foreach (lane, members)
        values[lane] = *operand_of(&lanes[lane], 1);
    lane_foreach (lane, members) {
        int source = shuffle_source(&lanes[lane]);

        *operand_of(&lanes[lane], 0) = source < 0              ? values[lane]
                                       : members >> source & 1 ? values[source]
                                                               : device_noise(thread->grid->device);
        lanes[lane].r[lanes[lane].at->op[0].pair] = source >= 0;
    }
}

static void run_vote(Thread *thread, const Instruction *in) {
    Thread *lanes = thread->warp->lanes;
    uint32_t members = warp_gather(thread, SLOT(2)), ballot = 0;

    lane_foreach (lane, members)
        ballot |= (uint32_t)vote_of(&lanes[lane], 1) << lane;
    lane_foreach (lane, members)
        *operand_of(&lanes[lane], 0) = in->mode == MODE_BALLOT ? ballot
                                       : in->mode == MODE_ALL  ? ballot == members
                                       : in->mode == MODE_ANY  ? ballot != 0
                                                               : ballot == members || !ballot;
}

static void run_match(Thread *thread, const Instruction *in) {
    Thread *lanes = thread->warp->lanes;
    uint32_t members = warp_gather(thread, SLOT(2));
    uint64_t values[WARP_SIZE];

    lane_foreach (lane, members)
        values[lane] = extend(*operand_of(&lanes[lane], 1), in->type);
    lane_foreach (lane, members) {
        uint32_t same = 0;

        lane_foreach (other, members)
            same |= (uint32_t)(values[other] == values[lane]) << other;
        *operand_of(&lanes[lane], 0) = in->mode == MODE_ANY || same == members ? same : 0;
        lanes[lane].r[lanes[lane].at->op[0].pair] = same == members;
    }
}

static void run_redux(Thread *thread, const Instruction *in) {
    Thread *lanes = thread->warp->lanes;
    uint32_t members = warp_gather(thread, SLOT(2));
    uint64_t result = SLOT(1);

    lane_foreach (lane, members & ~(1U << thread->lane))
        result = integer_combine(in->mode, in->type, result, *operand_of(&lanes[lane], 1));
    lane_foreach (lane, members)
        *operand_of(&lanes[lane], 0) = result;
}

static void run_elect(Thread *thread, const Instruction *in) {
    Thread *lanes = thread->warp->lanes;
    uint32_t members = warp_gather(thread, SLOT(1));

    lane_foreach (lane, members) {
        *operand_of(&lanes[lane], 0) = __builtin_ctz(members);
        lanes[lane].r[lanes[lane].at->op[0].pair] = (int)lane == __builtin_ctz(members);
    }
}

/* Memory is sequentially consistent here, and has no caches. */
static void run_nothing(Thread *thread, const Instruction *in) {
    (void)thread, (void)in;
}

const Opcode sync_opcodes[] = {
    {"bar", "s?s", 0, "cta sync", run_bar_sync},
    {"bar", "ss", 0, "cta arrive", run_bar_arrive},
    {"bar", "dss?s", 1, "cta red popc and or u32 pred", run_bar_red},
    {"barrier", "s?s", 0, "cta sync aligned", run_bar_sync},
    {"barrier", "ss", 0, "cta arrive aligned", run_bar_arrive},
    {"barrier", "dss?s", 1, "cta red aligned popc and or u32 pred", run_bar_red},
    {"bar.warp.sync", "s", 0, "", run_bar_warp},
    {"activemask", "d", 1, "b32", run_activemask},
    {"shfl.sync", "dssss", 1, "b32 up down bfly idx", run_shfl},
    {"vote", "dss", 1, "sync pred b32 all any uni ballot", run_vote},
    {"match", "dss", 1, "sync b32 b64 all any", run_match},
    {"redux.sync", "dss", 1, "s32 u32 b32 add min max and or xor", run_redux},
    {"elect.sync", "ds", 0, "", run_elect},
    {"membar", "", 0, "cta gl sys", run_nothing},
    {"fence", "", 0, SCOPES "sc acq_rel acquire release", run_nothing},
    {"fence.proxy", "", 0, SHARED "alias async global", run_nothing},
    {"nanosleep", "s", 1, "u32", run_nothing},
    {"prefetch", "a", 0, "global local L1 L2 L2::evict_last L2::evict_normal", run_nothing},
    {"prefetchu", "a", 0, "L1", run_nothing},
    {"griddepcontrol", "", 0, "launch_dependents wait", run_nothing},
    {"wgmma.fence.sync.aligned", "", 0, "", run_nothing},
    {"wgmma.commit_group.sync.aligned", "", 0, "", run_nothing},
    {"wgmma.wait_group.sync.aligned", "s", 0, "", run_nothing},
    {0},
};
