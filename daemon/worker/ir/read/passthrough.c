/*
 * The explicit list of what both of libNVVM's readers handle rightly as it is: the LLVM 7 text that
 * Numba and its like write. LLVM upgrades what it parses, so the module cannot tell how it was
 * spelled, and it is the text whose every word is looked up. All else goes through the writer.
 */

#include "daemon/worker/ir/read/passthrough.h"

#include <ctype.h>

#include "daemon/worker/formats/bitstream.h"
#include "daemon/worker/ir/layout.h"
#include "daemon/worker/tools/libnvvm.h"

/* Each list is sorted by strcmp(). */
static const char *const keywords[] = {
    "DW_ATE_boolean",
    "DW_ATE_float",
    "DW_ATE_signed",
    "DW_ATE_unsigned",
    "DW_LANG_C",
    "DW_LANG_C_plus_plus",
    "DW_TAG_array_type",
    "DW_TAG_member",
    "DW_TAG_pointer_type",
    "DW_TAG_structure_type",
    "DebugDirectivesOnly",
    "add",
    "addrspace",
    "addrspacecast",
    "afn",
    "align",
    "alloca",
    "alwaysinline",
    "and",
    "appending",
    "arcp",
    "ashr",
    "atomicrmw",
    "attributes",
    "bitcast",
    "br",
    "call",
    "cmpxchg",
    "common",
    "constant",
    "contract",
    "convergent",
    "datalayout",
    "declare",
    "define",
    "distinct",
    "double",
    "eq",
    "exact",
    "external",
    "extractvalue",
    "fadd",
    "false",
    "fast",
    "fcmp",
    "fdiv",
    "float",
    "fmul",
    "fpext",
    "fptosi",
    "fptoui",
    "fptrunc",
    "fsub",
    "getelementptr",
    "global",
    "i1",
    "i16",
    "i32",
    "i64",
    "i8",
    "icmp",
    "inbounds",
    "insertvalue",
    "internal",
    "inttoptr",
    "label",
    "linkonce_odr",
    "load",
    "lshr",
    "max",
    "metadata",
    "min",
    "monotonic",
    "mul",
    "ne",
    "ninf",
    "nnan",
    "noalias",
    "nocapture",
    "noinline",
    "nounwind",
    "nsw",
    "nsz",
    "null",
    "nuw",
    "oeq",
    "oge",
    "ogt",
    "ole",
    "olt",
    "one",
    "or",
    "ord",
    "phi",
    "private",
    "ptrtoint",
    "readnone",
    "readonly",
    "reassoc",
    "ret",
    "sdiv",
    "section",
    "select",
    "sext",
    "sge",
    "sgt",
    "shl",
    "sitofp",
    "sle",
    "slt",
    "srem",
    "store",
    "sub",
    "switch",
    "target",
    "to",
    "triple",
    "true",
    "trunc",
    "type",
    "udiv",
    "ueq",
    "uge",
    "ugt",
    "uitofp",
    "ule",
    "ult",
    "umax",
    "umin",
    "undef",
    "une",
    "unnamed_addr",
    "uno",
    "unreachable",
    "urem",
    "void",
    "volatile",
    "x",
    "xchg",
    "xor",
    "zeroinitializer",
    "zext",
};

static const char *const metadata_names[] = {
    "DIBasicType",
    "DICompileUnit",
    "DICompositeType",
    "DIDerivedType",
    "DIExpression",
    "DIFile",
    "DILexicalBlock",
    "DILexicalBlockFile",
    "DILocalVariable",
    "DILocation",
    "DISubprogram",
    "DISubrange",
    "DISubroutineType",
    "dbg",
    "llvm.dbg.cu",
    "llvm.ident",
    "llvm.module.flags",
    "nvvm.annotations",
    "nvvmir.version",
    "prof",
    "range",
};

static const char *const debug_fields[] = {
    "arg",          "baseType",     "column",      "count",          "directory", "discriminator",
    "elements",     "emissionKind", "encoding",    "file",           "filename",  "identifier",
    "isDefinition", "isLocal",      "isOptimized", "language",       "line",      "linkageName",
    "name",         "offset",       "producer",    "runtimeVersion", "scope",     "scopeLine",
    "size",         "tag",          "type",        "types",          "unit",
};

/* Of the name after "llvm.". */
static const char intrinsics[] =
    "@(used|dbg.declare|dbg.value|trap|@(ctpop|ctlz|cttz|bswap|bitreverse).i@(32|64)|"
    "@(fma|fabs|sqrt).f@(32|64)|nvvm.@(read.ptx.sreg.@(?(n)@(tid|ctaid).[xyz]|laneid|warpsize)|"
    "barrier0?(.popc|.and|.or)|bar.warp.sync|membar.@(cta|gl|sys)|shfl.sync.i32|vote.sync|"
    "match.any.sync.i@(32|64)|atomic.load.add.@(f32.p0f32|f64.p0f64)))";

typedef struct Scanner {
    const char *at, *end;
    unsigned depth; /* of round brackets */
    bool full_debug, has_layout, has_triple;
    /* The current line has one of these. */
    bool defines, atomic;
} Scanner;

static int compare_word(const void *key, const void *entry) {
    const Bytes *word = key;
    const char *name = *(const char *const *)entry;

    return strncmp((const char *)word->data, name, word->size) ?: -(name[word->size] != 0);
}

#define is_listed(word, list)                                                                      \
    (bsearch(&(word), (list), ARRAY_SIZE(list), sizeof(list)[0], compare_word) != NULL)

static bool is(Bytes word, const char *text) {
    return bytes_equal(word, bytes_of_string(text));
}

static bool next_is(const Scanner *s, char character) {
    return s->at < s->end && *s->at == character;
}

static bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.' || c == '$' || c == '-';
}

/* A bare word, or what stands between quotes. */
static Bytes take_word(Scanner *s) {
    const char *start = s->at;

    if (next_is(s, '"')) {
        const char *close = memchr(++start, '"', (size_t)(s->end - s->at) - 1) ?: s->end;

        s->at = MIN(close + 1, s->end);
        return BYTES(start, (size_t)(close - start));
    }
    while (s->at < s->end && is_word_character(*s->at))
        s->at++;
    return BYTES(start, (size_t)(s->at - start));
}

static bool is_number(Bytes word) {
    return word.size && (isdigit(*word.data) || *word.data == '-');
}

static bool scan_keyword(Scanner *s) {
    Bytes word = take_word(s);

    if (next_is(s, ':')) /* LLVM 7 has no numbered labels */
        return s->depth ? is_listed(word, debug_fields) : !is_number(word);
    if (is_number(word))
        return true;
    if (s->atomic && (is(word, "align") || *word.data == 'f' || is(word, "double") ||
                      is(word, "i8") || is(word, "i16")))
        return false;
    s->defines |= is(word, "define");
    s->atomic |= is(word, "atomicrmw") || is(word, "cmpxchg");
    return is_listed(word, keywords) || (s->full_debug && is(word, "FullDebug"));
}

/* A bare string is the layout, the triple, a section, an attribute, a label or a field's value. */
static bool scan_string(Scanner *s) {
    Bytes text = take_word(s);
    bool layout = is(text, LAYOUT_NVVM), triple = is(text, NVPTX_TRIPLE);

    s->has_layout |= layout;
    s->has_triple |= triple;
    return layout || triple || s->depth || next_is(s, ':') || is(text, "llvm.metadata");
}

static bool scan_global(Scanner *s, Arena *arena) {
    Bytes name = take_word(s);

    return !bytes_start_with(name, "llvm.") ||
           matches(intrinsics, arena_copy(arena, name) + strlen("llvm."));
}

static bool scan_metadata(Scanner *s) {
    bool string = next_is(s, '"');
    Bytes name = take_word(s);

    if (string) /* words of later versions of LLVM */
        return !is(name, "expected") && !is(name, "grid_constant") && !is(name, "maxclusterrank");
    return !name.size || is_number(name) || is_listed(name, metadata_names);
}

static bool scan_token(Scanner *s, Arena *arena) {
    char first = *s->at;

    if (first == 'c' && s->at + 1 < s->end && s->at[1] == '"') {
        s->at++;
        take_word(s);
        return true;
    }
    if (first == '"')
        return scan_string(s);
    if (is_word_character(first))
        return scan_keyword(s);

    s->at++;
    switch (first) {
    case '%': /* nor numbered parameters */
        return !is_number(take_word(s)) || !s->defines;
    case '@':
        return scan_global(s, arena);
    case '!':
        return scan_metadata(s);
    case ';':
        s->at = memchr(s->at, '\n', (size_t)(s->end - s->at)) ?: s->end;
        return true;
    case '\n':
        s->defines = s->atomic = false;
        return true;
    case '(':
    case ')':
        s->depth += first == '(' ? 1 : -1;
        return true;
    default: /* no angle bracket: vectors need the rewrites' care */
        return first && strchr(" \t\r,=*[]{}:#+|", first);
    }
}

static bool has_current_version(Unit *unit, LLVMModuleRef module) {
    const uint64_t least[] = {2, 0, 3, 1}, most[] = {2, 0, 3, libnvvm_debug_minor()};
    Values nodes = named_nodes(unit->arena, module, "nvvmir.version");

    if (nodes.count != 1)
        return false;

    Values numbers = node_operands(unit->arena, nodes.items[0]);
    bool has_debug_info = LLVMGetNamedMetadataNumOperands(module, "llvm.dbg.cu");

    if (numbers.count != ARRAY_SIZE(least) && (numbers.count != 2 || has_debug_info))
        return false;
    for (size_t i = 0; i < numbers.count; i++) {
        LLVMValueRef number = numbers.items[i] ? LLVMIsAConstantInt(numbers.items[i]) : NULL;

        if (!number || LLVMConstIntGetZExtValue(number) < least[i] ||
            LLVMConstIntGetZExtValue(number) > most[i])
            return false;
    }
    return true;
}

bool can_pass_through(Unit *unit, const Input *input, LLVMModuleRef module) {
    Scanner s = {
        .at = (const char *)input->data.data,
        .end = (const char *)input->data.data + input->data.size,
        .full_debug = wants_full_debug(unit) && unit->job->spec.inputs.count == 1,
    };

    if (is_bitcode(input->data) || !has_current_version(unit, module))
        return false;
    while (s.at < s.end)
        if (!scan_token(&s, unit->arena))
            return false;
    return s.has_layout && s.has_triple;
}
