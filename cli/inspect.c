#include "cli/inspect.h"

#include "cdc/source/choose.h"
#include "invalidator/rules/schema_check.h"
#include "invalidator/sidecar/state.h"

bool inspect_mysql(const struct ruleset *rules, struct server **server, struct preflight *preflight, GError **error)
{
    g_autoptr(Server) opened = server_choose(&rules->settings->mysql, ruleset_filter(rules), NULL, NULL, NULL, error);
    g_autoptr(Catalog) saved = opened ? state_read_catalog(rules->settings->state_dir) : NULL;
    if (!opened || !preflight_run(opened, rules, preflight, error) ||
        !rules_adopt_schema(rules, preflight->catalog,
                            &(struct schema_adoption){saved, SAVED_IS_HISTORY, .all_tables = preflight->all_tables},
                            error))
        return false;
    if (server)
        *server = g_steal_pointer(&opened);
    return true;
}

struct question {
    struct answer answer;
    bool answered;
};

static void on_answer(void *question, enum outcome outcome, const redisReply *reply)
{
    *(struct question *)question = (struct question){
        {outcome, reply ? reply->integer : 0, outcome == OUTCOME_DONE ? NULL : reply_problem(reply)}, true};
}

struct answer inspect_ask(struct redis_target *target, const char *verb, const struct bytes *args)
{
    struct question question = {0};
    router_ask(target, verb, args, args[0], on_answer, &question);
    while (!question.answered)
        event_base_loop(target->loop, EVLOOP_ONCE);
    return question.answer;
}

static void on_unlinked(void *question, const redisReply *reply)
{
    *(struct question *)question = (struct question){{.number = reply ? reply->integer : 0}, true};
}

long long inspect_unlink_on(struct redis_target *target, const struct redis_node *node, struct bytes key)
{
    struct question question = {.answered = !redis_node_is_up(node)};
    if (!question.answered)
        link_ask(node->link, on_unlinked, &question, "UNLINK", ARGS(key));
    while (!question.answered)
        event_base_loop(target->loop, EVLOOP_ONCE);
    return question.answer.number;
}

struct scanning {
    struct inspection *inspection;
    GError *error;
    bool ended;
};

static void on_page(void *scanning, struct bytes ops)
{
    const struct inspection *inspection = ((struct scanning *)scanning)->inspection;
    inspection->list(inspection->data, ops);
}

static void on_scanned(void *pointer, const struct scan_result *result)
{
    struct scanning *scanning = pointer;
    scanning->ended = true;
    if (scanning->inspection->patterns)
        scanning->inspection->patterns(scanning->inspection->data, result->matcher);
    if (result->problem)
        fail(&scanning->error, result->outcome == OUTCOME_RETRY ? ERROR_DOWN : ERROR_REFUSED, "%s", result->problem);
}

bool inspect_scan(struct redis_target *target, struct bytes sweeps, struct inspection *inspection, GError **error)
{
    struct scanning scanning = {.inspection = inspection};
    target->base.calls->scan(
        &target->base,
        &(struct scan_options){.sweeps = sweeps,
                               .counts = &inspection->counts,
                               .list = inspection->list ? on_page : NULL,
                               .done = on_scanned,
                               .data = &scanning,
                               .deadline_us =
                                   inspection->limit_ms ? g_get_monotonic_time() + inspection->limit_ms * 1000 : 0});
    while (!scanning.ended)
        event_base_loop(target->loop, EVLOOP_ONCE);
    if (scanning.error)
        g_propagate_error(error, scanning.error);
    return !scanning.error;
}

void sweep_of_glob(GString *sweeps, struct bytes glob)
{
    g_auto(Shape) shape = shape_new();
    shape_add_glob(&shape, glob);
    sweep_open(sweeps, &(struct sweep){OP_SWEEP, glob, text_from(shape.regex, 0), glob, {.kind = OP_DELETE}});
}
