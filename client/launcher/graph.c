#include "client/launcher/graph.h"

#include <poll.h>

#include "client/lib/request.h"

/* A request has to outlive its cancelling, until the queue has given its reply. */
typedef struct Submission {
    NvvmcRequest request;
    Action *action; /* NULL once nobody wants it */
} Submission;

Action *graph_add(Graph *graph, const ActionType *type, void *context, const char *label) {
    Arena *arena = &graph->session->arena;
    Action *action = arena_new(arena, Action, 1);

    *action = (Action){graph, type, context, label};
    *array_push(arena, &graph->actions) = action;
    return action;
}

File *graph_find_file(const Graph *graph, const char *name) {
    array_foreach (action, &graph->actions)
        array_foreach (file, &(*action)->outputs)
            if (streq((*file)->name, name))
                return *file;
    return NULL;
}

int action_add_inputs(Action *action, Strings names) {
    Session *session = action->graph->session;

    array_foreach (name, &names) {
        File *file = graph_find_file(action->graph, *name);

        if (!file)
            return session_decline(session, LAUNCH_UNSUPPORTED_COMMAND, "no command makes %s",
                                   *name);
        *array_push(&session->arena, &action->inputs) = file;
    }
    return 0;
}

File *action_add_output(Action *action, const char *name) {
    Arena *arena = &action->graph->session->arena;
    File *file = arena_new(arena, File, 1);

    *file = (File){name, action};
    *array_push(arena, &action->outputs) = file;
    return file;
}

int action_spawn(Action *action, Strings words, Environment environment) {
    Session *session = action->graph->session;

    action->state = ACTION_RUNNING;
    return process_start(&action->process, session, words, environment, session->terminal);
}

/* Each action needs its own, and has the same in the next compile. */
static const char *tag_of(const Action *action) {
    const Graph *graph = action->graph;
    size_t place = 0;

    while (graph->actions.items[place] != action)
        place++;
    return arena_printf(&graph->session->arena, "%s/%zu", graph->session->tag, place);
}

void action_submit(Action *action, const CompileRequest *request) {
    Session *session = action->graph->session;

    action->state = ACTION_RUNNING;
    action->submission = arena_new(&session->arena, Submission, 1);
    *action->submission = (Submission){{.fields = *request}, action};
    action->submission->request.fields.priority = session->priority;
    action->submission->request.fields.tag = session->tag ? tag_of(action) : NULL;
    if (nvvmc_queue_submit(session->queue, &action->submission->request, action->submission) < 0)
        session->arena.exhausted();
}

static void stop(Action *action, ActionState state) {
    process_kill(&action->process);
    if (action->submission) {
        action->submission->action = NULL;
        nvvmc_queue_cancel(action->graph->session->queue, TAKE_PTR(action->submission));
    }
    action->state = state;
}

void action_restart(Action *action) {
    stop(action, ACTION_WAITING);
    action->messages = (Messages){0};
    action->status = 0;
}

static size_t count_in(const Graph *graph, ActionState state) {
    size_t count = 0;

    array_foreach (action, &graph->actions)
        count += (*action)->state == state;
    return count;
}

static unsigned slots_in_use(const Graph *graph) {
    unsigned count = 0;

    array_foreach (action, &graph->actions)
        count += (*action)->state == ACTION_RUNNING && !(*action)->type->needs_no_slot;
    return count;
}

/* Starting. */

static bool is_ready(const Action *action) {
    array_foreach (input, &action->inputs)
        if (!file_is_ready(*input))
            return false;
    return action->state == ACTION_WAITING;
}

static Action *next_to_start(const Graph *graph) {
    Action *best = NULL;

    array_foreach (action, &graph->actions) {
        if (is_ready(*action) && (*action)->type->needs_no_slot)
            return *action;
        if (is_ready(*action) && (!best || (*action)->rank < best->rank))
            best = *action;
    }
    return best;
}

/* 1 if it has started one. */
static int start_one(Graph *graph) {
    Action *action = next_to_start(graph);

    if (!action ||
        (!action->type->needs_no_slot && !slots_reach(graph->slots, slots_in_use(graph) + 1)))
        return 0;
    action->state = ACTION_ENDED;
    return action->type->start(action) ?: 1;
}

/* Ending. */

static void drop_after(Graph *graph, Action **failed) {
    for (Action **later = failed + 1; later < graph->actions.items + graph->actions.count; later++)
        stop(*later, ACTION_DROPPED);
}

/* 1 if it has concluded one. */
static int conclude_one(Graph *graph) {
    array_foreach (place, &graph->actions) {
        Action *action = *place;

        if (action->state != ACTION_ENDED || (action->awaits && !file_is_ready(action->awaits)))
            continue;

        int r = action->type->conclude ? action->type->conclude(action) : 0;
        if (r == 0 && action->state == ACTION_ENDED)
            action->state = ACTION_DONE;
        if (r == 0 && action->status != 0)
            drop_after(graph, place);
        return r ?: 1;
    }
    return 0;
}

static int take_reply(Graph *graph, const NvvmcReply *reply) {
    Action *action = ((Submission *)reply->context)->action;

    if (!action)
        return 0;
    action->submission = NULL;
    if (reply->fields.status != STATUS_OK && reply->fields.tool_status == 0)
        return session_decline(graph->session, LAUNCH_SERVICE_ERROR, "%s",
                               nvvmc_reply_message(reply));

    action->state = ACTION_ENDED;
    action->reply = reply;
    action->messages.errors = reply->log;
    action->status = (int)reply->fields.tool_status;
    action->use = reply->fields.cache;
    return 0;
}

static int read_process(Action *action) {
    int r = process_read(&action->process);

    if (r <= 0)
        return r;
    action->state = ACTION_ENDED;
    action->messages = action->process.messages;
    action->status = action->process.status;
    return 0;
}

static int wait_for_news(Graph *graph, struct pollfd *fds) {
    Session *session = graph->session;
    size_t count = graph->actions.count;
    int timeout_ms = next_to_start(graph) ? slots_retry_ms(graph->slots) : -1;

    for (size_t i = 0; i < count; i++) {
        const Process *process = &graph->actions.items[i]->process;

        fds[i] = (struct pollfd){process->pid ? process->errors_fd : -1, POLLIN};
    }
    fds[count] = (struct pollfd){session->interrupt_fd, POLLIN};
    fds[count + 1] = (struct pollfd){nvvmc_queue_fd(session->queue), POLLIN};
    if (fds[count + 1].fd < 0 || TEMP_FAILURE_RETRY(poll(fds, count + 2, timeout_ms)) < 0)
        return session_decline(session, LAUNCH_LOCAL_ERROR, "cannot wait for the daemon: %m");
    if (fds[count].revents)
        return session_decline(session, LAUNCH_LOCAL_ERROR, "interrupted");

    for (size_t i = 0; i < count; i++)
        if (fds[i].revents && read_process(graph->actions.items[i]) < 0)
            return -ECANCELED;
    return 0;
}

/* 1 while there is more to do. */
static int advance(Graph *graph, struct pollfd *fds) {
    const NvvmcReply *reply = session_next_reply(graph->session);
    int r = reply ? take_reply(graph, reply) ?: 1 : conclude_one(graph) ?: start_one(graph);

    if (r != 0)
        return r;
    slots_trim(graph->slots, slots_in_use(graph));
    return count_in(graph, ACTION_RUNNING) > 0 ? wait_for_news(graph, fds) ?: 1 : 0;
}

static int gather(Graph *graph, int *status, Messages *messages) {
    Buffer output = {0}, errors = {0};

    *status = 0;
    array_foreach (action, &graph->actions)
        if ((*action)->state == ACTION_DONE) {
            buffer_add(&output, (*action)->messages.output);
            buffer_add(&errors, (*action)->messages.errors);
            *status = *status ?: (*action)->status;
        }
    messages->output = session_take_buffer(graph->session, &output);
    messages->errors = session_take_buffer(graph->session, &errors);

    if (count_in(graph, ACTION_DONE) + count_in(graph, ACTION_DROPPED) < graph->actions.count)
        return session_decline(graph->session, LAUNCH_UNSUPPORTED_COMMAND,
                               "the compiler's commands wait for each other");
    return 0;
}

int graph_run(Graph *graph, int *status, Messages *messages) {
    struct pollfd *fds = arena_new(&graph->session->arena, struct pollfd, graph->actions.count + 2);
    int r;

    while ((r = advance(graph, fds)) > 0)
        continue;
    if (r == 0)
        return gather(graph, status, messages);

    array_foreach (action, &graph->actions)
        stop(*action, ACTION_DROPPED);
    slots_trim(graph->slots, 1);
    return r;
}

const char *graph_describe(const Graph *graph) {
    static const char *const headings[] = {
        [CACHE_MISS] = "ran", [CACHE_JOINED] = "joined", [CACHE_HIT] = "cached"};
    Buffer text = {0};

    for (CacheUse use = CACHE_MISS; use <= CACHE_HIT; use++) {
        const char *before =
            arena_printf(&graph->session->arena, "%s%s ", text.size ? "; " : "", headings[use]);

        array_foreach (action, &graph->actions)
            if ((*action)->label && (*action)->state == ACTION_DONE && (*action)->use == use)
                buffer_printf(&text, "%s%s", TAKE(before, ", "), (*action)->label);
    }
    return (const char *)session_take_buffer(graph->session, &text).data;
}
