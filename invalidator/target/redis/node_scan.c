#include "invalidator/target/redis/node_scan.h"

#include "invalidator/target/redis/job.h"

void scan_work_fail(struct scan_work *work, enum outcome outcome, const char *problem)
{
    if (!work->problem) {
        work->outcome = outcome == OUTCOME_DONE ? OUTCOME_RETRY : outcome;
        work->problem = g_strdup(problem);
    }
}

enum outcome scan_work_note(struct scan_work *work, const struct ops_result *result)
{
    enum outcome outcome = ops_result_owed(result);
    if (outcome != OUTCOME_DONE)
        scan_work_fail(work, outcome, result->reasons[outcome]);
    if (result->ops[OUTCOME_REJECTED])
        work->options.counts->rejected++;
    return outcome;
}

void scan_work_release(struct scan_work *work)
{
    if (--work->busy == 0)
        timer_set(work->timer, 0);
}

struct redis_node *node_scan_node(struct node_scan *part)
{
    struct redis_node *node = topology_find(part->work->target->topology, part->label);
    if (redis_node_is_up(node) && node->primary && node->connection == part->connection)
        return node;
    scan_work_fail(part->work, OUTCOME_RETRY, "a node is down");
    return NULL;
}

/* The ops of one page. With tags they are done a while after their keys are removed, and the scan goes on meanwhile. */
struct page {
    struct node_scan *part;
    struct scan_cursor end;
    bool passed, answered;
    bool whole; /* it leaves nothing to be done */
};

static void node_scan_stop(struct node_scan *part)
{
    pager_leave(&part->reader);
    scan_work_release(part->work);
}

static void page_ask(void *pointer)
{
    struct node_scan *part = pointer;
    struct redis_node *node = node_scan_node(part);
    bool late = part->work->options.deadline_us && g_get_monotonic_time() > part->work->options.deadline_us;
    if (late)
        scan_work_fail(part->work, OUTCOME_RETRY, "it was not given the time to finish");
    if (!node || late)
        node_scan_stop(part);
    else
        pager_ask(node->pager, &part->reader);
}

static void page_pass(struct page *page, bool go_on)
{
    struct node_scan *part = page->part;
    const struct sweep_matcher *matcher = part->work->matcher;
    struct redis_target *target = part->work->target;
    const struct rate_limit *limit = part->reader.rate > 0 ? &target->sweep_limit : &target->small_sweep_limit;
    page->passed = true;
    if (!go_on || part->reader.cursor.ended || matcher->deferred == matcher->patterns->len)
        node_scan_stop(part);
    else
        timer_set(part->timer, part->ops->len ? rate_limit_wait_us(limit, g_get_monotonic_time()) / 1000 : 0);
}

static void on_page_removed(void *page)
{
    if (!((struct page *)page)->part->work->replies.closed)
        page_pass(page, true);
}

static void on_page_done(void *pointer, const struct ops_result *result)
{
    struct page *page = pointer;
    struct node_scan *part = page->part;
    if (!replies_take(&part->work->replies))
        return;
    enum outcome outcome = scan_work_note(part->work, result);
    if (!page->passed)
        page_pass(page, outcome != OUTCOME_RETRY);
    page->answered = true;
    page->whole &= outcome == OUTCOME_DONE;
    while ((page = g_queue_peek_head(&part->pages)) && page->answered) {
        part->held |= !page->whole;
        part->done = part->held ? part->done : page->end;
        g_free(g_queue_pop_head(&part->pages));
    }
    scan_work_release(part->work);
}

/* Small sweeps wait only for each other. What they remove counts against the paced ones too. */
static void removals_charge(const struct node_scan *part)
{
    struct redis_target *target = part->work->target;
    int64_t now_us = g_get_monotonic_time(), rate = target->base.rules->settings->sweep_rate;
    rate_limit_spend(&target->sweep_limit, now_us, part->reader.taken, rate);
    if (part->reader.rate <= 0)
        rate_limit_spend(&target->small_sweep_limit, now_us, part->reader.taken, rate);
}

static void refusal_note(struct node_scan *part, const redisReply *reply)
{
    g_autofree char *problem = reply_problem(reply);
    g_autofree char *advised = g_strconcat(problem, "; list the servers behind the proxy under `backends`", NULL);
    scan_work_fail(part->work, reply_outcome(reply),
                   reply_outcome(reply) == OUTCOME_DENIED && !reply_is_error(reply, "NOPERM") ? advised : problem);
    node_scan_stop(part);
}

static void page_run(struct page *page)
{
    struct node_scan *part = page->part;
    struct scan_work *work = part->work;
    struct redis_target *target = work->target;
    work->options.counts->removed += part->reader.taken;
    if (work->options.list) {
        work->options.list(work->options.data, text_from(part->ops, 0));
        part->ops->len = 0;
    }
    if (part->ops->len)
        removals_charge(part);
    replies_await(&work->replies);
    job_start(target, &(struct run_options){&(struct op_span){text_from(part->ops, 0), NULL}, 1,
                                            target->base.rules->settings->second_delete_ms, on_page_removed,
                                            on_page_done, page});
}

static void on_verdicts(void *pointer, const GArray *questions)
{
    struct page *page = pointer;
    struct node_scan *part = page->part;
    if (!replies_take(&part->work->replies))
        return;
    part->reader.taken += sweep_matcher_conclude(part->work->matcher, questions, part->ops);
    page_run(page);
}

static void on_page(struct page_reader *reader, const redisReply *reply)
{
    struct node_scan *part = (struct node_scan *)reader;
    struct scan_work *work = part->work;
    struct redis_target *target = work->target;
    if (!reply_is_page(reply)) {
        refusal_note(part, reply);
        return;
    }
    const redisReply *keys = reply->element[1];
    size_t open = SIZE_MAX;
    struct key_judge *judge = target->base.judge;
    g_autoptr(GArray) questions = work->matcher->questions = judge ? key_questions_new() : NULL;
    part->ops->len = reader->taken = 0;
    for (size_t i = 0; i < keys->elements; i++)
        reader->taken += sweep_matcher_apply(work->matcher, target_keyspace(&target->base),
                                             reply_bytes(keys->element[i]), part->ops, &open);
    work->options.counts->scanned += keys->elements;
    work->matcher->questions = NULL;
    if (work->matcher->error)
        scan_work_fail(work, OUTCOME_DENIED, work->matcher->error->message);
    struct page *page = g_new(struct page, 1);
    *page = (struct page){part, reader->cursor, .whole = !work->matcher->error && !work->matcher->deferred};
    g_queue_push_tail(&part->pages, page);
    work->busy++;
    if (!questions || !questions->len) {
        page_run(page);
        return;
    }
    replies_await(&work->replies);
    judge->ask(judge, g_steal_pointer(&questions), on_verdicts, page);
}

void node_scan_run(struct node_scan *part, bool paced)
{
    if (part->done.ended)
        return;
    part->held = part->work->problem; /* the keys of a page that failed may be of a finished pattern */
    part->reader =
        (struct page_reader){part->done, text_from(part->work->match, 0),
                             paced ? part->work->target->base.rules->settings->sweep_rate : 0, .page = on_page};
    part->work->busy++;
    page_ask(part);
}

void node_scan_cancel(struct node_scan *part)
{
    pager_leave(&part->reader);
    timer_clear(part->timer);
}

struct node_scan *node_scan_new(struct scan_work *work, const struct redis_node *node)
{
    struct node_scan *part = g_new(struct node_scan, 1);
    *part = (struct node_scan){.work = work,
                               .label = g_strdup(node->address->label),
                               .connection = node->connection,
                               .facts = {g_string_new(NULL), g_string_new(NULL)},
                               .ops = g_string_new(NULL),
                               .timer = timer_new(loop_clock(work->target->loop), page_ask, part)};
    return part;
}

void node_scan_free(void *pointer)
{
    struct node_scan *part = pointer;
    g_queue_clear_full(&part->pages, g_free);
    timer_free(part->timer);
    text_free(part->ops);
    text_free(part->facts[0]);
    text_free(part->facts[1]);
    g_free(part->label);
    g_free(part);
}
