#pragma once

/*
 * A value of a type outside the core is kept as its parts: an aggregate as its members, a vector as
 * its lanes or as pairs of 16-bit numbers, and an integer as machine words, lowest first, whose
 * bits past its width mean nothing. A part may have parts itself.
 *
 * Joining and taking apart are placeholders, so instructions can be lowered in any order. At the
 * end they cancel out, and only those at a call, a parameter or a wide access become instructions.
 */

#include "daemon/worker/ir/emit.h"

bool has_parts(const Unit *unit, Type type);
unsigned part_count(const Unit *unit, Type type);
Type part_type(const Unit *unit, Type type, unsigned index);
/* In bytes. */
uint64_t part_offset(const Unit *unit, Value whole, unsigned index);

Value emit_part(Unit *unit, Value whole, unsigned index);
bool is_part(Value value);
bool is_join(Value value);
Value *emit_parts(Unit *unit, Value whole);
Value emit_join(Unit *unit, Type type, Value *parts);
/* The same value with one other part. `user` is the instruction that this replaces. */
Value emit_with_part(Unit *unit, Value user, Value whole, unsigned index, Value part);

/* Of any vector, whatever its parts are. */
Value emit_any_lane(Unit *unit, Value vector, unsigned index);
Value emit_any_vector(Unit *unit, Type type, Value *lanes);

/* Bits `offset` and up of a row of integers of one width, lowest first, and zeros past its end. */
Value emit_slice(Unit *unit, Values pieces, uint64_t offset, unsigned bits);
/* Between a number or a vector and its bits, in such a row. */
Values emit_pieces(Unit *unit, Value x);
Value emit_from_pieces(Unit *unit, Values pieces, Type type);
/* For a helper's signature: a value that has parts as an array of words, and any other as it is. */
Value emit_to_words(Unit *unit, Value x);
Value emit_from_words(Unit *unit, Value words, Type type);

void resolve_parts(Unit *unit);
