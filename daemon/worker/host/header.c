/*
 * Writes the header, for C99 and C++. The typed launch functions are inline here, which leaves the
 * passing of structs to the program's own compiler. Names reach the text as identifiers, or quoted
 * and escaped in a comment.
 */

#include "daemon/worker/host/interface.h"

static const char prologue[] =
    "#include <stdbool.h>\n"
    "#include <stdint.h>\n\n"
    "#include <cuda_runtime_api.h>\n\n"
    "#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM\n"
    "#define NVVMD_STREAM(stream) ((stream) ? (stream) : cudaStreamPerThread)\n"
    "#else\n"
    "#define NVVMD_STREAM(stream) (stream)\n"
    "#endif\n\n"
    "#ifdef __cplusplus\nextern \"C\" {\n#endif\n";
static const char epilogue[] = "\n#ifdef __cplusplus\n}\n#endif\n#undef NVVMD_STREAM\n";

static const char *const kind_names[] = {
    [SYMBOL_KERNEL] = "kernel",         [SYMBOL_DEVICE] = "__device__",
    [SYMBOL_CONSTANT] = "__constant__", [SYMBOL_MANAGED] = "__managed__",
    [SYMBOL_TEXTURE] = "texture",       [SYMBOL_SURFACE] = "surface",
};

typedef struct Header {
    Job *job;
    Arena *arena;
    Buffer text;
    Strings wanted; /* every symbol's short name, sorted */
} Header;

/* ns_scale for the C++ function ns::scale(float*). Any other symbol's identifier. */
static const char *short_name(Header *header, const DeviceSymbol *symbol) {
    const char *demangled = job_demangle(header->job, symbol->name);
    char *name = arena_alloc(header->arena, strlen(demangled) + 1);

    for (char *end = name; *demangled && *demangled != '('; demangled++) {
        if (startswith(demangled, "::")) {
            *end++ = '_';
            demangled++;
        } else {
            *end++ = *demangled;
        }
    }
    bool usable = startswith(symbol->name, "_Z") && *demangled && *name &&
                  !strchr("0123456789", *name) && streq(name, c_identifier(header->arena, name));
    return usable ? name : symbol->identifier;
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Overloads keep their mangled names. */
static const char *launch_name(Header *header, const DeviceSymbol *kernel) {
    const char *name = short_name(header, kernel);
    const char **first = header->wanted.items, **last = first + header->wanted.count - 1;
    const char **found = (const char **)bsearch((const void *)&name, (const void *)first,
                                                header->wanted.count, sizeof name, compare_strings);
    bool shared =
        (found > first && streq(found[-1], name)) || (found < last && streq(found[1], name));

    return shared ? kernel->identifier : name;
}

/* A struct's tag changes with its layout, so programs get a name that stays. */
static CType name_struct(Header *header, CType type, const char *name) {
    if (c_is_struct(type)) {
        buffer_printf(&header->text, "typedef %s %s;\n", type.base, name);
        type.base = name;
    }
    return type;
}

static void write_kernel(Header *header, const DeviceSymbol *kernel) {
    const char *name = launch_name(header, kernel);
    Arena *arena = header->arena;
    Buffer *text = &header->text;
    Strings names = {0}, declarations = {0};

    array_foreach (parameter, &kernel->parameters) {
        const char *ordinal = arena_printf(arena, "arg%zu", names.count);
        CType type =
            name_struct(header, parameter->type, arena_printf(arena, "%s_%s", name, ordinal));
        const char *own = parameter->name ? arena_printf(arena, "%s_%s", ordinal,
                                                         c_identifier(arena, parameter->name))
                                          : ordinal;

        *array_push(arena, &names) = own;
        *array_push(arena, &declarations) = c_declaration(arena, type, own);
    }
    buffer_printf(text,
                  "cudaError_t %s" STUB_SUFFIX "(dim3, dim3, void **, size_t, cudaStream_t);\n"
                  "static inline cudaError_t %s_launch(\n"
                  "    dim3 grid, dim3 block, size_t shared, cudaStream_t stream",
                  kernel->identifier, name);
    array_foreach (declaration, &declarations)
        buffer_printf(text, ",\n    %s", *declaration);
    buffer_add_string(text, ") {\n    void *arguments[] = {");
    array_foreach (argument, &names)
        buffer_printf(text, "&%s, ", *argument);
    buffer_printf(text,
                  "NULL};\n"
                  "    return %s" STUB_SUFFIX
                  "(grid, block, arguments, shared, NVVMD_STREAM(stream));\n}\n",
                  kernel->identifier);
}

static void write_variable(Header *header, const DeviceSymbol *variable) {
    Arena *arena = header->arena;
    const char *name = variable->identifier;
    CType type = name_struct(header, variable->value.type, arena_printf(arena, "%s_type", name));
    const char *declarator = arena_printf(arena, "%s" SHADOW_SUFFIX, name);

    if (variable->kind == SYMBOL_MANAGED) {
        /* As in C, an array is known by a pointer to its first element. */
        type.dimensions = *type.dimensions ? strchr(type.dimensions, ']') + 1 : "";
        declarator = arena_printf(arena, "*%s" MANAGED_SUFFIX "(void)", name);
        if (*type.dimensions)
            declarator = arena_printf(arena, "(%s)", declarator);
    }
    buffer_printf(&header->text, "extern %s;\n", c_declaration(arena, type, declarator));
}

static void write_reference(Header *header, const DeviceSymbol *reference) {
    const char *name = reference->identifier;

    buffer_printf(&header->text,
                  "extern struct %sReference %s" SHADOW_SUFFIX ";\n"
                  "extern const int %s" GEOMETRY_SUFFIX ";\n",
                  kind_names[reference->kind], name, name);
    if (reference->kind == SYMBOL_TEXTURE)
        buffer_printf(&header->text, "extern const int %s" READ_MODE_SUFFIX ";\n", name);
}

static void write_symbol(Header *header, const DeviceSymbol *symbol) {
    const char *name = symbol->identifier;

    buffer_printf(&header->text, "\n// %s \"", kind_names[symbol->kind]);
    buffer_add_escaped(&header->text, bytes_of_string(job_demangle(header->job, symbol->name)));
    buffer_add_string(&header->text, "\"\n");
    if (symbol->weak)
        buffer_printf(&header->text, "#ifndef HAVE_nvvmd_%s\n#define HAVE_nvvmd_%s\n", name, name);
    if (symbol->kind == SYMBOL_KERNEL)
        write_kernel(header, symbol);
    else if (symbol_is_reference(symbol))
        write_reference(header, symbol);
    else
        write_variable(header, symbol);
    if (symbol->weak)
        buffer_add_string(&header->text, "#endif\n");
}

void host_header_write(const Interface *interface) {
    Job *job = interface->job;
    Header header = {.job = job, .arena = &job->arena};

    array_foreach (symbol, &interface->symbols)
        *array_push(header.arena, &header.wanted) = short_name(&header, symbol);
    if (header.wanted.count)
        qsort((void *)header.wanted.items, header.wanted.count, sizeof(char *), compare_strings);

    buffer_add_string(&header.text, prologue);
    array_foreach (definition, &interface->types.definitions)
        buffer_printf(&header.text, "\n%s", *definition);
    array_foreach (symbol, &interface->symbols)
        write_symbol(&header, symbol);
    buffer_add_string(&header.text, epilogue);
    if (header.text.failed)
        header.arena->exhausted();

    const char *guard = c_fingerprint(header.arena, buffer_bytes(&header.text));
    const char *whole =
        arena_printf(header.arena,
                     "// Written by nvvmd. Link with its object and libcudart.\n"
                     "#ifndef NVVMD_MODULE_%s\n#define NVVMD_MODULE_%s\n\n%s#endif\n",
                     guard, guard, buffer_string(&header.text));
    buffer_deinit(&header.text);
    job_add_output(job, bytes_of_string(whole));
}
