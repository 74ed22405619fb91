#include "tests/torture/faults.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>

#include "tests/torture/oracle.h"

/* Pages of no row, whose names alone are more than the index may hold. */
#define BALLAST_SCRIPT(call)                                                                                           \
    "for i = 1, 40 do local key = KEYS[1] .. i .. string.rep('x', 32768) redis.call" call " end"

enum { MOVED_SLOTS = 40, LOST_ROWS = 200, FULL_DISK_BYTES = 24, UNREAD_WRITES_US = 300000 };

static struct stack *sidecar(const struct injection *in)
{
    return in->world->sidecars[in->dice % (guint32)in->world->sidecar_count];
}

static void kill_sidecar(struct injection *in)
{
    crash(sidecar(in));
}

static void stop_sidecar(struct injection *in)
{
    stop(sidecar(in));
}

static void start_sidecar(struct injection *in)
{
    world_start_sidecar(in->world, sidecar(in));
}

static void freeze_sidecar(struct injection *in)
{
    process_signal(sidecar(in)->sidecar, SIGSTOP);
}

static void thaw_sidecar(struct injection *in)
{
    process_signal(sidecar(in)->sidecar, SIGCONT);
}

static void reload(struct injection *in)
{
    in->world->extra_rule = !in->world->extra_rule;
    world_write_settings(in->world);
    process_signal(sidecar(in)->sidecar, SIGHUP);
}

static void step_clock(struct injection *in)
{
    world_step_clock(in->world, (int)(in->dice % (12 * 3600)) - 6 * 3600);
}

/* A limit on file size cuts writes short as a full disk does, with EFBIG for ENOSPC, and needs no root. */
static void limit_files(struct process *process, bool full)
{
    struct rlimit limit;
    assert_return_code(getrlimit(RLIMIT_FSIZE, &limit), errno);
    if (full)
        limit.rlim_cur = FULL_DISK_BYTES;
    if (process_running(process))
        assert_return_code(prlimit(process->pid, RLIMIT_FSIZE, &limit, NULL), errno);
}

static void fill_disk(struct injection *in)
{
    limit_files(sidecar(in)->sidecar, true);
}

static void free_disk(struct injection *in)
{
    limit_files(sidecar(in)->sidecar, false);
}

static void kill_worker(struct injection *in)
{
    process_kill(in->world->worker);
}

static void start_worker(struct injection *in)
{
    world_start_worker(in->world);
}

static void freeze_worker(struct injection *in)
{
    process_signal(in->world->worker, SIGSTOP);
}

static void thaw_worker(struct injection *in)
{
    process_signal(in->world->worker, SIGCONT);
}

static struct server *choose_primary(struct injection *in)
{
    const struct caches *caches = &in->world->caches;
    return caches->primaries[in->dice % (guint32)caches->primary_count];
}

/* The server of the one part that the fault holds. */
static struct server *choose_server(struct injection *in)
{
    switch (in->fault->holds) {
    case KAFKA:
        return in->server = in->world->kafka;
    case SOURCE:
        return in->server = world_source(in->world);
    case REPLICA:
        return in->server = world_replica(in->world);
    default:
        return in->server = choose_primary(in);
    }
}

static void kill_server(struct injection *in)
{
    server_kill(choose_server(in));
}

static void freeze_server(struct injection *in)
{
    server_freeze(choose_server(in));
}

static void thaw_server(struct injection *in)
{
    server_thaw(in->server);
}

static void restart_server(struct injection *in)
{
    server_restart(in->server);
}

static void restart_database(struct injection *in)
{
    world_restart_database(in->world, in->server);
}

static void hold_replica(struct injection *in)
{
    database_sql(choose_server(in), "STOP REPLICA SQL_THREAD");
}

static void release_replica(struct injection *in)
{
    database_sql(in->server, "START REPLICA SQL_THREAD");
}

static void each_link(struct injection *in, void (*action)(struct proxy *))
{
    if (in->fault->holds == REDIS_LINK) {
        action(in->world->redis_link);
    } else {
        action(in->world->mysql_links[0]);
        action(in->world->mysql_links[1]);
    }
}

static void cut_link(struct injection *in)
{
    each_link(in, proxy_cut);
}

static void silence_link(struct injection *in)
{
    each_link(in, proxy_silence);
}

static void resume_link(struct injection *in)
{
    each_link(in, proxy_resume);
}

static void drop_redis_clients(struct injection *in)
{
    redis(choose_primary(in), "CLIENT KILL TYPE normal");
}

static void drop_tracking(struct injection *in)
{
    redis(choose_primary(in), "CLIENT KILL TYPE pubsub");
}

static void refuse_tracking(struct injection *in)
{
    redis(choose_server(in), "ACL SETUSER default -client|tracking");
    redis(in->server, "CLIENT KILL TYPE pubsub");
}

/* Only a new connection has the index tried again at once. */
static void retry_index(struct injection *in)
{
    for (int i = 0; i < in->world->caches.primary_count; i++)
        redis(in->world->caches.primaries[i], "CLIENT KILL TYPE normal");
}

static void allow_tracking(struct injection *in)
{
    redis(in->server, "ACL SETUSER default +client|tracking");
    retry_index(in);
}

static void fill_index(struct injection *in)
{
    redis(choose_server(in), "EVAL %s 1 page:{0}:", BALLAST_SCRIPT("('SET', key, 1)"));
}

static void empty_index(struct injection *in)
{
    redis(in->server, "EVAL %s 1 page:{0}:", BALLAST_SCRIPT("('UNLINK', key)"));
    retry_index(in);
}

static void flush_redis(struct injection *in)
{
    redis(choose_primary(in), "FLUSHALL");
    foreign_keys_store(&in->world->caches);
    caches_save(&in->world->caches);
}

static void snapshot_redis(struct injection *in)
{
    redis_try(choose_server(in), "SAVE");
}

static void restore_redis(struct injection *in)
{
    server_kill(in->server);
    server_restart(in->server);
}

static void fail_over_redis(struct injection *in)
{
    caches_fail_over(&in->world->caches, choose_server(in));
}

static void kill_sentinel(struct injection *in)
{
    in->server = in->world->caches.sentinels[in->dice % SENTINEL_COUNT];
    server_kill(in->server);
}

static void reshard(struct injection *in)
{
    struct caches *caches = &in->world->caches;
    struct server *to = caches->primaries[(in->dice % 3 + 1) % 3];
    caches_reshard(caches, choose_primary(in), to, (int)(in->dice >> 18), MOVED_SLOTS);
}

static void purge_binlogs(struct injection *in)
{
    for (int i = 0; i < in->world->sidecar_count; i++)
        crash(in->world->sidecars[i]);
    g_usleep(UNREAD_WRITES_US);
    /* A connected replica keeps the files that it needs. */
    world_catch_up(in->world);
    database_purge(world_source(in->world));
    database_purge(world_replica(in->world));
}

static void start_sidecars(struct injection *in)
{
    for (int i = 0; i < in->world->sidecar_count; i++)
        world_start_sidecar(in->world, in->world->sidecars[i]);
}

/* The replica has everything; unstale may be anywhere. */
static void fail_over_mysql(struct injection *in)
{
    in->server = world_source(in->world);
    load_pause(in->load);
    world_catch_up(in->world);
    server_kill(in->server);
    world_promote(in->world);
    load_resume(in->load);
}

static void rejoin_old_source(struct injection *in)
{
    server_restart(in->server);
    database_follow(in->server, world_source(in->world), 0);
}

/* The switch waits for open transactions, so the writers finish theirs first. */
static void switch_primary(struct injection *in)
{
    load_pause(in->load);
    database_sql(world_source(in->world), "SELECT group_replication_set_as_primary('%s')",
                 database_sql(world_replica(in->world), "SELECT @@server_uuid"));
    world_follow_election(in->world);
    load_resume(in->load);
}

/* Under load, so that the new primary has a backlog to apply. */
static void kill_group_primary(struct injection *in)
{
    server_kill(in->server = world_source(in->world));
    world_follow_election(in->world);
}

static void rejoin_group(struct injection *in)
{
    server_restart(in->server);
    world_rejoin(in->world, in->server);
}

static bool has_read_lost_rows(struct world *world)
{
    const char *gtids = database_gtids(world_source(world));
    for (int i = 0; i < world->sidecar_count; i++)
        if (*database_sql(world_source(world), "SELECT GTID_SUBSET('%s', '%s')", gtids,
                          status_text(world->sidecars[i], "position.gtids")) == '1')
            return true;
    return false;
}

/* One transaction is read by unstale, cached by the application, and then lost with its server. One that unstale had
 * not read would be outside the promise, so nothing else goes wrong meanwhile. */
static void lose_transaction(struct injection *in)
{
    struct world *world = in->world;
    struct server *old = world_source(world);
    load_pause(in->load);
    world_settle(world);
    const char *shared_gtids = database_gtids(old);
    database_sql(world_replica(world), "STOP REPLICA");
    database_sql(old, "UPDATE shop.stock SET version = version + 1 WHERE id <= %d", LOST_ROWS);
    eventually(has_read_lost_rows(world), "unstale does not read the source");
    /* After its second delete, or that would remove them by luck. */
    g_usleep((gulong)SECOND_DELETE_MS * 3000);
    for (int id = 1; id <= LOST_ROWS; id++)
        redis(choose_primary(in), "SET stock:%d %s", id,
              database_sql(old, "SELECT version FROM shop.stock WHERE id = %d", id));
    server_kill(old);
    world_promote(world);

    /* The old source returns as if rebuilt from the new one: without that transaction, under a new identity. */
    for (int i = 0; world->topology->hosts && i < 2; i++)
        if (world->databases[i] == old)
            proxy_cut(world->mysql_links[i]);
    assert_return_code(remove(text("%s/data/auto.cnf", old->dir)), errno);
    server_restart(old);
    database_sql(old, "UPDATE shop.stock SET version = version - 1 WHERE id <= %d", LOST_ROWS);
    database_reset_binlog(old);
    database_sql(old, "SET GLOBAL gtid_purged = '%s'", shared_gtids);
    database_follow(old, world_source(world), 0);
    resume_link(in);
    world_settle(world);
    load_resume(in->load);
}

const struct fault faults[] = {
    {"sidecar-kill", 8, SIDECAR, 0, ENDS_SIDECAR, kill_sidecar, start_sidecar},
    {"sidecar-stop", 2, SIDECAR, STATE_DISK, ENDS_SIDECAR, stop_sidecar, start_sidecar},
    {"sidecar-freeze", 3, SIDECAR, 0, 0, freeze_sidecar, thaw_sidecar},
    {"reload", 3, 0, SIDECAR, 0, reload, NULL},
    {"clock-step", 2, 0, 0, 0, step_clock, NULL},
    {"state-disk-full", 3, STATE_DISK, SIDECAR, 0, fill_disk, free_disk},
    {"worker-kill", 2, WORKER, 0, NEEDS_KAFKA, kill_worker, start_worker},
    {"worker-freeze", 1, WORKER, 0, NEEDS_KAFKA, freeze_worker, thaw_worker},
    {"kafka-kill", 1, KAFKA, 0, NEEDS_KAFKA, kill_server, restart_server},
    {"kafka-freeze", 2, KAFKA, 0, NEEDS_KAFKA, freeze_server, thaw_server},
    {"source-kill", 1, SOURCE, 0, NEEDS_REPLICA, kill_server, restart_database},
    {"source-freeze", 2, SOURCE, 0, NEEDS_REPLICA, freeze_server, thaw_server},
    {"replica-kill", 1, REPLICA, 0, NEEDS_REPLICA, kill_server, restart_database},
    {"replica-freeze", 2, REPLICA, 0, NEEDS_REPLICA, freeze_server, thaw_server},
    {"replica-lag", 4, REPLICA, 0, NEEDS_REPLICA, hold_replica, release_replica},
    {"mysql-link-cut", 4, MYSQL_LINK, 0, 0, cut_link, resume_link},
    {"mysql-link-silent", 1, MYSQL_LINK, 0, 0, silence_link, resume_link},
    {"mysql-failover", 1, SOURCE | REPLICA, MYSQL_LINK, NEEDS_REPLICA, fail_over_mysql, rejoin_old_source},
    {"mysql-failover-lossy", 1, 0, EVERY_PART, SWEEPS_ALL | NEEDS_MYSQL | NEEDS_REPLICA, lose_transaction, NULL},
    {"group-switchover", 4, 0, SOURCE | REPLICA, NEEDS_GROUP, switch_primary, NULL},
    {"group-primary-kill", 2, SOURCE | REPLICA, 0, NEEDS_GROUP, kill_group_primary, rejoin_group},
    {"group-secondary-kill", 2, REPLICA, SOURCE, NEEDS_GROUP, kill_server, rejoin_group},
    {"binlog-purge", 1, SIDECAR, SOURCE | REPLICA, SWEEPS_ALL | ENDS_SIDECAR, purge_binlogs, start_sidecars},
    {"redis-kill", 3, REDIS, 0, 0, kill_server, restart_server},
    {"redis-freeze", 3, REDIS, 0, 0, freeze_server, thaw_server},
    {"redis-restore", 4, REDIS, 0, 0, snapshot_redis, restore_redis},
    {"redis-clients-dropped", 3, 0, REDIS, 0, drop_redis_clients, NULL},
    {"redis-flush", 1, 0, REDIS, SWEEPS_ALL, flush_redis, NULL},
    {"index-tracking-dropped", 3, 0, REDIS, 0, drop_tracking, NULL},
    {"index-tracking-refused", 2, REDIS, 0, 0, refuse_tracking, allow_tracking},
    {"index-full", 2, REDIS, 0, 0, fill_index, empty_index},
    {"redis-link-cut", 4, REDIS_LINK, 0, NEEDS_SINGLE, cut_link, resume_link},
    {"redis-link-silent", 1, REDIS_LINK, 0, NEEDS_SINGLE, silence_link, resume_link},
    {"redis-failover", 2, REDIS, 0, NEEDS_REDIS_REPLICA, fail_over_redis, restart_server},
    {"sentinel-kill", 2, REDIS, 0, NEEDS_SENTINEL, kill_sentinel, restart_server},
    {"reshard", 4, 0, REDIS, NEEDS_CLUSTER, reshard, NULL},
};
const size_t fault_count = G_N_ELEMENTS(faults);

bool fault_applies(const struct fault *fault, struct world *world)
{
    static const unsigned offered[] = {[CACHE_SINGLE] = NEEDS_SINGLE,
                                       [CACHE_SENTINEL] = NEEDS_SENTINEL | NEEDS_REDIS_REPLICA,
                                       [CACHE_CLUSTER] = NEEDS_CLUSTER | NEEDS_REDIS_REPLICA};
    unsigned met = offered[world->topology->cache] | (world->kafka ? NEEDS_KAFKA : 0) |
                   (world->topology->group ? NEEDS_GROUP : NEEDS_REPLICA) |
                   (server_is_mariadb(world_source(world)) ? 0 : NEEDS_MYSQL);
    return !(fault->traits & ~(met | ENDS_SIDECAR | SWEEPS_ALL));
}
