/* Gives an interface's symbols the C types that have the layout of their IR types. */

#include <llvm-c/Comdat.h>
#include <llvm-c/Target.h>

#include "daemon/worker/host/interface.h"
#include "daemon/worker/ir/symbols.h"

/* Deeper aggregates become bytes. With this many levels C compilers must still cope. */
#define DEPTH_LIMIT 15

typedef struct KnownStruct {
    LLVMTypeRef type;
    CType translation;
} KnownStruct;

typedef struct Translator {
    Interface *interface;
    CTypes *types;
    LLVMTargetDataRef layout;
    ARRAY(KnownStruct) known; /* or structs that hold each other twice take exponential time */
} Translator;

static CType translate(Translator *translator, LLVMTypeRef type, unsigned depth);

/* struct.Point.3 is Point, whichever module or reader numbered it. */
static const char *struct_name(Arena *arena, LLVMTypeRef type) {
    const char *name = LLVMGetStructName(type);

    if (!name)
        return "struct";
    name = startswith(name, "struct.") ?: startswith(name, "class.") ?: name;
    return arena_copy(arena, BYTES(name, strcspn(name, ".<")));
}

static CType translate_struct(Translator *translator, LLVMTypeRef type, unsigned depth) {
    Arena *arena = translator->types->arena;

    array_foreach (known, &translator->known)
        if (known->type == type)
            return known->translation;

    CStruct layout = {
        .name = struct_name(arena, type),
        .size = LLVMABISizeOfType(translator->layout, type),
        .alignment = LLVMABIAlignmentOfType(translator->layout, type),
        .packed = LLVMIsPackedStruct(type),
    };
    for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++) {
        LLVMTypeRef element = LLVMStructGetTypeAtIndex(type, i);

        if (LLVMABISizeOfType(translator->layout, element))
            *array_push(arena, &layout.fields) =
                (CField){translate(translator, element, depth + 1),
                         LLVMOffsetOfElement(translator->layout, type, i)};
    }
    CType translation = c_struct(translator->types, &layout);
    *array_push(arena, &translator->known) = (KnownStruct){type, translation};
    return translation;
}

/* What C has for the type, or no base. The caller checks the size. */
static CType nearest_type(Translator *translator, LLVMTypeRef type, unsigned depth) {
    uint64_t size = LLVMABISizeOfType(translator->layout, type);
    uint64_t alignment = LLVMABIAlignmentOfType(translator->layout, type);
    CTypes *types = translator->types;

    switch (LLVMGetTypeKind(type)) {
    case LLVMIntegerTypeKind:
        if (LLVMGetIntTypeWidth(type) == 1)
            return c_scalar("bool", 1);
        if (size <= 8 && powerof2(size))
            return c_integer(size, true);
        return c_wrap(types, "integer", c_array(types, c_integer(8, false), howmany(size, 8)),
                      alignment);
    case LLVMHalfTypeKind:
        return c_wrap(types, "half", c_integer(2, false), alignment);
    case LLVMBFloatTypeKind:
        return c_wrap(types, "bfloat16", c_integer(2, false), alignment);
    case LLVMFloatTypeKind:
        return c_scalar("float", 4);
    case LLVMDoubleTypeKind:
        return c_scalar("double", 8);
    case LLVMPointerTypeKind:
        return size == 8 ? c_scalar("void *", 8) : c_integer(4, false);
    case LLVMArrayTypeKind:
        return c_array(types, translate(translator, LLVMGetElementType(type), depth + 1),
                       LLVMGetArrayLength2(type));
    case LLVMVectorTypeKind: {
        LLVMTypeRef element = LLVMGetElementType(type);
        CType lane = translate(translator, element, depth + 1);

        /* Lanes of odd widths are packed bit by bit. */
        if (LLVMSizeOfTypeInBits(translator->layout, element) != lane.size * 8)
            return (CType){0};
        return c_wrap(types, "vector", c_array(types, lane, LLVMGetVectorSize(type)), alignment);
    }
    case LLVMStructTypeKind:
        return translate_struct(translator, type, depth);
    default:
        return (CType){0};
    }
}

static CType translate(Translator *translator, LLVMTypeRef type, unsigned depth) {
    uint64_t size = LLVMTypeIsSized(type) ? LLVMABISizeOfType(translator->layout, type) : 0;

    if (!size)
        return (CType){0};
    CType nearest = depth < DEPTH_LIMIT ? nearest_type(translator, type, depth) : (CType){0};
    if (nearest.base && nearest.size == size)
        return nearest;
    return c_bytes(translator->types, size, LLVMABIAlignmentOfType(translator->layout, type));
}

static LLVMAttributeRef parameter_attribute(LLVMValueRef function, unsigned index,
                                            const char *name) {
    return LLVMGetEnumAttributeAtIndex(function, index + 1,
                                       LLVMGetEnumAttributeKindForName(name, strlen(name)));
}

static CType parameter_type(Translator *translator, LLVMValueRef function, unsigned index) {
    LLVMAttributeRef by_value = parameter_attribute(function, index, "byval");
    LLVMTypeRef type =
        by_value ? LLVMGetTypeAttributeValue(by_value) : LLVMTypeOf(LLVMGetParam(function, index));
    CType plain = translate(translator, type, 0);

    if (!plain.base)
        return plain;
    if (*plain.dimensions)
        return c_wrap(translator->types, "array", plain, 1);
    if (startswith(plain.base, "int") && parameter_attribute(function, index, "zeroext"))
        return c_integer(plain.size, false);
    if (streq(plain.base, "void *") && !by_value &&
        parameter_attribute(function, index, "readonly"))
        return c_scalar("const void *", plain.size);
    return plain;
}

/* clang gives a comdat to a template's kernels in place of weak linkage, but also to static ones.
 */
static bool may_be_repeated(Job *job, LLVMValueRef global) {
    LLVMLinkage linkage = LLVMGetLinkage(global);

    return linkage == LLVMLinkOnceAnyLinkage || linkage == LLVMLinkOnceODRLinkage ||
           linkage == LLVMWeakAnyLinkage || linkage == LLVMWeakODRLinkage ||
           (!LLVMIsAGlobalAlias(global) && LLVMGetComdat(global) &&
            strchr(job_demangle(job, value_name(global)), '<'));
}

/* The symbol that this definition is for, or NULL. Linking lets an external one keep the name. */
static DeviceSymbol *claim(Interface *interface, LLVMValueRef global) {
    DeviceSymbol *symbol = interface_find(interface, value_name(global));
    bool repeated = symbol && may_be_repeated(interface->job, global);

    if (!symbol || LLVMIsDeclaration(global) ||
        (symbol->kind == SYMBOL_KERNEL) != (LLVMIsAFunction(alias_target(global)) != NULL) ||
        (symbol->described && !symbol->hidden && (repeated || is_internal(global))))
        return NULL;
    symbol->described = true;
    symbol->weak = repeated;
    return symbol;
}

static void describe_kernel(Translator *translator, LLVMValueRef global, LLVMValueRef function) {
    DeviceSymbol *kernel = claim(translator->interface, global);

    if (!kernel || LLVMCountParams(function) != kernel->parameters.count)
        return;
    for (unsigned i = 0; i < kernel->parameters.count; i++) {
        Slot *parameter = &kernel->parameters.items[i];
        const char *name = value_name(LLVMGetParam(function, i));

        slot_offer_type(parameter, parameter_type(translator, function, i));
        parameter->name = *name ? arena_strdup(translator->types->arena, name) : NULL;
    }
}

static void describe_variable(Translator *translator, LLVMValueRef global, LLVMValueRef target) {
    DeviceSymbol *variable = claim(translator->interface, global);

    if (!variable)
        return;
    /* Such as a string or a vtable, which any optimiser may fold away. */
    variable->hidden = (is_internal(global) || LLVMGetLinkage(global) == LLVMLinkOnceODRLinkage) &&
                       !LLVMIsExternallyInitialized(target);
    if (!variable->hidden || variable->kind == SYMBOL_MANAGED)
        slot_offer_type(&variable->value, translate(translator, LLVMGlobalGetValueType(target), 0));
}

int interface_add_ir(Interface *interface, const Input *input) {
    Job *job = interface->job;
    _cleanup_(unit_deinit) Unit unit;
    LLVMModuleRef module;

    unit_init(&unit, job);
    int r = unit_parse(&unit, input, &module);
    if (r < 0)
        return r;
    /* An earlier step has given the reader's warnings. */
    buffer_truncate(&job->log, 0);
    job->result.diagnostics.count = 0;

    Translator translator = {
        .interface = interface,
        .types = &interface->types,
        .layout = LLVMGetModuleDataLayout(module),
    };
    function_foreach (function, module)
        describe_kernel(&translator, function, function);
    variable_foreach (variable, module)
        describe_variable(&translator, variable, variable);
    alias_foreach (alias, module) {
        LLVMValueRef target = alias_target(alias);

        if (target)
            (LLVMIsAFunction(target) ? describe_kernel : describe_variable)(&translator, alias,
                                                                            target);
    }
    return 0;
}
