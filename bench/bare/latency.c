/*
 * latency MYSQL_PORT REDIS_PORT COMMITS [PERIOD_US KEY_START KEY_END [STATEMENT]]
 *
 * Commits one row of bench.users each millisecond, and prints for each the microseconds from sending COMMIT to
 * Redis's notice that its key is gone. The clock cannot start when COMMIT returns: the key is often gone by then.
 * The key is the id between KEY_START and KEY_END, and user:ID by default. STATEMENT, which is given a WHERE on
 * the id, takes the place of the update.
 */
#include "bench/bare/link.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

enum { PERIOD_US = 1000, PATIENCE_S = 30 };

struct watch {
    redisContext *redis;
    unsigned commits;
    const char *key_start, *key_end;
    gint64 *gone_us; /* by id; the watcher's until it is joined */
};

static gpointer watch_run(gpointer data)
{
    struct watch *watch = data;
    for (unsigned seen = 0; seen < watch->commits;) {
        redisReply *notice = NULL;
        if (redisGetReply(watch->redis, (void **)&notice) != REDIS_OK)
            give_up("a key was not removed", watch->redis->errstr);
        gint64 now_us = g_get_monotonic_time();
        guint64 id = g_ascii_strtoull(strchr(notice->element[2]->str, ':') + 1 + strlen(watch->key_start), NULL, 10);
        if (id >= 1 && id <= watch->commits && !watch->gone_us[id]) {
            watch->gone_us[id] = now_us;
            seen++;
        }
        freeReplyObject(notice);
    }
    return NULL;
}

static void watch_prepare(struct watch *watch)
{
    for (unsigned id = 1; id <= watch->commits; id++)
        redisAppendCommand(watch->redis, "SET %s%u%s cached", watch->key_start, id, watch->key_end);
    redisAppendCommand(watch->redis, "CONFIG SET notify-keyspace-events Kg");
    redisAppendCommand(watch->redis, "PSUBSCRIBE __keyspace@0__:%s*%s", watch->key_start, watch->key_end);
    for (unsigned i = 0; i < watch->commits + 2; i++)
        link_skip_reply(watch->redis);
    redisSetTimeout(watch->redis, (struct timeval){.tv_sec = PATIENCE_S});
}

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 7 && argc != 8)
        give_up("usage", "latency MYSQL_PORT REDIS_PORT COMMITS [PERIOD_US KEY_START KEY_END [STATEMENT]]");
    gint64 period_us = argc > 4 ? g_ascii_strtoll(argv[4], NULL, 10) : PERIOD_US;
    const char *statement = argc > 7 ? argv[7] : "UPDATE users SET visits = visits + 1";
    MYSQL *mysql = link_mysql(argv[1]);
    unsigned commits = (unsigned)g_ascii_strtoull(argv[3], NULL, 10);
    g_autofree gint64 *sent_us = g_new0(gint64, commits + 1);
    g_autofree gint64 *gone_us = g_new0(gint64, commits + 1);
    struct watch watch = {link_redis(argv[2]), commits, argc > 4 ? argv[5] : "user:", argc > 4 ? argv[6] : "", gone_us};
    watch_prepare(&watch);
    GThread *watcher = g_thread_new("watch", watch_run, &watch);

    link_query(mysql, "SET autocommit = 0");
    gint64 start_us = g_get_monotonic_time();
    for (unsigned id = 1; id <= commits; id++) {
        g_autofree char *sql = g_strdup_printf("%s WHERE id = %u", statement, id);
        link_query(mysql, sql);
        gint64 early_us = start_us + (gint64)id * period_us - g_get_monotonic_time();
        if (early_us > 0)
            g_usleep((gulong)early_us);
        sent_us[id] = g_get_monotonic_time();
        link_query(mysql, "COMMIT");
    }

    g_thread_join(watcher);
    for (unsigned id = 1; id <= commits; id++)
        printf("%" G_GINT64_FORMAT "\n", gone_us[id] - sent_us[id]);
    return 0;
}
