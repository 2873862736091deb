#pragma once

/*
 * Which symbols of a module others can see, and under which names. The roots are what must reach
 * the output: kernels, variables that the host can reach, llvm.used and the names to keep, and in
 * a library also its external functions.
 */

#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/unit.h"

/* Functions, variables and aliases, without LLVM's own llvm.* ones. */
Values symbols_of(Unit *unit, LLVMModuleRef module);
LLVMValueRef symbol_named(LLVMModuleRef module, const char *name);
/* By name, in place. */
void symbols_sort(Values symbols);
Map set_of(Arena *arena, Values values);
/* The function or variable that an alias, or it itself, stands for. NULL for a place within one. */
LLVMValueRef alias_target(LLVMValueRef symbol);

static inline bool is_kept(const Unit *unit, LLVMValueRef symbol) {
    return strings_contain(&unit->job->spec.keep, value_name(symbol));
}

/* Before linking: keeps the linker from dropping a root that nothing refers to. */
void symbols_protect(Unit *unit, LLVMModuleRef module);
/* Empties llvm.used and llvm.compiler.used, and returns what they held. */
Values symbols_take_used(Unit *unit, LLVMModuleRef module);
/* Adds one of those two lists to a module that lacks it, unless it would be empty. */
void symbols_add_list(Unit *unit, LLVMModuleRef module, const char *name, Values used);
/* Makes all but the roots internal, and drops what they do not reach. */
int symbols_prune(Unit *unit);
/* Of a pruned module: the roots that a back end would drop without llvm.used, and all roots. */
Map symbols_used(Unit *unit);
Values symbols_roots(Unit *unit);
/* Its code is to be linked with other code, so it exports functions and may lack some. */
bool is_library(const Unit *unit);

/* Whether code or a symbol holds it. LLVM keeps constants that have lost their last use. */
bool is_live_constant(LLVMValueRef constant);
/* Whether it is used other than as a call's target, or in one of LLVM's own lists. */
bool is_address_taken(LLVMValueRef function);

bool is_ptx_name(const char *name);
/* The name to write: its own if that is legal and stable, else one that `count` makes unique. */
const char *symbol_ptx_name(Arena *arena, LLVMValueRef symbol, bool root, unsigned *count);
