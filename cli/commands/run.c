#include "base/log.h"
#include "cli/audit/background.h"
#include "cli/command.h"
#include "cli/dry_run.h"
#include "cli/status/control.h"
#include "cli/status/http.h"
#include "cli/status/report.h"
#include "invalidator/sidecar/state.h"
#include "invalidator/source/lookups/judge.h"
#include "invalidator/source/mysql_source.h"
#include "invalidator/target/redis/redis.h"

struct running {
    struct event_base *loop;
    struct sidecar *sidecar;
    struct producer *producer;
    GError *error; /* why the sidecar has broken the loop */
};

static void on_reload(void *pointer)
{
    struct running *running = pointer;
    g_autoptr(GError) error = NULL;
    g_autoptr(Ruleset) rules = ruleset_load(running->sidecar->rules->settings->path, SETTINGS_ALL, &error);
    if (!rules) {
        log_error("the old rules stay: %s", error->message);
        return;
    }
    samples_unref(rules->samples);
    rules->samples = samples_ref(running->sidecar->rules->samples);
    sidecar_reload(running->sidecar, rules);
}

static void on_reloaded(void *running G_GNUC_UNUSED, const struct settings *settings)
{
    log_configure(settings->log_level, settings->log_json);
}

static void on_failed(void *pointer, const GError *error)
{
    struct running *running = pointer;
    if (!running->error)
        running->error = g_error_copy(error);
    event_base_loopbreak(running->loop);
}

static void on_run_loop(void *running)
{
    event_base_loop(((struct running *)running)->loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    g_usleep(200);
}

static json_t *on_report(void *pointer)
{
    struct running *running = pointer;
    return sidecar_report(running->sidecar, running->producer);
}

static void sidecar_serve(struct running *running, const struct environment *world, const struct ruleset *rules)
{
    static const struct sidecar_calls calls = {on_failed, on_reloaded, on_run_loop};
    struct service service = {running->loop, on_reload, on_report, running};
    struct http *http = NULL;
    struct key_judge *judge = judge_new(running->loop, rules);
    targets_set_judge(world->targets, judge);
    running->sidecar = sidecar_new(world, rules, &calls, running);
    struct control *control = running->error ? NULL : control_start(&service, running->sidecar, &running->error);
    struct background_audit *audit = background_audit_start(running->loop, running->sidecar);
    if (control && http_start(&service, rules->settings->http, &http, &running->error))
        service_run(&service);
    background_audit_stop(audit);
    g_clear_pointer(&http, http_stop);
    g_clear_pointer(&control, control_stop);
    sidecar_stop(running->sidecar);
    sidecar_free(running->sidecar);
    judge_free(judge);
}

static bool sidecar_run(struct event_base *loop, const struct ruleset *rules, GError **error)
{
    const struct settings *settings = rules->settings;
    struct running running = {.loop = loop};
    if (settings->kafka.brokers->len && !(running.producer = producer_new(loop, &settings->kafka, error)))
        return false;
    g_autoptr(MysqlSource) source = mysql_source_new(loop, settings);
    struct environment world = {loop_clock(loop), source, .sample = judge_sample,
                                .retry_sink =
                                    running.producer ? producer_sink(running.producer) : (struct retry_sink){0}};
    if ((world.targets = redis_targets_new(loop, rules, &running.error)) &&
        (world.store = state_open(settings->state_dir, &running.error)))
        sidecar_serve(&running, &world, rules);
    g_clear_pointer(&world.targets, g_ptr_array_unref);
    g_clear_pointer(&world.store, state_close);
    g_clear_pointer(&running.producer, producer_free);
    if (running.error)
        g_propagate_error(error, running.error);
    return !running.error;
}

static bool run(struct invocation *call, GError **error)
{
    gboolean dry_run = FALSE;
    const GOptionEntry options[] = {
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run, "Print the keys; touch neither Redis nor the checkpoint", NULL},
        {0}};
    g_autoptr(Ruleset) rules = command_parse(call, options, error) ? command_load(call, SETTINGS_ALL, error) : NULL;
    return rules && (dry_run ? dry_run_follow : sidecar_run)(call->loop, rules, error);
}

const struct command RUN_COMMAND = {"run", NULL, "Follow the binlog, and remove the keys of each changed row.",
                                    "unstale run -c unstale.yaml", run};
