#include "cli/init/guess.h"

enum { MAX_SAMPLED_KEY_BYTES = 250, MAX_SHAPES = 1000 };

static GHashTable *tally_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void tally_add(GHashTable *tally, const char *name)
{
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(tally, name));
    if (count || g_hash_table_size(tally) < MAX_SHAPES)
        g_hash_table_insert(tally, g_strdup(name), GUINT_TO_POINTER(count + 1));
}

static void candidate_free(void *pointer)
{
    struct candidate *c = pointer;
    g_free(c->db);
    g_free(c->name);
    g_ptr_array_unref(c->primary);
    g_ptr_array_unref(c->unique);
    g_hash_table_unref(c->columns);
    g_hash_table_unref(c->found);
    g_free(c);
}

void guesses_init(struct guesses *g)
{
    *g = (struct guesses){g_ptr_array_new_with_free_func(candidate_free), tally_new(), tally_new()};
}

void guesses_clear(struct guesses *g)
{
    g_ptr_array_unref(g->candidates);
    g_hash_table_unref(g->by_word);
    g_hash_table_unref(g->unexplained);
}

static char *singular(const char *name)
{
    size_t length = strlen(name);
    if (g_str_has_suffix(name, "ies"))
        return g_strdup_printf("%.*sy", (int)length - 3, name);
    bool es = g_str_has_suffix(name, "sses") || g_str_has_suffix(name, "xes") || g_str_has_suffix(name, "hes");
    return g_strndup(name, length - (es ? 2 : g_str_has_suffix(name, "s") && !g_str_has_suffix(name, "ss")));
}

/* The same for order_items, OrderItem and order-item. */
static char *word_of(const char *name)
{
    g_autoptr(GString) word = g_string_new(NULL);
    for (; *name; name++)
        if (*name != '_' && *name != '-')
            g_string_append_c(word, g_ascii_tolower(*name));
    return singular(word->str);
}

struct candidate *guesses_add_table(struct guesses *g, const char *db, const char *name)
{
    struct candidate *c = g_new(struct candidate, 1);
    *c = (struct candidate){.db = g_strdup(db),
                            .name = g_strdup(name),
                            .primary = g_ptr_array_new_with_free_func(g_free),
                            .unique = g_ptr_array_new_with_free_func(g_free),
                            .columns = tally_new(),
                            .found = tally_new()};
    g_ptr_array_add(g->candidates, c);
    g_hash_table_insert(g->by_word, word_of(name), c);
    const char *unprefixed = strchr(name, '_'); /* wp_posts, auth_user */
    g_autofree char *word = unprefixed ? word_of(unprefixed) : NULL;
    if (word && word[0] && !g_hash_table_contains(g->by_word, word))
        g_hash_table_insert(g->by_word, g_steal_pointer(&word), c);
    return c;
}

static bool is_number(const char *text)
{
    return text[0] && !text[strspn(text, "0123456789")];
}

static bool looks_like_value(const char *text)
{
    return is_number(text) || strchr(text, '@') || (strlen(text) >= 16 && strpbrk(text, "0123456789"));
}

static bool column_takes(const struct candidate *c, const char *column, const char *value)
{
    return !g_hash_table_lookup(c->columns, column) || is_number(value);
}

static const char *column_named(const struct candidate *c, const char *label)
{
    g_autofree char *wanted = word_of(label);
    GHashTableIter iter;
    void *column = NULL;
    for (g_hash_table_iter_init(&iter, c->columns); g_hash_table_iter_next(&iter, &column, NULL);) {
        g_autofree char *word = word_of(column), *id = g_strconcat(wanted, "id", NULL);
        if (g_str_equal(word, wanted) || g_str_equal(word, id))
            return column;
    }
    return NULL;
}

/* The column that a part of a key stands for: the one that the part before it names, or the next of the primary key. */
static const char *column_guess(const struct candidate *c, const char *label, const char *value, guint *primaries)
{
    const char *column = label ? column_named(c, label) : NULL;
    if (column && column_takes(c, column, value))
        return column;
    if (column_named(c, value))
        return NULL;
    for (guint i = 0; strchr(value, '@') && i < c->unique->len; i++)
        if (strcasestr(c->unique->pdata[i], "mail"))
            return c->unique->pdata[i];
    column = !label && *primaries < c->primary->len ? c->primary->pdata[*primaries] : NULL;
    *primaries += column && column_takes(c, column, value);
    return column && column_takes(c, column, value) ? column : NULL;
}

static void literal_add(GString *template, const char *text)
{
    for (; *text; text++) {
        if (*text == '<' || *text == '\\')
            g_string_append_c(template, '\\');
        g_string_append_c(template, *text);
    }
}

/* Removing a lock or a rate limit on each UPDATE would do harm, so such keys are never proposed. */
static bool looks_like_state(const char *word)
{
    static const char *const words[] = {"lock",  "mutex",    "sess",  "session", "rate",  "ratelimit",
                                        "limit", "throttle", "queue", "job",     "count", "counter",
                                        "login", "token",    "otp",   "nonce",   "seq",   NULL};
    return g_strv_contains(words, word);
}

/* Up to the next part of a key: separators, or the _ or - before a number that ends one, as in category_7. */
static size_t part_length(const char *at)
{
    size_t length = strcspn(at, ":/{}"), stem = length;
    while (stem && g_ascii_isdigit(at[stem - 1]))
        stem--;
    return stem > 1 && stem < length && strchr("_-", at[stem - 1]) && strcspn(at, "0123456789@") == stem ? stem - 1
                                                                                                         : length;
}

static bool is_plain_text(struct bytes key)
{
    bool plain = key.size <= MAX_SAMPLED_KEY_BYTES && g_utf8_validate_len((const char *)key.data, key.size, NULL);
    for (const char *at = (const char *)key.data; plain && at < (const char *)key.data + key.size;
         at = g_utf8_next_char(at))
        plain = g_unichar_isgraph(g_utf8_get_char(at)) || *at == ' ';
    return plain;
}

void guesses_add_key(struct guesses *g, struct bytes key)
{
    if (!is_plain_text(key))
        return;
    g_autofree char *text = g_strndup((const char *)key.data, key.size), *label = NULL;
    g_autoptr(GString) template = g_string_new(NULL), shape = g_string_new(NULL);
    struct candidate *table = NULL;
    guint primaries = 0, placeholders = 0;
    bool explained = true;
    for (const char *at = text; *at;) {
        size_t gap = strspn(at, ":/{}_-"), length = part_length(at + gap);
        g_autofree char *part = g_strndup(at + gap, length), *word = word_of(part);
        g_string_append_len(template, at, (gssize)gap);
        g_string_append(g_string_append_len(shape, at, (gssize)gap), looks_like_value(part) ? "*" : part);
        at += gap + length;
        const char *column = table && length ? column_guess(table, label, part, &primaries) : NULL;
        g_clear_pointer(&label, g_free);
        if (column) {
            g_string_append_printf(template, "<%s>", column);
            placeholders++;
            continue;
        }
        literal_add(template, part);
        explained &= !looks_like_state(word) && !(table && looks_like_value(part));
        if (table && length)
            label = g_strdup(part);
        else if (!table)
            table = g_hash_table_lookup(g->by_word, word);
    }
    if (explained && placeholders)
        tally_add(table->found, template->str);
    else if (strchr(shape->str, '*'))
        tally_add(g->unexplained, shape->str);
}

GPtrArray *candidate_propose(const struct candidate *c)
{
    GPtrArray *templates = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *name = singular(c->name);
    g_autoptr(GString) start = g_string_new(NULL);
    literal_add(start, name);
    GString *by_primary = g_string_new(start->str);
    for (guint i = 0; i < c->primary->len; i++)
        g_string_append_printf(by_primary, ":<%s>", (char *)c->primary->pdata[i]);
    if (c->primary->len)
        g_ptr_array_add(templates, g_strdup(by_primary->str));
    g_string_free(by_primary, TRUE);
    for (guint i = 0; i < c->unique->len; i++)
        g_ptr_array_add(templates, g_strdup_printf("%s:%s:<%s>", start->str, (char *)c->unique->pdata[i],
                                                   (char *)c->unique->pdata[i]));
    return templates;
}
