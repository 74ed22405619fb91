#include "cli/rehearsal.h"

#include "base/log.h"
#include "base/task.h"
#include "cli/command.h"
#include "cli/service.h"
#include "invalidator/engine/feed.h"
#include "invalidator/rules/fit.h"
#include "invalidator/sidecar/survey.h"

struct rehearsal {
    struct event_base *loop;
    const struct ruleset *rules;
    struct task *survey;
    struct feed *feed;
    GError *error;
};

static bool rehearsal_has_room(void *rehearsal G_GNUC_UNUSED)
{
    return true;
}

static void rehearsal_end(void *pointer, const GError *error)
{
    struct rehearsal *r = pointer;
    r->error = error ? g_error_copy(error) : NULL;
    event_base_loopbreak(r->loop);
}

static void rehearsal_print(void *rehearsal, struct batch *batch)
{
    for (guint i = 0; i < batch->piles->len; i++)
        ops_print(NULL, text_from(((struct pile *)batch->piles->pdata[i])->ops, 0));
    if (fflush(stdout) != 0)
        rehearsal_end(rehearsal, NULL);
}

static void rehearsal_connected(void *rehearsal G_GNUC_UNUSED, const char *label)
{
    log_info("ready: printing the keys of each change on %s, and removing none", label);
}

static void rehearsal_begin(void *pointer, struct survey *survey, const GError *error)
{
    static const struct feed_calls calls = {rehearsal_has_room, rehearsal_print, rehearsal_connected, rehearsal_end};
    struct rehearsal *r = pointer;
    g_autoptr(GError) misfit = NULL;
    g_clear_pointer(&r->survey, task_stop);
    if (error || !rules_accept(r->rules, survey->catalog, NULL, survey->all_tables, &misfit))
        rehearsal_end(r, error ? error : misfit);
    else
        r->feed = feed_start(r->loop,
                             &(struct feed_order){r->rules, survey->catalog, survey->present, .only_target = -1,
                                                  .rate = OFF, .patient = true},
                             &calls, r);
}

bool rehearsal_run(struct event_base *loop, const struct ruleset *rules, GError **error)
{
    struct rehearsal r = {loop, .rules = rules};
    r.survey = survey_start(loop, rules, NULL, SURVEY_UNTIL_REFUSED, rehearsal_begin, &r);
    service_run(&(struct service){.loop = loop});
    task_stop(r.survey);
    g_clear_pointer(&r.feed, feed_stop);
    if (r.error)
        g_propagate_error(error, r.error);
    return !r.error;
}
