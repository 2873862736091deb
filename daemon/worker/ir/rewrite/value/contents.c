/*
 * Finds what was put where a value is taken from: in memory, or in a larger value. The search goes
 * back from an address to the objects that it may lie in, and on from those to their stores.
 */

#include "daemon/worker/ir/rewrite/memory/storage.h"
#include "daemon/worker/ir/rewrite/value/foresight.h"
#include "daemon/worker/ir/rewrite/value/parts.h"

#define MAX_LEADS 256
#define MAX_NESTING 4   /* of pointers that are loaded through loaded pointers */
#define MAX_DISTANCE 32 /* in instructions, from a load back to the store that it reads */
#define ANYWHERE INT64_MIN

typedef enum Way { INTO_VALUE, TO_OBJECTS, TO_STORES } Way;

/* The wanted bytes lie at an offset in a value, or from an address. */
typedef struct Lead {
    Way way;
    Value value;
    int64_t offset;
    bool stays_variable; /* no optimiser will know the offset */
} Lead;

typedef struct Hunt {
    Foresight *search;
    Value wanted;
    Findings *sources;
    Findings loads; /* of the same bytes */
    bool seeks_loads;
    unsigned count;
    Lead *leads;
} Hunt;

static bool holds_wanted(const Hunt *hunt, Type type, int64_t offset) {
    uint64_t size = size_of(hunt->search->unit, type);
    uint64_t wanted = size_of(hunt->search->unit, LLVMTypeOf(hunt->wanted));

    return wanted <= size && (offset == ANYWHERE || (uint64_t)offset <= size - wanted);
}

/* A value that turns up at a second offset, as in a loop, is followed once more for all. */
static void follow(Hunt *hunt, Lead from, Way way, Value value, uint64_t distance) {
    Lead lead = {way, value, ANYWHERE, from.stays_variable};

    if (from.offset != ANYWHERE && (int64_t)distance != ANYWHERE)
        lead.offset = (int64_t)((uint64_t)from.offset + distance);
    if (way == INTO_VALUE && !holds_wanted(hunt, LLVMTypeOf(value), lead.offset))
        return;
    for (unsigned i = hunt->count; i-- > 0;) {
        if (hunt->leads[i].value != value || hunt->leads[i].way != way)
            continue;
        if (hunt->leads[i].offset == lead.offset || hunt->leads[i].offset == ANYWHERE)
            return;
        lead.offset = ANYWHERE;
    }
    if (is_within(hunt->search, hunt->count, MAX_LEADS))
        hunt->leads[hunt->count++] = lead;
}

static bool follow_sources(Hunt *hunt, Lead lead) {
    Findings sources = {0};

    add_sources(hunt->search, lead.value, &sources);
    array_foreach (source, &sources)
        follow(hunt, lead, lead.way, *source, 0);
    return sources.count > 0;
}

static void add_slices(Hunt *hunt, Value constant, int64_t offset) {
    Unit *unit = hunt->search->unit;
    unsigned bits = width_of(hunt->wanted);

    for (unsigned at = 0; bits >= 8 && at + bits <= width_of(constant) && take_look(hunt->search);
         at += bits)
        if (offset == ANYWHERE || offset == at / 8)
            findings_add(hunt->sources,
                         emit_resize(unit, emit_lshr_by(unit, constant, at), bits, false));
}

static void look_into_constant(Hunt *hunt, Value constant, int64_t offset) {
    Unit *unit = hunt->search->unit;
    Type type = LLVMTypeOf(constant), wanted = LLVMTypeOf(hunt->wanted);
    Value member;

    if (!holds_wanted(hunt, type, offset) || LLVMIsUndef(constant))
        return;
    if (type == wanted || LLVMIsNull(constant))
        return findings_add(hunt->sources, type == wanted ? constant : LLVMConstNull(wanted));
    if (type_is(type, LLVMIntegerTypeKind) && type_is(wanted, LLVMIntegerTypeKind) &&
        LLVMIsAConstantInt(constant))
        return add_slices(hunt, constant, offset);
    for (unsigned i = 0; (member = LLVMGetAggregateElement(constant, i)) && take_look(hunt->search);
         i++) {
        uint64_t start = is_aggregate(type) ? member_offset(unit, type, i)
                                            : i * size_of(unit, LLVMTypeOf(member));

        look_into_constant(hunt, member, offset == ANYWHERE ? offset : offset - (int64_t)start);
    }
}

/* Where the smaller value of an extraction, an insertion or a shift lies in the larger one. */
static uint64_t position_in(const Unit *unit, Value instruction) {
    Type type = LLVMTypeOf(LLVMGetOperand(instruction, 0));
    Value last = LLVMGetOperand(instruction, LLVMGetNumOperands(instruction) - 1);
    uint64_t offset = 0;

    for (unsigned i = 0; is_aggregate(type) && i < LLVMGetNumIndices(instruction); i++) {
        offset += member_offset(unit, type, LLVMGetIndices(instruction)[i]);
        type = member_type(type, LLVMGetIndices(instruction)[i]);
    }
    if (LLVMIsAExtractValueInst(instruction) || LLVMIsAInsertValueInst(instruction))
        return offset;
    if (!LLVMIsAConstantInt(last) || width_of(last) > 64)
        return ANYWHERE;
    offset = LLVMConstIntGetZExtValue(last);
    return LLVMIsABinaryOperator(instruction) ? offset / 8
                                              : offset * size_of(unit, lane_type(type));
}

static void look_into(Hunt *hunt, Lead lead) {
    Unit *unit = hunt->search->unit;
    Value x = lead.value;

    if (LLVMIsAConstant(x))
        return look_into_constant(hunt, x, lead.offset);
    if (LLVMTypeOf(x) == LLVMTypeOf(hunt->wanted) && x != hunt->wanted)
        return findings_add(hunt->sources, x);
    if (is_part(x))
        return follow(hunt, lead, INTO_VALUE, LLVMGetOperand(x, 0),
                      part_offset(unit, LLVMGetOperand(x, 0),
                                  LLVMConstIntGetZExtValue(LLVMGetOperand(x, 1))));
    for (unsigned i = 0; is_join(x) && i < LLVMGetNumArgOperands(x) && take_look(hunt->search); i++)
        follow(hunt, lead, INTO_VALUE, LLVMGetOperand(x, i), -part_offset(unit, x, i));
    switch (LLVMGetInstructionOpcode(x)) {
    case LLVMLoad:
        return follow(hunt, lead, TO_OBJECTS, LLVMGetOperand(x, 0), 0);
    case LLVMExtractValue:
    case LLVMExtractElement:
    case LLVMLShr:
    case LLVMAShr:
        return follow(hunt, lead, INTO_VALUE, LLVMGetOperand(x, 0), position_in(unit, x));
    case LLVMShl:
        return follow(hunt, lead, INTO_VALUE, LLVMGetOperand(x, 0), -position_in(unit, x));
    case LLVMInsertValue:
    case LLVMInsertElement:
        follow(hunt, lead, INTO_VALUE, LLVMGetOperand(x, 1), -position_in(unit, x));
        return follow(hunt, lead, INTO_VALUE, LLVMGetOperand(x, 0), 0);
    default:
        if (LLVMIsACastInst(x) || LLVMGetInstructionOpcode(x) == LLVMOr)
            for (int i = 0; i < LLVMGetNumOperands(x); i++)
                follow(hunt, lead, INTO_VALUE, LLVMGetOperand(x, i), 0);
        else
            follow_sources(hunt, lead);
    }
}

/* Whether it is an offset or a cast of its first operand. Then by how many bytes. */
static bool is_step(const Unit *unit, Value address, uint64_t *distance) {
    LLVMOpcode opcode = LLVMIsAConstantExpr(address) ? LLVMGetConstOpcode(address)
                                                     : LLVMGetInstructionOpcode(address);
    Type type = NULL;

    *distance = 0;
    for (int i = 1; opcode == LLVMGetElementPtr && i < LLVMGetNumOperands(address); i++)
        if (!gep_step(unit, address, i, &type, distance)) {
            *distance = ANYWHERE;
            break;
        }
    return opcode == LLVMGetElementPtr || opcode == LLVMAddrSpaceCast || opcode == LLVMBitCast ||
           opcode == LLVMPtrToInt || opcode == LLVMIntToPtr;
}

/* It shares the search's budget, but what it meets says nothing of the wanted value. */
static bool may_become_constant(Foresight *search, Value gep) {
    Foresight aside = *search;
    bool is_known = true;

    aside.takes_any_way = true;
    for (int i = 1; is_known && i < LLVMGetNumOperands(gep); i++)
        is_known = foresee(&aside, LLVMGetOperand(gep, i), &(Findings){0});
    search->steps = aside.steps;
    search->looks = aside.looks;
    return is_known;
}

/* At an index that stays a variable, only a local array has few enough stores to look at. */
static void go_to_objects(Hunt *hunt, Lead lead) {
    Value x = lead.value;
    bool is_table = LLVMIsAGlobalVariable(x) && LLVMGetInitializer(x) &&
                    space_of(x) != SPACE_SHARED && (LLVMIsGlobalConstant(x) || is_internal(x));
    uint64_t distance;

    if (is_step(hunt->search->unit, x, &distance)) {
        if ((int64_t)distance == ANYWHERE && !lead.stays_variable)
            lead.stays_variable = !may_become_constant(hunt->search, x);
        return follow(hunt, lead, TO_OBJECTS, LLVMGetOperand(x, 0), distance);
    }
    if (is_table && !lead.stays_variable)
        look_into_constant(hunt, LLVMGetInitializer(x), lead.offset);
    if ((!follow_sources(hunt, lead) || is_byval(x)) &&
        (!lead.stays_variable || LLVMIsAAllocaInst(x)))
        follow(hunt, lead, TO_STORES, x, 0);
}

static void follow_call(Hunt *hunt, Lead lead, Value call) {
    Value callee = LLVMIsAFunction(LLVMGetCalledValue(call));

    if (LLVMIsAMemSetInst(call))
        hunt->search->is_unsure |= !LLVMIsNull(LLVMGetOperand(call, 1));
    else if (LLVMIsAMemCpyInst(call) && LLVMGetOperand(call, 0) == lead.value)
        follow(hunt, lead, TO_OBJECTS, LLVMGetOperand(call, 1), 0);
    else if (LLVMIsAMemCpyInst(call) && hunt->seeks_loads)
        follow(hunt, lead, TO_OBJECTS, LLVMGetOperand(call, 0), 0);
    if (!callee || !is_plain_call(call, callee) || is_join(call)) {
        hunt->search->is_unsure |= !LLVMIsAInlineAsm(LLVMGetCalledValue(call));
        return;
    }
    for (unsigned i = 0; !LLVMIsDeclaration(callee) && i < LLVMCountParams(callee); i++)
        if (LLVMGetOperand(call, i) == lead.value)
            follow(hunt, lead, TO_STORES, LLVMGetParam(callee, i), 0);
}

static void follow_return(Hunt *hunt, Lead lead, Value function) {
    use_foreach (use, function) {
        if (!take_look(hunt->search))
            return;
        if (is_plain_call(LLVMGetUser(use), function))
            follow(hunt, lead, TO_STORES, LLVMGetUser(use), 0);
    }
}

static void run(Hunt *hunt, Lead start);

/* An address that is stored goes on in the loads of that place. */
static void follow_stored(Hunt *hunt, Lead lead, Value place) {
    Hunt readers = {hunt->search, lead.value, &(Findings){0}, .seeks_loads = true};

    run(&readers, (Lead){TO_OBJECTS, place});
    array_foreach (load, &readers.loads)
        follow(hunt, lead, TO_STORES, *load, 0);
}

static void note_load(Hunt *hunt, Lead lead, Value load) {
    if (!holds_wanted(hunt, LLVMTypeOf(load), lead.offset))
        return;
    if (lead.offset == 0 || (lead.offset == ANYWHERE && hunt->seeks_loads))
        findings_add(&hunt->loads, load);
    else
        hunt->search->is_unsure |= hunt->seeks_loads;
}

static void follow_user(Hunt *hunt, Lead lead, Value user) {
    uint64_t distance;

    if (is_step(hunt->search->unit, user, &distance))
        follow(hunt, lead, TO_STORES, user, -distance);
    else if (LLVMIsASelectInst(user) || LLVMIsAPHINode(user))
        follow(hunt, lead, TO_STORES, user, 0);
    else if (LLVMIsACallInst(user))
        follow_call(hunt, lead, user);
    else if (LLVMIsAReturnInst(user))
        follow_return(hunt, lead, function_of(user));
    else if (LLVMIsAStoreInst(user) && LLVMGetOperand(user, 1) != lead.value)
        follow_stored(hunt, lead, LLVMGetOperand(user, 1));
    else if (LLVMIsAStoreInst(user))
        follow(hunt, lead, INTO_VALUE, LLVMGetOperand(user, 0), 0);
    else if (LLVMIsALoadInst(user))
        note_load(hunt, lead, user);
    else if (LLVMIsAInsertValueInst(user) || LLVMIsAInsertElementInst(user))
        hunt->search->is_unsure = true;
}

static void pursue(Hunt *hunt, Lead lead) {
    if (lead.way == INTO_VALUE)
        return look_into(hunt, lead);
    if (lead.way == TO_OBJECTS)
        return go_to_objects(hunt, lead);
    use_foreach (use, lead.value) {
        if (!take_look(hunt->search))
            return;
        follow_user(hunt, lead, LLVMGetUser(use));
    }
}

static void run(Hunt *hunt, Lead start) {
    Foresight *search = hunt->search;
    Lead leads[MAX_LEADS];

    if (!is_within(search, search->nesting, MAX_NESTING))
        return;
    hunt->leads = leads;
    hunt->leads[hunt->count++] = start;
    search->nesting++;
    for (unsigned i = 0; i < hunt->count && take_look(search); i++)
        pursue(hunt, leads[i]);
    search->nesting--;
    hunt->leads = NULL;
}

/* Of a store just before a load. It is sure if nothing between them may write there too. */
static Value stored_before(Value load, bool *is_sure) {
    Value earlier = load;

    *is_sure = true;
    for (unsigned i = 0; i < MAX_DISTANCE && (earlier = LLVMGetPreviousInstruction(earlier)); i++) {
        Value address = LLVMIsAStoreInst(earlier) ? LLVMGetOperand(earlier, 1) : NULL;

        if (address == LLVMGetOperand(load, 0) &&
            LLVMTypeOf(LLVMGetOperand(earlier, 0)) == LLVMTypeOf(load))
            return LLVMGetOperand(earlier, 0);
        if (address ? !LLVMIsAAllocaInst(address) : !!LLVMIsACallInst(earlier))
            *is_sure = false;
    }
    return NULL;
}

static bool is_plain_variable(Value address) {
    return LLVMIsAAllocaInst(address) && is_only_accessed(address);
}

void add_contents(Foresight *search, Value x, Findings *sources) {
    bool is_sure = false;
    Value stored = LLVMIsALoadInst(x) ? stored_before(x, &is_sure) : NULL;
    unsigned known = sources->count;

    if (stored)
        findings_add(sources, stored);
    if (stored && (is_sure || is_plain_variable(LLVMGetOperand(x, 0))))
        return;

    Hunt hunt = {search, x, sources};

    run(&hunt, (Lead){INTO_VALUE, x});
    /* An optimiser makes one pointer of all that are loaded from one place. */
    if (sources->count == known && hunt.loads.count && hunt.loads.items[0] != x &&
        type_is(LLVMTypeOf(x), LLVMPointerTypeKind))
        findings_add(sources, hunt.loads.items[0]);
}
