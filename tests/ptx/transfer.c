/* Moves, addresses, loads, stores, atomics and asynchronous copies. */

#include "tests/ptx/thread.h"

#define ACCESS_MAX 32

static uint8_t *in_region(const Region *region, uint64_t at, size_t size, Access access) {
    Mapping needed = access == ACCESS_READ ? MAPPED_PADDING : MAPPED_VARIABLE;

    return at < region->size && size <= region->size - at && region->mapped[at] >= needed &&
                   region->mapped[at + size - 1] >= needed
               ? region->data + at
               : NULL;
}

static uint8_t *in_global(PtxDevice *device, uint64_t address, size_t size, Access access) {
    const Allocation *allocation = device_allocation(device, address);

    if (!allocation)
        return NULL;
    return allocation_bytes(
        allocation, access == ACCESS_READ ? allocation->readable : allocation->size, address, size);
}

static uint8_t *locate(Thread *thread, Space space, uint64_t address, size_t size, Access access) {
    Grid *grid = thread->grid;
    uint64_t at = address - space_start(space);

    switch (space) {
    case SPACE_SHARED:
        return in_region(&thread->block->shared, at, size, access);
    case SPACE_LOCAL:
        return access == ACCESS_ATOMIC ? NULL : in_region(&thread->stack, at, size, access);
    case SPACE_CONST:
        return access == ACCESS_READ ? in_region(&grid->constants, at, size, access) : NULL;
    case SPACE_PARAM:
        return access == ACCESS_READ ? in_region(&grid->parameters, at, size, access) : NULL;
    default:
        return in_global(grid->device, address, size, access);
    }
}

/* The parameters of functions and calls are on the stack. */
static Space actual_space(Space space, uint64_t address) {
    return space == SPACE_PARAM && address >= space_start(SPACE_LOCAL) ? SPACE_LOCAL : space;
}

uint8_t *thread_memory(Thread *thread, Space space, uint64_t address, size_t size, Access access) {
    static const char *const verbs[] = {"read", "write", "atomically update"};

    if (space == SPACE_GENERIC) {
        space = space_of_generic(address);
        address -= space_window(space);
    } else if (space != SPACE_GLOBAL) {
        address = (uint32_t)address;
        space = actual_space(space, address);
    }

    uint8_t *bytes = locate(thread, space, address, size, access);
    if (!bytes)
        fault(thread, PTX_BAD_ADDRESS, "cannot %s %zu bytes at %#llx in %s memory%s", verbs[access],
              size, (unsigned long long)address, space_name(space),
              space_of_generic(address) == SPACE_GLOBAL ? "" : ": the address is of another space");
    if (address & (size - 1))
        fault(thread, PTX_MISALIGNED, "%zu bytes at %#llx in %s memory are misaligned", size,
              (unsigned long long)address, space_name(space));
    return bytes;
}

static size_t element_size(const Instruction *in) {
    return types[in->type].bits / 8;
}

/* These copy between a slot and memory. A .b128 has two slots. */
static void load_element(uint64_t *slot, const uint8_t *bytes, Type type) {
    uint64_t value = 0;

    switch (types[type].bits) {
    case 128:
        memcpy(slot, bytes, 16);
        return;
    case 64:
        memcpy(&value, bytes, 8);
        break;
    case 32:
        memcpy(&value, bytes, 4);
        break;
    default:
        value = types[type].bits == 16 ? bytes[0] | bytes[1] << 8 : bytes[0];
    }
    *slot = extend(value, type);
}

static void store_element(uint8_t *bytes, const uint64_t *slot, size_t size) {
    if (size == 4)
        memcpy(bytes, slot, 4);
    else if (size == 8)
        memcpy(bytes, slot, 8);
    else
        memcpy(bytes, slot, size);
}

static void run_mov(Thread *thread, const Instruction *in) {
    SLOT(0) = ADDRESS(1) ^ in->op[1].negated;
}

/* Packs, unpacks, or moves 128 bits. */
static void run_mov_parts(Thread *thread, const Instruction *in) {
    size_t from = element_size(in) / in->op[1].count, to = element_size(in) / in->op[0].count;
    uint8_t bytes[16];

    for (uint32_t i = 0; i < in->op[1].count; i++)
        store_element(bytes + i * from, &ELEMENT(1, i), from);
    for (uint32_t i = 0; i < in->op[0].count; i++) {
        if (in->op[0].elements[i] != SLOT_SINK) {
            ELEMENT(0, i) = 0;
            memcpy(&ELEMENT(0, i), bytes + i * to, to);
        }
    }
}

static bool choose_mov(Instruction *in) {
    uint32_t parts = in->op[0].count * in->op[1].count;

    if (parts > 1 || in->type == TYPE_B128)
        in->run = run_mov_parts;
    return parts == 1 || ((parts == 2 || parts == 4) && parts <= element_size(in));
}

static void run_cvta(Thread *thread, const Instruction *in) {
    uint64_t address = extend(ADDRESS(1), in->type);

    SLOT(0) = in->flags & FLAG_TO ? address - space_window(in->space)
                                  : address + space_window(actual_space(in->space, address));
}

/* Kernel parameters lie within the window of global memory. */
static void run_isspacep(Thread *thread, const Instruction *in) {
    Space space = space_of_generic(ADDRESS(1));

    SLOT(0) = space == in->space || (space == SPACE_PARAM && in->space == SPACE_GLOBAL);
}

static void run_ld(Thread *thread, const Instruction *in) {
    size_t size = element_size(in);
    const uint8_t *bytes =
        thread_memory(thread, in->space, ADDRESS(1), size * in->vector, ACCESS_READ);

    for (unsigned i = 0; i < in->vector; i++)
        if (in->op[0].elements[i] != SLOT_SINK)
            load_element(&ELEMENT(0, i), bytes + i * size, in->type);
}

static void run_st(Thread *thread, const Instruction *in) {
    size_t size = element_size(in);
    uint8_t *bytes = thread_memory(thread, in->space, ADDRESS(0), size * in->vector, ACCESS_WRITE);

    for (unsigned i = 0; i < in->vector; i++)
        if (in->op[1].elements[i] != SLOT_SINK)
            store_element(bytes + i * size, &ELEMENT(1, i), size);
}

static bool vectors_fit(Instruction *in) {
    const char *letters = in->opcode->operands;

    for (size_t i = 0; letters[i] && letters[i] != '?'; i++)
        if ((letters[i] == 'D' || letters[i] == 'S') && in->op[i].count != in->vector)
            return false;
    return element_size(in) * in->vector <= ACCESS_MAX;
}

static uint64_t updated_floats(const Instruction *in, uint64_t old, uint64_t value, bool global) {
    Type type = type_element(in->type);
    uint64_t result = 0;

    /* In global memory, this one addition flushes subnormal numbers. */
    if (type == TYPE_F32 && global && in->mode == MODE_ADD)
        return float_flush(type, float_add(type, float_flush(type, old), float_flush(type, value)));
    element_foreach (at, in->type) {
        double extreme = float_extreme(float_decode(type, old >> at),
                                       float_decode(type, value >> at), in->mode == MODE_MAX);

        result |= (in->mode == MODE_ADD ? float_add(type, old >> at, value >> at)
                                        : float_encode(type, extreme, ROUND_NEAREST))
                  << at;
    }
    return result;
}

uint64_t integer_combine(Mode mode, Type type, uint64_t old, uint64_t value) {
    old = extend(old, type);
    value = extend(value, type);

    bool less = type_is_signed(type) ? (int64_t)old < (int64_t)value : old < value;
    switch (mode) {
    case MODE_AND:
        return old & value;
    case MODE_OR:
        return old | value;
    case MODE_XOR:
        return old ^ value;
    case MODE_INC:
        return less ? old + 1 : 0;
    case MODE_DEC:
        return !old || old > value ? value : old - 1;
    case MODE_MIN:
        return less ? old : value;
    case MODE_MAX:
        return less ? value : old;
    default:
        return old + value;
    }
}

/* atom and red, whose operands start at its address. */
static void run_atomic(Thread *thread, const Instruction *in) {
    int at = in->opcode->operands[0] == 'D';
    size_t size = element_size(in), total = size * in->vector;
    uint8_t *bytes = thread_memory(thread, in->space, ADDRESS(at), total, ACCESS_ATOMIC);
    bool global = (in->space ?: space_of_generic(ADDRESS(at))) == SPACE_GLOBAL;
    uint8_t before[ACCESS_MAX];

    memcpy(before, bytes, total);
    for (unsigned i = 0; i < in->vector; i++, bytes += size) {
        uint64_t value[2] = {0}, *operand = &ELEMENT(at + 1, i);

        load_element(value, bytes, in->type);
        if (in->mode == MODE_EXCH) {
            store_element(bytes, operand, size);
        } else if (in->mode == MODE_CAS) {
            if (memcmp(bytes, operand, size) == 0)
                store_element(bytes, &SLOT(at + 2), size);
        } else {
            *value = type_is_float(in->type)
                         ? updated_floats(in, *value, *operand, global)
                         : integer_combine(in->mode, in->type, *value, *operand);
            store_element(bytes, value, size);
        }
    }
    for (unsigned i = 0; at && i < in->vector; i++)
        if (in->op[0].elements[i] != SLOT_SINK)
            load_element(&ELEMENT(0, i), before + i * size, in->type);
}

static bool is_atomic(Instruction *in) {
    return in->mode && vectors_fit(in) && (in->mode != MODE_CAS || in->op[3].count);
}

/* The copy happens as late as it may, and until then its destination is noise. */
static void run_cp_async(Thread *thread, const Instruction *in) {
    uint32_t size = SLOT(2);
    AsyncCopy copy = {in, ADDRESS(0), ADDRESS(1), thread->copy_groups, size, size};

    if (in->op[in->flags & FLAG_CACHE_HINT ? 4 : 3].count)
        copy.source_size = !in->op[3].predicate ? SLOT(3) : PREDICATE(3) ? 0 : size;
    if ((size != 4 && size != 8 && size != 16) || copy.source_size > size)
        fault(thread, PTX_BAD_INSTRUCTION, "cannot copy %u of %u bytes", copy.source_size, size);
    if (copy.source_size && copy.from % size)
        fault(thread, PTX_MISALIGNED, "the source is misaligned");
    device_fill_with_noise(thread->grid->device,
                           thread_memory(thread, SPACE_SHARED, copy.to, size, ACCESS_WRITE), size);
    *array_push(&thread->grid->arena, &thread->copies) = copy;
}

static void run_cp_async_commit(Thread *thread, const Instruction *in) {
    (void)in;
    thread->copy_groups++;
}

/* wait_group, and wait_all, which has no operand. */
static void run_cp_async_wait(Thread *thread, const Instruction *in) {
    size_t kept = 0;

    array_foreach (copy, &thread->copies) {
        if (in->opcode->operands[0] && thread->copy_groups - copy->group <= (uint32_t)SLOT(0)) {
            thread->copies.items[kept++] = *copy;
            continue;
        }
        thread->at = copy->in;

        uint8_t *to = thread_memory(thread, SPACE_SHARED, copy->to, copy->size, ACCESS_WRITE);
        for (uint32_t i = 0; i < copy->size; i++)
            to[i] = i < copy->source_size
                        ? *thread_memory(thread, SPACE_GLOBAL, copy->from + i, 1, ACCESS_READ)
                        : 0;
    }
    thread->copies.count = kept;
}

#define SPACES SHARED "global local const param param::entry param::func "
#define DATA INTEGERS BITS "b8 s8 u8 b128 f32 f64 v2 v4 v8 "
#define CACHING                                                                                    \
    " ca cg cs lu cv wb wt nc L1::evict_normal L1::evict_unchanged L1::evict_first "               \
    "L1::evict_last L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last "              \
    "L2::cache_hint L2::64B L2::128B L2::256B "
#define ACCESSES SPACES DATA CACHING SCOPES "shared::cluster weak volatile relaxed mmio "
#define UPDATES                                                                                    \
    SHARED SCOPES HALVES "shared::cluster global relaxed release b32 b64 s32 s64 u32 u64 f32 f64 " \
                         "v2 v4 v8 noftz L2::cache_hint and or xor add inc dec min max "

const Opcode transfer_opcodes[] = {
    {"mov", "DN", 1, INTEGERS BITS "pred b128 f32 f64", run_mov, choose_mov},
    {"cvta", "dN", 1, SPACES "to u32 u64", run_cvta},
    {"isspacep", "dN", 0, SPACES "shared::cluster", run_isspacep},
    {"ld", "Da?s", 1, ACCESSES "acquire", run_ld, vectors_fit},
    {"ldu", "Da", 1, DATA "global", run_ld, vectors_fit},
    {"st", "aS?s", 1, ACCESSES "release", run_st, vectors_fit},
    {"atom", "DaS?ss", 1, UPDATES "acquire acq_rel b16 b128 cas exch", run_atomic, is_atomic},
    {"red", "aS?s", 1, UPDATES, run_atomic, is_atomic},
    {"cp.async", "aas?ss", 0, SHARED CACHING "global", run_cp_async},
    {"cp.async.commit_group", "", 0, "", run_cp_async_commit},
    {"cp.async.wait_group", "s", 0, "", run_cp_async_wait},
    {"cp.async.wait_all", "", 0, "", run_cp_async_wait},
    {0},
};
