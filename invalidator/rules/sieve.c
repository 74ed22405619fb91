#include "invalidator/rules/sieve.h"

#include "base/log.h"

/* Each pattern is filed under its rarest literal stretch. A key is looked up by its stretches of those lengths. */
struct probe {
    size_t size;
    bool anywhere; /* rather than at the start only */
};

struct bucket {
    struct bytes literal;
    unsigned uses;
    GArray *patterns; /* guint */
};

static void bucket_free(void *pointer)
{
    struct bucket *bucket = pointer;
    g_free((void *)bucket->literal.data);
    g_array_unref(bucket->patterns);
    g_free(bucket);
}

static struct bucket *bucket_get(struct sieve *sieve, const GString *text)
{
    struct bytes literal = text_from(text, 0);
    struct bucket *bucket = g_hash_table_lookup(sieve->by_literal, &literal);
    if (!bucket) {
        bucket = g_new(struct bucket, 1);
        *bucket = (struct bucket){bytes_of(g_memdup2(text->str, text->len + 1), text->len), 0,
                                  g_array_new(FALSE, FALSE, sizeof(guint))};
        g_hash_table_add(sieve->by_literal, bucket);
    }
    return bucket;
}

static void pattern_file(struct sieve *sieve, guint index, const GPtrArray *literals)
{
    enum { FEW = 8 };
    struct bucket *start = bucket_get(sieve, literals->pdata[0]), *best = start;
    for (guint i = 1; start->uses > FEW && i < literals->len; i++) {
        struct bucket *bucket = bucket_get(sieve, literals->pdata[i]);
        best = bucket->uses < best->uses ? bucket : best;
    }
    g_array_append_val(best->patterns, index);
    guint at = 0;
    while (at < sieve->probes->len && g_array_index(sieve->probes, struct probe, at).size != best->literal.size)
        at++;
    g_array_set_size(sieve->probes, MAX(sieve->probes->len, at + 1));
    g_array_index(sieve->probes, struct probe, at).size = best->literal.size;
    g_array_index(sieve->probes, struct probe, at).anywhere |= best != start;
}

static void patterns_index(struct sieve *sieve)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    struct bytes common = {0};
    for (guint i = 0; i < sieve->patterns->len; i++) {
        GPtrArray *literals = glob_literals(op_arg(g_array_index(sieve->patterns, struct pattern, i).sweep, 0));
        g_ptr_array_add(all, literals);
        for (guint j = 0; j < literals->len; j++)
            bucket_get(sieve, literals->pdata[j])->uses++;
        struct bytes start = text_from(literals->pdata[0], 0);
        for (common = i ? common : start; !bytes_start_with(start, common);)
            common.size--;
    }
    for (guint i = 0; i < all->len; i++)
        pattern_file(sieve, i, all->pdata[i]);
    if (all->len == 1) {
        text_add(sieve->glob, op_arg(g_array_index(sieve->patterns, struct pattern, 0).sweep, 0));
    } else {
        /* Cut at a whole character, since an encoding may spell the rest differently. */
        while (common.size && common.data[common.size - 1] >= 0x80)
            common.size--;
        glob_add_literal(sieve->glob, common);
        text_add_char(sieve->glob, '*');
    }
}

static void pattern_clear(void *pointer)
{
    struct pattern *pattern = pointer;
    g_clear_pointer(&pattern->strict, g_regex_unref);
    g_clear_pointer(&pattern->loose, g_regex_unref);
}

struct sieve *sieve_new(struct bytes sweeps)
{
    struct sieve *sieve = g_new(struct sieve, 1);
    *sieve = (struct sieve){.patterns = g_array_new(FALSE, TRUE, sizeof(struct pattern)),
                            .glob = g_string_new(NULL),
                            .final = g_string_new(NULL),
                            .ops = g_string_new_len((const char *)sweeps.data, (gssize)sweeps.size),
                            .scratch = g_string_new(NULL),
                            .by_literal = g_hash_table_new_full(bytes_table_hash, bytes_table_equal, bucket_free, NULL),
                            .probes = g_array_new(FALSE, TRUE, sizeof(struct probe)),
                            .hits = g_ptr_array_new()};
    g_array_set_clear_func(sieve->patterns, pattern_clear);
    struct op sweep;
    for (struct cursor c = cursor_over(text_from(sieve->ops, 0)); op_next(&c, &sweep);) {
        struct pattern pattern = {sweep, .action = op_tail(sweep, SWEEP_ARGS, op_kind_named(op_arg(sweep, 2)))};
        if (op_arg(sweep, 0).size)
            g_array_append_val(sieve->patterns, pattern);
        else
            op_append(sieve->final, pattern.action);
    }
    patterns_index(sieve);
    return sieve;
}

void sieve_free(struct sieve *sieve)
{
    g_array_unref(sieve->patterns);
    g_hash_table_unref(sieve->by_literal);
    g_array_unref(sieve->probes);
    g_ptr_array_unref(sieve->hits);
    text_free(sieve->glob);
    text_free(sieve->final);
    text_free(sieve->ops);
    text_free(sieve->scratch);
    g_free(sieve);
}

static bool pattern_takes(struct pattern *pattern, struct bytes name, bool loose)
{
    GRegex **regex = loose ? &pattern->loose : &pattern->strict;
    if (!*regex) {
        struct bytes text = op_arg(pattern->sweep, 1);
        if (loose && !shape_has_near_misses(text))
            return false;
        *regex = shape_compile(text, loose);
    }
    return shape_matches(*regex, name);
}

static void hits_find(struct sieve *sieve, struct bytes name, bool loose)
{
    for (guint i = 0; i < sieve->probes->len; i++) {
        const struct probe *probe = &g_array_index(sieve->probes, struct probe, i);
        for (size_t at = 0; at + probe->size <= name.size && (at == 0 || probe->anywhere); at++) {
            const struct bucket *bucket =
                g_hash_table_lookup(sieve->by_literal, &(struct bytes){name.data + at, probe->size});
            for (guint j = 0; bucket && j < bucket->patterns->len; j++) {
                struct pattern *pattern =
                    &g_array_index(sieve->patterns, struct pattern, g_array_index(bucket->patterns, guint, j));
                if (pattern_takes(pattern, name, loose) && !g_ptr_array_find(sieve->hits, pattern, NULL))
                    g_ptr_array_add(sieve->hits, pattern);
            }
        }
    }
}

static void action_add(struct op action, struct bytes key, GString *out)
{
    size_t start = op_open(out, action.kind);
    struct cursor args = cursor_over(action.args);
    for (uint32_t i = 0; i <= action.count; i++)
        op_add(out, start, i == (action.kind == OP_SCRIPT ? 2 : 0) ? key : op_next_arg(&args));
}

bool sieve_key(struct sieve *sieve, const struct keyspace *keyspace, struct bytes key, GString *out, size_t *open)
{
    struct bytes name = keyspace_decode(keyspace, key, sieve->scratch);
    if (!name.data || keyspace_protects(keyspace, name) || is_own_key(key))
        return false;
    sieve->hits->len = 0;
    hits_find(sieve, name, false);
    if (!sieve->hits->len) {
        hits_find(sieve, name, true);
        if (sieve->hits->len)
            ((struct pattern *)sieve->hits->pdata[0])->near_misses++;
        return false;
    }
    /* A tag set must lose its members first, and a counter must never go. */
    bool deleted = false, spared = false;
    for (guint i = 0; i < sieve->hits->len; i++) {
        struct pattern *pattern = sieve->hits->pdata[i];
        pattern->matched++;
        deleted |= pattern->action.kind == OP_DELETE;
        spared |= pattern->action.kind == OP_TAGGED || pattern->action.kind == OP_INCR;
        if (pattern->action.kind != OP_DELETE) {
            action_add(pattern->action, key, out);
            *open = SIZE_MAX;
        }
    }
    if (deleted && !spared)
        op_add_delete(out, open, key);
    return true;
}

char *pattern_text(const struct pattern *pattern)
{
    return text_printable(op_arg(pattern->sweep, 3));
}

void sieve_report(const struct sieve *sieve)
{
    for (guint i = 0; i < sieve->patterns->len; i++) {
        const struct pattern *pattern = &g_array_index(sieve->patterns, struct pattern, i);
        g_autofree char *glob = pattern->near_misses ? pattern_text(pattern) : NULL;
        bool untyped = glob && memmem(op_arg(pattern->sweep, 1).data, op_arg(pattern->sweep, 1).size, UNTYPED_VALUE,
                                      strlen(UNTYPED_VALUE));
        if (glob)
            log_error("a sweep left %lu keys that match only if %s; if they are the rule's, "
                      "add this line to it: sweep: '%s'",
                      pattern->near_misses, untyped ? "a column of unknown type is text" : "a value holds a colon",
                      glob);
    }
}
