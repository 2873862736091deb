/*
 * What a front end means by its atomics. CUDA's
 * atomicAdd() and its kin are relaxed, for the whole device:
 *
 * - clang's CUDA mode writes them as seq_cst;
 * - NVVM IR, such as Numba's, writes them as monotonic with no scope, which to LLVM is the system;
 * - LLVM reads NVVM's intrinsics for some of them as seq_cst instructions.
 */

#include "daemon/worker/formats/bitstream.h"
#include "daemon/worker/ir/lexer.h"
#include "daemon/worker/ir/rewrite/atomic/atomic.h"
#include "daemon/worker/ir/rewrite/front_end.h"

typedef struct Meaning {
    bool seq_cst_is_relaxed, monotonic_is_device;
    uint32_t upgraded; /* a bit for each operation that was an intrinsic in the input */
} Meaning;

typedef struct Upgrade {
    const char *intrinsic, *keyword;
    LLVMAtomicRMWBinOp operation;
    unsigned since; /* the version of LLVM that brought the instruction */
} Upgrade;

/*
 * Once read, the two look alike. So an input that may also have the instruction is taken at its
 * word, which at worst fences more than it needs. Bitcode keeps names as plain bytes.
 */
static bool is_only_intrinsic(Arena *arena, Bytes input, const Upgrade *upgrade) {
    bool named = false;

    if (!bytes_contain(input, upgrade->intrinsic))
        return false;
    if (is_bitcode(input)) {
        unsigned version = bitcode_llvm_version(arena, input);

        return version && version < upgrade->since;
    }
    for (Lexer lexer = {.rest = input}; lexer_next(&lexer);) {
        named |= lexer.token.kind == TOKEN_GLOBAL &&
                 bytes_start_with(lexer.token.name, upgrade->intrinsic);
        if (!token_is(&lexer.token, "atomicrmw"))
            continue;
        while (lexer_next(&lexer) && token_is(&lexer.token, "volatile"))
            continue;
        if (token_is(&lexer.token, upgrade->keyword))
            return false;
    }
    return named;
}

static uint32_t upgraded_operations(Arena *arena, Bytes input) {
    static const Upgrade upgrades[] = {
        {"llvm.nvvm.atomic.load.add.f", "fadd", LLVMAtomicRMWBinOpFAdd, 9},
        {"llvm.nvvm.atomic.load.inc.", "uinc_wrap", LLVMAtomicRMWBinOpUIncWrap, 16},
        {"llvm.nvvm.atomic.load.dec.", "udec_wrap", LLVMAtomicRMWBinOpUDecWrap, 16},
    };
    uint32_t operations = 0;

    for (size_t i = 0; i < ARRAY_SIZE(upgrades); i++)
        if (is_only_intrinsic(arena, input, &upgrades[i]))
            operations |= 1U << upgrades[i].operation;
    return operations;
}

static Meaning meaning_of(Unit *unit, const Input *input, FrontEnd front_end) {
    Atomics choice = unit->job->spec.atomics;
    bool cuda = front_end == FRONT_END_CLANG_CUDA;

    return (Meaning){
        .seq_cst_is_relaxed = choice == ATOMICS_RELAXED || (choice == ATOMICS_AUTO && cuda),
        .monotonic_is_device = choice != ATOMICS_STRICT && front_end == FRONT_END_NVVM,
        .upgraded = upgraded_operations(unit->arena, input->data),
    };
}

static void spell_out(Unit *unit, const Meaning *meaning, Value instruction) {
    bool is_exchange = LLVMIsAAtomicCmpXchgInst(instruction);
    LLVMAtomicOrdering ordering =
        is_exchange ? LLVMGetCmpXchgSuccessOrdering(instruction) : LLVMGetOrdering(instruction);
    bool seq_cst = ordering == LLVMAtomicOrderingSequentiallyConsistent;
    bool monotonic = ordering == LLVMAtomicOrderingMonotonic &&
                     (!is_exchange || LLVMGetCmpXchgFailureOrdering(instruction) == ordering);
    bool upgraded =
        seq_cst && !is_exchange && meaning->upgraded >> LLVMGetAtomicRMWBinOp(instruction) & 1;

    if (seq_cst && meaning->seq_cst_is_relaxed)
        unit->job->result.relaxed_atomics = true;
    else if (!upgraded && !(monotonic && meaning->monotonic_is_device))
        return;

    if (is_exchange) {
        LLVMSetCmpXchgSuccessOrdering(instruction, LLVMAtomicOrderingMonotonic);
        LLVMSetCmpXchgFailureOrdering(instruction, LLVMAtomicOrderingMonotonic);
    } else {
        LLVMSetOrdering(instruction, LLVMAtomicOrderingMonotonic);
    }
    LLVMSetAtomicSyncScopeID(instruction, scope_id(unit, SCOPE_DEVICE));
}

void spell_out_atomics(Unit *unit, const Input *input, LLVMModuleRef module, FrontEnd front_end) {
    Meaning meaning = meaning_of(unit, input, front_end);
    unsigned no_scope = scope_id(unit, SCOPE_SYSTEM);

    function_foreach (function, module)
        instruction_foreach (instruction, function)
            if ((LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction)) &&
                LLVMGetAtomicSyncScopeID(instruction) == no_scope)
                spell_out(unit, &meaning, instruction);
}
