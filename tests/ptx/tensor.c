/*
 * Matrix instructions. The lanes' fragments are gathered into whole matrices, multiplied in doubles
 * and rounded once, which is more exact than a GPU need be.
 */

#include <math.h>

#include "tests/ptx/thread.h"

#define WHOLE_WARP UINT32_MAX
#define MATRIX_MAX (32 * 256)

typedef enum Role { ROLE_A, ROLE_B, ROLE_ACCUMULATOR } Role;

typedef struct Matrix {
    Role role;
    Type type;
    unsigned rows, columns;
} Matrix;

/* Which element of the matrix, counted by rows, is a lane's element `i` of `count`. */
typedef unsigned Distribution(const Matrix *matrix, unsigned lane, unsigned i, unsigned count);

static Thread *gather_whole_warp(Thread *thread) {
    uint32_t members = warp_gather(thread, WHOLE_WARP);

    if (members && members != WHOLE_WARP)
        fault(thread, PTX_BAD_INSTRUCTION, "needs all lanes of the warp");
    lane_foreach (lane, members)
        if (thread->warp->lanes[lane].at != thread->at)
            fault(thread, PTX_BAD_INSTRUCTION, "lane %u is at another instruction", lane);
    return members ? thread->warp->lanes : NULL;
}

static unsigned per_register(Type type) {
    return MAX(32 / types[type].bits, 1);
}

static uint64_t fragment_get(const Thread *lane, const Operand *fragment, Type type, unsigned i) {
    return lane->r[fragment->elements[i / per_register(type)]] >> i * types[type].bits % 32;
}

static void fragment_set(Thread *lane, const Operand *fragment, Type type, unsigned i,
                         uint64_t bits) {
    uint64_t *slot = &lane->r[fragment->elements[i / per_register(type)]];
    unsigned at = i * types[type].bits % 32;

    *slot = low_bits(*slot, at) | bits << at;
}

static double value_of(Type type, uint64_t bits) {
    return type_is_float(type) ? float_decode(type, bits) : (double)(int64_t)extend(bits, type);
}

static uint64_t bits_of(const Instruction *in, Type type, double value) {
    if (type_is_float(type))
        return float_encode(type, value, ROUND_NEAREST);
    return (int64_t)(in->flags & FLAG_SATFINITE ? fmax(fmin(value, INT32_MAX), INT32_MIN) : value);
}

static Matrix matrix_of(const Instruction *in, Role role, Type type, unsigned rows) {
    return (Matrix){role, type, role == ROLE_B ? in->k : rows, role == ROLE_A ? in->k : in->n};
}

/* For mma and wgmma, four lanes share a row of A or a column of B. */
static unsigned by_quads(const Matrix *matrix, unsigned lane, unsigned i, unsigned count) {
    unsigned run = matrix->role == ROLE_ACCUMULATOR ? 2 : per_register(matrix->type);
    unsigned group = lane / 4, along = lane % 4 * run + i % run, tile = i / run;
    unsigned tiles_down = matrix->rows / 8;

    (void)count;
    if (matrix->role == ROLE_B)
        return (tile * 4 * run + along) * matrix->columns + group;
    return (tile % tiles_down * 8 + group) * matrix->columns + tile / tiles_down * 4 * run + along;
}

/* For wmma the order is unspecified. Fragments of f16 hold each element more than once. */
static unsigned in_order(const Matrix *matrix, unsigned lane, unsigned i, unsigned count) {
    return (lane * count + i) % (matrix->rows * matrix->columns);
}

static unsigned fragment_length(Thread *thread, const Operand *fragment, const Matrix *matrix,
                                Distribution *distribution) {
    unsigned count = fragment->count * per_register(matrix->type);
    unsigned size = matrix->rows * matrix->columns;

    if (!size || size > MATRIX_MAX || count * WARP_SIZE < size ||
        (distribution == by_quads && (count * WARP_SIZE > size || matrix->columns % 4)))
        fault(thread, PTX_BAD_INSTRUCTION, "a fragment does not fit the shape");
    return count;
}

static void collect(Thread *lanes, const Operand *fragment, Matrix matrix,
                    Distribution *distribution, double *values) {
    unsigned count = fragment_length(lanes, fragment, &matrix, distribution);

    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        for (unsigned i = 0; i < count; i++)
            values[distribution(&matrix, lane, i, count) % MATRIX_MAX] =
                value_of(matrix.type, fragment_get(&lanes[lane], fragment, matrix.type, i));
}

typedef struct Product {
    double a[MATRIX_MAX], b[MATRIX_MAX], c[MATRIX_MAX];
} Product;

/* Puts scale * A * B + C into operand 0. */
static void multiply(Thread *lanes, Matrix result, Distribution *distribution,
                     const Product *product, double scale) {
    const Instruction *in = lanes->at;
    unsigned count = fragment_length(lanes, &in->op[0], &result, distribution);

    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        for (unsigned i = 0; i < count; i++) {
            unsigned at = distribution(&result, lane, i, count);
            double sum = product->c[at];

            for (unsigned k = 0; k < in->k; k++)
                sum = fma(scale * product->a[at / in->n * in->k + k],
                          product->b[k * in->n + at % in->n], sum);
            fragment_set(&lanes[lane], &in->op[0], result.type, i, bits_of(in, result.type, sum));
        }
    }
}

static void multiply_fragments(Thread *thread, const Instruction *in, Distribution *distribution) {
    Thread *lanes = gather_whole_warp(thread);
    bool of_halves = in->opcode->type_count == 2;

    if (!lanes)
        return;

    Product product = {0};
    collect(lanes, &in->op[1],
            matrix_of(in, ROLE_A, of_halves ? TYPE_F16 : in->more_types[0], in->m), distribution,
            product.a);
    collect(lanes, &in->op[2],
            matrix_of(in, ROLE_B, of_halves ? TYPE_F16 : in->more_types[1], in->m), distribution,
            product.b);
    collect(lanes, &in->op[3], matrix_of(in, ROLE_ACCUMULATOR, instruction_source_type(in), in->m),
            distribution, product.c);
    multiply(lanes, matrix_of(in, ROLE_ACCUMULATOR, in->type, in->m), distribution, &product, 1);
}

static void run_mma(Thread *thread, const Instruction *in) {
    multiply_fragments(thread, in, by_quads);
}

static void run_wmma(Thread *thread, const Instruction *in) {
    multiply_fragments(thread, in, in_order);
}

/* wmma.load.a, .b and .c, and wmma.store.d. */
static void run_wmma_transfer(Thread *thread, const Instruction *in) {
    Thread *lanes = gather_whole_warp(thread);
    char letter = strrchr(in->opcode->name, '.')[1];
    bool stores = letter == 'd', by_rows = in->mode == MODE_ROW;
    Matrix matrix = matrix_of(in, MIN(letter - 'a', ROLE_ACCUMULATOR), in->type, in->m);
    const Operand *fragment = &in->op[stores];
    size_t size = types[in->type].bits / 8;

    if (!lanes)
        return;

    unsigned count = fragment_length(thread, fragment, &matrix, in_order);
    uint32_t stride = in->op[2].count ? SLOT(2) : by_rows ? matrix.columns : matrix.rows;
    uint64_t start = ADDRESS(!stores);
    if (start % 16 || stride * size % 16)
        fault(thread, PTX_MISALIGNED, "the matrix or its stride is misaligned");
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        for (unsigned i = 0; i < count; i++) {
            unsigned at = in_order(&matrix, lane, i, count);
            uint64_t row = at / matrix.columns, column = at % matrix.columns;
            uint64_t address =
                start + size * (by_rows ? row * stride + column : column * stride + row);
            uint8_t *bytes = thread_memory(thread, in->space, address, size,
                                           stores ? ACCESS_WRITE : ACCESS_READ);
            uint64_t bits = stores ? fragment_get(&lanes[lane], fragment, in->type, i) : 0;

            if (stores) {
                memcpy(bytes, &bits, size);
            } else {
                memcpy(&bits, bytes, size);
                fragment_set(&lanes[lane], fragment, in->type, i, bits);
            }
        }
    }
}

/* ldmatrix and stmatrix. Each lane gives the address of one row of 8 by 8 elements. */
static void run_matrix_transfer(Thread *thread, const Instruction *in) {
    Thread *lanes = gather_whole_warp(thread);
    bool stores = in->opcode->operands[0] == 'a';
    const Operand *fragment = &in->op[stores], *address = &in->op[!stores];
    uint64_t addresses[WARP_SIZE] = {0};

    if (!lanes)
        return;
    lane_foreach (lane, WHOLE_WARP)
        addresses[lane] = lanes[lane].r[address->slot] + address->offset;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        for (unsigned i = 0; i < 2 * fragment->count; i++) {
            unsigned group = lane / 4, along = lane % 4 * 2 + i % 2;
            unsigned row = i / 2 * 8 + (in->flags & FLAG_TRANS ? along : group);
            uint8_t *in_memory = thread_memory(&lanes[row], in->space, addresses[row], 16,
                                               stores ? ACCESS_WRITE : ACCESS_READ) +
                                 2 * (in->flags & FLAG_TRANS ? group : along);
            uint16_t *in_register = (uint16_t *)&lanes[lane].r[fragment->elements[i / 2]] + i % 2;

            memcpy(stores ? (void *)in_memory : in_register,
                   stores ? (void *)in_register : in_memory, 2);
        }
    }
}

static bool is_eight_by_eight(Instruction *in) {
    return in->m == 8 && in->n == 8 && in->op[0].count * in->op[1].count == in->vector;
}

/* An element of a matrix in shared memory. `outer` counts along M or N. */
static double described_element(Thread *thread, uint64_t descriptor, Type type, bool transposed,
                                unsigned outer, unsigned k) {
    static const unsigned widths[] = {16, 128, 64, 32};
    unsigned size = types[type].bits / 8, width = widths[descriptor >> 62];
    uint32_t address = low_bits(descriptor, 14) << 4;
    uint32_t leading = low_bits(descriptor >> 16, 14) << 4, stride = low_bits(descriptor >> 32, 14)
                                                                     << 4;
    /* Tiles of 8 rows of `width` bytes. */
    unsigned row = transposed ? k : outer, byte = (transposed ? outer : k) * size;
    bool swapped = transposed && width == 16;
    uint64_t bits = 0;

    if (low_bits(descriptor >> 49, 3))
        fault(thread, PTX_BAD_INSTRUCTION, "base offsets are not supported");
    address += row % 8 * width + byte % width + row / 8 * (swapped ? leading : stride) +
               byte / width * (swapped ? stride : leading);
    address ^= (address >> 7) % (width / 16) << 4;
    memcpy(&bits, thread_memory(thread, SPACE_SHARED, address, size, ACCESS_READ), size);
    return value_of(type, bits);
}

/* Each of the four warps computes 16 rows, and has them at once. */
static void run_wgmma(Thread *thread, const Instruction *in) {
    Thread *lanes = gather_whole_warp(thread);
    Matrix result = matrix_of(in, ROLE_ACCUMULATOR, in->type, 16);
    bool a_in_registers = in->op[1].count > 1;
    unsigned first_row = thread->index / WARP_SIZE % 4 * 16;
    double scale = in->op[4].count ? (int32_t)SLOT(4) * (int32_t)SLOT(5) : 1;

    if (!lanes)
        return;

    Product product = {0};
    if (a_in_registers)
        collect(lanes, &in->op[1], matrix_of(in, ROLE_A, in->more_types[0], 16), by_quads,
                product.a);
    for (unsigned k = 0; k < in->k; k++) {
        for (unsigned row = 0; row < 16 && !a_in_registers; row++)
            product.a[row * in->k + k] =
                described_element(thread, SLOT(1), in->more_types[0], SLOT(6), first_row + row, k);
        for (unsigned column = 0; column < in->n; column++)
            product.b[k * in->n + column] = described_element(
                thread, SLOT(2), in->more_types[1], SLOT(a_in_registers ? 6 : 7), column, k);
    }
    if (PREDICATE(3))
        collect(lanes, &in->op[0], result, by_quads, product.c);
    multiply(lanes, result, by_quads, &product, scale);
}

static bool is_mma_shape(Instruction *in) {
    return (in->m == 8 || in->m == 16) && in->n == 8 && in->mode == MODE_ROW &&
           in->second_mode == MODE_COL;
}

static bool is_wgmma_shape(Instruction *in) {
    return in->m == 64 && in->n % 8 == 0 && in->n <= 256 &&
           in->k * types[in->more_types[0]].bits == 256;
}

#define FRAGMENTS "sync aligned SHAPE f16 bf16 tf32 f32 f64 s8 u8 s32 "
#define IN_MEMORY FRAGMENTS SHARED "global row col"
#define TILES SHARED "sync aligned SHAPE x1 x2 x4 trans b16"

const Opcode tensor_opcodes[] = {
    {"ldmatrix", "Da", 1, TILES, run_matrix_transfer, is_eight_by_eight},
    {"stmatrix", "aS", 1, TILES, run_matrix_transfer, is_eight_by_eight},
    {"mma", "DSSS", 4, FRAGMENTS "e4m3 e5m2 row col satfinite", run_mma, is_mma_shape},
    {"wmma.load.a", "Da?s", 1, IN_MEMORY, run_wmma_transfer},
    {"wmma.load.b", "Da?s", 1, IN_MEMORY, run_wmma_transfer},
    {"wmma.load.c", "Da?s", 1, IN_MEMORY, run_wmma_transfer},
    {"wmma.store.d", "aS?s", 1, IN_MEMORY, run_wmma_transfer},
    {"wmma.mma", "DSSS", 2, "sync aligned SHAPE f16 f32 row col", run_wmma},
    {"wmma.mma", "DSSS", 4, FRAGMENTS "row col satfinite", run_wmma},
    {"wgmma.mma_async", "DSss?ssss", 3, FRAGMENTS "e4m3 e5m2 satfinite", run_wgmma, is_wgmma_shape},
    {0},
};
