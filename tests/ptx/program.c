/* Loads and links modules: gives symbols their addresses, and fills those in. */

#include "tests/ptx/parser.h"

/* The hardware keeps the start of shared memory for itself. */
#define SHARED_RESERVED KIB

uint32_t layout_add(Arena *arena, Layout *layout, size_t size, size_t alignment) {
    size_t at = place_after(layout->size, alignment);

    *array_push(arena, &layout->variables) = (Place){false, at, size};
    layout->size = at + roundup(size, alignment);
    layout->alignment = MAX(layout->alignment, 2 * alignment);
    return at;
}

void layout_finish(Arena *arena, Layout *layout) {
    layout->mapped = arena_alloc(arena, layout->size + 1);
    array_foreach (variable, &layout->variables) {
        uint32_t alignment = variable->at & -variable->at;

        memset(layout->mapped + variable->at, MAPPED_PADDING, roundup(variable->size, alignment));
        memset(layout->mapped + variable->at, MAPPED_VARIABLE, variable->size);
    }
}

static Symbol *definition_of(Symbol *symbol) {
    if (symbol->linkage && symbol->name->exported)
        symbol = symbol->name->exported;
    return symbol->aliasee ?: symbol;
}

static void place(PtxProgram *program, Symbol *symbol) {
    if (symbol->function) {
        symbol->address = CODE_START + program->functions.count * FUNCTION_STRIDE;
        *array_push(&program->arena, &program->functions) = symbol->function;
    } else if (symbol->space == SPACE_GLOBAL) {
        size_t padded = roundup(symbol->size, symbol->alignment);
        Allocation *allocation = device_map(program->device, resize_or_abort(NULL, padded),
                                            symbol->size, symbol->alignment);

        device_fill_with_noise(program->device, allocation->data + symbol->size,
                               padded - symbol->size);
        allocation->readable = padded;
        symbol->address = symbol->host_address = allocation->address;
    } else {
        Layout *layout = symbol->space == SPACE_SHARED ? &program->shared : &program->constant;

        symbol->address = space_start(symbol->space) +
                          layout_add(&program->arena, layout, symbol->size, symbol->alignment);
    }
}

static void define_if_builtin(PtxProgram *program, Symbol *symbol) {
    symbol->function = builtin_new(program, symbol->name->text);
    symbol->defined = symbol->function;
    if (symbol->defined)
        symbol->name->exported = symbol;
}

static void place_symbols(PtxProgram *program) {
    size_t dynamic_alignment = 16;

    program->shared.size = SHARED_RESERVED;
    array_foreach (item, &program->symbols) {
        Symbol *symbol = *item;

        if (definition_of(symbol) != symbol)
            continue;
        if (!symbol->defined && !symbol->space)
            define_if_builtin(program, symbol);
        if (symbol->defined)
            place(program, symbol);
        else if (symbol->space == SPACE_SHARED)
            dynamic_alignment = MAX(dynamic_alignment, symbol->alignment);
    }
    layout_finish(&program->arena, &program->shared);
    layout_finish(&program->arena, &program->constant);
    /* Triton declares less alignment than it needs, and relies on the start of shared memory. */
    program->dynamic_shared_start = program->shared.variables.count
                                        ? place_after(program->shared.size, dynamic_alignment)
                                        : roundup(SHARED_RESERVED, dynamic_alignment);
}

static uint64_t relocated(Parser *parser, const Relocation *relocation) {
    const Symbol *target = definition_of(relocation->target);
    uint64_t address = target->address;

    if (target->space != relocation->target->space)
        refuse(&parser->lexer, "%s is declared in two ways", target->name->text);
    if (!target->defined && target->space == SPACE_SHARED)
        address = parser->program->dynamic_shared_start;
    else if (!target->defined && target->linkage != LINKAGE_WEAK)
        refuse(&parser->lexer, "%s is not defined", target->name->text);
    return address + relocation->addend + (relocation->generic ? space_window(target->space) : 0);
}

static void initialise(PtxProgram *program, Symbol *symbol) {
    if (symbol->space == SPACE_CONST && symbol->address) {
        uint8_t *data = program->constants + (symbol->address - space_start(SPACE_CONST));
        Allocation *view = device_map(program->device, data, symbol->size, symbol->alignment);

        view->borrowed = true;
        symbol->host_address = view->address;
    }
    if (!symbol->host_address)
        return;

    void *bytes =
        memset(ptx_memory(program->device, symbol->host_address, symbol->size), 0, symbol->size);
    if (symbol->initial.count)
        memcpy(bytes, symbol->initial.items, symbol->initial.count);
}

static void link_program(Parser *parser) {
    PtxProgram *program = parser->program;

    parser->lexer.line = 0;
    place_symbols(program);
    array_foreach (relocation, &program->relocations) {
        uint64_t value = relocated(parser, relocation) >> relocation->shift;

        if (relocation->function)
            relocation->function->slots.items[relocation->at] = value;
        else
            memcpy(relocation->variable->initial.items + relocation->at, &value, relocation->size);
    }
    program->constants = arena_alloc(&program->arena, program->constant.size + 1);
    device_fill_with_noise(program->device, program->constants, program->constant.size);
    array_foreach (symbol, &program->symbols)
        initialise(program, *symbol);
}

static bool load(PtxProgram *program, const char *const *modules, size_t count) {
    Parser *parser = arena_new(&program->arena, Parser, 1);

    parser->program = parser->lexer.program = program;
    parser->arena = &program->arena;
    if (setjmp(program->device->escape))
        return false;
    for (size_t i = 0; i < count; i++)
        parse_module(parser, modules[i]);
    link_program(parser);
    return true;
}

PtxProgram *ptx_load(PtxDevice *device, const char *const *modules, size_t count, bool fuse) {
    PtxProgram *program = resize_or_abort(NULL, sizeof *program);

    *program = (PtxProgram){device, arena_or_abort(), .fuse = fuse};
    buffer_truncate(&device->error, 0);
    if (load(program, modules, count))
        return program;
    ptx_unload(program);
    return NULL;
}

void ptx_unload(PtxProgram *program) {
    array_foreach (symbol, &program->symbols)
        ptx_release(program->device, (*symbol)->host_address);
    arena_deinit(&program->arena);
    free(program);
}

static const Symbol *find_symbol(const PtxProgram *program, const char *name) {
    array_foreach (symbol, &program->symbols)
        if (streq((*symbol)->name->text, name))
            return definition_of(*symbol);
    return NULL;
}

uint64_t ptx_variable(const PtxProgram *program, const char *name, size_t *size) {
    const Symbol *symbol = find_symbol(program, name);

    *size = symbol ? symbol->size : 0;
    return symbol ? symbol->host_address : 0;
}

const PtxFunction *ptx_kernel(const PtxProgram *program, const char *name) {
    const Symbol *symbol = find_symbol(program, name);

    return symbol && symbol->function && symbol->function->is_kernel ? symbol->function : NULL;
}

size_t ptx_parameter_size(const PtxFunction *kernel, size_t index) {
    return index < kernel->parameters.count ? kernel->parameters.items[index].size : 0;
}
