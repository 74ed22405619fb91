#include "tests/torture/world.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/rig/kafka.h"
#include "tests/rig/mysql_cluster.h"
#include "tests/torture/canary.h"
#include "tests/torture/tables.h"

#ifndef STEPPED_CLOCK
#define STEPPED_CLOCK "build/tests/torture/stepped_clock.so"
#endif

/* Processes are killed but the machine is not, so a write that reached the kernel is safe. */
#define DATABASE_OPTIONS                                                                                               \
    "--sync-binlog=0 --innodb-flush-log-at-trx-commit=2 --read-only --relay-log-recovery --performance-schema=OFF "

struct server *world_source(struct world *world)
{
    return world->databases[g_atomic_int_get(&world->source)];
}

struct server *world_replica(struct world *world)
{
    return world->databases[!g_atomic_int_get(&world->source)];
}

void world_catch_up(struct world *world)
{
    struct server *replica = world_replica(world);
    /* A broken replica is the torture's own trouble, and should not look like a slow one. */
    const char *error = database_field(replica, "SHOW REPLICA STATUS", "Last_SQL_Error");
    if (error && *error)
        rig_fail("the replica has stopped: %s\n%s", error, process_log(replica->process));
    database_catch_up(replica, world_source(world));
}

static struct process *start_on_stepped_clock(struct world *world, struct stack *s, const char *command)
{
    const char *asan = g_getenv("ASAN_OPTIONS");
    const char *const *argv =
        LIST("env", text("LD_PRELOAD=%s", STEPPED_CLOCK), text("CLOCK_STEP_FILE=%s", world->clock_path),
             text("ASAN_OPTIONS=verify_asan_link_order=0:%s", asan ? asan : ""), unstale_path(), command, "-c",
             s->settings_path);
    struct process *process = process_start(text("unstale %s in %s", command, s->dir), argv);
    process->under_test = true;
    return process;
}

/* For a command that is polled: its failures are expected, and would bury the logs that matter. */
static struct result ask(struct stack *s, const char *command)
{
    if (!process_running(s->sidecar))
        rig_fail("%s ended by itself, with status %d", s->sidecar->name, s->sidecar->status);
    struct process *process = unstale_start(s, "%s", command);
    struct result result = process_finish(process);
    process->under_test = false;
    process->status = 0;
    return result;
}

void world_start_sidecar(struct world *world, struct stack *sidecar)
{
    if (sidecar->sidecar)
        g_ptr_array_add(world->ended, sidecar->sidecar);
    world->started_us[sidecar != world->sidecars[0]] = g_get_monotonic_time();
    sidecar->sidecar = start_on_stepped_clock(world, sidecar, "run");
    /* From here on it has its signal handlers. */
    eventually(*ask(sidecar, "status --json").out, "%s does not answer `status`", sidecar->sidecar->name);
}

void world_start_worker(struct world *world)
{
    if (world->worker)
        g_ptr_array_add(world->ended, world->worker);
    world->worker = start_on_stepped_clock(world, world->sidecars[0], "retry");
}

static void print_log(gpointer data, gpointer unused G_GNUC_UNUSED)
{
    const struct process *process = data;
    printf("--- %s\n%s", process->name, process_run(LIST("tail", "-n", "40", process->log_path)).out);
}

void world_print_logs(struct world *world)
{
    g_ptr_array_foreach(world->ended, print_log, NULL);
    for (int i = 0; i < world->sidecar_count; i++)
        print_log(world->sidecars[i]->sidecar, NULL);
}

void world_forget_ended(struct world *world)
{
    for (guint i = 0; i < world->ended->len; i++) {
        struct process *process = world->ended->pdata[i];
        process_finish(process); /* fails on a sanitizer's report */
        process->under_test = false;
    }
    g_ptr_array_set_size(world->ended, 0);
}

void world_restart_database(struct world *world, struct server *database)
{
    server_restart(database);
    if (database == world_source(world))
        database_sql(database, "SET GLOBAL read_only = 0");
}

void world_promote(struct world *world)
{
    struct server *promoted = world_replica(world);
    database_unfollow(promoted);
    database_sql(promoted, "SET GLOBAL read_only = 0");
    g_atomic_int_set(&world->source, !world->source);
    if (!world->topology->hosts)
        proxy_redirect(world->mysql_links[0], promoted);
}

void world_follow_election(struct world *world)
{
    eventually(!strcmp(database_sql(world_replica(world), "SELECT @@read_only"), "0"), "there is no new primary");
    g_atomic_int_set(&world->source, !world->source);
}

static const char *member_state(struct server *asked, const struct server *member)
{
    return database_sql(asked,
                        "SELECT MEMBER_STATE FROM performance_schema.replication_group_members WHERE MEMBER_PORT = %d",
                        member->port);
}

void world_rejoin(struct world *world, struct server *member)
{
    eventually(!*member_state(world->voter, member), "the group does not expel %s", member->address);
    database_sql(member, "START GROUP_REPLICATION USER = 'root'");
    eventually_within(3 * DEADLINE_SECONDS, !strcmp(member_state(member, member), "ONLINE"), "%s has not joined",
                      member->address);
}

void world_step_clock(struct world *world, int offset_seconds)
{
    world->clock_behind = offset_seconds < 0;
    assert_return_code(truncate(world->clock_path, 24 * 3600 + offset_seconds), errno);
}

void world_write_settings(struct world *world)
{
    for (int i = 0; i < world->sidecar_count; i++)
        write_settings(world->sidecars[i], text("%s%s", tables_rules(world->extra_rule), canaries_rules()));
}

static void start_databases(struct world *world, const char *kind)
{
    bool mariadb = strcmp(kind, "mariadb") == 0;
    const char *options = mariadb ? DATABASE_OPTIONS "--log-slave-updates"
                                  : DATABASE_OPTIONS GTID_OPTIONS " --replica-parallel-workers=1";
    for (int i = 0; i < 2; i++)
        world->databases[i] = server_launch(kind, options);
    for (int i = 0; i < 2; i++) {
        server_await(world->databases[i]);
        world->mysql_links[i] = proxy_start(world->databases[i]);
    }
    database_sql(world_source(world), "SET GLOBAL read_only = 0");
    database_prepare(world_source(world));
    tables_create(world_source(world));
    canaries_create(world_source(world));
    database_follow(world_replica(world), world_source(world), 0);
    world_catch_up(world);
}

static void start_group(struct world *world, struct stack *s)
{
    struct mysql_cluster group = group_start(s);
    world->voter = group.members[2];
    database_sql(world->voter, "SET GLOBAL group_replication_member_weight = 0");
    for (int i = 0; i < 2; i++) {
        world->databases[i] = group.members[i];
        world->mysql_links[i] = proxy_start(world->databases[i]);
    }
    tables_create(world_source(world));
    canaries_create(world_source(world));
    world_catch_up(world);
}

static void configure(struct world *world, struct stack *s)
{
    int ports[] = {proxy_port(world->mysql_links[0]), proxy_port(world->mysql_links[1])};
    const char *address = world->topology->hosts ? text("hosts: ['127.0.0.1:%d', '127.0.0.1:%d']", ports[0], ports[1])
                                                 : text("host: 127.0.0.1, port: %d", ports[0]);
    /* Readers use both servers, and either may be the replica. */
    s->mysql_settings = text("%s, " MYSQL_LOGIN ", replicas: ['%s', '%s']", address, world->databases[0]->address,
                             world->databases[1]->address);
    s->redis = world->caches.nodes[0];
    s->redis_settings = caches_settings(&world->caches);
    if (world->topology->cache == CACHE_SINGLE)
        world->redis_link = stack_proxy_redis(s);
    s->redis_settings = text("%s, index_memory: 1MB", s->redis_settings);
    s->second_delete = text("%dms", SECOND_DELETE_MS);
    s->sweep_interval = "500ms";
    s->more_settings = text("sweep_rate: 200000\n%s", world->topology->standby ? "ha_group: torture\n" : "");
    if (world->kafka)
        kafka_use_broker(s, world->kafka, "");
}

struct world *world_start(struct stack *s, const struct topology *topology, const char *mysql_kind)
{
    struct world *world = rig_keep(g_new0(struct world, 1));
    world->topology = topology;
    world->ended = g_ptr_array_new();
    world->clock_path = text("%s/clock", s->dir);
    file_write(world->clock_path, "");
    world_step_clock(world, 0);

    world->kafka = topology->kafka ? server_launch("kafka", NULL) : NULL;
    if (topology->group)
        start_group(world, s);
    else
        start_databases(world, mysql_kind);
    caches_start(&world->caches, topology->cache);
    configure(world, s);
    world->sidecars[world->sidecar_count++] = s;
    if (topology->standby)
        world->sidecars[world->sidecar_count++] = stack_twin(s);
    for (int i = 0; i < world->sidecar_count; i++) {
        struct stack *sidecar = world->sidecars[i];
        world->http_ports[i] = port_reserve();
        sidecar->more_settings = text("%shttp: 127.0.0.1:%d\n", sidecar->more_settings, world->http_ports[i]);
    }
    world_write_settings(world);

    if (world->kafka) {
        server_await(world->kafka);
        world_start_worker(world);
    }
    for (int i = 0; i < world->sidecar_count; i++) {
        world_start_sidecar(world, world->sidecars[i]);
        expect_log(world->sidecars[i], "\\bready\\b");
    }
    return world;
}

/* The role may pass to the other sidecar during a wait, so each wait is short. */
static bool active_has_settled(struct world *world)
{
    for (int i = 0; i < world->sidecar_count; i++) {
        struct stack *s = world->sidecars[i];
        if (matches(ask(s, "status --json").out, "\"role\": *\"active\"") && ask(s, "wait --timeout 10s").status == 0)
            return true;
    }
    return false;
}

void world_settle(struct world *world)
{
    caches_await_stable(&world->caches);
    world_catch_up(world);
    if (world->worker && !process_running(world->worker))
        rig_fail("the retry worker ended by itself, with status %d", world->worker->status);
    eventually_within(3 * DEADLINE_SECONDS, active_has_settled(world), "unstale does not settle: %s",
                      unstale(world->sidecars[0], "status --json").out);
}
