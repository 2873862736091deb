/* Reads a module's directives, its variables with their initial values, and functions' heads. */

#include "tests/ptx/parser.h"

#define VARIABLE_MAX (512 * MIB)
#define SMALL_VARIABLE_MAX (16 * MIB)
#define REGISTERS_MAX (1 << 24)

typedef struct Declaration {
    Linkage linkage;
    bool external, in_register, unsized;
    Space space;
    Type type;
    size_t vector, alignment, size;
    Name *name;
    uint32_t count; /* name<count> */
} Declaration;

Binding *scope_bind(Parser *parser, Name *name, BindingKind kind) {
    Binding *binding = arena_new(parser->arena, Binding, 1);

    *binding = (Binding){name, name->binding, kind, parser->bindings.count};
    *array_push(parser->arena, &parser->bindings) = name->binding = binding;
    return binding;
}

void scope_end(Parser *parser, size_t count) {
    while (parser->bindings.count > count) {
        Binding *binding = parser->bindings.items[--parser->bindings.count];

        binding->name->binding = binding->shadowed;
    }
}

uint32_t add_slot(Parser *parser, uint64_t value) {
    *array_push(parser->arena, &parser->function->slots) = value;
    return parser->function->slots.count - 1;
}

uint32_t register_slot(Parser *parser, Binding *binding, uint32_t index) {
    if (!binding->slots[index]) {
        binding->slots[index] = add_slot(parser, device_noise(parser->program->device));
        if (binding->type == TYPE_B128)
            add_slot(parser, device_noise(parser->program->device));
    }
    return binding->slots[index];
}

static uint64_t expect_size(Lexer *lexer, uint64_t limit) {
    uint64_t size = expect_number(lexer).bits;

    if (size > limit)
        refuse(lexer, "%llu is too large", (unsigned long long)size);
    return size;
}

static void skip_past(Lexer *lexer, int token) {
    while (lexer->token != token && lexer->token != TOKEN_END)
        lexer_next(lexer);
    expect_token(lexer, token);
}

static void parse_linkage(Lexer *lexer, Declaration *declaration) {
    for (;;) {
        if (accept_directive(lexer, "extern"))
            declaration->external = true;
        else if (accept_directive(lexer, "weak") || accept_directive(lexer, "common"))
            declaration->linkage = LINKAGE_WEAK;
        else if (accept_directive(lexer, "visible"))
            declaration->linkage = LINKAGE_VISIBLE;
        else
            break;
    }
    if (declaration->external && !declaration->linkage)
        declaration->linkage = LINKAGE_VISIBLE;
}

static void parse_qualifiers(Lexer *lexer, Declaration *declaration) {
    bool of_pointee = false;

    declaration->vector = 1;
    while (lexer->token == TOKEN_DIRECTIVE) {
        const char *word = lexer->name->text;

        lexer_next(lexer);
        if (streq(word, "align")) {
            size_t alignment = expect_size(lexer, of_pointee ? SIZE_MAX : ALIGNMENT_MAX);

            declaration->alignment = of_pointee ? declaration->alignment : alignment;
        } else if (streq(word, "reg")) {
            declaration->in_register = true;
        } else if (streq(word, "ptr")) {
            of_pointee = true;
        } else if (streq(word, "attribute")) {
            skip_past(lexer, ')');
        } else if (streq(word, "v2") || streq(word, "v4")) {
            declaration->vector = word[1] - '0';
        } else if (space_named(word)) {
            declaration->space = declaration->space ?: space_named(word);
        } else if (type_named(word)) {
            declaration->type = type_named(word);
        } else {
            refuse(lexer, "unknown directive .%s", word);
        }
    }
    if (!declaration->type || declaration->in_register == !!declaration->space)
        refuse(lexer, "a declaration needs a space and a type");
    if (declaration->in_register && declaration->vector > 1)
        refuse(lexer, "vector registers are not supported");
}

static size_t element_size(const Declaration *declaration) {
    return howmany(types[declaration->type].bits, 8);
}

static void parse_declarator(Lexer *lexer, Declaration *declaration) {
    declaration->name = expect_word(lexer);
    declaration->size = element_size(declaration) * declaration->vector;
    declaration->alignment = declaration->alignment ?: declaration->size;
    declaration->count = 0;
    if (accept_token(lexer, '<')) {
        declaration->count = expect_size(lexer, REGISTERS_MAX);
        expect_token(lexer, '>');
    }
    while (accept_token(lexer, '[')) {
        size_t limit = declaration->space == SPACE_GLOBAL ? VARIABLE_MAX : SMALL_VARIABLE_MAX;

        declaration->unsized |= lexer->token == ']';
        if (lexer->token != ']')
            declaration->size *= expect_size(lexer, limit / MAX(declaration->size, 1));
        expect_token(lexer, ']');
    }
}

/* A name that the module has declared before is the same symbol. */
static Symbol *declare_symbol(Parser *parser, Name *name, const Declaration *declaration) {
    bool known = !parser->function && name->binding;
    Symbol *symbol = known ? name->binding->symbol : arena_new(parser->arena, Symbol, 1);

    if (!known) {
        *symbol = (Symbol){name, .space = declaration->space};
        scope_bind(parser, name, BINDING_SYMBOL)->symbol = symbol;
        *array_push(parser->arena, &parser->program->symbols) = symbol;
    }
    if (symbol->space != declaration->space)
        refuse(&parser->lexer, "%s is declared in two ways", name->text);
    if (!symbol->defined)
        symbol->linkage = declaration->linkage;
    return symbol;
}

static void define_symbol(Parser *parser, Symbol *symbol) {
    Symbol **exported = &symbol->name->exported;

    if (symbol->defined || (symbol->linkage == LINKAGE_VISIBLE && *exported &&
                            (*exported)->linkage == LINKAGE_VISIBLE))
        refuse(&parser->lexer, "%s is defined twice", symbol->name->text);
    symbol->defined = true;
    if (symbol->linkage > (*exported ? (*exported)->linkage : LINKAGE_INTERNAL))
        *exported = symbol;
}

static Symbol *expect_symbol(Lexer *lexer) {
    Name *name = expect_word(lexer);

    if (!name->binding || name->binding->kind != BINDING_SYMBOL)
        refuse(lexer, "%s is not declared", name->text);
    return name->binding->symbol;
}

/* NAME or generic(NAME), with an offset. */
static void parse_initial_address(Parser *parser, Symbol *variable, size_t size, unsigned shift) {
    Lexer *lexer = &parser->lexer;
    Relocation relocation = {
        .variable = variable, .at = variable->initial.count, .size = size, .shift = shift};

    relocation.generic = streq(lexer->name->text, "generic") && *lexer->at == '(';
    if (relocation.generic) {
        lexer_next(lexer);
        expect_token(lexer, '(');
    }
    relocation.target = expect_symbol(lexer);
    if (relocation.generic)
        expect_token(lexer, ')');
    if (relocation.target->space == SPACE_SHARED)
        refuse(lexer, "an initial value has the address of a shared variable");
    relocation.addend = accept_offset(lexer);
    *array_push(parser->arena, &parser->program->relocations) = relocation;
}

static void parse_initial_value(Parser *parser, Symbol *variable, const Declaration *declaration) {
    Lexer *lexer = &parser->lexer;
    size_t size = element_size(declaration);
    uint64_t value = 0;

    if (accept_token(lexer, '{')) {
        do
            parse_initial_value(parser, variable, declaration);
        while (accept_token(lexer, ','));
        expect_token(lexer, '}');
        return;
    }
    if (lexer->token == TOKEN_WORD) {
        parse_initial_address(parser, variable, MIN(size, sizeof value), 0);
    } else {
        value = number_as(expect_number(lexer), declaration->type);
        /* 0xFF00(ADDRESS) is one byte of an address. */
        if (value && accept_token(lexer, '(')) {
            parse_initial_address(parser, variable, 1, __builtin_ctzll(TAKE(value, 0)));
            expect_token(lexer, ')');
        }
    }
    for (size_t i = 0; i < size; i++, value >>= 8)
        *array_push(parser->arena, &variable->initial) = value;
}

static void declare_static(Parser *parser, const Declaration *declaration) {
    Symbol *symbol = declare_symbol(parser, declaration->name, declaration);

    symbol->alignment = MAX(symbol->alignment, declaration->alignment);
    if (declaration->external)
        return;
    define_symbol(parser, symbol);
    if (accept_token(&parser->lexer, '=')) {
        if (symbol->space == SPACE_SHARED)
            refuse(&parser->lexer, "shared memory has no initial values");
        parse_initial_value(parser, symbol, declaration);
    }
    symbol->size = declaration->unsized ? symbol->initial.count : declaration->size;
    if (symbol->initial.count > symbol->size)
        refuse(&parser->lexer, "%s has too many initial values", symbol->name->text);
}

static Binding *declare_automatic(Parser *parser, const Declaration *declaration, bool of_kernel) {
    PtxFunction *function = parser->function;

    if (!function)
        refuse(&parser->lexer, "%s is outside a function", declaration->name->text);

    Binding *binding = scope_bind(parser, declaration->name,
                                  declaration->in_register ? BINDING_REGISTER
                                  : of_kernel              ? BINDING_KERNEL_PARAMETER
                                                           : BINDING_FRAME);
    binding->type = declaration->type;
    binding->size = declaration->size;
    binding->count = declaration->count;
    if (declaration->in_register)
        binding->slots = arena_new(parser->arena, uint32_t, MAX(binding->count, 1));
    else
        binding->at =
            layout_add(parser->arena, of_kernel ? &function->kernel_parameters : &function->frame,
                       declaration->size, declaration->alignment);
    return binding;
}

static void parse_variable_list(Parser *parser, Declaration *declaration) {
    parse_qualifiers(&parser->lexer, declaration);
    do {
        parse_declarator(&parser->lexer, declaration);
        if (declaration->in_register || declaration->space == SPACE_LOCAL ||
            declaration->space == SPACE_PARAM)
            declare_automatic(parser, declaration, false);
        else
            declare_static(parser, declaration);
    } while (accept_token(&parser->lexer, ','));
    expect_token(&parser->lexer, ';');
}

void parse_variables(Parser *parser) {
    Declaration declaration = {0};

    parse_linkage(&parser->lexer, &declaration);
    parse_variable_list(parser, &declaration);
}

static void parse_parameters(Parser *parser, Places *places) {
    Lexer *lexer = &parser->lexer;

    if (!accept_token(lexer, '(') || accept_token(lexer, ')'))
        return;
    do {
        Declaration declaration = {0};

        parse_qualifiers(lexer, &declaration);
        parse_declarator(lexer, &declaration);

        Binding *binding = declare_automatic(parser, &declaration, parser->function->is_kernel);
        *array_push(parser->arena, places) = (Place){
            declaration.in_register,
            declaration.in_register ? register_slot(parser, binding, 0) : binding->at,
            declaration.size,
        };
    } while (accept_token(lexer, ','));
    expect_token(lexer, ')');
}

static void parse_function_directives(Lexer *lexer, PtxFunction *function) {
    static const char *const known[] = {
        "maxntid",        "reqntid",  "minnctapersm", "maxnctapersm", "maxnreg",
        "maxclusterrank", "noreturn", "pragma",       NULL,
    };

    while (lexer->token == TOKEN_DIRECTIVE) {
        const char *word = lexer->name->text;
        uint32_t sizes[3] = {1, 1, 1};

        if (name_index(known, word) < 0)
            refuse(lexer, "unknown directive .%s", word);
        lexer_next(lexer);
        if (streq(word, "pragma"))
            skip_past(lexer, ';');
        for (int i = 0; i < 3 && (i ? accept_token(lexer, ',') : lexer->token == TOKEN_NUMBER); i++)
            sizes[i] = expect_number(lexer).bits;
        if (streq(word, "maxntid"))
            function->thread_limit = sizes[0] * sizes[1] * sizes[2];
        else if (streq(word, "reqntid"))
            memcpy(function->required_block, sizes, sizeof sizes);
    }
}

/* The function's name is bound in the module's scope, though its result comes before it. */
static Name *peek_function_name(Lexer *lexer) {
    const char *at = lexer->at;
    unsigned line = lexer->line;

    if (lexer->token != '(')
        return lexer->name;
    skip_past(lexer, ')');

    Name *name = expect_word(lexer);
    lexer->at = at;
    lexer->line = line;
    lexer->token = '(';
    return name;
}

static void parse_function(Parser *parser, const Declaration *declaration, bool is_kernel) {
    Lexer *lexer = &parser->lexer;
    Symbol *symbol = declare_symbol(parser, peek_function_name(lexer), declaration);
    PtxFunction *function = parser->function = arena_new(parser->arena, PtxFunction, 1);
    size_t scope = parser->bindings.count;

    *function = (PtxFunction){symbol->name->text, parser->program, is_kernel};
    for (int slot = 0; slot < SLOT_FIRST_FREE; slot++)
        add_slot(parser, slot == SLOT_TRUE);
    parse_parameters(parser, &function->results);
    expect_word(lexer);
    parse_parameters(parser, &function->parameters);
    parse_function_directives(lexer, function);
    if (!accept_token(lexer, ';')) {
        expect_token(lexer, '{');
        define_symbol(parser, symbol);
        symbol->function = function;
        parse_body(parser);
    }
    scope_end(parser, scope);
    parser->function = NULL;
}

static void parse_alias(Parser *parser) {
    Symbol *alias = expect_symbol(&parser->lexer);

    expect_token(&parser->lexer, ',');
    alias->aliasee = expect_symbol(&parser->lexer);
    if (!alias->aliasee->function)
        refuse(&parser->lexer, "%s is an alias of no function", alias->name->text);
    define_symbol(parser, alias);
    expect_token(&parser->lexer, ';');
}

static void parse_directive(Parser *parser) {
    static const char *const lines[] = {"version", "target", "file", NULL};
    Lexer *lexer = &parser->lexer;
    Declaration declaration = {0};

    if (lexer->token != TOKEN_DIRECTIVE)
        refuse(lexer, "expected a directive");
    if (name_index(lines, lexer->name->text) >= 0) {
        lexer_skip_line(lexer);
    } else if (accept_directive(lexer, "address_size")) {
        if (expect_number(lexer).bits != 64)
            refuse(lexer, "only 64-bit addresses are supported");
    } else if (accept_directive(lexer, "section")) {
        skip_past(lexer, '}');
    } else if (accept_directive(lexer, "pragma")) {
        skip_past(lexer, ';');
    } else if (accept_directive(lexer, "alias")) {
        parse_alias(parser);
    } else {
        parse_linkage(lexer, &declaration);

        bool is_kernel = accept_directive(lexer, "entry");
        if (is_kernel || accept_directive(lexer, "func"))
            parse_function(parser, &declaration, is_kernel);
        else
            parse_variable_list(parser, &declaration);
    }
}

void parse_module(Parser *parser, const char *text) {
    lexer_start(&parser->lexer, text);
    while (parser->lexer.token != TOKEN_END)
        parse_directive(parser);
    scope_end(parser, 0);
}
