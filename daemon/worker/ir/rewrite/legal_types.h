#pragma once

/*
 * Registers may have any type, but at a boundary (a parameter, a variable, a load) every back end
 * gets some wrong: it declares an i24 as .u24, packs an array of them, or takes a byte for each
 * lane of <8 x i1>. A legal type has the same size, alignment and bits, and is made only of
 * machine words.
 */

#include "daemon/worker/ir/emit.h"

/* A vector whose lanes are no machine words. */
bool is_packed_vector(Type type);

/* The type itself if it is legal. */
Type legal_type(Unit *unit, Type type);
/* A constant stays one. An integer is extended as `is_signed` says. */
Value emit_to_legal(Unit *unit, Value value, bool is_signed);
Value emit_from_legal(Unit *unit, Value legal, Type type);
