#include "cli/meter.h"

#include "base/clock.h"

#include <stdio.h>
#include <unistd.h>

enum { BAR_WIDTH = 30 };

/* The bytes before a position; all of them if it is in none of the files. */
static uint64_t bytes_before(const GArray *files, const struct position *at)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < files->len; i++) {
        const struct log_file *file = &g_array_index(files, struct log_file, i);
        if (at && !g_strcmp0(file->name, at->file))
            return bytes + at->offset;
        bytes += file->size;
    }
    return bytes;
}

void meter_start(struct meter *meter, GArray *files, const struct position *from, const struct position *until)
{
    *meter = (struct meter){files, .start_ms = clock_ms()};
    if (!isatty(STDERR_FILENO))
        g_clear_pointer(&meter->files, g_array_unref);
    if (!meter->files)
        return;
    meter->first = from && from->file ? bytes_before(files, from) : 0;
    meter->last = bytes_before(files, until);
}

void meter_show(struct meter *meter, const struct position *at, uint64_t keys)
{
    if (!meter->files || !at->file || meter->last <= meter->first)
        return;
    double share =
        CLAMP(((double)bytes_before(meter->files, at) - (double)meter->first) / (double)(meter->last - meter->first),
              0.001, 1);
    long left_s = (long)((double)(clock_ms() - meter->start_ms) / 1000 * (1 - share) / share + 0.5);
    g_autofree char *bar = g_strnfill((gsize)(share * BAR_WIDTH), '#');
    fprintf(stderr, "[%-*s] %3.0f%%  %lu keys  %ld:%02ld left\033[K\r", BAR_WIDTH, bar, 100 * share, keys, left_s / 60,
            left_s % 60);
}

void meter_clear(struct meter *meter)
{
    if (meter->files)
        fputs("\033[K", stderr);
    g_clear_pointer(&meter->files, g_array_unref);
}
