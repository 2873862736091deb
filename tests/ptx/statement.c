/* Reads a function's body: scopes, labels, and instructions with their operands. */

#include <ctype.h>

#include "tests/ptx/parser.h"
#include "tests/ptx/thread.h"

#define ELEMENTS_MAX 256

/* Finds %r12 as a name of its own, or in %r<N>. NULL if it is no register. */
static Binding *find_register(Parser *parser, const Name *name, uint32_t *index) {
    size_t length = strlen(name->text), stem = length;

    *index = 0;
    if (name->binding && !name->binding->count)
        return name->binding->kind == BINDING_REGISTER ? name->binding : NULL;
    while (stem > 1 && isdigit((uint8_t)name->text[stem - 1])) {
        Binding *binding = lexer_intern(&parser->lexer, name->text, --stem)->binding;

        *index = strtoul(name->text + stem, NULL, 10);
        for (; binding; binding = binding->shadowed)
            if (binding->kind == BINDING_REGISTER && *index < binding->count)
                return binding;
    }
    return NULL;
}

static uint32_t parse_register(Parser *parser) {
    Name *name = expect_word(&parser->lexer);
    uint32_t index;
    Binding *binding = find_register(parser, name, &index);

    if (!binding && !streq(name->text, "_"))
        refuse(&parser->lexer, "%s is no register", name->text);
    return binding ? register_slot(parser, binding, index) : SLOT_SINK;
}

/* A variable's or function's address, as a slot and an offset. */
static void resolve_address(Parser *parser, const Binding *binding, bool generic,
                            Operand *operand) {
    if (binding->kind == BINDING_SYMBOL) {
        operand->slot = add_slot(parser, 0);
        *array_push(parser->arena, &parser->program->relocations) = (Relocation){
            binding->symbol, .generic = generic, .function = parser->function, .at = operand->slot};
    } else if (binding->kind == BINDING_FRAME) {
        operand->slot = SLOT_FRAME;
        operand->offset = binding->at + (generic ? space_window(SPACE_LOCAL) : 0);
    } else if (binding->kind == BINDING_KERNEL_PARAMETER) {
        operand->slot = add_slot(parser, space_start(SPACE_PARAM) + binding->at +
                                             (generic ? space_window(SPACE_PARAM) : 0));
    } else {
        refuse(&parser->lexer, "%s has no address", binding->name->text);
    }
}

/* A number, a register or an address. Only the operands `a` and `N` can have an offset. */
static void parse_source(Parser *parser, Instruction *in, char letter, Operand *operand) {
    Lexer *lexer = &parser->lexer;
    uint32_t index;

    operand->negated = accept_token(lexer, '!');
    if (lexer->token != TOKEN_WORD) {
        Type type = in->opcode->type_count ? instruction_source_type(in) : TYPE_NONE;

        operand->slot = add_slot(parser, number_as(expect_number(lexer), type));
        return;
    }

    Name *name = expect_word(lexer);
    Binding *binding = find_register(parser, name, &index);
    if (binding) {
        operand->slot = register_slot(parser, binding, index);
        operand->predicate = binding->type == TYPE_PRED;
    } else if (name->binding) {
        resolve_address(parser, name->binding, letter == 'a' && !in->space, operand);
    } else if (streq(name->text, "WARP_SZ")) {
        operand->slot = add_slot(parser, WARP_SIZE);
    } else if (letter != 'N' || !special_register_prepare(in, operand, name->text)) {
        refuse(lexer, "%s is not declared", name->text);
    }
    if (letter == 'a' || letter == 'N')
        operand->offset += accept_offset(lexer);
    else if (operand->offset)
        refuse(lexer, "%s cannot take the address of %s", in->text, name->text);
}

static void parse_vector(Parser *parser, Instruction *in, char letter, Operand *operand) {
    uint32_t slots[ELEMENTS_MAX];

    operand->count = 0;
    do {
        Operand element = {0};

        if (operand->count == ELEMENTS_MAX)
            refuse(&parser->lexer, "a vector is too long");
        if (letter == 'D' ||
            (parser->lexer.token == TOKEN_WORD && streq(parser->lexer.name->text, "_")))
            element.slot = parse_register(parser);
        else
            parse_source(parser, in, 's', &element);
        slots[operand->count++] = element.slot;
    } while (accept_token(&parser->lexer, ','));
    expect_token(&parser->lexer, '}');
    operand->slot = slots[0];
    operand->elements = memcpy(arena_new(parser->arena, uint32_t, operand->count), slots,
                               operand->count * sizeof slots[0]);
}

static void use_label(Parser *parser, Name *name, Operand *operand) {
    *array_push(parser->arena, &parser->label_uses) =
        (LabelUse){name, operand, parser->function->code.count};
}

static void parse_operand(Parser *parser, Instruction *in, char letter, Operand *operand) {
    Lexer *lexer = &parser->lexer;

    *operand = (Operand){.pair = SLOT_SINK, .count = 1, .elements = &operand->slot};
    if (isupper(letter) && accept_token(lexer, '{')) {
        parse_vector(parser, in, letter, operand);
    } else if (letter == 'd' || letter == 'D') {
        operand->slot = parse_register(parser);
        if (accept_token(lexer, '|'))
            operand->pair = parse_register(parser);
    } else if (letter == 'l') {
        use_label(parser, expect_word(lexer), operand);
    } else if (letter == 'a') {
        expect_token(lexer, '[');
        parse_source(parser, in, letter, operand);
        expect_token(lexer, ']');
    } else {
        parse_source(parser, in, letter, operand);
    }
}

static void parse_operands(Parser *parser, Instruction *in) {
    const char *letters = in->opcode->operands;
    Operand *operand = in->op = arena_new(parser->arena, Operand, strlen(letters));
    bool optional = false;

    for (; *letters; letters++) {
        if (*letters == '?') {
            optional = true;
        } else if (!optional || parser->lexer.token != ';') {
            if (operand != in->op)
                expect_token(&parser->lexer, ',');
            parse_operand(parser, in, *letters, operand++);
        }
    }
}

/* After the opening parenthesis. A place of no size is a number, which fits any parameter. */
static void parse_places(Parser *parser, Places *places) {
    Lexer *lexer = &parser->lexer;
    uint32_t index;

    while (!accept_token(lexer, ')')) {
        Place *place = array_push(parser->arena, places);

        if (lexer->token != TOKEN_WORD) {
            *place = (Place){true, add_slot(parser, expect_number(lexer).bits)};
        } else {
            Name *name = expect_word(lexer);
            Binding *binding = find_register(parser, name, &index);

            if (binding)
                *place = (Place){true, register_slot(parser, binding, index), binding->size};
            else if (name->binding && name->binding->kind == BINDING_FRAME)
                *place = (Place){false, name->binding->at, name->binding->size};
            else
                refuse(lexer, "%s cannot be passed in a call", name->text);
        }
        accept_token(lexer, ',');
    }
}

/* call (RESULTS), CALLEE, (ARGUMENTS), PROTOTYPE */
static void parse_call(Parser *parser, Instruction *in) {
    Lexer *lexer = &parser->lexer;
    Call *call = arena_new(parser->arena, Call, 1);

    if (accept_token(lexer, '(')) {
        parse_places(parser, &call->results);
        expect_token(lexer, ',');
    }
    parse_operands(parser, in);
    while (accept_token(lexer, ',')) {
        if (accept_token(lexer, '('))
            parse_places(parser, &call->arguments);
        else
            expect_word(lexer);
    }
    in->call = call;
}

/* brx.idx INDEX, LIST becomes the index, with the list's length as its offset, and the labels. */
static void parse_indexed_branch(Parser *parser, Instruction *in) {
    Operand index;

    parse_operand(parser, in, 's', &index);
    expect_token(&parser->lexer, ',');

    const Binding *list = expect_word(&parser->lexer)->binding;
    if (!list || list->kind != BINDING_TARGETS)
        refuse(&parser->lexer, "expected a list of branch targets");
    in->op = arena_new(parser->arena, Operand, list->count + 1);
    in->op[0] = (Operand){index.slot, .offset = list->count};
    for (uint32_t i = 0; i < list->count; i++)
        use_label(parser, list->targets[i], &in->op[i + 1]);
}

static Instruction decode(Parser *parser, Name *name) {
    if (!name->decoded) {
        name->decoded = arena_new(parser->arena, Instruction, 1);
        if (!instruction_decode(name->decoded, name->text))
            refuse(&parser->lexer, "unknown instruction %s", name->text);
        name->decoded->guard = SLOT_TRUE;
    }
    return *name->decoded;
}

static void parse_instruction(Parser *parser, Name *name, uint32_t guard, bool guard_negated) {
    Lexer *lexer = &parser->lexer;

    /* There may be blanks before a modifier. */
    for (; lexer->token == TOKEN_DIRECTIVE; lexer_next(lexer)) {
        const char *text = arena_printf(parser->arena, "%s.%s", name->text, lexer->name->text);

        name = lexer_intern(lexer, text, strlen(text));
    }

    Instruction in = decode(parser, name);
    in.guard = guard;
    in.guard_negated = guard_negated;
    in.line = lexer->line;
    if (streq(in.opcode->name, "call"))
        parse_call(parser, &in);
    else if (streq(in.opcode->name, "brx.idx"))
        parse_indexed_branch(parser, &in);
    else
        parse_operands(parser, &in);
    if (in.opcode->prepare && !in.opcode->prepare(&in))
        refuse(lexer, "unknown form of %s", in.text);
    expect_token(lexer, ';');
    *array_push(parser->arena, &parser->function->code) = in;
}

static void skip_statement(Lexer *lexer) {
    while (lexer->token != TOKEN_END && !accept_token(lexer, ';'))
        lexer_next(lexer);
}

/* A call checks its arguments against the callee itself, so prototypes are not kept. */
static void parse_label(Parser *parser, Name *name) {
    Lexer *lexer = &parser->lexer;
    ARRAY(Name *) targets = {0};

    if (accept_directive(lexer, "callprototype") || accept_directive(lexer, "calltargets")) {
        skip_statement(lexer);
    } else if (accept_directive(lexer, "branchtargets")) {
        do
            *array_push(parser->arena, &targets) = expect_word(lexer);
        while (accept_token(lexer, ','));
        expect_token(lexer, ';');

        Binding *list = scope_bind(parser, name, BINDING_TARGETS);
        list->targets = targets.items;
        list->count = targets.count;
    } else {
        scope_bind(parser, name, BINDING_LABEL)->at = parser->function->code.count;
    }
}

/* Of the uses from `first` on, resolves those whose label the scope that ends has defined. */
static void resolve_labels(Parser *parser, size_t first, size_t scope) {
    size_t kept = first;

    for (size_t i = first; i < parser->label_uses.count; i++) {
        LabelUse use = parser->label_uses.items[i];
        const Binding *label = use.name->binding;

        if (label && label->kind == BINDING_LABEL && label->depth >= scope)
            use.operand->offset = (int64_t)label->at - (int64_t)use.instruction;
        else
            parser->label_uses.items[kept++] = use;
    }
    parser->label_uses.count = kept;
}

static void parse_scope(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    size_t scope = parser->bindings.count, first_use = parser->label_uses.count;

    while (!accept_token(lexer, '}')) {
        if (accept_token(lexer, '{')) {
            parse_scope(parser);
        } else if (accept_directive(lexer, "pragma")) {
            skip_statement(lexer);
        } else if (lexer->token == TOKEN_DIRECTIVE) {
            if (streq(lexer->name->text, "loc"))
                lexer_skip_line(lexer);
            else
                parse_variables(parser);
        } else if (accept_token(lexer, '@')) {
            bool negated = accept_token(lexer, '!');
            uint32_t guard = parse_register(parser);

            parse_instruction(parser, expect_word(lexer), guard, negated);
        } else if (!accept_token(lexer, ';')) {
            Name *name = expect_word(lexer);

            if (accept_token(lexer, ':'))
                parse_label(parser, name);
            else
                parse_instruction(parser, name, SLOT_TRUE, false);
        }
    }
    resolve_labels(parser, first_use, scope);
    scope_end(parser, scope);
}

void parse_body(Parser *parser) {
    PtxFunction *function = parser->function;

    parse_scope(parser);
    if (parser->label_uses.count)
        refuse(&parser->lexer, "there is no label %s", parser->label_uses.items[0].name->text);

    Instruction end = decode(parser, lexer_intern(&parser->lexer, "ret", strlen("ret")));
    end.line = parser->lexer.line;
    *array_push(parser->arena, &function->code) = end;
    if (parser->program->fuse)
        fuse_products(function);
    /* A .b128 operand that names a narrower register stays within the slots. */
    add_slot(parser, 0);
    layout_finish(parser->arena, &function->frame);
    layout_finish(parser->arena, &function->kernel_parameters);
}
