#pragma once

/* One request on its way: what to send, perhaps several times, and the reply to fill. */

#include "client/lib/queue.h"
#include "client/lib/request.h"

typedef struct Call {
    List link;
    Frame frame; /* a command's whole frame; else just the type and the id */
    const NvvmcRequest *request;
    ToolkitSelector selector;
    bool lacks_toolkit; /* on the shared daemon, so it goes to the user's own */
    NvvmcReply *reply;  /* a cancel or a ping has none */
    bool answered;      /* before all of it was sent */
    Status ending;      /* once cancelled or superseded, it ends so rather than be sent again */
} Call;

Call *call_new(FrameType type, uint32_t id, void *context);
void call_free(Call *call);

/* These fail the call's reply, and return false, if it cannot be sent. */
bool call_check(Call *call);
bool call_stage(Call *call, NvvmcQueue *queue);

const char *call_tag(const Call *call);
void call_report_progress(const Call *call, const Received *received);
