/* The special registers. A block is a cluster of its own. */

#include "tests/ptx/thread.h"

typedef enum Special {
    SPECIAL_ZERO,
    SPECIAL_ONE,
    SPECIAL_TID,
    SPECIAL_NTID,
    SPECIAL_CTAID,
    SPECIAL_NCTAID,
    SPECIAL_LANEID,
    SPECIAL_WARPID,
    SPECIAL_NWARPID,
    SPECIAL_LANEMASK,
    SPECIAL_GRIDID,
    SPECIAL_CLOCK,
    SPECIAL_DYNAMIC_SHARED,
} Special;

/* The lanes that a mask has, beside the thread's own. */
enum { LANES_BELOW = 1, LANES_OWN = 2, LANES_ABOVE = 4 };

static const struct {
    const char *name; /* with a final dot if x, y or z follows */
    Special special;
    unsigned detail;
} registers[] = {
    {"%tid.", SPECIAL_TID},
    {"%ntid.", SPECIAL_NTID},
    {"%ctaid.", SPECIAL_CTAID},
    {"%nctaid.", SPECIAL_NCTAID},
    {"%clusterid.", SPECIAL_CTAID},
    {"%nclusterid.", SPECIAL_NCTAID},
    {"%cluster_ctaid.", SPECIAL_ZERO},
    {"%cluster_nctaid.", SPECIAL_ONE},
    {"%cluster_ctarank", SPECIAL_ZERO},
    {"%cluster_nctarank", SPECIAL_ONE},
    {"%is_explicit_cluster", SPECIAL_ZERO},
    {"%laneid", SPECIAL_LANEID},
    {"%warpid", SPECIAL_WARPID},
    {"%nwarpid", SPECIAL_NWARPID},
    {"%lanemask_eq", SPECIAL_LANEMASK, LANES_OWN},
    {"%lanemask_lt", SPECIAL_LANEMASK, LANES_BELOW},
    {"%lanemask_le", SPECIAL_LANEMASK, LANES_BELOW | LANES_OWN},
    {"%lanemask_gt", SPECIAL_LANEMASK, LANES_ABOVE},
    {"%lanemask_ge", SPECIAL_LANEMASK, LANES_ABOVE | LANES_OWN},
    {"%smid", SPECIAL_ZERO},
    {"%nsmid", SPECIAL_ONE},
    {"%gridid", SPECIAL_GRIDID},
    {"%clock", SPECIAL_CLOCK},
    {"%clock64", SPECIAL_CLOCK},
    {"%clock_hi", SPECIAL_CLOCK, 32},
    {"%globaltimer", SPECIAL_CLOCK},
    {"%globaltimer_lo", SPECIAL_CLOCK},
    {"%globaltimer_hi", SPECIAL_CLOCK, 32},
    {"%dynamic_smem_size", SPECIAL_DYNAMIC_SHARED},
};

static uint32_t lane_mask(unsigned lane, unsigned which) {
    uint32_t own = 1U << lane, below = own - 1;

    return (which & LANES_BELOW ? below : 0) | (which & LANES_OWN ? own : 0) |
           (which & LANES_ABOVE ? ~(below | own) : 0);
}

static uint64_t special_value(const Thread *thread, Special special, unsigned detail) {
    const Grid *grid = thread->grid;

    switch (special) {
    case SPECIAL_TID:
        return thread->id[detail];
    case SPECIAL_NTID:
        return grid->launch->block[detail];
    case SPECIAL_CTAID:
        return thread->block->id[detail];
    case SPECIAL_NCTAID:
        return grid->launch->grid[detail];
    case SPECIAL_LANEID:
        return thread->lane;
    case SPECIAL_WARPID:
        return thread->index / WARP_SIZE;
    case SPECIAL_NWARPID:
        return 64;
    case SPECIAL_LANEMASK:
        return lane_mask(thread->lane, detail);
    case SPECIAL_GRIDID:
        return grid->device->launch_count;
    case SPECIAL_CLOCK:
        return (grid->device->clock + grid->device->instruction_count) >> detail;
    case SPECIAL_DYNAMIC_SHARED:
        return grid->launch->shared_size;
    default:
        return special == SPECIAL_ONE;
    }
}

/* The operand keeps the register in `pair`, and its detail in `offset`. */
static void run_special(Thread *thread, const Instruction *in) {
    SLOT(0) = extend(special_value(thread, in->op[1].pair, in->op[1].offset), in->type);
}

bool special_register_prepare(Instruction *in, Operand *operand, const char *name) {
    static const char *const axes[] = {"x", "y", "z", NULL};

    for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
        const char *rest = startswith(name, registers[i].name);
        int detail = !rest             ? -1
                     : rest[-1] == '.' ? name_index(axes, rest)
                     : *rest           ? -1
                                       : (int)registers[i].detail;

        if (detail >= 0 && !type_is_float(in->type)) {
            in->run = run_special;
            operand->pair = registers[i].special;
            operand->offset = detail;
            return true;
        }
    }
    return false;
}
