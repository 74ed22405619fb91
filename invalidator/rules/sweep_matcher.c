#include "invalidator/rules/sweep_matcher.h"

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

static struct bucket *bucket_get(struct sweep_matcher *matcher, const GString *text)
{
    struct bytes literal = text_from(text, 0);
    struct bucket *bucket = g_hash_table_lookup(matcher->by_literal, &literal);
    if (!bucket) {
        bucket = g_new(struct bucket, 1);
        *bucket = (struct bucket){bytes_of(g_memdup2(text->str, text->len + 1), text->len), 0,
                                  g_array_new(FALSE, FALSE, sizeof(guint))};
        g_hash_table_add(matcher->by_literal, bucket);
    }
    return bucket;
}

static void pattern_file(struct sweep_matcher *matcher, guint index, const GPtrArray *literals)
{
    enum { FEW = 8 };
    struct bucket *start = bucket_get(matcher, literals->pdata[0]), *best = start;
    for (guint i = 1; start->uses > FEW && i < literals->len; i++) {
        struct bucket *bucket = bucket_get(matcher, literals->pdata[i]);
        best = bucket->uses < best->uses ? bucket : best;
    }
    g_array_append_val(best->patterns, index);
    guint at = 0;
    while (at < matcher->probes->len && g_array_index(matcher->probes, struct probe, at).size != best->literal.size)
        at++;
    g_array_set_size(matcher->probes, MAX(matcher->probes->len, at + 1));
    g_array_index(matcher->probes, struct probe, at).size = best->literal.size;
    g_array_index(matcher->probes, struct probe, at).anywhere |= best != start;
}

static void patterns_index(struct sweep_matcher *matcher)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    struct bytes common = {0};
    for (guint i = 0; i < matcher->patterns->len; i++) {
        GPtrArray *literals = glob_literals(g_array_index(matcher->patterns, struct pattern, i).sweep.glob);
        g_ptr_array_add(all, literals);
        for (guint j = 0; j < literals->len; j++)
            bucket_get(matcher, literals->pdata[j])->uses++;
        struct bytes start = text_from(literals->pdata[0], 0);
        for (common = i ? common : start; !bytes_start_with(start, common);)
            common.size--;
    }
    for (guint i = 0; i < all->len; i++)
        pattern_file(matcher, i, all->pdata[i]);
    if (all->len == 1) {
        text_add(matcher->glob, g_array_index(matcher->patterns, struct pattern, 0).sweep.glob);
    } else {
        /* Cut at a whole character, since an encoding may spell the rest differently. */
        while (common.size && common.data[common.size - 1] >= 0x80)
            common.size--;
        glob_add_literal(matcher->glob, common);
        text_add_char(matcher->glob, '*');
    }
}

static void pattern_clear(void *pointer)
{
    struct pattern *pattern = pointer;
    g_clear_pointer(&pattern->strict, key_regex_free);
    g_clear_pointer(&pattern->loose, key_regex_free);
    g_clear_pointer(&pattern->evidence, evidence_free);
}

struct sweep_matcher *sweep_matcher_new(struct bytes sweeps)
{
    struct sweep_matcher *matcher = g_new(struct sweep_matcher, 1);
    *matcher = (struct sweep_matcher){.patterns = g_array_new(FALSE, TRUE, sizeof(struct pattern)),
                                      .glob = g_string_new(NULL),
                                      .final = g_string_new(NULL),
                                      .ops = g_string_new_len((const char *)sweeps.data, (gssize)sweeps.size),
                                      .scratch = g_string_new(NULL),
                                      .by_literal =
                                          g_hash_table_new_full(bytes_table_hash, bytes_table_equal, bucket_free, NULL),
                                      .probes = g_array_new(FALSE, TRUE, sizeof(struct probe)),
                                      .hits = g_ptr_array_new()};
    g_array_set_clear_func(matcher->patterns, pattern_clear);
    struct op sweep;
    for (struct cursor c = cursor_over(text_from(matcher->ops, 0)); op_next(&c, &sweep);) {
        struct pattern pattern = {.sweep = sweep_of(sweep)};
        pattern.evidence = sweep_is_follow_up(&pattern.sweep) || pattern.sweep.action.kind != OP_DELETE
                               ? NULL
                               : evidence_parse(pattern.sweep.regex);
        matcher->has_tags |= pattern.sweep.action.kind == OP_TAGGED;
        if (sweep_is_follow_up(&pattern.sweep))
            op_append(matcher->final, pattern.sweep.action);
        else
            g_array_append_val(matcher->patterns, pattern);
    }
    patterns_index(matcher);
    return matcher;
}

void sweep_matcher_free(struct sweep_matcher *matcher)
{
    g_array_unref(matcher->patterns);
    g_hash_table_unref(matcher->by_literal);
    g_array_unref(matcher->probes);
    g_ptr_array_unref(matcher->hits);
    text_free(matcher->glob);
    text_free(matcher->final);
    text_free(matcher->ops);
    text_free(matcher->scratch);
    g_clear_error(&matcher->error);
    g_free(matcher);
}

static bool pattern_takes(struct sweep_matcher *matcher, struct pattern *pattern, struct bytes name, bool loose)
{
    struct key_regex **regex = loose ? &pattern->loose : &pattern->strict;
    g_autoptr(GError) cause = NULL;
    if (!*regex) {
        if (loose && !shape_has_near_misses(pattern->sweep.regex))
            return false;
        *regex = key_regex_new(pattern->sweep.regex, loose, &cause);
    }
    enum match match = key_regex_test(*regex, name);
    if (match == MATCH_UNKNOWN && !loose && !matcher->error) {
        g_autofree char *title = pattern_text(pattern);
        fail(&matcher->error, ERROR_FAILED, "the pattern '%s' cannot be matched: %s", title,
             cause ? cause->message : "a key is too long for it");
    }
    return match == MATCH_YES;
}

static void hits_find(struct sweep_matcher *matcher, struct bytes name, bool loose)
{
    for (guint i = 0; i < matcher->probes->len; i++) {
        const struct probe *probe = &g_array_index(matcher->probes, struct probe, i);
        for (size_t at = 0; at + probe->size <= name.size && (at == 0 || probe->anywhere); at++) {
            const struct bucket *bucket =
                g_hash_table_lookup(matcher->by_literal, &(struct bytes){name.data + at, probe->size});
            for (guint j = 0; bucket && j < bucket->patterns->len; j++) {
                struct pattern *pattern =
                    &g_array_index(matcher->patterns, struct pattern, g_array_index(bucket->patterns, guint, j));
                if (pattern_takes(matcher, pattern, name, loose) && !g_ptr_array_find(matcher->hits, pattern, NULL))
                    g_ptr_array_add(matcher->hits, pattern);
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

static struct pattern *active_hit(const struct sweep_matcher *matcher)
{
    for (guint i = 0; i < matcher->hits->len; i++)
        if (((struct pattern *)matcher->hits->pdata[i])->state == PATTERN_ACTIVE)
            return matcher->hits->pdata[i];
    return NULL;
}

void sweep_matcher_take_up_deferred(struct sweep_matcher *matcher)
{
    for (guint i = 0; i < matcher->patterns->len; i++) {
        struct pattern *pattern = &g_array_index(matcher->patterns, struct pattern, i);
        pattern->state = pattern->state == PATTERN_DEFERRED ? PATTERN_ACTIVE : PATTERN_FINISHED;
    }
    matcher->allowance = matcher->deferred = 0;
}

static void question_clear(void *pointer)
{
    struct key_question *question = pointer;
    evidence_free(question->evidence);
    text_free(question->key);
    text_free(question->value);
}

GArray *key_questions_new(void)
{
    GArray *questions = g_array_new(FALSE, FALSE, sizeof(struct key_question));
    g_array_set_clear_func(questions, question_clear);
    return questions;
}

/* False unless every active pattern that the key has hit can ask about it. */
static bool questions_add(struct sweep_matcher *matcher, struct bytes key, struct bytes name, bool near_miss)
{
    guint start = matcher->questions ? matcher->questions->len : 0;
    for (guint i = 0; matcher->questions && i < matcher->hits->len; i++) {
        const struct pattern *pattern = matcher->hits->pdata[i];
        bool askable = pattern->evidence && (near_miss || pattern->evidence->spares);
        struct bytes value =
            askable ? key_regex_value(near_miss ? pattern->loose : pattern->strict, name) : (struct bytes){0};
        if (pattern->state != PATTERN_ACTIVE)
            continue;
        if (!value.data) {
            g_array_set_size(matcher->questions, start);
            return false;
        }
        struct key_question question = {
            (guint)(pattern - (struct pattern *)matcher->patterns->data), evidence_copy(pattern->evidence),
            g_string_new_len((const char *)key.data, (gssize)key.size),
            g_string_new_len((const char *)value.data, (gssize)value.size), .near_miss = near_miss};
        g_array_append_val(matcher->questions, question);
    }
    return matcher->questions;
}

/* In doubt, a key that matches goes, and a near miss stays. */
size_t sweep_matcher_conclude(struct sweep_matcher *matcher, const GArray *questions, GString *out)
{
    size_t open = SIZE_MAX, taken = 0;
    for (guint i = 0; i < questions->len; i++) {
        const struct key_question *question = &g_array_index(questions, struct key_question, i);
        struct pattern *pattern = &g_array_index(matcher->patterns, struct pattern, question->pattern);
        pattern->near_misses += question->verdict == KEY_UNDECIDED && question->near_miss;
        if (question->verdict == KEY_LEFT || (question->verdict == KEY_UNDECIDED && question->near_miss))
            continue;
        op_add_delete(out, &open, text_from(question->key, 0));
        pattern->matched++;
        taken++;
    }
    return taken;
}

static void tag_add(struct sweep_matcher *matcher, const struct keyspace *keyspace, struct bytes set, GString *out)
{
    struct bytes name = keyspace_decode(keyspace, set, matcher->scratch);
    matcher->hits->len = 0;
    if (name.data && !keyspace_protects(keyspace, name))
        hits_find(matcher, name, false);
    for (guint i = 0; i < matcher->hits->len; i++) {
        const struct pattern *pattern = matcher->hits->pdata[i];
        if (pattern->state == PATTERN_ACTIVE && pattern->sweep.action.kind == OP_TAGGED)
            action_add(pattern->sweep.action, set, out);
    }
}

/* A set goes with its last member, so after a crash its list of removed members may be all that is left to find. */
static void removed_list_apply(struct sweep_matcher *matcher, const struct keyspace *keyspace, struct bytes key,
                               GString *out)
{
    struct bytes set = bytes_of(key.data + strlen(REMOVED_PREFIX), key.size - strlen(REMOVED_PREFIX));
    tag_add(matcher, keyspace, set, out);
    /* These braces may be the set's own, or added for its slot. */
    if (set.size > 2 && set.data[0] == '{' && set.data[set.size - 1] == '}')
        tag_add(matcher, keyspace, bytes_of(set.data + 1, set.size - 2), out);
}

bool sweep_matcher_apply(struct sweep_matcher *matcher, const struct keyspace *keyspace, struct bytes key, GString *out,
                         size_t *open)
{
    if (matcher->has_tags && bytes_start_with(key, bytes_of_string(REMOVED_PREFIX))) {
        removed_list_apply(matcher, keyspace, key, out);
        *open = SIZE_MAX;
        return false;
    }
    struct bytes name = keyspace_decode(keyspace, key, matcher->scratch);
    if (!name.data || keyspace_protects(keyspace, name) || is_own_key(key))
        return false;
    matcher->hits->len = 0;
    hits_find(matcher, name, false);
    if (!matcher->hits->len) {
        hits_find(matcher, name, true);
        if (active_hit(matcher) && !questions_add(matcher, key, name, true))
            active_hit(matcher)->near_misses++;
        return false;
    }
    if (!active_hit(matcher) || questions_add(matcher, key, name, false))
        return false;
    /* A tag set must lose its members first, and a counter must never go. */
    bool deleted = false, spared = false;
    for (guint i = 0; i < matcher->hits->len; i++) {
        struct pattern *pattern = matcher->hits->pdata[i];
        if (pattern->state == PATTERN_ACTIVE && ++pattern->matched == matcher->allowance) {
            pattern->state = PATTERN_DEFERRED;
            matcher->deferred++;
        }
        deleted |= pattern->sweep.action.kind == OP_DELETE;
        spared |= pattern->sweep.action.kind == OP_TAGGED || pattern->sweep.action.kind == OP_INCR;
        if (pattern->sweep.action.kind != OP_DELETE) {
            action_add(pattern->sweep.action, key, out);
            *open = SIZE_MAX;
        }
    }
    if (deleted && !spared)
        op_add_delete(out, open, key);
    return true;
}

char *pattern_text(const struct pattern *pattern)
{
    return text_printable(pattern->sweep.title);
}

bool pattern_is_untyped(const struct pattern *pattern)
{
    return memmem(pattern->sweep.regex.data, pattern->sweep.regex.size, UNTYPED_VALUE, strlen(UNTYPED_VALUE));
}

void sweep_matcher_report(const struct sweep_matcher *matcher)
{
    for (guint i = 0; i < matcher->patterns->len; i++) {
        const struct pattern *pattern = &g_array_index(matcher->patterns, struct pattern, i);
        g_autofree char *glob = pattern->near_misses ? pattern_text(pattern) : NULL;
        bool untyped = glob && pattern_is_untyped(pattern);
        if (glob)
            log_error("a sweep left %lu keys that match '%s' only if %s, and nothing shows whether they are the "
                      "rule's; see \"Keys that nearly match\" in docs/rules.md",
                      pattern->near_misses, glob,
                      untyped ? "a column of unknown type is text" : "a value holds a colon");
    }
}
