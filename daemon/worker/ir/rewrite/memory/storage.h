#pragma once

/*
 * Back ends take a type's word for which of its bytes matter, and lay some types out wrongly. They
 * copy a union by the fields of one member, pack an array of i24, and leave the padding of a float3
 * out of a table. So whatever has a layout gets a storage type: one of the same size in which every
 * byte belongs to an aligned machine scalar. Scalars that already are such keep their types, since
 * a back end follows a pointer into its address space only while it stays a pointer.
 *
 *     {i1, double}  ->  {i8, [7 x i8], double}        <3 x float>  ->  [4 x float]
 *     <{i8, i32}>   ->  {i8, [4 x i8]}                i128         ->  [2 x i64]
 */

#include "daemon/worker/ir/emit.h"

/* With the padding that follows it in an array. */
static inline uint64_t size_of(const Unit *unit, Type type) {
    return LLVMABISizeOfType(unit_layout(unit), type);
}

static inline unsigned alignment_of(const Unit *unit, Type type) {
    return LLVMABIAlignmentOfType(unit_layout(unit), type);
}

/* The alignment of what lies at an offset from an aligned address. */
static inline unsigned alignment_at(unsigned alignment, uint64_t offset) {
    return offset ? MIN(alignment, offset & -offset) : alignment;
}

static inline Value number64(const Unit *unit, uint64_t value) {
    return number(integer_type(unit, 64), (int64_t)value);
}

/* The pointer itself for an offset of zero. */
Value emit_field_address(Unit *unit, Value pointer, uint64_t offset);
/* What a pointer is an offset or a cast of, as far as is easy to see. */
Value underlying_object(Value pointer);
/* NULL also if it is no parameter. */
LLVMAttributeRef parameter_attribute(Value object, const char *name);

static inline bool is_byval(Value object) {
    return parameter_attribute(object, "byval");
}

uint64_t member_offset(const Unit *unit, Type aggregate, unsigned index);

/*
 * Follows a getelementptr's index, given by its operand's number, and moves `type` on to what it
 * selects or counts. If it is a constant, adds its bytes to `offset` and returns true.
 */
bool gep_step(const Unit *unit, Value gep, unsigned operand, Type *type, uint64_t *offset);

/* For an object with that alignment. The type itself if it is a storage type, or has no size. */
Type storage_type(Unit *unit, Type type, unsigned alignment);

/* Between a value and the same bits in a storage type of its type. */
Value emit_to_storage(Unit *unit, Value value, Type storage);
Value emit_from_storage(Unit *unit, Value stored, Type type);
