#pragma once

#include "invalidator/batch.h"

/* Takes each key or op out of a batch that is in it already, for the same target and with the same second delete. */
void batch_merge_repeats(struct batch *batch);
