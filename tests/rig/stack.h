/* The words that scenarios are written in: one unstale, its settings, and the servers around it. */
#pragma once

#include <jansson.h>

#include "tests/rig/cache.h"
#include "tests/rig/database.h"
#include "tests/rig/proxy.h"

/* The start of a `mysql` section: the account that database_prepare() creates. */
#define MYSQL_LOGIN "user: " MYSQL_ACCOUNT ", password: " MYSQL_ACCOUNT_PASSWORD
/* A second_delete for a case that must see the first delete and cache a key again before the second. It is long enough
 * for a few commands on a loaded machine, but not for starting a process. */
#define SECOND_DELETE_AFTER_REFILL "4s"

struct stack {
    struct server *mysql; /* where sql() goes; the session starts in the database `shop` */
    struct server *redis; /* where cache_fill() and the expectations look */
    struct process *sidecar;

    const char *dir;
    const char *settings_path;
    const char *state_dir;

    /* The parts of the settings file. Change them before write_settings() or start(). */
    const char *mysql_settings; /* YAML on one line, without the braces; NULL for s->mysql's port and MYSQL_LOGIN */
    const char *redis_settings; /* the same; NULL for s->redis's URL */
    const char *second_delete;  /* short, to keep scenarios fast; NULL for unstale's default */
    const char *sweep_interval; /* the same */
    const char *more_settings;  /* top-level lines */
};

/* The same servers and settings, for another instance with its own folder. */
struct stack *stack_twin(const struct stack *s);
/* Puts a proxy between unstale and s->mysql, or s->redis. */
struct proxy *stack_proxy_mysql(struct stack *s);
struct proxy *stack_proxy_redis(struct stack *s);

/* `rules` is the value of that key: "[{table: shop.users, delete: 'user:<id>'}]", or lines that start with "- ". */
void write_settings(struct stack *s, const char *rules);
/* Writes the settings, starts `unstale run` and waits until it is ready. */
void start(struct stack *s, const char *rules);
/* Starts `unstale run` on the settings as they are, and waits until it is ready. */
void start_again(struct stack *s);
/* Like start(), but AddressSanitizer holds no freed memory back, which would look like growth. */
void start_for_peak_memory(struct stack *s, const char *rules);
/* SIGTERM; it must exit with 0. */
void stop(struct stack *s);
/* kill -9. */
void crash(struct stack *s);

/* Starts `unstale WORDS -c SETTINGS`; the words are split as a shell would. */
struct process *unstale_start(struct stack *s, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same, run to its end. */
#define unstale(s, ...) process_finish(unstale_start(s, __VA_ARGS__))
/* The binary under test: $UNSTALE, or build/unstale. */
const char *unstale_path(void);
/* Returns the result, if it has that exit status. */
struct result expect_exit(struct result result, int status);
/* `unstale check` must exit with 1 and print a match for the regular expression. Returns all that it printed. */
const char *expect_check_fails(struct stack *s, const char *cause);

/* `unstale wait`: all that was committed is done, second deletes and sweeps included. */
void settle(struct stack *s);
/* A member of `status --json` by its path, such as "sweeps.passes" or "rules.0.keys". NULL if it is not there. */
json_t *status_get(struct stack *s, const char *path);
/* The same, but it must be a number. */
double status_number(struct stack *s, const char *path);
/* The same as text: a string as it is, anything else as JSON, "" if it is not there. */
const char *status_text(struct stack *s, const char *path);
/* Waits until `status` fails with a problem that matches, or until it succeeds. */
void await_problem(struct stack *s, const char *pattern);
void await_healthy(struct stack *s);
/* SIGHUP. Returns what it logs from then on, once that matches. */
const char *hang_up(struct stack *s, const char *pattern);
/* Waits until unstale has noted a range of the log that it must read again. */
void await_owed(struct stack *s);

#define sql(s, ...) database_sql((s)->mysql, __VA_ARGS__)
#define cache_fill(s, ...) keys_fill((s)->redis, LIST(__VA_ARGS__))
/* Settles first, so that no second delete or sweep for an earlier step can take the new keys. */
#define cache_refill(s, ...) (settle(s), cache_fill(s, __VA_ARGS__))
#define expect_gone(s, ...) keys_expect_gone((s)->redis, LIST(__VA_ARGS__))
#define expect_kept(s, ...) (settle(s), keys_expect_present((s)->redis, LIST(__VA_ARGS__)))
/* Waits for a regular expression in the log of the latest `unstale run`. */
#define expect_log(s, pattern) process_expect_log((s)->sidecar, pattern)
