#include "invalidator/target/redis/walks.h"

#include "invalidator/target/redis/members.h"

enum { REQUEST_BYTES = 400 };

struct walked_key {
    struct bytes id; /* the op */
    struct redis_target *target;
    struct op op;
    GArray *waiting; /* struct walk_request */
    bool walking;
    bool recovered; /* no other process, and no walk that failed, has left removed members listed */
    unsigned rounds;
};

/* One walk, and the requests that share it. */
struct round {
    struct walked_key *key;
    GArray *requests;
    struct removed *removed;
};

static void round_report(const struct round *round, enum outcome outcome, const char *reason, bool last)
{
    for (guint i = 0; i < round->requests->len; i++) {
        const struct walk_request *request = &g_array_index(round->requests, struct walk_request, i);
        request->report(request->data, round->key->op, outcome, reason, last);
    }
}

static void on_settled(void *pointer, enum outcome outcome, const char *reason)
{
    g_autofree struct round *round = pointer;
    struct walked_key *key = round->key;
    key->recovered &= outcome == OUTCOME_DONE;
    key->target->walk_bytes -= (size_t)round->requests->len * REQUEST_BYTES;
    round_report(round, outcome, reason, true);
    g_array_unref(round->requests);
    if (--key->rounds)
        return;
    g_hash_table_remove(key->target->walked, key);
    g_array_unref(key->waiting);
    g_free((void *)key->id.data);
    g_free(key);
}

static void round_start(struct walked_key *key);

static void on_walked(void *pointer, enum outcome outcome, const char *reason)
{
    struct round *round = pointer;
    round_report(round, outcome, reason, false);
    round->key->walking = false;
    if (round->key->waiting->len)
        round_start(round->key);
    if (round->removed)
        removed_finish(round->removed);
    else
        on_settled(round, OUTCOME_DONE, NULL);
}

static void round_start(struct walked_key *key)
{
    struct round *round = g_memdup2(&(struct round){key, key->waiting, NULL}, sizeof *round);
    key->waiting = g_array_new(FALSE, FALSE, sizeof(struct walk_request));
    key->walking = true;
    key->rounds++;
    int64_t delay_ms = OFF;
    for (guint i = 0; i < round->requests->len; i++)
        delay_ms = MAX(delay_ms, g_array_index(round->requests, struct walk_request, i).second_delete_ms);
    atomic_uint_fast64_t *hits = g_array_index(round->requests, struct walk_request, 0).hits;
    if (key->op.kind == OP_TAGGED && delay_ms != OFF)
        round->removed =
            removed_new(&(struct removed_options){key->target, op_arg(key->op, 0), delay_ms, hits, on_settled, round});
    if (round->removed && !key->recovered) {
        key->recovered = true;
        removed_recover(round->removed);
    }
    walk_start(&(struct walk_options){key->target, key->op, hits, round->removed, on_walked, round});
}

void walks_add(struct redis_target *target, struct op op, struct walk_request request)
{
    g_autoptr(GString) id = g_string_new(NULL);
    op_append(id, op);
    struct walked_key *key = g_hash_table_lookup(target->walked, &(struct bytes){(const uint8_t *)id->str, id->len});
    if (!key) {
        key = g_new(struct walked_key, 1);
        *key = (struct walked_key){bytes_of(g_memdup2(id->str, id->len), id->len), target,
                                   .waiting = g_array_new(FALSE, FALSE, sizeof request)};
        struct cursor copy = cursor_over(key->id);
        op_next(&copy, &key->op);
        g_hash_table_add(target->walked, key);
    }
    target->walk_bytes += REQUEST_BYTES;
    g_array_append_val(key->waiting, request);
    if (!key->walking)
        round_start(key);
}
