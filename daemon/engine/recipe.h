#pragma once

/* What goes into a step's key: all that its output can depend on, and nothing else. */

#include "daemon/executor/result.h"
#include "daemon/toolkit/toolkit.h"

/* A step with its inputs, ready to be looked up or sent to a worker. */
typedef struct Recipe {
    Step step;
    Buffer spec; /* the encoded JobSpec */
    Artifacts inputs;
    uint64_t input_size;
    ToolSet tools;
    bool spoils_worker;
    Digest key;
} Recipe;

/* Sets the spec's inputs. The recipe borrows the artifacts. */
void recipe_init(Recipe *recipe, JobSpec spec, Artifacts inputs, const Toolkit *toolkit);
void recipe_deinit(Recipe *recipe);

/* The tools that the job cannot do without. */
ToolSet tools_needed_by(const JobSpec *spec);
