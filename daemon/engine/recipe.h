#pragma once

/*
 * What goes into a step's key: all that its output can depend on, and nothing else. The key is the
 * digest of these fields (see cache/key.h), which --explain reads too:
 *
 *   fields := (KEY_NAME (KEY_TEXT | KEY_DIGEST))* KEY_SPEC KEY_INPUT*
 */

#include "daemon/executor/result.h"
#include "daemon/toolkit/toolkit.h"

enum { KEY_NAME = 'n', KEY_TEXT = 't', KEY_DIGEST = 'd', KEY_SPEC = 'o', KEY_INPUT = 'i' };

/* A step with its inputs, ready to be looked up or sent to a worker. */
typedef struct Recipe {
    Step step;
    Buffer spec; /* the encoded JobSpec */
    Artifacts inputs;
    uint64_t input_size;
    ToolSet tools;
    bool single_use_worker, is_portable;

    Buffer fields;
    size_t settings_size; /* of the fields before the inputs' */
    Digest key;
} Recipe;

/* Sets the spec's inputs. The recipe borrows the artifacts. */
void recipe_init(Recipe *recipe, JobSpec spec, Artifacts inputs, const Toolkit *toolkit);
void recipe_deinit(Recipe *recipe);
