#include "base/log.h"
#include "tests/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* FUZZ_TARGET names the one to run. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzz_target *target = FUZZ_TARGETS;
    while (g_strcmp0(target->name, g_getenv("FUZZ_TARGET")) != 0)
        g_assert(target++->name);
    log_configure(LEVEL_SILENT, false);
    target->run(bytes_of(data, size));
    return 0;
}
