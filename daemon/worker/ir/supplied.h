#pragma once

/* The symbols that a module may use and need not define. */

#include "daemon/worker/ir/unit.h"

/*
 * 1 if the driver, libdevice or a launch supplies this declaration, 0 if not, or what job_fail()
 * returns. Sets `result.libdevice`.
 */
int is_supplied(Unit *unit, LLVMValueRef declaration);

/*
 * Sends the calls of a C library function to our own function of that name, if it has that
 * signature. In a library, the declaration becomes a default instead.
 */
bool supply_function(Unit *unit, LLVMValueRef declaration, const char *name, LLVMTypeRef signature,
                     bool library);
/* Makes a definition give way to one in any object that it is linked with. */
void make_default(Unit *unit, LLVMValueRef function);

/*
 * A rewrite. libNVVM's old reader takes any function called sin or abs for C's, and computes its
 * calls itself. So a module's own functions are marked nobuiltin, if C might have their names.
 */
int protect_own_functions(Unit *unit);
/*
 * A rewrite, for after the C library's: a weak reference to what is supplied becomes an ordinary
 * one, and in a whole program any other becomes null.
 */
int resolve_weak_references(Unit *unit);
