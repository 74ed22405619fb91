/* What every part of the rig needs: cmocka, scratch strings, folders, ports and deadlines.
 *
 * Whatever the rig returns belongs to the rig and lives until the program ends, so scenarios free nothing.
 * A call that cannot do its job fails the running case. Use the rig from the main thread only. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

/* Far more than anything should take: it only bounds a case that is failing anyway. */
#define DEADLINE_SECONDS 30

/* A NULL-terminated array of strings. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Polls until `condition` holds, and fails the case at the deadline with a printf-style message. */
#define eventually(condition, ...) eventually_within(DEADLINE_SECONDS, condition, __VA_ARGS__)
#define eventually_within(seconds, condition, ...)                                                                     \
    for (gint64 deadline_ = deadline_in(seconds); !(condition);)                                                       \
        if (!poll_again(deadline_))                                                                                    \
    rig_fail(__VA_ARGS__)

gint64 deadline_in(int seconds);
/* Pauses briefly; false once the deadline has passed. */
bool poll_again(gint64 deadline);

G_NORETURN void rig_fail(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Skips the case, or fails it when CI is set. */
G_NORETURN void rig_skip(const char *reason);

const char *text(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *text_v(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);
/* Hands a g_malloc'ed block to the rig. */
void *rig_keep(void *block);
/* `first` followed by `second`; either may be NULL. */
const char *const *list_join(const char *const *first, const char *const *second);
/* Splits as a shell would, expanding nothing. NULL or "" gives an empty list. */
const char *const *list_parse(const char *words);

/* Whether a regular expression matches somewhere in `subject`; ^ and $ work on lines, and case is ignored. */
bool matches(const char *subject, const char *pattern);
void expect_match(const char *subject, const char *pattern);
void expect_no_match(const char *subject, const char *pattern);

/* A new empty folder, removed when the program ends. */
const char *folder_new(const char *name);
void folder_remove(const char *path);
/* "" if there is no such file. */
const char *file_read(const char *path);
void file_write(const char *path, const char *content);
/* The absolute path of a file in the repository. */
const char *source_path(const char *relative);

/* A port of 127.0.0.1 that no other program can draw until this one ends, even while nothing listens on it. */
int port_reserve(void);
/* A connected socket, or -1. Safe on any thread. */
int port_connect(int port);
/* A listening socket on a reserved port. */
int port_listen(int port);
