#include "invalidator/target/redis/reply.h"

bool reply_is_error(const redisReply *reply, const char *code)
{
    return reply && reply->type == REDIS_REPLY_ERROR && g_str_has_prefix(reply->str, code);
}

bool reply_is_page(const redisReply *reply)
{
    return reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == 2 && reply_bytes(reply->element[0]).size &&
           reply->element[1]->type == REDIS_REPLY_ARRAY;
}

struct bytes reply_bytes(const redisReply *reply)
{
    bool text = reply && (reply->type == REDIS_REPLY_STRING || reply->type == REDIS_REPLY_STATUS);
    return text ? bytes_of(reply->str, reply->len) : bytes_of("", 0);
}

char *reply_problem(const redisReply *reply)
{
    static const char *const cuts[] = {" the '", ", with args"};
    if (!reply_is_error(reply, ""))
        return g_strdup(reply ? "it gave an unexpected reply" : "it does not answer");
    char *problem = g_strndup(reply->str, 300);
    for (size_t i = g_str_has_suffix(problem, "command"); i < G_N_ELEMENTS(cuts); i++) {
        char *cut = strstr(problem, cuts[i]);
        if (cut)
            g_strlcpy(cut, i ? "" : " a key", strlen(cuts[i]) + 1);
    }
    return problem;
}

static bool has_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

enum outcome reply_outcome(const redisReply *reply)
{
    /* Codes first: the text behind them can hold any host name. Older servers wrap them when a script was refused. */
    static const char *const codes[] = {"MOVED ", "ASK ",       "TRYAGAIN", "CLUSTERDOWN", "LOADING",
                                        "BUSY",   "MASTERDOWN", "NOAUTH",   NULL};
    static const char *const denied[] = {"NOPERM",
                                         "unknown command",
                                         "unsupported command",
                                         "not supported",
                                         "is not allowed",
                                         "CROSSSLOT",
                                         "ACL failure",
                                         "executing the script can't",
                                         NULL};
    static const char *const passing[] = {"OOM ",          "READONLY", "MISCONF", "NOREPLICAS", "cluster is down",
                                          "non local key", NULL};
    static const char *const hopeless[] = {"WRONGTYPE",   "not an integer", "would overflow",
                                           "user_script", " script: ",      NULL};
    if (!reply_is_error(reply, ""))
        return reply ? OUTCOME_DONE : OUTCOME_RETRY;
    for (const char *const *code = codes; *code; code++)
        if (reply_is_error(reply, *code))
            return OUTCOME_RETRY;
    if (has_any(reply->str, denied))
        return OUTCOME_DENIED;
    /* What we do not know may pass, and to give up would lose work. */
    return !has_any(reply->str, passing) && has_any(reply->str, hopeless) ? OUTCOME_REJECTED : OUTCOME_RETRY;
}

char *info_field(const redisReply *info, const char *name)
{
    g_autofree char *start = g_strconcat("\n", name, ":", NULL);
    const char *found = strstr((const char *)reply_bytes(info).data, start),
               *value = found ? found + strlen(start) : "";
    return g_strndup(value, strcspn(value, "\r\n"));
}
