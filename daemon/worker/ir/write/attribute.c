/*
 * Attributes, and the annotations in which libNVVM expects what LLVM now keeps as attributes. One
 * that changes what code means is written or refused. One that only promises or hints is written if
 * LLVM 7 has it.
 */

#include "daemon/worker/ir/write/writer.h"

/* The bits of memory(...) that allow writing, two bits being given to each kind of memory. */
#define MEMORY_WRITES 0xAAAAAAAAU

static const char *const unsayable_on_values[] = {
    "byref", "inalloca", "preallocated", "nest", "swiftself", "swifterror", "swiftasync", NULL,
};
static const char *const unsayable_on_functions[] = {
    "naked",
    "returns_twice",
    "presplitcoroutine",
    NULL,
};
static const char *const kept_on_functions[] = {
    "alwaysinline", "cold",     "convergent", "inlinehint", "minsize",   "nobuiltin",
    "noduplicate",  "noreturn", "nounwind",   "optsize",    "norecurse", NULL,
};
static const char *const kept_if_true[] = {
    "unsafe-fp-math", "no-nans-fp-math", "no-infs-fp-math", "no-signed-zeros-fp-math", NULL,
};

static const struct {
    const char *attribute, *annotation;
    bool per_axis;
} kernel_properties[] = {
    {"nvvm.maxntid", "maxntid", true},
    {"nvvm.reqntid", "reqntid", true},
    {"nvvm.cluster_dim", "cluster_dim_", true},
    {"nvvm.minctasm", "minctasm", false},
    {"nvvm.maxnreg", "maxnreg", false},
    {"nvvm.maxclusterrank", "cluster_max_blocks", false},
};

static void refuse_any(Writer *w, LLVMValueRef holder, LLVMAttributeIndex index,
                       const char *const *names) {
    for (; *names; names++)
        if (attribute_at(holder, index, *names))
            refuse(w, "the attribute %s", *names);
}

static void put_flag(Writer *w, LLVMValueRef holder, LLVMAttributeIndex index, const char *name) {
    if (attribute_at(holder, index, name))
        put(w, " $s", name);
}

static void put_number(Writer *w, LLVMValueRef holder, LLVMAttributeIndex index, const char *name,
                       const char *format) {
    LLVMAttributeRef attribute = attribute_at(holder, index, name);

    if (attribute)
        put(w, format, (int64_t)LLVMGetEnumAttributeValue(attribute));
}

void put_passing_attributes(Writer *w, LLVMValueRef holder, LLVMAttributeIndex index) {
    if (!attributes_of(&w->arena, holder, index).count)
        return;
    refuse_any(w, holder, index, unsayable_on_values);
    if (!LLVMIsAFunction(holder) && attribute_at(holder, index, "alignstack"))
        refuse(w, "an indirect call with over-aligned arguments");
    put_flag(w, holder, index, "signext");
    put_flag(w, holder, index, "zeroext");
    if (index != LLVMAttributeReturnIndex && byval_type(holder, index - 1)) {
        put(w, w->typed ? " byval" : " byval($T)", byval_type(holder, index - 1));
        put_number(w, holder, index, "align", " align $i");
    }
}

void put_value_attributes(Writer *w, LLVMValueRef function, LLVMAttributeIndex index) {
    bool result = index == LLVMAttributeReturnIndex;
    LLVMTypeRef type = result ? LLVMGetReturnType(LLVMGlobalGetValueType(function))
                              : LLVMTypeOf(LLVMGetParam(function, index - 1));
    LLVMAttributeRef captures = attribute_at(function, index, "captures");

    put_passing_attributes(w, function, index);
    if (!is_pointer(type))
        return;
    if (result || !byval_type(function, index - 1))
        put_number(w, function, index, "align", " align $i");
    put_number(w, function, index, "dereferenceable", " dereferenceable($i)");
    put_flag(w, function, index, "noalias");
    put_flag(w, function, index, "readonly");
    put_flag(w, function, index, "readnone");
    put_flag(w, function, index, "writeonly");
    /* Without noundef a null is merely poison, where LLVM 7 takes it for impossible. */
    if (attribute_at(function, index, "noundef"))
        put_flag(w, function, index, "nonnull");
    if (captures && LLVMGetEnumAttributeValue(captures) == 0)
        put(w, " nocapture");
}

static void put_floating_point_mode(Writer *w, LLVMValueRef function) {
    const Job *job = w->unit->job;

    for (const char *const *name = kept_if_true; *name; name++)
        if (streq(string_attribute(w->unit, function, *name) ?: "", "true"))
            put(w, " \"$s\"=\"true\"", *name);
    if (!startswith(denormal_mode(w->unit, function), "preserve-sign"))
        return;
    if (!w->typed)
        put(w, " \"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\"");
    else if (!job->result.flushes_denormals && !strings_contain(&job->spec.nvvm_options, "-ftz=1"))
        refuse(w, "flushing denormals in only some functions, or against -ftz");
}

void put_function_attributes(Writer *w, LLVMValueRef holder) {
    const LLVMAttributeIndex index = LLVMAttributeFunctionIndex;

    if (!attributes_of(&w->arena, holder, index).count)
        return;

    LLVMAttributeRef memory = attribute_at(holder, index, "memory");
    bool defined = LLVMIsAFunction(holder) && !LLVMIsDeclaration(holder);

    refuse_any(w, holder, index, unsayable_on_functions);
    for (const char *const *name = kept_on_functions; *name; name++)
        put_flag(w, holder, index, *name);
    /* libNVVM warns of a kernel that is not to be inlined, which all of clang's are. */
    if (!defined || !is_kernel(holder)) {
        put_flag(w, holder, index, "noinline");
        /* LLVM 7 would also skip the passes that its instruction selection counts on. */
        if (!is_old_reader(w->unit))
            put_flag(w, holder, index, "optnone");
    }
    /* libNVVM sees for itself what a body does, and the rewrites may have changed that. */
    if (memory && !defined && !(LLVMGetEnumAttributeValue(memory) & MEMORY_WRITES) &&
        (LLVMIsAFunction(holder) || LLVMIsAInlineAsm(LLVMGetCalledValue(holder))))
        put(w, LLVMGetEnumAttributeValue(memory) ? " readonly" : " readnone");
    /* Without this, loads on either side of a move are not made into one. */
    if (!LLVMIsAFunction(holder) && LLVMIsAInlineAsm(LLVMGetCalledValue(holder)) &&
        !is_old_reader(w->unit))
        put_flag(w, holder, index, "willreturn");
    if (!defined)
        return;
    if (attribute_at(holder, index, "null_pointer_is_valid"))
        put(w, w->typed ? " \"null-pointer-is-valid\"=\"true\"" : " null_pointer_is_valid");
    put_floating_point_mode(w, holder);
}

static void annotate(Writer *w, const WrittenGlobal *symbol, const char *key, const char *value) {
    const char *type = pointer_text(w, LLVMTypeOf(symbol->global), symbol->type);

    *array_push(&w->arena, &w->annotations) =
        text_of(w, "!{$s @$s, !$q, $s}", type, symbol->name, bytes_of_string(key), value);
}

static void annotate_number(Writer *w, const WrittenGlobal *symbol, const char *key,
                            uint64_t number) {
    annotate(w, symbol, key, text_of(w, "i32 $u", (unsigned)number));
}

static void annotate_property(Writer *w, const WrittenGlobal *kernel, const char *attribute) {
    const char *list = string_attribute(w->unit, kernel->global, attribute);
    size_t i = 0;

    while (i < ARRAY_SIZE(kernel_properties) && !streq(kernel_properties[i].attribute, attribute))
        i++;
    if (i == ARRAY_SIZE(kernel_properties))
        return refuse(w, "the attribute %s", attribute);

    for (const char *const *axis = (const char *[]){"x", "y", "z", NULL}; *axis && *list; axis++) {
        char *end;
        uint64_t number = strtoull(list, &end, 0);

        annotate_number(w, kernel,
                        text_of(w, "$s$s", kernel_properties[i].annotation,
                                kernel_properties[i].per_axis ? *axis : ""),
                        number);
        list = end + strspn(end, ", ");
    }
    if (*list)
        refuse(w, "this value of the attribute %s", attribute);
}

static void annotate_properties(Writer *w, const WrittenGlobal *function) {
    Attributes attributes = attributes_of(&w->arena, function->global, LLVMAttributeFunctionIndex);

    array_foreach (attribute, &attributes)
        if (bytes_start_with(attribute_name(*attribute), "nvvm."))
            annotate_property(w, function, arena_copy(&w->arena, attribute_name(*attribute)));
}

static void annotate_parameters(Writer *w, const WrittenGlobal *function) {
    static const char grid_constant[] = "nvvm.grid_constant";
    const char *constants = NULL;

    for (unsigned index = 0; index <= LLVMCountParams(function->global); index++) {
        LLVMAttributeRef alignment = attribute_at(function->global, index, "alignstack");

        if (alignment)
            annotate_number(w, function, "align",
                            index << 16 | LLVMGetEnumAttributeValue(alignment));
        if (LLVMGetStringAttributeAtIndex(function->global, index, grid_constant,
                                          strlen(grid_constant)))
            constants = constants ? text_of(w, "$s, i32 $u", constants, index)
                                  : text_of(w, "i32 $u", index);
    }
    if (constants)
        annotate(w, function, "grid_constant", text_of(w, "!{$s}", constants));
}

/* What LLVM's reader left in nvvm.annotations: managed, texture, surface and the like. */
static void copy_annotation(Writer *w, const WrittenGlobal *symbol, LLVMValueRef node) {
    Values operands = node_operands(&w->arena, node);

    for (size_t i = 1; i + 1 < operands.count; i += 2) {
        const char *key = arena_copy(&w->arena, metadata_string(operands.items[i]));
        LLVMValueRef value = operands.items[i + 1];

        if (value && LLVMIsAConstantInt(value))
            annotate(w, symbol, key, text_of(w, "$O", value));
        else
            refuse(w, "the annotation \"%s\"", key);
    }
}

void add_annotations(Writer *w, const WrittenGlobal *symbol) {
    const Values *nodes = map_get(&w->source->annotations, symbol->global).pointer;

    if (LLVMIsAFunction(symbol->global)) {
        if (is_kernel(symbol->global))
            annotate_number(w, symbol, "kernel", 1);
        annotate_properties(w, symbol);
        annotate_parameters(w, symbol);
    }
    if (nodes)
        array_foreach (node, nodes)
            copy_annotation(w, symbol, *node);
}
