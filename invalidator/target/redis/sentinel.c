#include "invalidator/target/redis/sentinel.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"

/* An epoch that no Sentinel has repeated for a while belongs to a set of them that is gone. */
enum { POLL_MS = 250, EPOCH_MEMORY_MS = 30000 };

struct sentinel {
    struct sentinels *all;
    const struct address *address;
    struct link *link;
    bool asking;
    uint64_t epoch;
    char *problem;
};

struct sentinels {
    struct link_options options;
    const struct sentinel_settings *settings;
    void (*found)(void *data, const struct address *primary);
    void *data;
    struct sentinel *list;
    struct timer *timer;
    uint64_t epoch;
    int64_t epoch_ms;
};

static void problem_set(struct sentinel *s, const char *reason)
{
    g_autofree char *problem = reason ? g_strdup_printf("the Sentinel at %s: %s", s->address->label, reason) : NULL;
    if (problem && g_strcmp0(problem, s->problem) != 0)
        log_warning("%s", problem);
    g_free(s->problem);
    s->problem = g_steal_pointer(&problem);
}

static void on_details(void *pointer, const redisReply *reply)
{
    struct sentinel *s = pointer;
    s->epoch = 0;
    for (size_t i = 0; reply && reply->type == REDIS_REPLY_ARRAY && i + 1 < reply->elements; i += 2)
        if (bytes_equal(reply_bytes(reply->element[i]), bytes_of_string("config-epoch")))
            s->epoch = g_ascii_strtoull((const char *)reply_bytes(reply->element[i + 1]).data, NULL, 10);
}

static void on_address(void *pointer, const redisReply *reply)
{
    struct sentinel *s = pointer;
    struct sentinels *all = s->all;
    s->asking = false;
    if (!reply)
        return;
    guint64 port = 0;
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2 ||
        !g_ascii_string_to_unsigned((const char *)reply_bytes(reply->element[1]).data, 10, 1, 65535, &port, NULL)) {
        problem_set(s,
                    reply_is_error(reply, "") ? reply->str : "it has no primary of that name; check sentinel.master");
        return;
    }
    problem_set(s, NULL);
    link_mark_healthy(s->link);
    if (s->epoch < all->epoch && clock_ms() - all->epoch_ms < EPOCH_MEMORY_MS)
        return;
    all->epoch = s->epoch;
    all->epoch_ms = clock_ms();
    struct address *primary = address_new((const char *)reply_bytes(reply->element[0]).data, (int)port);
    all->found(all->data, primary);
    address_free(primary);
}

static void sentinel_ask(void *pointer)
{
    struct sentinel *s = pointer;
    if (!link_is_open(s->link) || (s->asking && link_silence_ms(s->link)))
        return;
    s->asking = true;
    link_ask(s->link, on_details, s, "SENTINEL", ARGS(TEXT("MASTER"), TEXT(s->all->settings->master)));
    link_ask(s->link, on_address, s, "SENTINEL", ARGS(TEXT("GET-MASTER-ADDR-BY-NAME"), TEXT(s->all->settings->master)));
}

static void on_closed(void *pointer, const char *reason)
{
    problem_set(pointer, reason);
}

static void on_timer(void *pointer)
{
    struct sentinels *all = pointer;
    for (guint i = 0; i < all->settings->nodes->len; i++)
        sentinel_ask(&all->list[i]);
    timer_set(all->timer, POLL_MS);
}

struct sentinels *sentinels_new(const struct link_options *options, const struct sentinel_settings *settings,
                                void (*found)(void *data, const struct address *primary), void *data)
{
    static const struct link_calls calls = {sentinel_ask, on_closed, NULL};
    struct sentinels *all = g_new(struct sentinels, 1);
    *all = (struct sentinels){.options = *options,
                              .settings = settings,
                              .found = found,
                              .data = data,
                              .list = g_new0(struct sentinel, settings->nodes->len),
                              .timer = timer_new(loop_clock(options->loop), on_timer, all)};
    all->options.login = &settings->login;
    all->options.db = 0;
    for (guint i = 0; i < settings->nodes->len; i++) {
        all->list[i] = (struct sentinel){.all = all, .address = settings->nodes->pdata[i]};
        all->list[i].link = link_new(&all->options, all->list[i].address, &calls, &all->list[i]);
    }
    timer_set(all->timer, POLL_MS);
    return all;
}

void sentinels_free(struct sentinels *all)
{
    for (guint i = 0; i < all->settings->nodes->len; i++) {
        link_free(all->list[i].link);
        g_free(all->list[i].problem);
    }
    timer_free(all->timer);
    g_free(all->list);
    g_free(all);
}

const char *sentinels_problem(const struct sentinels *all)
{
    for (guint i = 0; i < all->settings->nodes->len; i++)
        if (!all->list[i].problem)
            return NULL;
    return all->list[0].problem;
}
