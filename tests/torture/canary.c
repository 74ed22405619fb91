#include "tests/torture/canary.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Rows take turns, so that a second delete for an earlier change does not remove the keys. */
enum { CANARY_ROWS = 1000, POLL_US = 100000, LONGEST_GAP_US = 2000000, REPORT_TIMEOUT_US = 500000 };

/* A row has one key for each way of finding keys. */
#define CANARY_KEYS "4 canary:{%d} canary:{%d}:page:1 canary:{%d}:joined canary:{%d}:tagged"
#define CACHE_SCRIPT                                                                                                   \
    "for _, key in ipairs(KEYS) do redis.call('SET', key, 1) end "                                                     \
    "redis.call('SADD', KEYS[1] .. ':tag', KEYS[4]) return 1"
/* EXPIRE counts the keys as EXISTS would, but a replica refuses it. */
#define COUNT_SCRIPT                                                                                                   \
    "local count = 0 for _, key in ipairs(KEYS) do count = count + redis.call('EXPIRE', key, 3600) end return count"

void canaries_create(struct server *source)
{
    database_sql(source,
                 "CREATE TABLE canaries (id INT PRIMARY KEY, version BIGINT NOT NULL);"
                 "CREATE TABLE cages (id INT PRIMARY KEY, canary INT, FOREIGN KEY (canary) REFERENCES canaries (id));"
                 "INSERT INTO canaries SELECT n, 1 FROM seq WHERE n <= %d;"
                 "INSERT INTO cages SELECT id, id FROM canaries",
                 CANARY_ROWS);
}

const char *canaries_rules(void)
{
    return "- {table: shop.canaries, delete: 'canary:{<id>}', delete_matching: 'canary:{<id>}:page:*', "
           "delete_tagged: 'canary:{<id>}:tag'}\n"
           "- {table: shop.cages, delete: 'canary:{<id>}:joined', includes: canaries}\n";
}

static bool run_on_keys(struct client *client, const char *script, int id)
{
    return client_redis(client, "EVAL %s " CANARY_KEYS, script, id, id, id, id) > 0;
}

/* -1 unless the sidecar answers that it is active and healthy. */
static gint64 healthy_lag_ms(int port)
{
    static const char request[] = "GET /status.json HTTP/1.0\r\n\r\n";
    const struct timeval timeout = {.tv_usec = REPORT_TIMEOUT_US};
    int fd = port_connect(port);
    if (fd < 0)
        return -1;
    g_autoptr(GString) response = g_string_new(NULL);
    char block[4096];
    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
        send(fd, request, strlen(request), MSG_NOSIGNAL) > 0)
        for (ssize_t size; (size = read(fd, block, sizeof block)) > 0;)
            g_string_append_len(response, block, size);
    close(fd);

    const char *body = strstr(response->str, "\r\n\r\n"), *role;
    json_auto_t *report = body ? json_loads(body, 0, NULL) : NULL;
    int healthy;
    double lag_s;
    if (json_unpack(report, "{ss sb sF}", "role", &role, "healthy", &healthy, "lag_seconds", &lag_s) != 0)
        return -1;
    return healthy && strcmp(role, "active") == 0 ? (gint64)(lag_s * 1000) : -1;
}

void canary_change(struct canary *canary, struct client *client)
{
    if (canary->changed_us)
        return;
    canary->id = canary->id % CANARY_ROWS + 1;
    if (run_on_keys(client, CACHE_SCRIPT, canary->id) &&
        client_sql(client, g_atomic_int_get(&client->world->source),
                   "UPDATE canaries SET version = version + 1 WHERE id = %d", canary->id) > 0)
        canary->changed_us = canary->seen_us = g_get_monotonic_time();
}

/* The time is taken before the report and the keys are looked at after it, so a slow watcher blames nobody. */
static void judge_report(struct canary *canary, struct client *client, int sidecar)
{
    const struct world *world = client->world;
    /* With its clock behind MySQL's, a sidecar cannot tell the age of a commit from before its own start. */
    gint64 since_us = MAX(canary->changed_us, world->clock_behind ? world->started_us[sidecar] : 0);
    gint64 stale_ms = (g_get_monotonic_time() - since_us) / 1000;
    gint64 lag_ms = healthy_lag_ms(world->http_ports[sidecar]);
    /* While nobody looked, the keys could have been removed and brought back by a rollback of Redis. */
    if (!run_on_keys(client, COUNT_SCRIPT, canary->id) || g_get_monotonic_time() - canary->seen_us > LONGEST_GAP_US) {
        canary->changed_us = 0;
        return;
    }
    canary->seen_us = g_get_monotonic_time();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&canary->lock);
    if (lag_ms >= 0)
        lag_findings_add(&canary->findings, &(struct lag_findings){1, stale_ms, stale_ms - lag_ms});
}

void canary_watch(struct canary *canary, struct client *client)
{
    g_usleep(POLL_US);
    for (int i = 0; canary->changed_us && i < client->world->sidecar_count; i++)
        judge_report(canary, client, i);
}

struct lag_findings canary_take_findings(struct canary *canary)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&canary->lock);
    struct lag_findings findings = canary->findings;
    canary->findings = (struct lag_findings){0};
    return findings;
}

void lag_findings_add(struct lag_findings *sum, const struct lag_findings *more)
{
    sum->judged += more->judged;
    sum->longest_stale_ms = MAX(sum->longest_stale_ms, more->longest_stale_ms);
    sum->worst_shortfall_ms = MAX(sum->worst_shortfall_ms, more->worst_shortfall_ms);
}
