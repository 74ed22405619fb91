#include "tests/torture/footprint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLACK_PERCENT = 10, SLACK_KB = 1024, SLACK_DESCRIPTORS = 1 };

struct footprint footprint_take(const struct process *process)
{
    const char *line = strstr(file_read(text("/proc/%d/status", process->pid)), "VmRSS:");
    g_autoptr(GDir) descriptors = g_dir_open(text("/proc/%d/fd", process->pid), 0, NULL);
    if (!line || !descriptors)
        rig_fail("%s is not running", process->name);
    struct footprint footprint = {.resident_kb = strtol(line + strlen("VmRSS:"), NULL, 10)};
    while (g_dir_read_name(descriptors))
        footprint.descriptors++;
    return footprint;
}

/* A leak raises the floor; a backlog or a reconnect raises only single samples. */
static struct footprint floor_of(const GArray *samples, guint third)
{
    struct footprint least = {G_MAXLONG, G_MAXLONG};
    for (guint i = third * samples->len / 3; i < (third + 1) * samples->len / 3; i++) {
        const struct footprint *sample = &g_array_index(samples, struct footprint, i);
        least.resident_kb = MIN(least.resident_kb, sample->resident_kb);
        least.descriptors = MIN(least.descriptors, sample->descriptors);
    }
    printf("third %u of the soak: at least %ld KB resident and %ld descriptors\n", third + 1, least.resident_kb,
           least.descriptors);
    return least;
}

void footprints_expect_flat(const GArray *samples)
{
    /* The first third is warm-up. */
    floor_of(samples, 0);
    struct footprint middle = floor_of(samples, 1);
    struct footprint last = floor_of(samples, 2);
    if (last.resident_kb > middle.resident_kb * (100 + SLACK_PERCENT) / 100 + SLACK_KB)
        rig_fail("the sidecar's memory grows");
    if (last.descriptors > middle.descriptors + SLACK_DESCRIPTORS)
        rig_fail("the sidecar's descriptors grow");
}
