/*
 * The explicit list of what both of libNVVM's readers handle rightly as it is: the LLVM 7 text that
 * Numba and its like write. LLVM upgrades what it parses, so the module cannot tell how it was
 * spelled, and it is the text whose every word is looked up. All else goes through the writer.
 */

#include "daemon/worker/ir/read/passthrough.h"

#include "daemon/worker/formats/bitstream.h"
#include "daemon/worker/ir/layout.h"
#include "daemon/worker/ir/lexer.h"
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
    Arena *arena;
    unsigned parentheses; /* that are open */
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

static bool scan_keyword(Scanner *s, const Token *word) {
    if (s->atomic && (token_is(word, "align") || *word->text.data == 'f' ||
                      token_is(word, "double") || token_is(word, "i8") || token_is(word, "i16")))
        return false;
    s->defines |= token_is(word, "define");
    s->atomic |= token_is(word, "atomicrmw") || token_is(word, "cmpxchg");
    return is_listed(word->text, keywords) || (s->full_debug && token_is(word, "FullDebug"));
}

/* A bare string is the layout, the triple, a section, an attribute or a field's value. */
static bool scan_string(Scanner *s, const Token *string) {
    bool layout = token_is_named(string, LAYOUT_NVVM),
         triple = token_is_named(string, NVPTX_TRIPLE);

    s->has_layout |= layout;
    s->has_triple |= triple;
    return layout || triple || s->parentheses || token_is_named(string, "llvm.metadata");
}

static bool scan_metadata(const Token *token) {
    if (token->quoted) /* words of later versions of LLVM */
        return !token_is_named(token, "expected") && !token_is_named(token, "grid_constant") &&
               !token_is_named(token, "maxclusterrank");
    return !token->name.size || token_is_numbered(token) || is_listed(token->name, metadata_names);
}

/* No angle bracket: vectors need the rewrites' care. */
static bool scan_punctuation(Scanner *s, char mark) {
    s->parentheses += (mark == '(') - (mark == ')');
    return mark && strchr("(),=*[]{}:#|", mark);
}

static bool scan_token(Scanner *s, const Token *token) {
    if (token->starts_line)
        s->defines = s->atomic = false;
    switch (token->kind) {
    case TOKEN_WORD:
        return scan_keyword(s, token);
    case TOKEN_STRING:
        return scan_string(s, token);
    case TOKEN_LABEL: /* LLVM 7 has no numbered labels */
        return s->parentheses ? is_listed(token->name, debug_fields) : !token_is_numbered(token);
    case TOKEN_LOCAL: /* nor numbered parameters */
        return !s->defines || !token_is_numbered(token);
    case TOKEN_GLOBAL:
        return !bytes_start_with(token->name, "llvm.") ||
               matches(intrinsics, arena_copy(s->arena, token->name) + strlen("llvm."));
    case TOKEN_METADATA:
        return scan_metadata(token);
    case TOKEN_PUNCTUATION:
        return scan_punctuation(s, (char)*token->text.data);
    default:
        return true;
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
    Lexer lexer = {.rest = input->data};
    Scanner s = {
        .arena = unit->arena,
        .full_debug = wants_full_debug(unit) && unit->job->spec.inputs.count == 1,
    };

    if (is_bitcode(input->data) || !has_current_version(unit, module))
        return false;
    while (lexer_next(&lexer))
        if (!scan_token(&s, &lexer.token))
            return false;
    return s.has_layout && s.has_triple && !lexer.saw_block_comment;
}
