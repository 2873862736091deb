#pragma once

/* One of the user's own programs, such as the host compiler, run as the user under the tracer. */

#include "client/launcher/environment.h"
#include "client/launcher/session.h"

/* Zero has not been started. */
typedef struct Process {
    Session *session;
    pid_t pid; /* 0 once it has ended */
    int errors_fd, output_fd, trace_fd;
    Buffer errors;

    int status;
    Messages messages;
    Bytes trace;
} Process;

/* With `terminal`, its standard error is one. */
int process_start(Process *process, Session *session, Strings words, Environment environment,
                  bool terminal);
/* Call it whenever `errors_fd` is readable, or to wait. 1 once the process has exited. */
int process_read(Process *process);
/* Ends it and all that it has started, if it still runs. */
void process_kill(Process *process);
