/* What kind of work a request asks for. */

#include "daemon/plan/private.h"
#include "protocol/tool_options.h"

bool wants_machine_code(const Plan *plan) {
    Emit emit = plan->request->emit;

    return !plan->request->verify &&
           (emit == EMIT_CUBIN || emit == EMIT_FATBIN || emit == EMIT_OBJECT || emit == EMIT_SASS);
}

static bool has_input(const Plan *plan, InputKind kind) {
    array_foreach (artifact, &plan->others)
        if (artifact->input.kind == kind)
            return true;
    return false;
}

bool is_linked(const Plan *plan) {
    bool is_lone_ptx = plan->ir.count == 0 && plan->others.count == 1 && has_input(plan, INPUT_PTX);

    return plan->others.count > 0 && !is_lone_ptx;
}

/* With LTO-IR among the inputs, the IR joins it in the link-time optimisation. */
bool wants_ltoir(const Plan *plan) {
    const CompileRequest *request = plan->request;

    return request->emit == EMIT_LTOIR ||
           (has_input(plan, INPUT_LTOIR) && request->backend != BACKEND_LLVM && !plan->uses_driver);
}

bool is_relocatable(const Plan *plan) {
    return plan->request->relocatable || is_linked(plan) || wants_ltoir(plan);
}

/* Splitting only saves time, so it is left out where the parts could not be joined. */
bool is_split(const Plan *plan) {
    const CompileRequest *request = plan->request;

    if (!request->split || request->verify || is_relocatable(plan) || plan->uses_driver)
        return false;
    if (wants_machine_code(plan) && !plan->requester.toolkit->tools[TOOL_NVLINK].path)
        return false;
    return options_suit_parts(request);
}

/* nvJitLink and the driver take PTX, but nvlink only what has been assembled. */
bool links_with_nvlink(const Plan *plan) {
    const WatchedFile *tools = plan->requester.toolkit->tools;

    return !plan->uses_driver && !has_input(plan, INPUT_LTOIR) &&
           (tools[TOOL_NVLINK].path || !tools[TOOL_NVJITLINK].path);
}
