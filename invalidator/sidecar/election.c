#include "invalidator/sidecar/election.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "invalidator/op.h"

#define LEASE_MS "3000"
#define IF_OURS "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call"

/* With no answer for this long, nobody can know who holds the lock, so a standby starts to work as well. */
enum { RENEW_MS = 700, POLL_MS = 200, MAX_UNDECIDED_MS = 10000 };

enum role { ROLE_UNDECIDED, ROLE_STANDBY, ROLE_ACTIVE };
enum move { MOVE_NONE, MOVE_RENEW, MOVE_ACQUIRE, MOVE_RELEASE };

struct election {
    struct request request;
    struct target *target;
    char *key, *token;
    const struct election_calls *calls;
    void *data;
    struct timer *timer;
    GString *args;
    enum role role;
    enum move move;
    int64_t answered_ms;
    bool resigning;
};

static void on_reply(struct request *request, enum outcome outcome, const redisReply *reply);

static void move_send(struct election *e, enum move move)
{
    const char *script =
        move == MOVE_RENEW ? IF_OURS "('PEXPIRE', KEYS[1], " LEASE_MS ")" : IF_OURS "('UNLINK', KEYS[1])";
    const char *eval[] = {script, "1", e->key, e->token, NULL}, *set[] = {e->key, e->token, "NX", "PX", LEASE_MS, NULL};
    struct bytes key = bytes_of_string(e->key);
    uint32_t count = 0;
    e->args->len = 0;
    for (const char **word = move == MOVE_ACQUIRE ? set : eval; *word; word++, count++)
        bulk_add(e->args, bytes_of_string(*word));
    e->move = move;
    e->request = (struct request){.verb = move == MOVE_ACQUIRE ? "SET" : "EVAL",
                                  .count = count,
                                  .args = text_from(e->args, 0),
                                  .key = key,
                                  .done = on_reply};
    target_send(e->target, &e->request);
}

static void role_take(struct election *e, enum role role)
{
    bool changed = e->role != role;
    e->role = role;
    timer_set(e->timer, role == ROLE_ACTIVE ? RENEW_MS : POLL_MS);
    if (changed)
        e->calls->decided(e->data, role == ROLE_ACTIVE);
}

static void on_reply(struct request *request, enum outcome outcome, const redisReply *reply)
{
    struct election *e = (struct election *)request;
    enum move move = e->move;
    e->move = MOVE_NONE;
    if (e->resigning) {
        if (move != MOVE_RELEASE && !e->target->closing)
            move_send(e, MOVE_RELEASE);
    } else if (outcome != OUTCOME_DONE) {
        g_autofree char *problem = reply_problem(reply);
        if (reply)
            log_warning("Redis refuses the lock of the ha_group (%s), so every instance will work", problem);
        if (e->role == ROLE_ACTIVE || outcome != OUTCOME_RETRY || clock_ms() - e->answered_ms > MAX_UNDECIDED_MS)
            role_take(e, ROLE_ACTIVE);
        else
            timer_set(e->timer, POLL_MS);
    } else {
        e->answered_ms = clock_ms();
        bool ours = move == MOVE_RENEW ? reply->integer == 1 : reply->type != REDIS_REPLY_NIL;
        if (!ours && move == MOVE_RENEW)
            move_send(e, MOVE_ACQUIRE);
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
        move_send(e, e->role == ROLE_STANDBY ? MOVE_ACQUIRE : MOVE_RENEW);
}

struct election *election_new(struct target *target, const char *group, const char *token,
                              const struct election_calls *calls, void *data)
{
    struct election *e = g_new(struct election, 1);
    *e = (struct election){.target = target,
                           .key = g_strconcat(LOCK_PREFIX, group, NULL),
                           .token = g_strdup(token),
                           .calls = calls,
                           .data = data,
                           .timer = timer_new(target->loop, on_timer, e),
                           .args = g_string_new(NULL),
                           .answered_ms = clock_ms()};
    timer_set(e->timer, 0);
    return e;
}

void election_resign(struct election *e)
{
    e->resigning = true;
    timer_clear(e->timer);
    if (e->move == MOVE_NONE && e->role == ROLE_ACTIVE)
        move_send(e, MOVE_RELEASE);
}

bool election_is_idle(const struct election *e)
{
    return e->move == MOVE_NONE;
}

void election_free(struct election *e)
{
    timer_free(e->timer);
    text_free(e->args);
    g_free(e->key);
    g_free(e->token);
    g_free(e);
}
