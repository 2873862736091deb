#pragma once

/*
 * A Charge lives in the resource that it pays for, and that resource's destructor refunds it. The
 * limit is passed in, so that a reload can change it under charges that stand.
 */

#include "protocol/base/base.h"

typedef struct Quota {
    uint64_t used;
} Quota;

/* Zero is no charge. */
typedef struct Charge {
    Quota *quota;
    uint64_t amount;
} Charge;

static inline bool quota_has_room(const Quota *quota, uint64_t amount, uint64_t limit) {
    return amount <= limit && quota->used <= limit - amount;
}

/* For what cannot be refused any more. */
static inline void charge_force(Charge *charge, Quota *quota, uint64_t amount) {
    charge->quota = quota;
    charge->amount += amount;
    quota->used += amount;
}

static inline bool charge_take(Charge *charge, Quota *quota, uint64_t amount, uint64_t limit) {
    if (!quota_has_room(quota, amount, limit))
        return false;
    charge_force(charge, quota, amount);
    return true;
}

static inline void charge_refund(Charge *charge) {
    if (charge->quota)
        charge->quota->used -= charge->amount;
    *charge = (Charge){0};
}
