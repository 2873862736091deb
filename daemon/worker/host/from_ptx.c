/* Gives an interface's symbols the types of their PTX declarations. */

#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/host/interface.h"

/* Compilers write floats and pointers as .b32 and .b64 too, so those say nothing. */
static CType scalar_type(Bytes token) {
    if (ptx_token_is(token, ".f32"))
        return c_scalar("float", 4);
    if (ptx_token_is(token, ".f64"))
        return c_scalar("double", 8);
    if (bytes_start_with(token, ".ptr"))
        return c_scalar("void *", 8);
    if (!bytes_start_with(token, ".u") && !bytes_start_with(token, ".s"))
        return (CType){0};

    uint64_t bits = ptx_token_number(BYTES(token.data + 2, token.size - 2));
    return bits >= 8 && bits <= 64 && powerof2(bits) ? c_integer(bits / 8, token.data[1] == 's')
                                                     : (CType){0};
}

/* Reads one declaration, up to one of the bytes in `ends`. An array fills the slot. */
static CType read_type(CTypes *types, Bytes *rest, const char *ends, const Slot *slot) {
    CType type = {0};

    for (Bytes token; (token = ptx_next_token(rest)).size && !strchr(ends, *token.data);) {
        CType scalar = scalar_type(token);

        if (scalar.base)
            type = scalar;
        else if (type.base && ptx_token_is(token, "[") && !*type.dimensions)
            type = c_array(types, type, slot->size / type.size);
    }
    return type;
}

static void describe_kernel(CTypes *types, DeviceSymbol *kernel, Bytes text) {
    array_foreach (parameter, &kernel->parameters) {
        CType type = read_type(types, &text, ",)", parameter);

        if (type.base && !*type.dimensions)
            slot_offer_type(parameter, type);
    }
}

void interface_add_ptx(Interface *interface, Bytes ptx) {
    CTypes *types = &interface->types;
    Bytes rest = ptx_trim(ptx);

    for (PtxStatement statement; ptx_next_statement(&rest, &statement);) {
        bool defines = statement.kind == PTX_KERNEL
                           ? statement.has_body
                           : statement.kind == PTX_VARIABLE && statement.linkage != PTX_EXTERN;
        DeviceSymbol *symbol =
            defines ? interface_find(interface, arena_copy(types->arena, statement.name)) : NULL;

        if (!symbol || symbol->described)
            continue;
        symbol->described = true;
        symbol->weak |= statement.linkage == PTX_WEAK;
        if (statement.kind == PTX_KERNEL)
            describe_kernel(types, symbol, statement.text);
        else
            slot_offer_type(&symbol->value, read_type(types, &statement.text, "=", &symbol->value));
    }
}
