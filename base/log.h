#pragma once

/* One line an event on stderr, from any thread. Repeats are counted instead of written. */

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum log_level { LEVEL_DEBUG, LEVEL_INFO, LEVEL_WARNING, LEVEL_ERROR, LEVEL_SILENT };

void log_configure(enum log_level level, bool json);
void log_write(enum log_level level, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A copy of the latest error, or NULL, and how long ago it was. */
char *log_last_error(int64_t *age_ms);

/* Key names and row values belong at debug level only. */
#define log_debug(...) log_write(LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_write(LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_write(LEVEL_ERROR, __VA_ARGS__)
