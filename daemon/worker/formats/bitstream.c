/*
 * LLVM starts a file with an identification block. It defines one abbreviation, and then gives the
 * producer, as in "LLVM22.1.8": through the abbreviation if six bits hold each character.
 */

#include "daemon/worker/formats/bitstream.h"

#define MAGIC "BC\xC0\xDE"
#define WRAPPER_MAGIC "\xDE\xC0\x17\x0B"
#define IDENTIFICATION_HEADER MAGIC "\x35\x14"
/* After the magic, the block's header and length, and the abbreviation. */
#define PRODUCER_BIT (32 + 64 + 27)
#define ID_WIDTH 5
#define ID_UNABBREVIATED 3
#define CHUNK_WIDTH 6

typedef struct BitReader {
    Bytes data;
    size_t position;
} BitReader;

bool is_bitcode(Bytes data) {
    return bytes_start_with(data, MAGIC) || bytes_start_with(data, WRAPPER_MAGIC);
}

/* Past the end are zeros. */
static unsigned read_bits(BitReader *reader, unsigned count) {
    unsigned value = 0;

    for (unsigned i = 0; i < count; i++, reader->position++)
        if (reader->position / 8 < reader->data.size)
            value |= (reader->data.data[reader->position / 8] >> reader->position % 8 & 1U) << i;
    return value;
}

/* A number of one or two chunks, whose top bits say that another follows. */
static unsigned read_number(BitReader *reader) {
    unsigned low = read_bits(reader, CHUNK_WIDTH - 1);

    return read_bits(reader, 1) ? low | read_bits(reader, CHUNK_WIDTH) << (CHUNK_WIDTH - 1) : low;
}

unsigned bitcode_llvm_version(Bytes data) {
    static const char six_bits[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    BitReader reader = {data, PRODUCER_BIT};
    bool spelled_out = read_bits(&reader, ID_WIDTH) == ID_UNABBREVIATED;
    char producer[sizeof "LLVM999"] = "";

    if (!bytes_start_with(data, IDENTIFICATION_HEADER))
        return 0;
    if (spelled_out)
        read_number(&reader); /* the record's code */

    size_t length = read_number(&reader);

    for (size_t i = 0; i < MIN(length, sizeof producer - 1); i++)
        producer[i] = (char)(spelled_out ? (int)read_number(&reader)
                                         : six_bits[read_bits(&reader, CHUNK_WIDTH)]);
    return startswith(producer, "LLVM") ? (unsigned)strtoul(producer + strlen("LLVM"), NULL, 10)
                                        : 0;
}
