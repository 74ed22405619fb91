#include "base/log.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/text.h"

#include <jansson.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { WINDOW_MS = 60000, SAME_TEXT_LIMIT = 5, SAME_FORMAT_LIMIT = 60, TALLY_COUNT = 1024 };

struct tally {
    guint hash;
    unsigned count, dropped;
    int64_t since_ms;
};

/* Global, since there is one stderr. */
static struct {
    GMutex lock;
    atomic_int level;
    bool json;
    char *last_error;
    int64_t last_error_ms;
    struct tally by_text[TALLY_COUNT], by_format[TALLY_COUNT];
} logger = {.level = LEVEL_INFO};

void log_configure(enum log_level level, bool json)
{
    LOCK_FOR_BLOCK(&logger.lock);
    logger.level = (int)level;
    logger.json = json;
}

static bool log_enabled(enum log_level level)
{
    return (int)level >= logger.level;
}

/* When a new window opens, adds to *dropped what the last one held back. */
static bool tally_admits(struct tally *table, const char *text, unsigned limit, unsigned *dropped)
{
    guint hash = g_str_hash(text);
    struct tally *tally = &table[hash % TALLY_COUNT];
    if (tally->hash != hash || clock_ms() - tally->since_ms >= WINDOW_MS) {
        *dropped += tally->hash == hash ? tally->dropped : 0;
        *tally = (struct tally){.hash = hash, .since_ms = clock_ms()};
    }
    bool admitted = ++tally->count <= limit;
    tally->dropped += !admitted;
    return admitted;
}

static void line_write(enum log_level level, const char *message)
{
    static const char *const names[] = {"debug", "info", "warning", "error"};
    static const char *const priorities[] = {"<7>", "<6>", "<4>", "<3>"};
    bool journal = g_log_writer_is_journald(fileno(stderr));
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y-%m-%dT%H:%M:%S.%fZ");
    if (logger.json) {
        json_auto_t *object = json_pack("{ssssss}", "time", time, "level", names[level], "message", message);
        g_autofree char *line = json_dumps(object, JSON_COMPACT);
        fprintf(stderr, "%s%s\n", journal ? priorities[level] : "", line);
    } else if (journal) {
        fprintf(stderr, "%s%s\n", priorities[level], message);
    } else if (isatty(STDERR_FILENO)) {
        fprintf(stderr, "%.8s %s: %s\033[K\n", time + strlen("0000-00-00T"), names[level], message);
    } else {
        fprintf(stderr, "%s %s: %s\n", time, names[level], message);
    }
}

void log_write(enum log_level level, const char *format, ...)
{
    if (!log_enabled(level))
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *message = text_one_line(raw);

    LOCK_FOR_BLOCK(&logger.lock);
    if (level == LEVEL_ERROR) {
        g_free(logger.last_error);
        logger.last_error = g_strdup(message);
        logger.last_error_ms = clock_ms();
    }
    unsigned dropped = 0, text_limit = level == LEVEL_INFO ? SAME_FORMAT_LIMIT : SAME_TEXT_LIMIT;
    if (level != LEVEL_DEBUG && !(tally_admits(logger.by_text, message, text_limit, &dropped) &&
                                  tally_admits(logger.by_format, format, SAME_FORMAT_LIMIT, &dropped)))
        return;
    g_autofree char *counted = dropped ? g_strdup_printf("%s (and %u more like it)", message, dropped) : NULL;
    line_write(level, counted ? counted : message);
}

char *log_last_error(int64_t *age_ms)
{
    LOCK_FOR_BLOCK(&logger.lock);
    *age_ms = clock_ms() - logger.last_error_ms;
    return g_strdup(logger.last_error);
}
