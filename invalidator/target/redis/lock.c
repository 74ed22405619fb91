#include "invalidator/target/redis/lock.h"

#include "base/log.h"

#define IF_OURS "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call"

struct lock_call {
    lock_handler *done;
    void *data;
};

static void on_answer(void *pointer, enum outcome outcome, const redisReply *reply)
{
    g_autofree struct lock_call *call = pointer;
    if (reply && outcome != OUTCOME_DONE) {
        g_autofree char *problem = reply_problem(reply);
        log_warning("Redis refuses the lock of the ha_group (%s), so every instance will work", problem);
    }
    call->done(call->data, outcome,
               outcome == OUTCOME_DONE && (reply->type == REDIS_REPLY_STATUS || reply->integer == 1));
}

void redis_lock(struct target *base, enum lock_request request, const char *name, const char *token, lock_handler *done,
                void *data)
{
    struct redis_target *target = (struct redis_target *)base;
    struct lock_call *call = g_memdup2(&(struct lock_call){done, data}, sizeof *call);
    g_autofree char *key = g_strconcat(LOCK_PREFIX, name, NULL), *lease = g_strdup_printf("%d", LOCK_LEASE_MS);
    const char *script =
        request == LOCK_RENEW ? IF_OURS "('PEXPIRE', KEYS[1], ARGV[2])" : IF_OURS "('UNLINK', KEYS[1])";
    if (request == LOCK_ACQUIRE)
        router_ask(target, "SET", ARGS(TEXT(key), TEXT(token), TEXT("NX"), TEXT("PX"), TEXT(lease)), TEXT(key),
                   on_answer, call);
    else
        router_ask(target, "EVAL", ARGS(TEXT(script), TEXT("1"), TEXT(key), TEXT(token), TEXT(lease)), TEXT(key),
                   on_answer, call);
}
