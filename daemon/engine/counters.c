#include "daemon/engine/counters.h"

void counters_add(Counters *sum, const Counters *more) {
    for (size_t i = 0; i < sizeof *sum / sizeof(uint64_t); i++)
        ((uint64_t *)sum)[i] += ((const uint64_t *)more)[i];
}

void counters_answer(Counters *counters, CacheUse use, Status status, uint64_t usec) {
    counters->hits += use == CACHE_HIT;
    counters->joined += use == CACHE_JOINED;
    counters->misses += use == CACHE_MISS;
    counters->errors += status != STATUS_OK;
    histogram_record(use == CACHE_HIT ? &counters->hit_latency : &counters->miss_latency, usec);
}

/* A bucket is the position of the highest bit, and the two bits after it. */
static size_t bucket_of(uint64_t usec) {
    if (usec < 4)
        return usec;

    size_t shift = 61 - (size_t)__builtin_clzll(usec);
    return MIN(4 * shift + (usec >> shift), HISTOGRAM_BUCKETS - 1);
}

static uint64_t middle_of(size_t bucket) {
    if (bucket < 8)
        return bucket;

    size_t shift = bucket / 4 - 1;
    return ((4 + bucket % 4) << shift) + (UINT64_C(1) << shift) / 2;
}

void histogram_record(Histogram *histogram, uint64_t usec) {
    histogram->count++;
    histogram->sum_usec += usec;
    histogram->buckets[bucket_of(usec)]++;
}

uint64_t histogram_percentile(const Histogram *histogram, unsigned percent) {
    uint64_t seen = 0;

    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += histogram->buckets[i];
        if (100 * seen >= percent * histogram->count)
            return middle_of(i);
    }
    return 0;
}
