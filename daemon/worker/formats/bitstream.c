/*
 * LLVM's bitstream, least significant bit first. A vbrN is a number in chunks of N bits, whose top
 * bits say that another follows. An id has the width that its block gives, and 2 bits outside any.
 *
 *   item    := 0:id align32                                       the end of a block
 *            | 1:id block:vbr8 id_width:vbr4 align32 words:32     the start of one
 *            | 2:id count:vbr5 format{count}                      defines the next abbreviation
 *            | 3:id code:vbr6 count:vbr6 operand:vbr6{count}      a record
 *            | abbreviation:id field{as it says}                  a record, with its code first
 *   format  := 1:1 literal:vbr8 | 0:1 encoding:3 width:vbr5?
 */

#include "daemon/worker/formats/bitstream.h"

#define MAGIC "BC\xC0\xDE"
#define WRAPPER_MAGIC "\xDE\xC0\x17\x0B"
#define BLOCK_COUNT 32
#define MAX_BLOCK_DEPTH 8
#define MAX_WIDTH 32
/* Implied operands take no bits, so they are rationed. */
#define OPERANDS_PER_BYTE 16

#define CODE_SET_BLOCK 1
#define CODE_PRODUCER 1

enum { ID_END, ID_BLOCK, ID_DEFINE, ID_RECORD, ID_FIRST_ABBREVIATION };

typedef enum Encoding { LITERAL, FIXED, VARIABLE, LIST, CHARACTER, BLOB } Encoding;

typedef struct FieldFormat {
    Encoding encoding;
    uint64_t value; /* a literal, or a width */
} FieldFormat;

typedef ARRAY(FieldFormat) Abbreviation;
typedef ARRAY(Abbreviation) Abbreviations;

typedef struct Bitstream {
    Arena *arena;
    Bytes data;
    size_t position, operands_left;
    bool failed;

    uint32_t wanted;
    BitcodeVisitor *visit;
    void *context;
    Abbreviations shared[BLOCK_COUNT]; /* what the info block gives to each kind of block */
    uint64_t described;                /* the kind that it now speaks of */
    ARRAY(BitcodeOperand) operands;
} Bitstream;

bool is_bitcode(Bytes data) {
    return bytes_start_with(data, MAGIC) || bytes_start_with(data, WRAPPER_MAGIC);
}

static size_t bits_left(const Bitstream *s) {
    return 8 * s->data.size - s->position;
}

static void skip_bits(Bitstream *s, uint64_t count) {
    s->failed |= count > bits_left(s);
    s->position += s->failed ? 0 : count;
}

static void align(Bitstream *s) {
    skip_bits(s, -s->position % 32);
}

static uint64_t read_fixed(Bitstream *s, uint64_t width) {
    size_t at = s->position;
    uint64_t value = 0;

    skip_bits(s, width);
    for (unsigned i = 0; at < s->position; i++, at++)
        value |= (uint64_t)(s->data.data[at / 8] >> at % 8 & 1) << i;
    return value;
}

static uint64_t read_variable(Bitstream *s, uint64_t width) {
    uint64_t value = 0;

    for (uint64_t shift = 0; shift < 64 && width > 1; shift += width - 1) {
        value |= read_fixed(s, width - 1) << shift;
        if (!read_fixed(s, 1))
            return value;
    }
    s->failed |= width > 0;
    return 0;
}

static void read_operand(Bitstream *s, FieldFormat format) {
    static const char characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    BitcodeOperand operand = {format.value, s->position, .is_fixed = format.encoding == FIXED};

    if (format.encoding == FIXED)
        operand.value = read_fixed(s, format.value);
    else if (format.encoding == VARIABLE)
        operand.value = read_variable(s, format.value);
    else if (format.encoding == CHARACTER)
        operand.value = (uint8_t)characters[read_fixed(s, 6)];
    operand.width = s->position - operand.position;
    s->failed |= format.encoding == LIST || format.encoding == BLOB || !s->operands_left--;
    *array_push(s->arena, &s->operands) = operand;
}

static void read_list(Bitstream *s, FieldFormat format) {
    uint64_t count = read_variable(s, 6);

    s->failed |= count > bits_left(s);
    while (!s->failed && count--)
        read_operand(s, format);
}

static Bytes read_blob(Bitstream *s) {
    uint64_t size = read_variable(s, 6);

    align(s);

    Bytes blob = BYTES(s->data.data + s->position / 8, size);

    skip_bits(s, 8 * MIN(size, s->data.size + 1));
    align(s);
    return blob;
}

static Abbreviation read_abbreviation(Bitstream *s) {
    Abbreviation formats = {0};

    for (uint64_t count = read_variable(s, 5); count > 0 && !s->failed; count--) {
        FieldFormat *format = array_push(s->arena, &formats);

        if (read_fixed(s, 1)) {
            format->value = read_variable(s, 8);
            continue;
        }
        format->encoding = (Encoding)read_fixed(s, 3);
        if (format->encoding == FIXED || format->encoding == VARIABLE)
            format->value = read_variable(s, 5);
        s->failed |= !format->encoding || format->encoding > BLOB || format->value > MAX_WIDTH;
    }
    return formats;
}

/* Without an abbreviation if that is NULL. */
static void read_record(Bitstream *s, BitcodeBlock block, const Abbreviation *formats) {
    BitcodeRecord record = {.block = block};

    s->operands.count = 0;
    if (!formats) {
        read_operand(s, (FieldFormat){VARIABLE, 6});
        read_list(s, (FieldFormat){VARIABLE, 6});
    }
    for (size_t i = 0; formats && i < formats->count && !s->failed; i++)
        if (formats->items[i].encoding == BLOB)
            record.blob = read_blob(s);
        else if (formats->items[i].encoding == LIST && i + 1 < formats->count)
            read_list(s, formats->items[++i]);
        else
            read_operand(s, formats->items[i]);
    s->failed |= !s->operands.count;
    if (s->failed)
        return;

    record.code = s->operands.items[0].value;
    record.operands = s->operands.items + 1;
    record.count = s->operands.count - 1;
    if (block != BLOCK_INFO)
        s->failed = !s->visit(&record, s->context);
    else if (record.code == CODE_SET_BLOCK && record.count)
        s->described = record.operands[0].value;
}

/* A block's own abbreviations are numbered after those that the info block gave it. */
static const Abbreviation *find_abbreviation(Bitstream *s, BitcodeBlock block,
                                             const Abbreviations *own, uint64_t index) {
    const Abbreviations *shared = &s->shared[block];

    if (index < shared->count)
        return &shared->items[index];
    s->failed |= index - shared->count >= own->count;
    return s->failed ? NULL : &own->items[index - shared->count];
}

static void visit_whole(Bitstream *s, BitcodeBlock block, uint64_t id_width, uint64_t words) {
    BitcodeRecord record = {block, id_width,
                            .blob = BYTES(s->data.data + s->position / 8, 4 * words)};

    skip_bits(s, 32 * words);
    s->failed = s->failed || !s->visit(&record, s->context);
}

static void read_block(Bitstream *s, unsigned depth) {
    uint64_t block = read_variable(s, 8), id_width = read_variable(s, 4);
    Abbreviations own = {0};

    align(s);

    uint64_t words = read_fixed(s, 32);

    if (block >= BLOCK_COUNT || !(s->wanted & BLOCK_BIT(block)))
        return skip_bits(s, 32 * words);
    s->failed |= id_width > MAX_WIDTH || depth > MAX_BLOCK_DEPTH;
    if (block == BLOCK_FUNCTION)
        return visit_whole(s, BLOCK_FUNCTION, id_width, words);
    for (uint64_t id; !s->failed && (id = read_fixed(s, id_width)) != ID_END;) {
        bool shares = block == BLOCK_INFO && s->described < BLOCK_COUNT;

        if (id == ID_BLOCK) {
            read_block(s, depth + 1);
        } else if (id == ID_DEFINE) {
            Abbreviation formats = read_abbreviation(s);

            *array_push(s->arena, shares ? &s->shared[s->described] : &own) = formats;
        } else {
            read_record(s, block,
                        id == ID_RECORD
                            ? NULL
                            : find_abbreviation(s, block, &own, id - ID_FIRST_ABBREVIATION));
        }
    }
    align(s);
}

bool bitcode_visit(Arena *arena, Bytes data, uint32_t blocks, BitcodeVisitor *visit,
                   void *context) {
    Bitstream s = {
        .arena = arena,
        .data = data,
        .operands_left = OPERANDS_PER_BYTE * data.size,
        .wanted = blocks | BLOCK_BIT(BLOCK_INFO),
        .visit = visit,
        .context = context,
    };

    /* A wrapper is its magic, a version, the stream's offset, and more. */
    if (bytes_start_with(data, WRAPPER_MAGIC)) {
        skip_bits(&s, 64);

        uint64_t offset = read_fixed(&s, 32);

        s.position = 0;
        skip_bits(&s, 8 * offset);
    }
    skip_bits(&s, 8 * strlen(MAGIC));
    /* Some writers pad the file. */
    while (!s.failed && bits_left(&s) >= 64 && read_fixed(&s, 2) == ID_BLOCK)
        read_block(&s, 0);
    return !s.failed;
}

static void write_fixed(Bitstream *s, uint64_t width, uint64_t value) {
    uint8_t *data = (uint8_t *)s->data.data;
    size_t at = s->position;

    skip_bits(s, width);
    for (; at < s->position; at++, value >>= 1)
        data[at / 8] = (uint8_t)((data[at / 8] & ~(1U << at % 8)) | (value & 1) << at % 8);
    s->failed |= value != 0;
}

bool bitcode_overwrite(Bytes data, BitcodeOperand operand, uint64_t value) {
    Bitstream s = {.data = data, .position = operand.position};

    /* One chunk of 6 bits, as a record without an abbreviation has them. */
    if (!operand.is_fixed && (operand.width != 6 || value >= 32))
        return false;
    write_fixed(&s, operand.width, value);
    return !s.failed;
}

bool bitcode_overwrite_block(Bytes block, uint64_t id_width, const uint64_t *const *records) {
    Bitstream s = {.data = block};

    for (; *records; records++) {
        write_fixed(&s, id_width, ID_RECORD);
        for (size_t i = 0; i < 2 + (*records)[1]; i++)
            write_fixed(&s, 6, (*records)[i]);
    }
    write_fixed(&s, id_width, ID_END);
    return !s.failed;
}

/* As in "LLVM22.1.8". */
static bool read_producer(const BitcodeRecord *record, void *context) {
    char producer[sizeof "LLVM999"] = "";

    for (size_t i = 0; i < MIN(record->count, sizeof producer - 1); i++)
        producer[i] = (char)record->operands[i].value;
    if (record->code == CODE_PRODUCER && startswith(producer, "LLVM"))
        *(unsigned *)context = (unsigned)strtoul(producer + strlen("LLVM"), NULL, 10);
    return false;
}

unsigned bitcode_llvm_version(Arena *arena, Bytes data) {
    unsigned version = 0;

    bitcode_visit(arena, data, BLOCK_BIT(BLOCK_IDENTIFICATION), read_producer, &version);
    return version;
}
