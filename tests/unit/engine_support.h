#pragma once

/* An engine whose executor runs nothing: the test reads each job, and says how it ends. */

#include "daemon/engine/task.h"
#include "tests/unit/cache_support.h"

extern Engine engine;
extern Config config;
extern Toolkit *toolkit; /* has every tool */
extern User *alice, *bob;

int engine_set_up(void **state);
int engine_tear_down(void **state);
#define ENGINE_TEST(test) cmocka_unit_test_setup_teardown(test, engine_set_up, engine_tear_down)

/* Runs the loop until only the executor could bring anything further. */
void settle(void);

/* The jobs that the executor holds, oldest first, and how many it has been told to cancel. */
size_t running_count(void);
JobSpec running_spec(size_t index);
size_t cancelled_count(void);

/* These end a job, and settle. The outputs are the words of a text. */
void answer_job(size_t index, JobResult result, const char *outputs);
void succeed_job(size_t index, const char *outputs);
void end_job(size_t index, Ending ending, Status status);

/* In the user's own domain. It must not move afterwards. */
void requester_set_up(Requester *requester, User *user, void (*wake)(Requester *, bool));
/* It lasts as long as the test. */
Artifact artifact_of(InputKind kind, const char *text);
bool holds_text(const Artifact *artifact, const char *text);
