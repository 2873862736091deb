#pragma once

/*
 * What libNVVM's optimiser may find a value to be, once it has put variables into registers,
 * inlined functions and unrolled loops. Every search is bounded, and gives up rather than guesses.
 */

#include "daemon/worker/ir/emit.h"

#define MAX_CONSTANTS 16

typedef struct Foresight {
    Unit *unit;
    bool memory_holds_flags; /* a load from what is not a variable gives 0 or 1 */
    bool takes_any_way;      /* a choice has the values of those options that are known */
    unsigned depth, steps;
} Foresight;

typedef struct Constants {
    Value items[MAX_CONSTANTS];
    unsigned count;
    bool is_chosen; /* at run time, and not only by who calls */
} Constants;

/* The options of a choice, what a variable was given, a parameter's arguments, a callee's results.
 */
Values sources_of(Unit *unit, Value x);
/* It, whatever it may stand for, and all that is converted, added or subtracted to make it. */
Values terms_of(Unit *unit, Value x);

/* Adds values that x can have. False if it depends on more than flags and constants, or on itself.
 */
bool foresee(Foresight *search, Value x, Constants *values);
bool constants_contain(const Constants *values, Value constant);
