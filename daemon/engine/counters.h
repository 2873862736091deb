#pragma once

/* What is counted for each user. The daemon's figures are the sum. */

#include "protocol/job.h"

/* Four buckets a doubling, from a microsecond to over an hour: a percentile is off by 12% at most.
 */
#define HISTOGRAM_BUCKETS 128

typedef struct Histogram {
    uint64_t count, sum_usec, buckets[HISTOGRAM_BUCKETS];
} Histogram;

typedef struct StepCounters {
    uint64_t jobs, hits, joined, usec;
} StepCounters;

/* Nothing but uint64_t, so that counters_add() can treat it as an array. */
typedef struct Counters {
    uint64_t requests, hits, joined, misses, errors, crashes, saved_usec;
    StepCounters steps[STEP_COUNT];
    uint64_t launches[LAUNCH_COUNT], splits[SPLIT_COUNT];
    Histogram hit_latency, miss_latency;
} Counters;

void counters_add(Counters *sum, const Counters *more);
/* Counts a request that its plan answered, with success or not. */
void counters_answer(Counters *counters, CacheUse use, Status status, uint64_t usec);

void histogram_record(Histogram *histogram, uint64_t usec);
uint64_t histogram_percentile(const Histogram *histogram, unsigned percent);
