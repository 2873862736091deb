#include "client/launcher/nvcc/nvcc.h"

#include "client/launcher/nvcc/unit.h"

#define STATUS_WITH_THREADS 255

/* The toolkit's programs read these, and a worker has none. With the last two, gcc writes a file.
 */
static const char *const unsupported_variables[] = {
    "CAN_FINALIZE_DEBUG",  "DUMP_KNOBS_TO_FILE",     "EDG_BASE",
    "EDG_MODULES_PATH",    "LLVM_OVERRIDE_PRODUCER", "NVVMCCWIZ",
    "NVVM_IR_VER_CHK",     "NV_NVVM_VERSION",        "USR_INCLUDE",
    "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES",    NULL,
};

typedef struct NvccCall {
    Session *session;
    NvccArguments arguments;
    Script script;
} NvccCall;

static int check_environment(Session *session, Environment environment) {
    for (const char *const *name = unsupported_variables; *name; name++)
        if (environment_get(environment, *name))
            return session_decline(session, LAUNCH_UNSUPPORTED_ENVIRONMENT, "%s is set", *name);
    return 0;
}

/* With threads, nvcc sends its commands' messages through files, which takes their colours. */
static void follow_threads(Session *session, const char *threads, const Script *script) {
    if (threads ? streq(threads, "1") : !script->has_threads)
        return;
    if (threads)
        session->jobs = session->jobs ?: (unsigned)strtoul(threads, NULL, 10);
    session->terminal = false;
    session->failure_status = STATUS_WITH_THREADS;
}

static int drive_unit(NvccCall *call, NvccCommands commands, Effect *effect) {
    Session *session = call->session;
    NvccUnit unit;
    Slots slots;

    unit_init(&unit, session, &call->script, commands, &call->arguments);
    int r = unit_find(&unit, effect);
    if (r != 0)
        return MIN(r, 0);

    session->outcome = LAUNCH_MISS;
    slots_init(&slots, session->jobs);
    r = unit_compile(&unit, &slots, effect);
    slots_deinit(&slots);
    return r;
}

static int drive_part(NvccCall *call, const ScriptPart *part, Effect *effect) {
    if (part->message) {
        effect->messages.errors = bytes_of_string(part->message);
        return 0;
    }
    if (!part->shell_command)
        return drive_unit(call, part->unit, effect);

    effect->environment = call->script.environment;
    effect->shell_command = script_expand(call->session, part->shell_command);
    return effect->shell_command ? 0 : -ECANCELED;
}

int nvcc_drive(Session *session, Strings words, Effects *effects) {
    NvccCall call = {session};
    Bytes text = {0};

    int r = nvcc_arguments_read(&call.arguments, session, words)
                ?: nvcc_dryrun(session, call.arguments.without_threads, &text)
                ?: script_parse(&call.script, session, text)
                ?: check_environment(session, call.script.environment);
    if (r < 0)
        return r;

    follow_threads(session, call.arguments.threads, &call.script);
    session->outcome = LAUNCH_HIT;
    array_foreach (part, &call.script.parts) {
        Effect *effect = array_push(&session->arena, effects);

        if (drive_part(&call, part, effect) < 0)
            return -ECANCELED;
        if (effect->status != 0) {
            session->outcome = LAUNCH_FAILED;
            break;
        }
    }
    return 0;
}
