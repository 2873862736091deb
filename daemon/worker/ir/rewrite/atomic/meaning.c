/*
 * Front ends write the same atomic instruction and mean different things by it, and linking forgets
 * which one wrote it. So each module's own meaning is first spelled out in LLVM's terms. CUDA's
 * atomicAdd() and its kin are relaxed, for the whole device:
 *
 * - clang's CUDA mode writes them as seq_cst;
 * - NVVM IR, such as Numba's, writes them as monotonic with no scope, which to LLVM is the system;
 * - LLVM reads NVVM's intrinsics for some of them as seq_cst instructions.
 */

#include "daemon/worker/formats/bitstream.h"
#include "daemon/worker/ir/lexer.h"
#include "daemon/worker/ir/rewrite/atomic/atomic.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

/* Modules that libdevice was linked into carry its stamp too. */
#define LIBDEVICE_IDENT "clang version 3.8.0 "

typedef struct Meaning {
    bool seq_cst_is_relaxed, monotonic_is_device;
    uint32_t upgraded; /* a bit for each operation that was an intrinsic in the input */
} Meaning;

static bool names_clang(Unit *unit, LLVMModuleRef module) {
    Values nodes = named_nodes(unit->arena, module, "llvm.ident");

    array_foreach (node, &nodes) {
        Bytes ident = metadata_string(LLVMGetOperand(*node, 0));

        if (bytes_contain(ident, "clang version") && !bytes_start_with(ident, LIBDEVICE_IDENT))
            return true;
    }
    return false;
}

static bool has_flag(LLVMModuleRef module, const char *name) {
    return LLVMGetModuleFlag(module, name, strlen(name));
}

/* Of clang's modes only CUDA sets this flag, but Triton and XLA set it too. */
static bool is_from_clang_cuda(Unit *unit, LLVMModuleRef module) {
    return has_flag(module, "nvvm-reflect-ftz") &&
           (has_flag(module, "SDK Version") || names_clang(unit, module));
}

/* Bitcode keeps names as plain bytes. Text that also has the instruction is taken at its word. */
static bool is_only_intrinsic(Bytes input, const char *intrinsic, const char *operation) {
    bool mentioned = bytes_contain(input, intrinsic), named = false;

    if (!mentioned || is_bitcode(input))
        return mentioned;
    for (Lexer lexer = {.rest = input}; lexer_next(&lexer);) {
        named |= lexer.token.kind == TOKEN_GLOBAL && bytes_start_with(lexer.token.name, intrinsic);
        if (token_is(&lexer.token, "atomicrmw") && lexer_next(&lexer) &&
            token_is(&lexer.token, operation))
            return false;
    }
    return named;
}

static uint32_t upgraded_operations(Bytes input) {
    static const struct {
        const char *intrinsic, *keyword;
        LLVMAtomicRMWBinOp operation;
    } upgrades[] = {
        {"llvm.nvvm.atomic.load.add.f", "fadd", LLVMAtomicRMWBinOpFAdd},
        {"llvm.nvvm.atomic.load.inc.", "uinc_wrap", LLVMAtomicRMWBinOpUIncWrap},
        {"llvm.nvvm.atomic.load.dec.", "udec_wrap", LLVMAtomicRMWBinOpUDecWrap},
    };
    uint32_t operations = 0;

    for (size_t i = 0; i < ARRAY_SIZE(upgrades); i++)
        if (is_only_intrinsic(input, upgrades[i].intrinsic, upgrades[i].keyword))
            operations |= 1U << upgrades[i].operation;
    return operations;
}

static Meaning meaning_of(Unit *unit, const Input *input, LLVMModuleRef module) {
    Atomics choice = unit->job->spec.atomics;
    bool cuda = is_from_clang_cuda(unit, module);

    return (Meaning){
        .seq_cst_is_relaxed = choice == ATOMICS_RELAXED || (choice == ATOMICS_AUTO && cuda),
        .monotonic_is_device = choice != ATOMICS_STRICT && !cuda &&
                               LLVMGetNamedMetadataNumOperands(module, "nvvmir.version") > 0,
        .upgraded = upgraded_operations(input->data),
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

void rewrite_before_linking(Unit *unit, const Input *input, LLVMModuleRef module) {
    Meaning meaning = meaning_of(unit, input, module);
    unsigned no_scope = scope_id(unit, SCOPE_SYSTEM);

    function_foreach (function, module)
        instruction_foreach (instruction, function)
            if ((LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction)) &&
                LLVMGetAtomicSyncScopeID(instruction) == no_scope)
                spell_out(unit, &meaning, instruction);
}
