#include "cli/audit/family.h"

struct family *family_new(int target, struct key_shape *shape, const struct claim *claim, const GPtrArray *tables)
{
    struct family family = {shape ? shape : claim->shape,
                            shape,
                            target,
                            claim,
                            tables,
                            g_ptr_array_new(),
                            entries_new(),
                            entries_new(),
                            entries_new(),
                            g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                            .sources = source_tables_new(),
                            .verdict = FAMILY_UNKNOWN,
                            .notes = g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&family, sizeof family);
}

void family_free(void *pointer)
{
    g_autofree struct family *f = pointer;
    GPtrArray *lists[] = {f->claims, f->pending, f->examples, f->suspects, f->sources, f->notes};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    g_hash_table_unref(f->variants);
    g_clear_pointer(&f->common_words, g_hash_table_unref);
    g_clear_pointer(&f->siblings, g_ptr_array_unref);
    g_clear_pointer(&f->hashing, hashing_free);
    g_clear_pointer(&f->own_shape, key_shape_free);
}

void family_take_over(struct family *family, struct family *other)
{
    family->keys += other->keys;
    other->keys = 0;
    g_ptr_array_extend_and_steal(family->pending, other->pending);
    other->pending = entries_new();
}

void family_note(struct family *family, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(family->notes, text_one_line(raw));
}

char *family_title(const struct family *family)
{
    const struct claim *claim = family->claim;
    if (!claim)
        return key_shape_text(family->shape);
    g_autofree char *prefix = text_printable(claim->keyspace->prefix), *text = text_one_line(claim->template->at->text);
    return g_strconcat(prefix, text, NULL);
}

GPtrArray *family_rules(const struct family *family)
{
    GPtrArray *rules = g_ptr_array_new();
    for (guint i = 0; i < family->claims->len; i++) {
        const struct rule *rule = ((struct claim *)family->claims->pdata[i])->rule;
        if (!g_ptr_array_find(rules, rule, NULL))
            g_ptr_array_add(rules, (void *)rule);
    }
    return rules;
}

const char *family_verdict_name(enum family_verdict verdict)
{
    static const char *const names[] = {"wrong", "incomplete", "stale", "uncovered", "ok", "unknown"};
    return names[verdict];
}

bool family_uses_token(const struct family *family, guint token)
{
    const struct source_table *root = family_root(family);
    for (guint i = 0; i < root->from.count; i++) {
        struct span span = shape_span(family->shape, root->from.at[i]);
        if (span.first <= token && token <= span.last)
            return true;
    }
    return column_set_has(&family->extra_tokens, token);
}
