#pragma once

/* What a bitcode file says that LLVM-C does not tell, or only by parsing all of it. */

#include "protocol/base/arena.h"

typedef enum BitcodeBlock {
    BLOCK_INFO = 0,
    BLOCK_MODULE = 8,
    BLOCK_CONSTANTS = 11,
    BLOCK_FUNCTION = 12,
    BLOCK_IDENTIFICATION = 13,
    BLOCK_TYPES = 17,
    BLOCK_STRING_TABLE = 23,
} BitcodeBlock;

#define BLOCK_BIT(block) (1U << (block))

typedef struct BitcodeOperand {
    uint64_t value;
    size_t position, width; /* in bits of the file; no width if its abbreviation implies it */
    bool is_fixed;          /* in its width; otherwise it is in chunks */
} BitcodeOperand;

/* Valid until the visitor returns. */
typedef struct BitcodeRecord {
    BitcodeBlock block;
    uint64_t code;
    const BitcodeOperand *operands;
    size_t count;
    Bytes blob;
} BitcodeRecord;

/* False to stop. */
typedef bool BitcodeVisitor(const BitcodeRecord *record, void *context);

bool is_bitcode(Bytes data);
/*
 * Visits the records of a set of blocks in order, and skips other blocks with all that they hold.
 * A function's block comes as one record, with its id width as the code and its bytes as the blob.
 * False if it was stopped, or met damage. Takes any bytes, and time in proportion to their number.
 */
bool bitcode_visit(Arena *arena, Bytes data, uint32_t blocks, BitcodeVisitor *visit, void *context);

/* In bytes that may be written, without moving anything. False if the value does not fit. */
bool bitcode_overwrite(Bytes data, BitcodeOperand operand, uint64_t value);
/*
 * Ends a block early, after other records: each is its code, its count and that many operands, all
 * below 32, and NULL ends the list. Readers skip the block by its old length.
 */
bool bitcode_overwrite_block(Bytes block, uint64_t id_width, const uint64_t *const *records);

/* The major version of the LLVM that wrote it, or 0 if it names none. */
unsigned bitcode_llvm_version(Arena *arena, Bytes data);
