/*
 * LLVM has over 2500 llvm.nvvm.* intrinsics, and libNVVM knows a fraction under those names. Nearly
 * all stand for one PTX instruction, so instead of keeping a table we ask LLVM's own back end. It
 * compiles a probe, in which a comment names the register of each operand:
 *
 *     //operand 1 %r2
 *     redux.sync.add.s32 %r1, %r2, %r3;      becomes      redux.sync.add.s32 $0, $1, $2;
 *     //operand 0 %r1
 */

#include "daemon/worker/ir/rewrite/intrinsic_to_asm.h"

#include <ctype.h>

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/intrinsics.h"
#include "daemon/worker/ir/nvptx.h"

#define MARK "//operand "
#define BEGIN "//begin"
#define END "//end"

/* The PTX for an intrinsic with certain immediate arguments. */
typedef struct AsmTemplate {
    const char *key, *code; /* no code: it cannot be had */
} AsmTemplate;

typedef struct Converter {
    Unit *unit;
    LLVMTargetMachineRef machine;
    ARRAY(AsmTemplate) templates; /* of the current intrinsic */
} Converter;

static unsigned result_count(Type result) {
    if (type_is(result, LLVMStructTypeKind))
        return member_count(result);
    return !type_is(result, LLVMVoidTypeKind);
}

static bool is_immediate(Value call, unsigned index) {
    return attribute_at(LLVMGetCalledValue(call), index + 1, "immarg");
}

static bool fits_register(const Unit *unit, Type type) {
    if (!LLVMTypeIsSized(type) || type_is(type, LLVMStructTypeKind))
        return false;

    unsigned bits = type_bits(unit, type);

    return bits == 1 || bits == 16 || bits == 32 || bits == 64;
}

static bool can_probe(const Unit *unit, Value call) {
    Type result = LLVMTypeOf(call);
    bool fits = true;

    for (unsigned i = 0; i < result_count(result); i++)
        fits &= fits_register(unit, type_is(result, LLVMStructTypeKind) ? member_type(result, i)
                                                                        : result);
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        fits &= is_immediate(call, i) || fits_register(unit, LLVMTypeOf(LLVMGetOperand(call, i)));
    return fits;
}

static Value emit_mark(Unit *unit, unsigned operand, Type result, Value *value) {
    const char *text = arena_printf(unit->arena, MARK "%u $0", operand);

    return emit_ptx(unit, PTX_ORDERED, text, result, value, value != NULL);
}

static void emit_probe_body(Unit *unit, Value call, Value callee) {
    Type result = LLVMTypeOf(call), nothing = LLVMVoidTypeInContext(unit->context);
    unsigned count = LLVMGetNumArgOperands(call), operand = result_count(result);
    Value *arguments = arena_new(unit->arena, Value, count + 1);

    emit_ptx(unit, PTX_ORDERED, BEGIN, nothing, NULL, 0);
    for (unsigned i = 0; i < count; i++) {
        arguments[i] = LLVMGetOperand(call, i);
        if (!is_immediate(call, i))
            arguments[i] = emit_mark(unit, operand++, LLVMTypeOf(arguments[i]), NULL);
    }

    Value value = LLVMBuildCall2(unit->builder, LLVMGetCalledFunctionType(call), callee, arguments,
                                 count, "");

    for (unsigned i = 0; i < result_count(result); i++) {
        Value part = type_is(result, LLVMStructTypeKind) ? emit_member(unit, value, i) : value;

        emit_mark(unit, i, nothing, &part);
    }
    emit_ptx(unit, PTX_ORDERED, END, nothing, NULL, 0);
    LLVMBuildRetVoid(unit->builder);
}

static int compile_probe(Converter *b, Value call, Bytes *ptx) {
    Unit *unit = b->unit;
    LLVMModuleRef probe = LLVMModuleCreateWithNameInContext("", unit->context);
    Type signature = LLVMFunctionType(LLVMVoidTypeInContext(unit->context), NULL, 0, false);
    Value function = LLVMAddFunction(probe, "probe", signature);
    Value callee = LLVMAddFunction(probe, value_name(LLVMGetCalledValue(call)),
                                   LLVMGetCalledFunctionType(call));

    b->machine = b->machine ?: nvptx_machine(unit, NVPTX_NEWEST_PTX, LLVMCodeGenLevelLess);
    LLVMSetTarget(probe, NVPTX_TRIPLE);
    LLVMPositionBuilderAtEnd(unit->builder,
                             LLVMAppendBasicBlockInContext(unit->context, function, ""));
    LLVMSetCurrentDebugLocation2(unit->builder, NULL);
    emit_probe_body(unit, call, callee);

    int r = nvptx_emit(unit, b->machine, probe, ptx);

    LLVMClearInsertionPosition(unit->builder);
    LLVMDisposeModule(probe);
    return r;
}

/* The type of the register that starts the text, as in %rd12, or NULL. */
static const char *register_at(const char *text, size_t *length) {
    static const char *const classes[][2] = {
        {"%p", "pred"}, {"%rs", "b16"}, {"%r", "b32"}, {"%rd", "b64"}, {"%rq", "b128"}};

    for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
        const char *digits = startswith(text, classes[i][0]);

        if (digits && isdigit((uint8_t)*digits)) {
            *length = (size_t)(digits - text) + strspn(digits, "0123456789");
            return classes[i][1];
        }
    }
    return NULL;
}

typedef struct Template {
    Arena *arena;
    Strings registers, replacements;
    Buffer declarations, code;
} Template;

static const char *replacement_for(const Template *t, const char *name) {
    array_foreach (known, &t->registers)
        if (streq(*known, name))
            return t->replacements.items[known - t->registers.items];
    return NULL;
}

static const char *add_replacement(Template *t, const char *name, const char *replacement) {
    *array_push(t->arena, &t->registers) = name;
    return *array_push(t->arena, &t->replacements) = replacement;
}

/* False if two operands share a register, as they do when the intrinsic is folded away. */
static bool read_marks(Template *t, const char *body) {
    for (const char *at = body; (at = strstr(at, MARK));) {
        char *name;
        unsigned long operand = strtoul(at + strlen(MARK), &name, 10);
        size_t length;

        if (!register_at(++name, &length))
            return false;
        at = name;
        name = arena_copy(t->arena, BYTES(name, length));
        if (replacement_for(t, name))
            return false;
        add_replacement(t, name, arena_printf(t->arena, "${%lu}", operand));
    }
    return true;
}

/* A register that is no operand is declared, under a name that cannot hide one of libNVVM's. */
static void add_code(Template *t, const char *at, const char *end) {
    for (size_t length; at < end; at += length) {
        const char *type = register_at(at, &length);

        if (!type) {
            length = 1;
            buffer_printf(&t->code, *at == '$' ? "$%c" : "%c", *at == '\t' ? ' ' : *at);
            continue;
        }

        const char *name = arena_copy(t->arena, BYTES(at, length));
        const char *replacement = replacement_for(t, name);

        if (!replacement) {
            replacement = add_replacement(t, name, arena_printf(t->arena, "own_%s", name + 1));
            buffer_printf(&t->declarations, ".reg .%s %s; ", type, replacement);
        }
        buffer_add_string(&t->code, replacement);
    }
}

/* NULL unless the probe is straight code that needs nothing around it. */
static const char *template_from(Unit *unit, const char *ptx) {
    const char *body = strstr(ptx, BEGIN), *end = strstr(ptx, END);
    Template t = {.arena = unit->arena};

    if (!body || !end || strstr(ptx, "$L__") || strstr(ptx, "__local_depot") ||
        strstr(ptx, ".extern") || !read_marks(&t, body))
        return NULL;
    for (const char *line = body; line < end; line += strcspn(line, "\n") + 1) {
        const char *start = line + strspn(line, " \t");
        const char *stop = MIN(strchr(line, '\n'), strstr(line, "//") ?: end);

        if (start < stop) {
            buffer_add_string(&t.code, t.code.size ? " " : "");
            add_code(&t, start, stop);
        }
    }

    const char *declarations = (const char *)job_take_buffer(unit->job, &t.declarations).data;
    const char *code = (const char *)job_take_buffer(unit->job, &t.code).data;

    return *declarations ? arena_printf(unit->arena, "{ %s%s }", declarations, code) : code;
}

static int find_code(Converter *b, Value call, const char **code) {
    Arena *arena = b->unit->arena;
    const char *key = "";
    Bytes ptx;

    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        if (is_immediate(call, i))
            key = arena_printf(arena, "%s %p", key, (void *)LLVMGetOperand(call, i));
    array_foreach (template, &b->templates)
        if (streq(template->key, key)) {
            *code = template->code;
            return 0;
        }
    if (compile_probe(b, call, &ptx) < 0)
        return -EINVAL;
    *code = template_from(b->unit, (const char *)ptx.data);
    *array_push(arena, &b->templates) = (AsmTemplate){key, *code};
    return 0;
}

/* LLVM does not mark every instruction that a warp must reach together as convergent. */
static bool is_pure(Value call, const char *code) {
    Value callee = LLVMGetCalledValue(call);
    LLVMAttributeRef memory = attribute_at(callee, LLVMAttributeFunctionIndex, "memory");

    return memory && !LLVMGetEnumAttributeValue(memory) && result_count(LLVMTypeOf(call)) &&
           attribute_at(callee, LLVMAttributeFunctionIndex, "willreturn") &&
           !attribute_at(callee, LLVMAttributeFunctionIndex, "convergent") &&
           !strstr(code, ".sync");
}

static void replace_call(Unit *unit, Value call, const char *code) {
    Value *arguments = arena_new(unit->arena, Value, LLVMGetNumArgOperands(call) + 1);
    unsigned count = 0;

    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        if (!is_immediate(call, i))
            arguments[count++] = LLVMGetOperand(call, i);
    LLVMPositionBuilderBefore(unit->builder, call);
    replace_instruction(call, emit_ptx(unit, is_pure(call, code) ? PTX_PURE : PTX_CONVERGENT, code,
                                       LLVMTypeOf(call), arguments, count));
}

static int borrow(Converter *b, Value intrinsic) {
    const Intrinsic *known = intrinsic_find(value_name(intrinsic));

    if (known && known->spelling != SPELL_BARRIER)
        return 0;
    b->templates.count = 0;
    use_foreach (use, intrinsic) {
        Value call = LLVMGetUser(use);
        const char *code = NULL;

        if (known && LLVMIsNull(LLVMGetOperand(call, 0)))
            continue;
        if (can_probe(b->unit, call) && find_code(b, call, &code) < 0)
            return -EINVAL;
        if (code)
            replace_call(b->unit, call, code);
    }
    return 0;
}

int intrinsics_to_asm(Unit *unit) {
    Converter b = {.unit = unit};
    int r = 0;

    function_foreach (function, unit->module)
        if (r == 0 && LLVMGetIntrinsicID(function) &&
            startswith(value_name(function), "llvm.nvvm."))
            r = borrow(&b, function);
    if (b.machine)
        LLVMDisposeTargetMachine(b.machine);
    return r;
}
