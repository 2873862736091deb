/*
 * The text is a graph of entities: functions, variables, types, attribute groups and metadata. Each
 * is hashed once, with holes for the names that only come of counting through the module. A part's
 * digest is over the entities in the order in which a walk from its roots meets them, and over
 * their references as places in that order.
 */

#include "daemon/worker/ir/link/fingerprint.h"

#include <ctype.h>

/* These calls cannot fail, and read no configuration file. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include "daemon/worker/formats/part.h"
#include "daemon/worker/ir/lexer.h"

typedef struct Entity {
    uint8_t digest[SHA256_DIGEST_LENGTH];
    Entities references;
    Bytes function; /* its name, if it is one with a body */
    bool is_symbol, is_root;
    size_t last_walk, place;
} Entity;

static Entity *entity_named(Fingerprinter *p, Bytes spelling) {
    MapValue *slot = map_slot(p->unit->arena, &p->entities, name_key(p->unit, spelling));

    return slot->pointer = slot->pointer ?: arena_new(p->unit->arena, Entity, 1);
}

/* NULL if the text does not name it so. */
static Entity *find_entity(const Fingerprinter *p, const char *spelling) {
    return map_get(&p->entities, name_key(p->unit, bytes_of_string(spelling))).pointer;
}

static Entity *entity_of(const Fingerprinter *p, LLVMValueRef symbol) {
    return find_entity(p, arena_printf(p->unit->arena, "@%s", value_name(symbol)))
               ?: find_entity(p, arena_printf(p->unit->arena, "@\"%s\"", value_name(symbol)));
}

/* Reading the text. */

/* The spelling of the entity that the current token names, or no bytes. */
static Bytes take_reference(const Fingerprinter *p, Lexer *lexer) {
    Token token = lexer->token;

    switch (token.kind) {
    case TOKEN_GLOBAL:
        return token.text;
    case TOKEN_LOCAL:
        return !token_is_numbered(&token) || p->has_numbered_types ? token.text : (Bytes){0};
    case TOKEN_METADATA:
        return token_is_numbered(&token) ? token.text : (Bytes){0};
    default:
        if (!token_is(&token, "#") || !lexer_next(lexer))
            return (Bytes){0};
        return BYTES(token.text.data, 1 + lexer->token.text.size);
    }
}

static Bytes without_count(Bytes name) {
    while (name.size && strchr("0123456789.$", name.data[name.size - 1]))
        name.size--;
    return name;
}

/* What of a reference's name is hashed. No program can spell the name of a literal. */
static Bytes lasting_name(const Token *token) {
    bool is_literal = token_is_numbered(token) || bytes_start_with(token->name, "$str");

    if (token->kind == TOKEN_LOCAL ? token_is_numbered(token)
                                   : token->kind == TOKEN_GLOBAL && !is_literal)
        return token->name;
    return without_count(token->name);
}

static void hash_bytes(SHA256_CTX *state, Bytes bytes) {
    SHA256_Update(state, bytes.data, bytes.size);
    SHA256_Update(state, "", 1);
}

/*
 * What is local to a source is in a namespace that has the module's id in its name. That id follows
 * the source's path, its first external name, and with some toolkits the compiler's process.
 */
static void hash_name(SHA256_CTX *state, Bytes name) {
    size_t unhashed = 0, length = 0;

    for (size_t at = 0; at < name.size; at++) {
        Bytes rest = BYTES(name.data + at, name.size - at);

        if (length && length <= rest.size &&
            (bytes_start_with(rest, "_INTERNAL_") || bytes_start_with(rest, "_GLOBAL__N_"))) {
            hash_bytes(state, without_count(BYTES(name.data + unhashed, at - unhashed)));
            unhashed = at + length;
            at = unhashed - 1;
            length = 0;
        } else {
            length = isdigit(*rest.data) ? 10 * length + *rest.data - '0' : 0;
        }
    }
    hash_bytes(state, BYTES(name.data + unhashed, name.size - unhashed));
}

static bool starts_entity(const Token *token) {
    return token->kind == TOKEN_END ||
           (token->starts_line && !token->depth && !token_is(token, "}"));
}

/* Leaves the lexer at the start of the next. */
static void hash_entity(Fingerprinter *p, Lexer *lexer, Entity *entity) {
    const uint8_t *unhashed = lexer->token.text.data, *end;
    SHA256_CTX state;

    SHA256_Init(&state);
    do {
        Bytes spelling = take_reference(p, lexer);

        end = lexer->token.text.data + lexer->token.text.size;
        if (spelling.size) {
            hash_bytes(&state, BYTES(unhashed, (size_t)(spelling.data + 1 - unhashed)));
            hash_name(&state, lasting_name(&lexer->token));
            *array_push(p->unit->arena, &entity->references) = entity_named(p, spelling);
            unhashed = end;
        }
    } while (lexer_next(lexer) && !starts_entity(&lexer->token));
    hash_bytes(&state, BYTES(unhashed, (size_t)(end - unhashed)));
    SHA256_Final(entity->digest, &state);
}

/* The entity whose text starts here. One that nothing can name belongs to all parts. */
static Entity *entity_at(Fingerprinter *p, Lexer lexer) {
    bool is_definition = token_is(&lexer.token, "define");

    p->has_numbered_types |= lexer.token.kind == TOKEN_LOCAL && token_is_numbered(&lexer.token);
    if (is_definition || token_is(&lexer.token, "declare"))
        while (lexer_next(&lexer) && lexer.token.kind != TOKEN_GLOBAL) {
        }
    if (token_is(&lexer.token, "attributes"))
        lexer_next(&lexer);

    Bytes spelling =
        token_is(&lexer.token, "!nvvm.annotations") ? lexer.token.text : take_reference(p, &lexer);
    if (!spelling.size)
        return *array_push(p->unit->arena, &p->common) = arena_new(p->unit->arena, Entity, 1);

    Entity *entity = entity_named(p, spelling);

    entity->is_symbol = lexer.token.kind == TOKEN_GLOBAL;
    if (is_definition && !token_is_numbered(&lexer.token))
        entity->function = lexer.token.name;
    return entity;
}

/* An annotation points at its symbol, and here the symbol has to lead to it. */
static void attach_annotations(Fingerprinter *p, const Entity *list) {
    array_foreach (annotation, &list->references) {
        const Entities *operands = &(*annotation)->references; /* the first is itself */
        bool has_symbol = operands->count > 1 && operands->items[1]->is_symbol;

        *array_push(p->unit->arena, has_symbol ? &operands->items[1]->references : &p->common) =
            *annotation;
    }
}

bool fingerprinter_init(Fingerprinter *p, Unit *unit, Values roots) {
    Lexer lexer = {
        .rest = bytes_of_string(unit_take_message(unit, LLVMPrintModuleToString(unit->module)))};

    *p = (Fingerprinter){unit};
    for (lexer_next(&lexer); lexer.token.kind != TOKEN_END;)
        hash_entity(p, &lexer, entity_at(p, lexer));
    attach_annotations(p, find_entity(p, "!nvvm.annotations") ?: &(Entity){0});

    function_foreach (function, unit->module)
        if (*value_name(function) && !entity_of(p, function))
            return false;
    array_foreach (root, &roots) {
        if (!entity_of(p, *root))
            return false;
        entity_of(p, *root)->is_root = true;
    }
    return true;
}

/* Walking. */

static size_t meet(Fingerprinter *p, Entities *met, Entity *entity) {
    if (entity->last_walk != p->walk) {
        entity->last_walk = p->walk;
        entity->place = met->count;
        *array_push(p->unit->arena, met) = entity;
    }
    return entity->place;
}

static void hash_number(SHA256_CTX *state, uint64_t number) {
    SHA256_Update(state, &number, sizeof number);
}

/* Adds all that the entities reach. */
static void hash_graph(Fingerprinter *p, Entities *met, SHA256_CTX *state) {
    for (size_t i = 0; i < met->count; i++) {
        const Entity *entity = met->items[i];

        SHA256_Update(state, entity->digest, sizeof entity->digest);
        hash_number(state, entity->is_root);
        hash_number(state, entity->references.count);
        array_foreach (reference, &entity->references)
            hash_number(state, meet(p, met, *reference));
    }
}

static Bytes select_symbols(Fingerprinter *p, Values roots, Entities met) {
    Buffer selection = {0};

    array_foreach (root, &roots)
        selection_add(&selection,
                      LLVMIsAFunction(*root) && is_kernel(*root) ? ROLE_KERNEL : ROLE_ROOT,
                      bytes_of_string(value_name(*root)));
    for (size_t i = roots.count; i < met.count; i++)
        if (met.items[i]->function.size)
            selection_add(&selection, ROLE_CALLEE, met.items[i]->function);
    return job_take_buffer(p->unit->job, &selection);
}

Bytes fingerprint_part(Fingerprinter *p, Values roots, Bytes *selection) {
    uint8_t *digest = arena_new(p->unit->arena, uint8_t, SHA256_DIGEST_LENGTH);
    Entities met = {0};
    SHA256_CTX state;

    p->walk++;
    SHA256_Init(&state);
    hash_number(&state, roots.count);
    /* The host finds the roots by their whole names. */
    array_foreach (root, &roots) {
        hash_bytes(&state, bytes_of_string(value_name(*root)));
        meet(p, &met, entity_of(p, *root));
    }
    array_foreach (entity, &p->common)
        meet(p, &met, *entity);
    hash_graph(p, &met, &state);
    SHA256_Final(digest, &state);

    *selection = select_symbols(p, roots, met);
    return BYTES(digest, SHA256_DIGEST_LENGTH);
}
