#include "cli/audit/siblings.h"

enum { MIN_SIBLINGS = 3 };

/* Its shape with that token as a text; or NULL unless it is a whole segment, after the first word. */
static struct key_shape *shape_without(const struct key_shape *shape, guint token)
{
    bool named = false;
    for (guint i = 0; i < shape->tokens->len; i++) {
        const struct token *t = shape_token(shape, i);
        bool separator = t->kind == TOKEN_FIXED && strchr(KEY_SEPARATORS, t->text->str[0]);
        if (i == token ? separator || t->kind != TOKEN_FIXED || !named
                       : (i + 1 == token || i == token + 1) && !separator)
            return NULL;
        named |= t->kind == TOKEN_FIXED && g_ascii_isalpha(t->text->str[0]);
    }
    return key_shape_widen(shape, (struct span){token, token});
}

/* Pages of different tables are no siblings. */
static bool are_siblings(const GPtrArray *group)
{
    const struct audit_table *table = NULL;
    guint count = 0;
    for (guint i = 0; i < group->len; i++) {
        const struct family *family = group->pdata[i];
        if (family->proven && table && table != family_root(family)->table)
            return false;
        table = family->proven ? family_root(family)->table : table;
        count += family->keys > 0;
    }
    return count >= (table ? 2 : MIN_SIBLINGS);
}

void siblings_join(GPtrArray *families)
{
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) shapes = g_ptr_array_new_with_free_func(key_shape_free), lists = g_ptr_array_new(),
                         tokens = g_ptr_array_new();
    for (guint i = 0; i < families->len; i++) {
        struct family *family = families->pdata[i];
        bool open = !family->claim && family->pending->len && !(family->proven && family_root(family)->unique);
        for (guint token = 0; open && token < family->shape->tokens->len; token++) {
            struct key_shape *shape = shape_without(family->shape, token);
            g_autofree char *name =
                shape ? g_strdup_printf("%d%s", shape->jdk, g_regex_get_pattern(shape->regex)) : NULL;
            GPtrArray *group = name ? g_hash_table_lookup(groups, name) : NULL;
            if (name && !group) {
                g_hash_table_insert(groups, g_steal_pointer(&name), group = g_ptr_array_new());
                g_ptr_array_add(shapes, g_steal_pointer(&shape));
                g_ptr_array_add(lists, group);
                g_ptr_array_add(tokens, GUINT_TO_POINTER(token));
            }
            if (group)
                g_ptr_array_add(group, family);
            key_shape_free(shape);
        }
    }
    for (guint i = 0; i < lists->len; i++) {
        const GPtrArray *group = lists->pdata[i];
        if (!are_siblings(group))
            continue;
        struct family *joined =
            family_new(((struct family *)group->pdata[0])->target, g_steal_pointer(&shapes->pdata[i]), NULL, NULL);
        joined->siblings = g_ptr_array_ref(lists->pdata[i]);
        joined->joining_token = GPOINTER_TO_UINT(tokens->pdata[i]);
        for (guint j = 0; j < group->len; j++) {
            const struct family *sibling = group->pdata[j];
            joined->keys += sibling->keys;
            for (guint k = 0; k < sibling->pending->len; k++) /* in turn, so that its first entries are of them all */
                g_ptr_array_insert(joined->pending, (gint)MIN(k * (j + 1), joined->pending->len),
                                   entry_new(text_from(((struct entry *)sibling->pending->pdata[k])->key, 0)));
        }
        g_ptr_array_add(families, joined);
    }
}

static void family_empty(struct family *family)
{
    family->keys = 0;
    g_ptr_array_set_size(family->pending, 0);
}

void siblings_decide(GPtrArray *families)
{
    for (guint i = 0; i < families->len; i++) {
        struct family *family = families->pdata[i];
        g_autoptr(GPtrArray) siblings = g_steal_pointer(&family->siblings);
        bool replaces =
            siblings && family->proven && family_uses_token(family, family->joining_token) && are_siblings(siblings);
        for (guint j = 0; replaces && j < siblings->len; j++)
            family_empty(siblings->pdata[j]);
        if (siblings && !replaces)
            family_empty(family);
    }
}
