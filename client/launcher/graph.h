#pragma once

/*
 * A compile as actions that pass files to each other in memory. An action is a process of the
 * user's, a step in the daemon, or a little work of our own. The graph knows no compiler.
 *
 * Actions are listed in the order in which the real compiler would run them, and run side by side
 * as their inputs and the slots allow. The outcome is that of the list's order all the same: when
 * one fails, those after it are dropped, and those before it run to their end.
 */

#include "client/launcher/process.h"
#include "client/launcher/slots.h"
#include "client/lib/reply.h"

typedef struct Action Action;

typedef struct File {
    const char *name;
    Action *maker;
    Bytes data;
    BytesList parts; /* the same code in pieces, if it was compiled so */
} File;

typedef ARRAY(File *) Files;

typedef struct ActionType {
    /* Calls action_spawn() or action_submit(), or does the work itself. */
    int (*start)(Action *action);
    /* Once that has ended: sets the outputs, or restarts it. Optional. */
    int (*conclude)(Action *action);
    bool needs_no_slot;
} ActionType;

typedef enum ActionState {
    ACTION_WAITING,
    ACTION_RUNNING,
    ACTION_ENDED,
    ACTION_DONE,
    ACTION_DROPPED,
} ActionState;

struct Action {
    struct Graph *graph;
    const ActionType *type;
    void *context;
    const char *label; /* for --explain; NULL: not worth a word */
    unsigned rank;     /* the lowest starts first */
    Files inputs, outputs;
    const File *awaits; /* it may start without this one, but not conclude */

    ActionState state;
    Process process;
    struct Submission *submission;
    const NvvmcReply *reply;

    Messages messages;
    int status;
    CacheUse use;
};

typedef struct Graph {
    Session *session;
    Slots *slots;
    ARRAY(Action *) actions;
} Graph;

Action *graph_add(Graph *graph, const ActionType *type, void *context, const char *label);
/* NULL if no action makes it. */
File *graph_find_file(const Graph *graph, const char *name);
/* Declines unless earlier actions make them. */
int action_add_inputs(Action *action, Strings names);
File *action_add_output(Action *action, const char *name);

static inline bool file_is_ready(const File *file) {
    return file->maker->state == ACTION_DONE && file->maker->status == 0;
}

int action_spawn(Action *action, Strings words, Environment environment);
/* Borrows what the request points to. A tool's refusal is no failure, but the action's status. */
void action_submit(Action *action, const CompileRequest *request);
/* Ends what it runs, and has it wait for its turn again. */
void action_restart(Action *action);

/* Until every action is done or dropped. Sets the first failure's status, and all messages. */
int graph_run(Graph *graph, int *status, Messages *messages);
/* "cicc sm_90 ran, ptxas sm_90 was cached" */
const char *graph_describe(const Graph *graph);
