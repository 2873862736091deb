#pragma once

/*
 * What an optimiser may find a value to be, once it has put variables into registers, inlined
 * functions and unrolled loops. A search looks at the nearest few values only, so that its cost
 * does not grow with the module. Where it is unsure, a rule assumes the worst.
 */

#include "daemon/worker/ir/emit.h"

#define MAX_FINDINGS 64
#define MAX_LOOKS 4096
#define MAX_DEPTH 32

typedef struct Foresight {
    Unit *unit;
    bool memory_holds_flags; /* a load from what is not a variable gives 0 or 1 */
    bool takes_any_way;      /* a choice has the values of those options that are known */

    bool is_unsure; /* it has met a limit, or a way that it cannot follow */
    bool has_cycle; /* a value depends on itself, so there are more than it found */
    bool goes_down; /* it has met a subtraction or a negative number */

    Value path[MAX_DEPTH]; /* what is being foreseen */
    unsigned depth, steps;
    unsigned nesting, looks; /* the same for add_contents() */
} Foresight;

/* A set in the order of finding. What does not fit is left out. */
typedef struct Findings {
    unsigned count;
    bool is_chosen;  /* of constants: at run time, and not only by who calls */
    bool is_partial; /* of terms: there may be more */
    Value items[MAX_FINDINGS];
} Findings;

bool findings_contain(const Findings *found, Value x);
void findings_add(Findings *found, Value x);

static inline bool is_within(Foresight *search, unsigned used, unsigned limit) {
    search->is_unsure |= used >= limit;
    return used < limit;
}

static inline bool take_look(Foresight *search) {
    return is_within(search, search->looks++, MAX_LOOKS);
}

/* Whether its address goes nowhere but into loads and stores. */
bool is_only_accessed(Value address);
bool is_plain_call(Value call, Value function);
/* For a load, or a piece of a larger value: adds what was put there. */
void add_contents(Foresight *search, Value x, Findings *sources);
/* Adds that, or a choice's options, a parameter's arguments or a call's results. */
void add_sources(Foresight *search, Value x, Findings *sources);
/* It, its sources, and all that is converted, added or subtracted to make it, but for integer
 * constants. */
Findings terms_of(Unit *unit, Value x);
/* Adds constants that x can be. False if it depends on more than flags, or on itself. */
bool foresee(Foresight *search, Value x, Findings *values);
