/*
 * Global variables get explicit alignments and storage types, and their initial values become bytes
 * and plain addresses. Their bytes stay the same, so their uses need no change.
 */

#include "daemon/worker/ir/rewrite/memory/aggregate.h"
#include "daemon/worker/ir/rewrite/memory/escape.h"
#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

/* All that PTX can say of an initial value: a number, or a symbol's address plus a number. */
typedef struct Term {
    Value symbol; /* or NULL */
    unsigned space;
    uint64_t number;
} Term;

typedef struct Relocation {
    uint64_t offset;
    Value address;
} Relocation;

typedef struct Image {
    uint8_t *bytes;
    ARRAY(Relocation) relocations; /* in the order of their offsets */
    const char *obstacle;
    bool has_shared_address;
} Image;

static bool evaluate(Unit *unit, Value constant, Term *term);

static bool evaluate_sum(Unit *unit, Value sum, Term *term) {
    Term other = {0};

    if (!evaluate(unit, LLVMGetOperand(sum, 1), &other))
        return false;
    if (LLVMGetConstOpcode(sum) == LLVMSub) {
        term->number -= other.number;
        return !other.symbol ||
               (TAKE(term->symbol, NULL) == other.symbol && term->space == other.space);
    }
    if (other.symbol && term->symbol)
        return false;
    other.number = term->number += other.number;
    *term = other.symbol ? other : *term;
    return true;
}

static bool add_offset(Unit *unit, Value gep, Term *term) {
    Type type = NULL;

    for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(gep); i++)
        if (!gep_step(unit, gep, i, &type, &term->number))
            return false;
    return true;
}

static bool is_flat(unsigned space) {
    return space == SPACE_GENERIC || space == SPACE_GLOBAL;
}

static bool evaluate_expression(Unit *unit, Value expression, Term *term) {
    Value first = LLVMGetOperand(expression, 0);

    if (!evaluate(unit, first, term))
        return false;
    switch (LLVMGetConstOpcode(expression)) {
    case LLVMGetElementPtr:
        return add_offset(unit, expression, term);
    case LLVMAddrSpaceCast:
        term->space = space_of(expression);
        return term->symbol || (is_flat(term->space) && is_flat(space_of(first)));
    case LLVMAdd:
    case LLVMSub:
        return evaluate_sum(unit, expression, term);
    case LLVMPtrToInt:
    case LLVMPtrToAddr:
    case LLVMIntToPtr:
    case LLVMBitCast:
    case LLVMTrunc:
        return !term->symbol ||
               type_bits(unit, LLVMTypeOf(expression)) == type_bits(unit, LLVMTypeOf(first));
    default:
        return false;
    }
}

static bool evaluate(Unit *unit, Value constant, Term *term) {
    unsigned bits = type_bits(unit, LLVMTypeOf(constant));

    if (bits > 64 || type_is(LLVMTypeOf(constant), LLVMVectorTypeKind))
        return false;
    if (LLVMIsAGlobalValue(constant))
        *term = (Term){constant, space_of(constant)};
    else if (LLVMIsAConstantInt(constant))
        term->number = LLVMConstIntGetZExtValue(constant);
    else if (!LLVMIsAConstantExpr(constant))
        return LLVMIsNull(constant) || LLVMIsUndef(constant);
    else if (!evaluate_expression(unit, constant, term))
        return false;
    term->number &= term->symbol ? UINT64_MAX : UINT64_MAX >> (64 - bits);
    return true;
}

static void put_bits(Image *image, uint64_t at, uint64_t bits) {
    for (; bits; bits >>= 1, at++)
        image->bytes[at / 8] |= (bits & 1) << at % 8;
}

static void put_number(Unit *unit, Image *image, uint64_t at, Value constant) {
    Value bits = emit_bits_of(unit, constant);

    for (unsigned done = 0; done < width_of(bits); done += 64) {
        Value word = emit_resize(unit, emit_lshr_by(unit, bits, done), 64, false);

        put_bits(image, at + done, LLVMConstIntGetZExtValue(word));
    }
}

static void put_address(Unit *unit, Image *image, uint64_t at, Value constant) {
    Term term = {0};

    if (!evaluate(unit, constant, &term)) {
        image->obstacle = "a value that is computed from an address, other than by adding to it";
    } else if (!term.symbol) {
        put_bits(image, at, term.number);
    } else if (!is_flat(space_of(term.symbol)) && space_of(term.symbol) != SPACE_CONSTANT) {
        image->obstacle = "an address in shared or local memory";
        image->has_shared_address = true;
    } else {
        Value address = emit_to_space(unit, term.symbol, term.space);

        *array_push(unit->arena, &image->relocations) =
            (Relocation){at / 8, emit_offset(unit, address, number64(unit, term.number))};
    }
}

static bool is_address(Value constant) {
    return LLVMIsAConstantExpr(constant) || LLVMIsAGlobalValue(constant) ||
           LLVMIsABlockAddress(constant);
}

/* `at` counts bits, since a vector's lanes are packed. */
static void put_constant(Unit *unit, Image *image, uint64_t at, Value constant) {
    Type type = LLVMTypeOf(constant);

    if (LLVMIsNull(constant) || LLVMIsUndef(constant))
        return;
    if (is_aggregate(type))
        for (unsigned i = 0; i < member_count(type); i++)
            put_constant(unit, image, at + (8 * member_offset(unit, type, i)),
                         LLVMGetAggregateElement(constant, i));
    else if (type != lane_type(type) && !is_address(constant))
        for (uint64_t i = 0; i < LLVMGetVectorSize(type); i++)
            put_constant(unit, image, at + (i * type_bits(unit, lane_type(type))),
                         LLVMGetAggregateElement(constant, i));
    else if (LLVMIsAConstantInt(constant) || LLVMIsAConstantFP(constant))
        put_number(unit, image, at, constant);
    else
        put_address(unit, image, at, constant);
}

static void add_bytes(Unit *unit, Values *fields, const Image *image, uint64_t from, uint64_t to) {
    if (from < to)
        *array_push(unit->arena, fields) = LLVMConstStringInContext2(
            unit->context, (const char *)image->bytes + from, to - from, true);
}

static Value image_constant(Unit *unit, const Image *image, uint64_t size) {
    Values fields = {0};
    uint64_t end = 0;

    array_foreach (relocation, &image->relocations) {
        add_bytes(unit, &fields, image, end, relocation->offset);
        *array_push(unit->arena, &fields) = relocation->address;
        end = relocation->offset + size_of(unit, LLVMTypeOf(relocation->address));
    }
    add_bytes(unit, &fields, image, end, size);
    return fields.count == 1
               ? fields.items[0]
               : LLVMConstStructInContext(unit->context, fields.items, fields.count, true);
}

static bool holds_address(Value constant) {
    for (int i = 0; !is_address(constant) && i < LLVMGetNumOperands(constant); i++)
        if (holds_address(LLVMGetOperand(constant, i)))
            return true;
    return is_address(constant);
}

static void replace_variable(Unit *unit, Value old, Type type, Value initial) {
    Value new = LLVMAddGlobalInAddressSpace(unit->module, type, "", space_of(old));

    LLVMSetInitializer(new, initial);
    LLVMSetGlobalConstant(new, LLVMIsGlobalConstant(old));
    LLVMSetExternallyInitialized(new, LLVMIsExternallyInitialized(old));
    LLVMSetThreadLocalMode(new, LLVMGetThreadLocalMode(old));
    succeed_global(unit, old, new);
    LLVMDeleteGlobal(old);
}

/* Whether each function that reads the table could do with a copy of its own. */
static bool is_lookup_table(Unit *unit, Value table, Value generic) {
    Trace trace = {0};

    trace_address(unit, &trace, table);
    use_foreach (use, table)
        if (table != generic && LLVMGetUser(use) != generic)
            return false;
    use_foreach (use, generic)
        if (!LLVMIsAInstruction(LLVMGetUser(use)))
            return false;
    array_foreach (value, &trace.derived)
        use_foreach (use, *value)
            if (LLVMIsAReturnInst(LLVMGetUser(use)) || LLVMIsAAddrSpaceCastInst(LLVMGetUser(use)))
                return false;
    return LLVMIsGlobalConstant(table) && is_internal(table) && !trace.escapes.count;
}

/* LLVM makes such tables of a switch that chooses among shared arrays (llvm#219793). */
static bool move_to_stack(Unit *unit, Value table) {
    Value generic = emit_to_space(unit, table, SPACE_GENERIC);
    unsigned alignment = LLVMGetAlignment(table);

    if (!is_lookup_table(unit, table, generic))
        return false;
    while (LLVMGetFirstUse(generic)) {
        Value function = function_of(LLVMGetUser(LLVMGetFirstUse(generic)));

        position_at_start(unit, function);

        Value copy =
            emit_variable(unit, storage_type(unit, LLVMGlobalGetValueType(table), alignment));

        LLVMSetAlignment(copy, alignment);
        emit_member_stores(unit, LLVMGetInitializer(table), copy, alignment, NULL);
        instruction_foreach (instruction, function)
            for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
                if (LLVMGetOperand(instruction, i) == generic)
                    LLVMSetOperand(instruction, i, copy);
    }
    LLVMReplaceAllUsesWith(table, LLVMGetPoison(LLVMTypeOf(table)));
    LLVMDeleteGlobal(table);
    return true;
}

static int flatten(Unit *unit, Value variable) {
    uint64_t size = size_of(unit, LLVMGlobalGetValueType(variable));
    Image image = {.bytes = arena_new(unit->arena, uint8_t, size)};

    put_constant(unit, &image, 0, LLVMGetInitializer(variable));
    if (image.has_shared_address && move_to_stack(unit, variable))
        return 1;
    if (image.obstacle)
        return unit_fail(unit, variable, "the initial value of %s has %s, which PTX cannot say",
                         job_demangle(unit->job, value_name(variable)), image.obstacle);

    Value initial = image_constant(unit, &image, size);

    replace_variable(unit, variable, LLVMTypeOf(initial), initial);
    return 1;
}

/* A back end declares the type's own alignment, and its optimiser counts on the preferred one. */
static bool align(Unit *unit, Value variable) {
    if (LLVMGetAlignment(variable))
        return false;

    unsigned own = alignment_of(unit, LLVMGlobalGetValueType(variable));
    unsigned preferred = LLVMPreferredAlignmentOfGlobal(unit_layout(unit), variable);

    LLVMSetAlignment(variable, LLVMIsDeclaration(variable) ? own : preferred);
    return LLVMGetAlignment(variable) > own;
}

/*
 * libNVVM makes an i1 of a variable or a member with two values. It then lets a store overtake the
 * load, and CUDA 12.4 reads two bytes. It leaves alone what the host may have set.
 */
static bool keep_from_shrinking(Unit *unit, Value variable) {
    Trace trace = {0};

    if (unit->backend != BACKEND_NVVM || !is_internal(variable) || LLVMIsGlobalConstant(variable) ||
        space_of(variable) > SPACE_GLOBAL || LLVMIsExternallyInitialized(variable))
        return false;
    trace_address(unit, &trace, variable);
    if (!is_written(&trace) && !trace.escapes.count)
        return false;
    return set_add(unit->arena, &unit->kept_whole, variable);
}

static int rewrite_variable(Unit *unit, Value variable) {
    bool changed = align(unit, variable);
    Value initial = LLVMGetInitializer(variable);
    Type own = LLVMGlobalGetValueType(variable);
    Type type = storage_type(unit, own, LLVMGetAlignment(variable));

    if (type == own && !(initial && holds_address(initial)))
        return changed;
    if (initial && (LLVMIsNull(initial) || LLVMIsUndef(initial)))
        initial = LLVMIsNull(initial) ? LLVMConstNull(type) : LLVMGetUndef(type);
    else if (initial && lane_type(own) == own && !is_aggregate(own) && !is_address(initial))
        initial = emit_to_storage(unit, initial, type);
    else if (initial)
        return flatten(unit, variable);
    replace_variable(unit, variable, type, initial);
    return 1;
}

int rewrite_variables(Unit *unit) {
    Values variables = {0};
    bool changed = false;

    variable_foreach (variable, unit->module)
        if (!startswith(value_name(variable), "llvm.") &&
            LLVMTypeIsSized(LLVMGlobalGetValueType(variable)))
            *array_push(unit->arena, &variables) = variable;
    array_foreach (variable, &variables) {
        int r = rewrite_variable(unit, *variable);

        if (r < 0)
            return r;
        changed |= r;
    }
    variable_foreach (variable, unit->module)
        changed |= keep_from_shrinking(unit, variable);
    return changed;
}
