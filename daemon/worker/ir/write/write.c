/* A part's symbols, and the text around them. */

#include "daemon/worker/ir/write/write.h"

#include "daemon/worker/ir/layout.h"
#include "daemon/worker/ir/symbols.h"
#include "daemon/worker/ir/write/writer.h"

static const char *name_of(Writer *w, LLVMValueRef global, bool root) {
    const char *name = symbol_ptx_name(&w->arena, global, root, &w->renamed_count);
    bool is_local = !root && !LLVMIsDeclaration(global) &&
                    !(LLVMIsAGlobalVariable(global) && is_internal(global) &&
                      LLVMIsExternallyInitialized(global));

    return w->source->has_placeholders && is_local ? placeholder_for_name(w, name) : name;
}

static WrittenGlobal *add_symbol(Writer *w, LLVMValueRef global, bool root) {
    WrittenGlobal *symbol = arena_new(&w->arena, WrittenGlobal, 1);
    LLVMTypeRef type = LLVMGlobalGetValueType(global);

    *symbol = (WrittenGlobal){
        .global = global,
        .name = name_of(w, global, root),
        .type = LLVMIsAFunction(global) ? signature_text(w, global, type) : written_type(w, type),
        .is_root = root,
    };
    map_slot(&w->arena, &w->symbol_of, global)->pointer = symbol;
    *array_push(&w->arena, &w->symbols) = symbol;
    return symbol;
}

const WrittenGlobal *symbol_of(Writer *w, LLVMValueRef global) {
    return map_get(&w->symbol_of, global).pointer ?: add_symbol(w, global, false);
}

static const char *linkage_text(Writer *w, LLVMValueRef global) {
    switch (LLVMGetLinkage(global)) {
    case LLVMExternalLinkage:
        return LLVMIsAGlobalVariable(global) && LLVMIsDeclaration(global) ? " external" : "";
    case LLVMInternalLinkage:
    case LLVMPrivateLinkage:
        return " internal";
    case LLVMLinkOnceAnyLinkage:
        return " linkonce";
    case LLVMLinkOnceODRLinkage:
        return " linkonce_odr";
    case LLVMWeakAnyLinkage:
        return " weak";
    case LLVMWeakODRLinkage:
        return " weak_odr";
    case LLVMCommonLinkage:
        return " common";
    default:
        refuse(w, "the linkage of %s", value_name(global));
        return "";
    }
}

static void write_variable(Writer *w, const WrittenGlobal *symbol) {
    LLVMValueRef variable = symbol->global;
    /* A part may have a copy of another's constant. */
    bool is_copy = w->source->has_placeholders && !symbol->is_root && !LLVMIsDeclaration(variable);
    bool is_set_by_host =
        LLVMIsExternallyInitialized(variable) || set_has(&w->source->unit->kept_whole, variable);

    if (LLVMIsThreadLocal(variable))
        refuse(w, "the thread-local variable %s", symbol->name);
    w->out = &w->variables;
    put(w, "@$s =$s$s addrspace($u)$s $s $s", symbol->name,
        is_copy ? " internal" : linkage_text(w, variable),
        LLVMGetUnnamedAddress(variable) == LLVMGlobalUnnamedAddr ? " unnamed_addr" : "",
        LLVMGetPointerAddressSpace(LLVMTypeOf(variable)),
        is_set_by_host ? " externally_initialized" : "",
        LLVMIsGlobalConstant(variable) ? "constant" : "global", symbol->type);
    if (!LLVMIsDeclaration(variable))
        put(w, " $V", LLVMGetInitializer(variable));
    if (LLVMGetAlignment(variable))
        put(w, ", align $u", LLVMGetAlignment(variable));
    if (w->source->full_debug)
        put_variable_debug_info(w, variable);
    put(w, "\n");
}

static void put_parameters(Writer *w, LLVMValueRef function) {
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        LLVMValueRef parameter = LLVMGetParam(function, i);

        map_slot(&w->arena, &w->locals, parameter)->number = i;
        put(w, i ? ", $s" : "$s", parameter_text(w, function, i, LLVMTypeOf(parameter)));
        put_value_attributes(w, function, i + 1);
        put(w, w->typed && byval_type(function, i) ? " %p$u" : " %v$u", i);
    }
}

static void write_function(Writer *w, const WrittenGlobal *symbol) {
    LLVMValueRef function = symbol->global;
    bool defined = !LLVMIsDeclaration(function);

    if (LLVMHasPrefixData(function) || LLVMHasPrologueData(function) || LLVMGetGC(function))
        refuse(w, "a function with prefix data, a prologue or a garbage collector");
    w->out = defined ? &w->functions : &w->declarations;
    put(w, defined ? "\ndefine$s" : "declare$s", linkage_text(w, function));
    put_value_attributes(w, function, LLVMAttributeReturnIndex);
    put(w, " $T @$s(", LLVMGetReturnType(LLVMGlobalGetValueType(function)), symbol->name);
    put_parameters(w, function);
    put(w, ")");
    put_function_attributes(w, function);
    if (!defined)
        return put(w, "\n");

    w->has_lines = LLVMGetSubprogram(function);
    put(w, w->has_lines ? " !dbg $M {\n" : " {\n", LLVMGetSubprogram(function));
    write_body(w, function);
    put(w, "}\n");
}

static void write_used(Writer *w, const Values *roots) {
    LLVMTypeRef generic = LLVMPointerTypeInContext(w->unit->context, SPACE_GENERIC);
    Values used = {0};

    array_foreach (root, roots)
        if (set_has(&w->source->used, *root))
            *array_push(&w->arena, &used) = LLVMConstPointerCast(*root, generic);
    w->out = &w->variables;
    if (used.count)
        put(w, "@llvm.used = appending global $O, section \"llvm.metadata\"\n",
            LLVMConstArray2(generic, used.items, used.count));
}

static void write_header(Writer *w) {
    size_t size;
    const char *assembly = LLVMGetModuleInlineAsm(w->unit->module, &size);

    w->out = &w->types;
    put(w, "target datalayout = \"$s\"\ntarget triple = \"$s\"\n", w->source->layout, NVPTX_TRIPLE);
    if (size)
        put(w, "module asm $q\n", BYTES(assembly, size));
    put(w, "\n");
}

static Bytes join_sections(Writer *w) {
    Buffer *sections[] = {&w->variables, &w->functions, &w->declarations, &w->metadata};

    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        buffer_add(&w->types, buffer_bytes(sections[i]));
        w->types.failed |= sections[i]->failed;
        buffer_deinit(sections[i]);
    }
    return job_take_buffer(w->unit->job, &w->types);
}

static Bytes write_part(Source *source, const Values *roots, Bytes *legend) {
    Writer w = {.source = source,
                .unit = source->unit,
                .arena.exhausted = source->unit->arena->exhausted,
                .typed = source->typed};

    write_header(&w);
    array_foreach (root, roots) {
        w.place = *root;
        if (LLVMIsAFunction(*root) || LLVMIsAGlobalVariable(*root))
            add_symbol(&w, *root, true);
        else
            refuse(&w, "the alias %s", value_name(*root));
    }
    for (size_t i = 0; i < w.symbols.count && !source->refusal; i++) {
        const WrittenGlobal *symbol = w.symbols.items[i];

        w.place = symbol->global;
        add_annotations(&w, symbol);
        (LLVMIsAFunction(symbol->global) ? write_function : write_variable)(&w, symbol);
    }
    write_used(&w, roots);
    write_metadata(&w);

    Bytes text = join_sections(&w);

    if (w.compile_unit && source->has_placeholders)
        *legend = legend_write(&w.legend, w.unit->job);
    arena_deinit(&w.arena);
    return text;
}

static void index_annotations(Source *source) {
    Arena *arena = source->unit->arena;
    Values nodes = named_nodes(arena, source->unit->module, "nvvm.annotations");

    array_foreach (node, &nodes) {
        LLVMValueRef symbol = node_operands(arena, *node).items[0];

        if (!symbol)
            continue;

        MapValue *slot = map_slot(arena, &source->annotations, symbol);

        slot->pointer = slot->pointer ?: arena_new(arena, Values, 1);
        *array_push(arena, (Values *)slot->pointer) = *node;
    }
}

const char *write_parts(Unit *unit, const ValueLists *parts, BytesList *texts, BytesList *legends,
                        LLVMValueRef *culprit) {
    static const char *const layouts[2][2] = {{LAYOUT_NVVM_MODERN, LAYOUT_NVVM_MODERN_SHORT},
                                              {LAYOUT_NVVM, LAYOUT_NVVM_SHORT}};
    bool typed = unit->arch.number < MODERN_READER_ARCH;
    Source source = {
        .unit = unit,
        .layout = layouts[typed][layout_is_short(unit->module)],
        .typed = typed,
        .used = symbols_used(unit),
        .full_debug = wants_full_debug(unit),
        .has_placeholders = legends,
    };
    const char *conflict = layout_conflict(unit, unit->module, source.layout);

    if (conflict)
        source.refusal = arena_printf(unit->arena, "this data layout for %s", conflict);
    index_annotations(&source);
    for (size_t i = 0; i < parts->count && !source.refusal; i++) {
        Bytes legend = {0}, text = write_part(&source, &parts->items[i], &legend);

        *array_push(unit->arena, texts) = text;
        if (legends)
            *array_push(unit->arena, legends) = legend;
    }
    *culprit = source.culprit;
    return source.refusal;
}
