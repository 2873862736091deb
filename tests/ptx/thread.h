#pragma once

/* A launch while it runs, and what instructions use of it. */

#include "tests/ptx/program.h"

#define BARRIER_COUNT 16

typedef enum ThreadState {
    THREAD_RUNNING,
    THREAD_AT_BARRIER,
    THREAD_AT_WARP,    /* waits for the lanes in its `members` */
    THREAD_CONVERGING, /* at activemask, waits for whoever else may come */
    THREAD_EXITED,
} ThreadState;

typedef struct Frame {
    const PtxFunction *function;
    const Instruction *call;        /* NULL for the kernel */
    size_t first_slot, stack_start; /* where the caller's ended */
} Frame;

typedef struct AsyncCopy {
    const Instruction *in;
    uint64_t to, from, group;
    uint32_t size, source_size;
} AsyncCopy;

typedef struct Grid {
    PtxDevice *device;
    const PtxFunction *kernel;
    const PtxLaunch *launch;
    Arena arena;
    Region parameters, constants;
    uint32_t block_size;
    uint64_t block_count, blocks_started;
    ARRAY(struct Block) resident;
} Grid;

typedef struct Warp {
    Thread *lanes;
    uint32_t live, waiting, converging; /* masks of lanes */
    unsigned rounds_converging;
} Warp;

typedef struct Barrier {
    uint32_t arrived, votes;
    uint32_t expected; /* 0 for all that live */
} Barrier;

typedef struct Block {
    uint32_t id[3], live;
    Thread *threads;
    Warp *warps;
    Region shared;
    Barrier barriers[BARRIER_COUNT];
} Block;

struct Thread {
    uint64_t *r; /* the slots of the innermost call */
    const Instruction *at, *next;
    ThreadState state;
    bool carry;
    Grid *grid;
    Block *block;
    Warp *warp;
    uint32_t id[3], index, lane;
    uint32_t members, barrier;
    Region stack;
    size_t stack_capacity;
    ARRAY(uint64_t) slots;
    ARRAY(Frame) frames;
    ARRAY(AsyncCopy) copies;
    uint64_t copy_groups;
};

/* Within a handler: an operand's slot, and its value as the instruction's type. */
#define SLOT(n) (thread->r[in->op[n].slot])
#define VALUE(n) extend(SLOT(n), in->type)
#define ELEMENT(n, i) (thread->r[in->op[n].elements[i]])
#define PREDICATE(n) ((SLOT(n) & 1) != in->op[n].negated)
#define ADDRESS(n) (SLOT(n) + in->op[n].offset)

#define lane_foreach(lane, mask)                                                                   \
    for (uint32_t lane##_rest = (mask), lane;                                                      \
         lane##_rest && (lane = __builtin_ctz(lane##_rest), 1); lane##_rest &= lane##_rest - 1)

_printf_(3, 4) _Noreturn void fault(Thread *thread, PtxStatus status, const char *format, ...);

/* control.c */
void thread_enter(Thread *thread, const PtxFunction *function, const Instruction *call);

/* transfer.c */
typedef enum Access { ACCESS_READ, ACCESS_WRITE, ACCESS_ATOMIC } Access;
/* The bytes at an address, which is aligned to their size, a power of two. Or a fault. */
uint8_t *thread_memory(Thread *thread, Space space, uint64_t address, size_t size, Access access);

/* What an atomic or a reduction makes of two integers. */
uint64_t integer_combine(Mode mode, Type type, uint64_t old, uint64_t value);

/* special.c. Makes a mov or cvt read that register. False if there is none. */
bool special_register_prepare(Instruction *in, Operand *operand, const char *name);

/* float.c. These take and give the bits of one element. */
uint64_t float_add(Type type, uint64_t a, uint64_t b);
double float_extreme(double a, double b, bool maximum);
/* An operand, after .ftz. */
double float_input(const Instruction *in, Type type, uint64_t bits);
/* Applies .sat, .relu and .satfinite, and rounds. */
uint64_t float_output(const Instruction *in, Type type, double value);

/* sync.c */
void thread_exit(Thread *thread);
/*
 * Waits for the lanes of a mask. The last to come gets those that have not exited, acts for them
 * all, and finds them running again. The others get 0.
 */
uint32_t warp_gather(Thread *thread, uint32_t mask);
/* Once a round. Lets the lanes at activemask go on if no more will come. True if any wait there. */
bool warp_converge(Warp *warp);
