#include "invalidator/target/redis/lock.h"

#include "base/clock.h"
#include "base/log.h"

#define IF_OURS "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call"

struct lock_call {
    struct redis_target *target;
    enum lock_request request;
    char *key, *heartbeat_key, *token;
    lock_handler *done;
    void *data;
};

static void call_end(struct lock_call *call, enum outcome outcome, bool ours)
{
    call->done(call->data, outcome, ours);
    g_free(call->key);
    g_free(call->heartbeat_key);
    g_free(call->token);
    g_free(call);
}

/* The lock works without its heartbeat, so a failure here changes nothing. */
static void on_heartbeat_written(void *call, enum outcome outcome G_GNUC_UNUSED, const redisReply *reply G_GNUC_UNUSED)
{
    call_end(call, OUTCOME_DONE, true);
}

static void on_answer(void *pointer, enum outcome outcome, const redisReply *reply)
{
    struct lock_call *call = pointer;
    if (reply && outcome != OUTCOME_DONE) {
        g_autofree char *problem = reply_problem(reply);
        log_warning("Redis refuses the lock of the ha_group (%s), so every instance will work", problem);
    }
    g_autofree char *heartbeat = g_strdup_printf("%s %ld", call->token, g_get_monotonic_time());
    struct bytes key = TEXT(call->heartbeat_key);
    if (!reply || outcome != OUTCOME_DONE || (reply->type != REDIS_REPLY_STATUS && reply->integer != 1))
        call_end(call, outcome, false);
    else if (call->request == LOCK_RELEASE)
        router_ask(call->target, "UNLINK", ARGS(key), key, on_heartbeat_written, call);
    else
        router_ask(call->target, "SET", ARGS(key, TEXT(heartbeat)), key, on_heartbeat_written, call);
}

static void on_heartbeat_read(void *pointer, enum outcome outcome G_GNUC_UNUSED, const redisReply *reply)
{
    struct lock_call *call = pointer;
    struct redis_target *target = call->target;
    const char *heartbeat = (const char *)reply_bytes(reply).data;
    if (g_strcmp0(heartbeat, target->heartbeat) != 0) {
        g_free(target->heartbeat);
        target->heartbeat = g_strdup(heartbeat);
        target->heartbeat_ms = clock_ms();
    }
    g_autofree char *lease = g_strdup_printf("%d", LOCK_LEASE_MS);
    if (heartbeat[0] && !g_str_has_prefix(heartbeat, call->token) && clock_ms() - target->heartbeat_ms < LOCK_LEASE_MS)
        call_end(call, OUTCOME_DONE, false);
    else
        router_ask(target, "SET", ARGS(TEXT(call->key), TEXT(call->token), TEXT("NX"), TEXT("PX"), TEXT(lease)),
                   TEXT(call->key), on_answer, call);
}

void redis_lock(struct target *base, enum lock_request request, const char *name, const char *token, lock_handler *done,
                void *data)
{
    struct redis_target *target = (struct redis_target *)base;
    struct lock_call *call = g_new(struct lock_call, 1);
    *call = (struct lock_call){target,
                               request,
                               g_strconcat(LOCK_PREFIX, name, NULL),
                               g_strconcat(HEARTBEAT_PREFIX, name, NULL),
                               g_strdup(token),
                               done,
                               data};
    g_autofree char *lease = g_strdup_printf("%d", LOCK_LEASE_MS);
    const char *script =
        request == LOCK_RENEW ? IF_OURS "('PEXPIRE', KEYS[1], ARGV[2])" : IF_OURS "('UNLINK', KEYS[1])";
    if (request == LOCK_ACQUIRE)
        router_ask(target, "GET", ARGS(TEXT(call->heartbeat_key)), TEXT(call->heartbeat_key), on_heartbeat_read, call);
    else
        router_ask(target, "EVAL", ARGS(TEXT(script), TEXT("1"), TEXT(call->key), TEXT(token), TEXT(lease)),
                   TEXT(call->key), on_answer, call);
}
