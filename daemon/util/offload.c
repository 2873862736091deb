#include "daemon/util/offload.h"

#include "daemon/util/log.h"

typedef struct Offload {
    uv_work_t request;
    OffloadFunction *work, *done;
    void *context;
} Offload;

static void on_thread(uv_work_t *request) {
    Offload *self = container_of(request, Offload, request);

    self->work(self->context);
}

static void on_loop(uv_work_t *request, int status) {
    _cleanup_free_ Offload *self = container_of(request, Offload, request);

    (void)status; /* only ever set by uv_cancel() */
    self->done(self->context);
}

void offload(uv_loop_t *loop, OffloadFunction *work, OffloadFunction *done, void *context) {
    Offload *self = must_new(Offload);

    *self = (Offload){.work = work, .done = done, .context = context};
    uv_queue_work(loop, &self->request, on_thread, on_loop);
}
