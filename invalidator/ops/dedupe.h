#pragma once

#include "invalidator/ops/batch.h"

/* Takes each key or op out of a batch that is in it already, for the same target and with the same second delete. */
void batch_dedupe(struct batch *batch);
