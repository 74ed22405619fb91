#include "invalidator/sidecar/survey.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/task.h"
#include "cdc/source/choose.h"
#include "cdc/source/vet.h"
#include "invalidator/rules/fit.h"

bool survey_server(struct server *server, const struct ruleset *rules, struct survey *survey, GError **error)
{
    *survey = (struct survey){.all_tables = tables_list(server, error)};
    g_autoptr(GPtrArray) ruled = survey->all_tables ? rules_tables(rules, survey->all_tables, server->fold_case) : NULL;
    g_auto(Replication) replication = {0};
    g_auto(ServerFaults) faults = {0};
    if (!ruled || !replication_read(server, &replication, error) ||
        !server_vet(server, &replication, ruled, &faults, error))
        return false;
    if (faults.texts->len) {
        survey->skips = faults.skips;
        g_ptr_array_add(faults.texts, NULL);
        g_autofree char *all = g_strjoinv("\n", (char **)faults.texts->pdata);
        return fail(error, ERROR_REFUSED, "%s", all);
    }
    /* In this order, DDL between the two is read from the log rather than missed. */
    return (survey->present = server_present(server, error)) &&
           (survey->catalog = catalog_load(server, survey->all_tables, ruleset_filter(rules), error));
}

void survey_clear(struct survey *survey)
{
    g_clear_pointer(&survey->present, position_unref);
    g_clear_pointer(&survey->catalog, catalog_unref);
    g_clear_pointer(&survey->all_tables, g_ptr_array_unref);
}

struct surveyor {
    struct ruleset *rules;
    struct position *read;
    enum survey_mode mode;
    survey_handler *handler;
    void *data;
    struct survey survey;
    GError *error;
    atomic_bool done;
};

static void surveyor_run(struct task *task, void *pointer)
{
    enum { TRIES_FOR_ANY_HOST = 12 };
    struct surveyor *s = pointer;
    struct cancel *cancel = task_cancel(task);
    for (unsigned failures = 0;; g_clear_error(&s->error)) {
        g_autoptr(Server) server = server_choose(&s->rules->settings->mysql,
                                                 failures < TRIES_FOR_ANY_HOST ? s->read : NULL, cancel, &s->error);
        if (server && survey_server(server, s->rules, &s->survey, &s->error))
            break;
        survey_clear(&s->survey);
        if (cancel_requested(cancel) || s->mode == SURVEY_ONCE ||
            (s->mode == SURVEY_UNTIL_REFUSED && error_is(s->error, ERROR_REFUSED)))
            break;
        log_error("%s; waiting for it", s->error->message);
        cancel_sleep(cancel, backoff_ms(failures++, 100, 1000));
    }
    s->done = true;
    task_wake(task);
}

/* The handler stops the task, which may free the surveyor. */
static void surveyor_woken(void *pointer)
{
    struct surveyor *s = pointer;
    if (!s->done)
        return;
    g_auto(Survey) survey = s->survey;
    g_autoptr(GError) error = g_steal_pointer(&s->error);
    s->survey = (struct survey){0};
    s->handler(s->data, &survey, error);
}

static void surveyor_free(void *pointer)
{
    struct surveyor *s = pointer;
    survey_clear(&s->survey);
    g_clear_error(&s->error);
    position_unref(s->read);
    ruleset_unref(s->rules);
    g_free(s);
}

struct task *survey_start(struct event_base *loop, const struct ruleset *rules, const struct position *read,
                          enum survey_mode mode, survey_handler *handler, void *data)
{
    static const struct task_calls calls = {"survey", surveyor_run, surveyor_woken, surveyor_free};
    struct surveyor *s = g_new(struct surveyor, 1);
    *s = (struct surveyor){ruleset_ref(rules), position_ref(read), mode, handler, .data = data};
    return task_start(loop, &calls, s);
}
