#pragma once

/* An executor runs jobs. It is all that the engine knows of workers, or of where they are. */

#include "daemon/config/config.h"
#include "daemon/executor/result.h"
#include "daemon/toolkit/toolkit.h"

typedef enum Ending {
    ENDING_ANSWERED,
    ENDING_FAULTED, /* a segmentation fault, an abort or their like: the input's doing */
    ENDING_DIED,    /* killed from outside, or gone for no known reason */
    ENDING_FAILED,  /* past a limit, or no worker to be had: not worth another try */
} Ending;

/* Lent for the length of the callback. */
typedef struct JobOutcome {
    Ending ending;
    Blob *frame;       /* when answered: the result, which result_check() has passed */
    JobResult meta;    /* its metadata, or else what went wrong */
    Bytes stderr_tail; /* what the worker printed */
} JobOutcome;

/* One run of a step. */
typedef struct Job {
    Toolkit *toolkit;
    const char *domain;
    Step step;
    Frame frame;
    Blob **owners;          /* of the frame's blobs */
    bool single_use_worker; /* nothing may run after it in the same process */
    bool is_portable;       /* it may run on another machine */
    uint64_t expected_usec; /* 0: not known */
    void (*done)(struct Job *job, const JobOutcome *outcome);

    /* The executor's to set. */
    void *handle;
    uint64_t late_usec;    /* from then on, a farm's job may be overtaken */
    uint64_t started_usec; /* 0 while the worker is starting */
} Job;

typedef struct Executor Executor;

typedef struct ExecutorMethods {
    /* How many jobs may run at once. */
    size_t (*capacity)(const Executor *executor);
    /* False while something that this job needs is taken. */
    bool (*can_run)(const Executor *executor, const Job *job);
    /* The job's `done` is called once, maybe before this returns, unless it is cancelled. */
    void (*run)(Executor *executor, Job *job);
    void (*cancel)(Executor *executor, Job *job);

    /* Gets ready for jobs with this toolkit. NULL: for none. */
    void (*warm_up)(Executor *executor, Toolkit *toolkit);
    void (*reconfigure)(Executor *executor, const Config *config);
    /* The loop then runs until all has ended, and `free` may follow. */
    void (*stop)(Executor *executor);
    void (*free)(Executor *executor);
} ExecutorMethods;

/* An implementation has one as a member. */
struct Executor {
    const ExecutorMethods *methods;
};
