#include "invalidator/sidecar/election.h"

#include "base/replies.h"
#include "base/timer.h"

enum { RENEW_MS = 700, POLL_MS = 200 };
/* With no answer for this long, nobody can know who holds the lock, so a standby starts to work as well. */
enum { MAX_UNDECIDED_MS = 10000 };

enum role { ROLE_UNDECIDED, ROLE_STANDBY, ROLE_ACTIVE };

struct election {
    struct replies replies;
    struct clock clock;
    struct target *target;
    char *group, *token;
    const struct election_calls *calls;
    void *data;
    struct timer *timer;
    enum role role;
    enum lock_request request; /* the latest */
    int64_t answered_ms;
    bool resigning;
};

static void on_answer(void *pointer, enum outcome outcome, bool ours);

static void request_send(struct election *e, enum lock_request request)
{
    e->request = request;
    replies_await(&e->replies);
    e->target->calls->lock(e->target, request, e->group, e->token, on_answer, e);
}

static void role_take(struct election *e, enum role role)
{
    bool changed = e->role != role;
    e->role = role;
    timer_set(e->timer, role == ROLE_ACTIVE ? RENEW_MS : POLL_MS);
    if (changed)
        e->calls->decided(e->data, role == ROLE_ACTIVE);
}

static void on_answer(void *pointer, enum outcome outcome, bool ours)
{
    struct election *e = pointer;
    if (!replies_take(&e->replies))
        return;
    if (e->resigning) {
        if (e->request != LOCK_RELEASE)
            request_send(e, LOCK_RELEASE);
    } else if (outcome != OUTCOME_DONE) {
        if (e->role == ROLE_ACTIVE || outcome != OUTCOME_RETRY ||
            clock_now_ms(e->clock) - e->answered_ms > MAX_UNDECIDED_MS)
            role_take(e, ROLE_ACTIVE);
        else
            timer_set(e->timer, POLL_MS);
    } else {
        e->answered_ms = clock_now_ms(e->clock);
        if (!ours && e->request == LOCK_RENEW)
            request_send(e, LOCK_ACQUIRE);
        else
            role_take(e, ours ? ROLE_ACTIVE : ROLE_STANDBY);
    }
}

/* After a restart the lock may still be ours, so the first try is a renewal. */
static void on_timer(void *pointer)
{
    struct election *e = pointer;
    if (e->role == ROLE_ACTIVE && !e->calls->is_able(e->data))
        timer_set(e->timer, RENEW_MS);
    else
        request_send(e, e->role == ROLE_STANDBY ? LOCK_ACQUIRE : LOCK_RENEW);
}

static void election_free(void *pointer)
{
    struct election *e = pointer;
    g_free(e->group);
    g_free(e->token);
    g_free(e);
}

struct election *election_new(struct clock clock, struct target *target, const char *group, const char *token,
                              const struct election_calls *calls, void *data)
{
    struct election *e = g_new(struct election, 1);
    *e = (struct election){.replies = {.free = election_free, .owner = e},
                           .clock = clock,
                           .target = target,
                           .group = g_strdup(group),
                           .token = g_strdup(token),
                           .calls = calls,
                           .data = data,
                           .timer = timer_new(clock, on_timer, e),
                           .answered_ms = clock_now_ms(clock)};
    timer_set(e->timer, 0);
    return e;
}

void election_resign(struct election *e)
{
    e->resigning = true;
    timer_clear(e->timer);
    if (election_is_idle(e) && e->role == ROLE_ACTIVE)
        request_send(e, LOCK_RELEASE);
}

bool election_is_idle(const struct election *e)
{
    return e->replies.awaited == 0;
}

void election_close(struct election *e)
{
    timer_free(e->timer);
    replies_close(&e->replies);
}
