#include "client/launcher/nvcc/parts.h"

void parts_ask_for(const Action *action, const NvccCommand *command, CompileRequest *request) {
    Session *session = unit_of(action)->session;

    request->split = command->kind == NVCC_CICC;
    request->small_parts = request->split && session->is_preview;
    if (command->kind != NVCC_PTXAS || action->inputs.count != 1)
        return;
    array_foreach (part, &action->inputs.items[0]->parts) {
        request->split = true;
        *array_push(&session->arena, &request->inputs) = (Input){"part", .data = *part};
    }
}

static void explain(const Action *action) {
    const NvccUnit *unit = unit_of(action);
    const CompileReply *reply = &action->reply->fields;
    const char *detail = reply->split_detail ?: "";

    if (reply->split == SPLIT_IN_PARTS)
        session_explain(unit->session, "%s: %s compiled %s", unit->source, action->label, detail);
    else if (reply->split != SPLIT_NONE)
        session_explain(unit->session, "%s: %s is not split (%s): %s", unit->source, action->label,
                        split_names[reply->split], detail);
}

size_t parts_take(Action *action, const NvccCommand *command) {
    const NvvmcReply *reply = action->reply;
    const char *output = nvcc_command_value(command, "-o");
    size_t count = reply->fields.parts > 1 ? MIN(reply->fields.parts, reply->blobs.count) : 0;
    size_t first = reply->blobs.count - count;

    explain(action);
    array_foreach (file, &action->outputs)
        if (output && streq((*file)->name, output + 1))
            (*file)->parts = (BytesList){reply->blobs.items + first, count};
    return first;
}
