#pragma once

/* One entry for each parser of ours. Any input must end without a crash, a leak or a broken invariant. */

#include "base/cursor.h"

struct fuzz_target {
    const char *name; /* NULL ends the table; it is also the folder of its corpus */
    /* Returns whether the input was accepted, so that a test can tell that the seeds still reach past the door. */
    bool (*run)(struct bytes input);
};

extern const struct fuzz_target FUZZ_TARGETS[];
