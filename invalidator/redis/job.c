#include "invalidator/redis/call.h"

#include "base/log.h"

enum { WALK_BYTES = 600 };

struct job {
    struct target *target;
    void (*done)(void *data, const struct job_result *result);
    void *data;
    unsigned holds;
    size_t bytes;
    GArray *publishes; /* struct op, held back until the rest is done */
    struct job_result result;
    size_t open_deletes[OUTCOME_REJECTED + 1];
};

/* One command. */
struct call {
    struct request request;
    struct job *job;
    struct op op;
    atomic_uint_fast64_t *hits;
    GString *args; /* where they are not the op's own */
};

struct job *job_new(struct target *target, void (*done)(void *data, const struct job_result *result), void *data)
{
    struct job *job = g_new(struct job, 1);
    *job = (struct job){target, done, data, .holds = 1};
    return job;
}

struct target *job_target(const struct job *job)
{
    return job->target;
}

void job_note_failure(struct job *job, struct op op, enum outcome outcome, const char *reason)
{
    struct job_result *result = &job->result;
    if (!result->ops[outcome]) {
        result->ops[outcome] = g_string_new(NULL);
        result->reasons[outcome] = g_strdup(reason);
        job->open_deletes[outcome] = SIZE_MAX;
    }
    if (op.kind != OP_DELETE) {
        op_append(result->ops[outcome], op);
        job->open_deletes[outcome] = SIZE_MAX;
    }
    for (struct cursor keys = cursor_over(op.args); op.kind == OP_DELETE && cursor_left(&keys);)
        op_add_delete(result->ops[outcome], &job->open_deletes[outcome], op_next_arg(&keys));
}

/* A command under way takes several times the room of its key. */
static void job_weigh(struct job *job, size_t bytes)
{
    job->bytes += bytes;
    job->target->bytes_in_flight += bytes;
}

static void op_start(struct job *job, struct op op, atomic_uint_fast64_t *hits);

/* A command for each key. */
static void delete_split(struct job *job, struct op op, atomic_uint_fast64_t *hits)
{
    for (struct cursor keys = cursor_over(op.args); cursor_left(&keys);) {
        const uint8_t *start = keys.at;
        op_next_arg(&keys);
        op_start(job, (struct op){OP_DELETE, 1, bytes_of(start, (size_t)(keys.at - start))}, hits);
    }
}

static void call_done(struct request *request, enum outcome outcome, const redisReply *reply)
{
    struct call *call = (struct call *)request;
    struct job *job = call->job;
    struct target *target = job->target;
    bool many = call->op.kind == OP_DELETE && call->op.count > 1 && !target->closing;
    if (outcome == OUTCOME_DONE) {
        if (call->hits && reply->type == REDIS_REPLY_INTEGER &&
            (call->op.kind == OP_DELETE || call->op.kind == OP_HDEL))
            *call->hits += (uint64_t)reply->integer;
    } else if (many && (outcome == OUTCOME_DENIED || (reply && topology_is_cluster(target->topology)))) {
        /* One key that an ACL forbids must not keep the others. */
        target->single_keys |= reply_is_error(reply, "CROSSSLOT");
        delete_split(job, call->op, call->hits);
    } else {
        g_autofree char *reason = job->result.reasons[outcome] ? NULL : reply_problem(reply);
        if (reason && reply)
            log_error("Redis target \"%s\" refused %s: %s", target->settings->name, request->verb, reason);
        job_note_failure(job, call->op, outcome, reason);
    }
    text_free(call->args);
    g_free(call);
    job_release(job);
}

/* EVAL rather than EVALSHA: a script is then never missing, whichever node it comes to. */
static bool script_spell(struct call *call)
{
    struct bytes sha1 = op_arg(call->op, 0);
    g_autofree char *name = g_strndup((const char *)sha1.data, sha1.size);
    const char *text = g_hash_table_lookup(call->job->target->scripts, name);
    if (!text)
        return false;
    call->args = g_string_new(NULL);
    bulk_add(call->args, bytes_of_string(text));
    text_add(call->args, op_tail(call->op, 1, OP_SCRIPT).args);
    call->request.args = text_from(call->args, 0);
    call->request.key = op_arg(call->op, 2);
    return true;
}

/* By the latest `protect`, since work may be older than that, or come from a tag set or from Kafka. */
static bool keys_are_allowed(const struct keyspace *keyspace, struct op op)
{
    if (!keyspace->guarded->len)
        return true;
    uint32_t first = 0, count = 0;
    op_keys(op, &first, &count);
    g_autoptr(GString) scratch = keyspace->jdk ? g_string_new(NULL) : NULL;
    struct cursor keys = cursor_over(op_tail(op, first, op.kind).args);
    while (count && keyspace_allows(keyspace, op_next_arg(&keys), scratch))
        count--;
    return !count;
}

static void op_start(struct job *job, struct op op, atomic_uint_fast64_t *hits)
{
    static const char *const verbs[OP_KINDS] = {
        [OP_DELETE] = "UNLINK", [OP_HDEL] = "HDEL", [OP_INCR] = "INCR", [OP_SCRIPT] = "EVAL", [OP_PUBLISH] = "PUBLISH"};
    struct target *target = job->target;
    if (target->closing) {
        job_note_failure(job, op, OUTCOME_RETRY, "it does not answer");
    } else if (!keys_are_allowed(target_keyspace(target), op)) {
        if (op.kind == OP_DELETE && op.count > 1)
            delete_split(job, op, hits);
    } else if (!verbs[op.kind]) {
        job_weigh(job, WALK_BYTES);
        members_start(job, op, hits);
    } else if (op.kind == OP_DELETE && op.count > 1 && (target->single_keys || topology_is_cluster(target->topology))) {
        delete_split(job, op, hits);
    } else {
        struct call *call = g_new(struct call, 1);
        *call = (struct call){.request = {verbs[op.kind], op.count, op.args, op_arg(op, 0), .done = call_done},
                              .job = job,
                              .op = op,
                              .hits = hits};
        job_weigh(job, sizeof *call);
        job_hold(job);
        if (op.kind == OP_SCRIPT && !script_spell(call))
            call_done(&call->request, OUTCOME_REJECTED,
                      &(redisReply){.type = REDIS_REPLY_ERROR, .str = (char *)"no rule here has that script"});
        else
            target_send(target, &call->request);
    }
}

void job_add(struct job *job, struct bytes ops, atomic_uint_fast64_t *hits)
{
    job_weigh(job, ops.size);
    struct op op;
    for (struct cursor c = cursor_over(ops); op_next(&c, &op);) {
        if (op.kind != OP_PUBLISH) {
            op_start(job, op, hits);
            continue;
        }
        if (!job->publishes)
            job->publishes = g_array_new(FALSE, FALSE, sizeof op);
        g_array_append_val(job->publishes, op);
    }
}

void job_hold(struct job *job)
{
    job->holds++;
}

/* A subscriber that hears of a change before the delete would fill its own cache from the stale key. */
static void publishes_start(struct job *job)
{
    g_autoptr(GArray) publishes = g_steal_pointer(&job->publishes);
    enum outcome owed = job_owed(&job->result);
    for (guint i = 0; i < publishes->len; i++) {
        struct op op = g_array_index(publishes, struct op, i);
        if (owed != OUTCOME_DONE)
            job_note_failure(job, op, owed, "");
        if (owed != OUTCOME_RETRY)
            op_start(job, op, NULL);
    }
}

void job_release(struct job *job)
{
    if (job->holds == 1 && job->publishes)
        publishes_start(job);
    if (--job->holds)
        return;
    job->target->bytes_in_flight -= job->bytes;
    job->done(job->data, &job->result);
    for (size_t i = 0; i < G_N_ELEMENTS(job->result.ops); i++) {
        text_free(job->result.ops[i]);
        g_free(job->result.reasons[i]);
    }
    g_free(job);
}

void job_close(struct job *job)
{
    job_release(job);
}
