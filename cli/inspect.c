#include "cli/inspect.h"

#include "cdc/source/choose.h"
#include "invalidator/rules/fit.h"
#include "invalidator/sidecar/state.h"

bool inspect_mysql(const struct ruleset *rules, struct server **server, struct survey *survey, GError **error)
{
    g_autoptr(Server) opened = server_choose(&rules->settings->mysql, NULL, NULL, error);
    g_autoptr(Catalog) saved = opened ? state_read_catalog(rules->settings->state_dir) : NULL;
    if (!opened || !survey_server(opened, rules, survey, error) ||
        !rules_accept(rules, survey->catalog, saved, survey->all_tables, error))
        return false;
    if (saved)
        catalog_succeed(survey->catalog, saved);
    if (server)
        *server = g_steal_pointer(&opened);
    return true;
}

struct question {
    struct request request;
    struct answer answer;
    bool answered;
};

static void on_answer(struct request *request, enum outcome outcome, const redisReply *reply)
{
    struct question *question = (struct question *)request;
    question->answer =
        (struct answer){outcome, reply ? reply->integer : 0, outcome == OUTCOME_DONE ? NULL : reply_problem(reply)};
    question->answered = true;
}

struct answer inspect_ask(struct target *target, const char *verb, struct bytes key, const struct bytes *words)
{
    g_autoptr(GString) args = g_string_new(NULL);
    uint32_t count = 0;
    for (; words[count].data; count++)
        bulk_add(args, words[count]);
    struct question question = {.request = {verb, count, text_from(args, 0), key, .done = on_answer}};
    target_send(target, &question.request);
    while (!question.answered)
        event_base_loop(target->loop, EVLOOP_ONCE);
    return question.answer;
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

static void on_scanned(void *pointer, const struct sieve *sieve, enum outcome outcome, const char *problem)
{
    struct scanning *scanning = pointer;
    scanning->ended = true;
    if (scanning->inspection->patterns)
        scanning->inspection->patterns(scanning->inspection->data, sieve);
    if (problem)
        fail(&scanning->error, outcome == OUTCOME_RETRY ? ERROR_DOWN : ERROR_REFUSED, "%s", problem);
}

bool inspect_scan(struct target *target, struct bytes sweeps, struct inspection *inspection, GError **error)
{
    struct scanning scanning = {.inspection = inspection};
    scan_start(&(struct scan_order){
        .target = target,
        .sweeps = sweeps,
        .counts = &inspection->counts,
        .list = inspection->list ? on_page : NULL,
        .done = on_scanned,
        .data = &scanning,
        .deadline_us = inspection->limit_ms ? g_get_monotonic_time() + inspection->limit_ms * 1000 : 0});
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
    size_t start = op_open(sweeps, OP_SWEEP);
    op_add(sweeps, start, glob);
    op_add(sweeps, start, text_from(shape.regex, 0));
    op_add(sweeps, start, bytes_of_string(op_name(OP_DELETE)));
    op_add(sweeps, start, glob);
}
