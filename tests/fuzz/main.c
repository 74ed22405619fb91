#include "base/log.h"
#include "tests/fuzz/targets.h"

/* In place of GLib's, which leaks its table on purpose each time that it grows. */
const char *g_intern_string(const char *string)
{
    static GStringChunk *strings;
    strings = strings ? strings : g_string_chunk_new(4096);
    return string ? g_string_chunk_insert_const(strings, string) : NULL;
}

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
