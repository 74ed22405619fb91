#include "cli/audit/search.h"

#include "base/clock.h"
#include "cli/audit/compare.h"

/* Each way to find rows is tried on a few entries, and on more only if that looks promising. */
enum { FIRST_ENTRIES = 6, MORE_ENTRIES = 60, MAX_SPANS = 8, MAX_LINKING = 12, MAX_TRIED = 120, MAX_DEPTH = 4 };
enum { SCORED_BYTES = 20, FEW_ENTRIES = 10, MAX_LIKELY_TABLES = 16, MIN_LIST_BYTES = 30 };

struct rank {
    unsigned values; /* of the key, that it accounts for */
    unsigned unique, tokens;
    size_t score; /* the bytes of the entries that it accounts for */
    const struct audit_table *table;
    unsigned fit;
};

struct searching {
    struct table_search *search;
    GPtrArray *first, *more;
    struct source_table *best;
    struct rank rank;
    GPtrArray *linking; /* found rows but showed none, as a table that only links two others would */
};

bool span_is_constant(const GPtrArray *entries, guint span)
{
    const struct entry *first = entries->pdata[0];
    for (guint i = 1; i < entries->len; i++)
        if (!g_string_equal(first->values->pdata[span], ((struct entry *)entries->pdata[i])->values->pdata[span]))
            return false;
    return true;
}

static bool span_fits(const struct searching *s, guint span, const struct audit_column *column)
{
    guint numbers = 0, dates = 0;
    for (guint i = 0; i < s->more->len; i++) {
        const GString *value = ((struct entry *)s->more->pdata[i])->values->pdata[span];
        numbers += value->len && strspn(value->str, "-0123456789") == value->len;
        dates += value->len >= strlen("2027-01-02") && value->str[4] == '-' && g_ascii_isdigit(value->str[0]);
    }
    if (column->kind == KIND_TIME)
        return column_is_comparable(&column->declared) && dates == s->more->len;
    return column_is_comparable(&column->declared) &&
           (column_is_exact_number(&column->declared) ? 2 * numbers > s->more->len : true);
}

static bool spans_overlap(struct span a, struct span b)
{
    return a.first <= b.last && b.first <= a.last;
}

/* The entries that its best column is found in. */
static unsigned source_table_fit(const struct source_table *source)
{
    unsigned fit = 0;
    for (guint i = 0; !source->partial && i < count_column(source); i++)
        fit = MAX(fit, source->evidence[i].shown ? source->evidence[i].found : 0);
    return fit;
}

/* Two columns of a table may be equal in most rows. The right one explains more entries. */
static bool fits_better(unsigned fit, unsigned other)
{
    return other && fit >= other + 2;
}

static struct rank rank_of(const struct searching *s, const struct source_table *source)
{
    const struct key_shape *shape = s->search->shape;
    struct rank rank = {.unique = source->unique, .table = source->table, .fit = source_table_fit(source)};
    for (guint i = 0; i < source->from.count; i++) {
        struct span span = shape_span(shape, source->from.at[i]);
        rank.tokens += span.last - span.first + 1;
        for (guint j = 0; j < shape->spans->len; j++)
            rank.values +=
                shape_span(shape, j).first == shape_span(shape, j).last && spans_overlap(span, shape_span(shape, j));
    }
    for (guint i = 0; i <= count_column(source); i++) {
        const struct column_evidence *e = &source->evidence[i];
        rank.score += e->shown ? MIN(e->bytes, (size_t)SCORED_BYTES * e->entries) : 0;
    }
    return rank;
}

/* A row that the key names comes before a list, since an order with no lines still has an entry. */
static bool ranks_higher(struct rank a, struct rank b)
{
    if (a.table == b.table && a.values == b.values && (fits_better(a.fit, b.fit) || fits_better(b.fit, a.fit)))
        return a.fit > b.fit;
    if (a.table == b.table && a.values == b.values &&
        a.tokens != b.tokens) /* SKU-7 is a sku, and only by chance an id */
        return a.tokens > b.tokens;
    return a.values != b.values   ? a.values > b.values
           : a.unique != b.unique ? a.unique > b.unique
           : a.tokens != b.tokens ? a.tokens > b.tokens
                                  : a.score > b.score;
}

static void source_try(const struct table_search *search, struct source_table *source, const GPtrArray *entries)
{
    source_table_fetch(source, search->database, entries);
    source_table_learn(source, entries);
}

static bool is_promising(const struct source_table *source)
{
    bool promising = false;
    for (guint i = 0; i <= count_column(source); i++)
        promising |= source->evidence[i].promising;
    return promising;
}

/* A small table can agree with a few entries because both are numbered alike. */
static bool explains_enough(const struct source_table *source)
{
    guint filled = source_table_filled(source), count = source->rows->len;
    bool always = false;
    for (guint i = 0; i <= count_column(source); i++)
        always |= source->evidence[i].shown && source->evidence[i].found == source->evidence[i].entries;
    if (filled < FEW_ENTRIES && !always)
        return false;
    return source->unique ? 2 * filled > count : 5 * filled > count || source->evidence[count_column(source)].shown;
}

static guint varying_values(const struct searching *s)
{
    const struct key_shape *shape = s->search->shape;
    guint varying = 0;
    for (guint i = 0; i < shape->spans->len; i++)
        varying += shape_span(shape, i).first == shape_span(shape, i).last && !span_is_constant(s->more, i);
    return varying;
}

static void candidate_try(struct searching *s, struct source_table *source)
{
    source->paged = rank_of(s, source).values < varying_values(s);
    source_try(s->search, source, s->first);
    bool found = source_table_filled(source);
    if (is_promising(source) && s->more->len > s->first->len)
        source_try(s->search, source, s->more);
    bool proven = source->shown && explains_enough(source);
    struct rank rank = rank_of(s, source);
    if (proven && s->best && source->table != s->best->table && !ranks_higher(rank, s->rank) &&
        !ranks_higher(s->rank, rank))
        s->search->tied = source->table;
    if (proven && (!s->best || ranks_higher(rank, s->rank))) {
        s->search->tied = NULL;
        source_table_free(s->best);
        s->best = source;
        s->rank = rank;
    } else if (found && source->by.count && source->table->relations->len && s->more->len >= FEW_ENTRIES &&
               s->linking->len < MAX_LINKING) {
        source_table_release(source);
        g_ptr_array_add(s->linking, source);
    } else {
        source_table_free(source);
    }
}

/* Tries each way to give the rest of the columns a value from the key. */
static void spans_assign(struct searching *s, const struct audit_table *table, const struct column_set *by,
                         struct column_set from)
{
    const struct key_shape *shape = s->search->shape;
    if (from.count == by->count) {
        bool varies = s->more->len == 1;
        for (guint i = 0; i < from.count; i++)
            varies |= !span_is_constant(s->more, from.at[i]);
        if (varies)
            candidate_try(s, source_table_new(table, *by, from));
        return;
    }
    for (guint span = 0; span < MIN(shape->spans->len, MAX_SPANS); span++) {
        bool usable = span_fits(s, span, audit_column(table, by->at[from.count]));
        for (guint i = 0; i < from.count; i++)
            usable &= !spans_overlap(shape_span(shape, span), shape_span(shape, from.at[i]));
        struct column_set longer = from;
        longer.at[longer.count++] = span;
        if (usable)
            spans_assign(s, table, by, longer);
    }
}

static void indexes_try(struct searching *s, const struct audit_table *table)
{
    const GPtrArray *indexes = table->table->access->indexes;
    for (guint i = 0; i < indexes->len; i++) {
        const struct table_index *index = indexes->pdata[i];
        struct column_set by;
        for (guint count = 1; count <= MIN(index->columns->len, MAX_SET_COLUMNS - 1); count++)
            if (column_set_init(&by, table, index->columns, count) && audit_index_for(table, &by, NULL) == index)
                spans_assign(s, table, &by, (struct column_set){0});
    }
}

static bool names_whole_key(const struct searching *s)
{
    return s->best && s->best->unique && !s->best->paged && 10 * source_table_filled(s->best) >= 9 * s->best->rows->len;
}

/* The tables whose name is in the key come first. Returns how many those are. A numbered table counts only if the key
 * has its number, and then its namesake with no number does not. */
static guint tables_order(const struct table_search *search, GPtrArray *tables)
{
    g_autofree char *text = key_shape_text(search->shape), *plain = word_plain(text);
    const char *digits = strpbrk(text, "0123456789");
    const GPtrArray *all = search->schema->searched;
    const struct audit_table *likely =
        search->likely->len ? audit_schema_get(search->schema, search->likely->pdata[0]) : NULL;
    long tenant = likely && likely->tenant >= 0 ? likely->tenant : digits ? strtol(digits, NULL, 10) : -1;
    g_autoptr(GHashTable) numbered = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; tenant >= 0 && i < all->len; i++)
        if (((struct audit_table *)all->pdata[i])->tenant == tenant)
            g_hash_table_add(numbered, ((struct audit_table *)all->pdata[i])->word);
    guint named = 0;
    for (guint i = 0; i < all->len; i++) {
        const struct audit_table *table = all->pdata[i];
        if (table->tenant >= 0 ? table->tenant != tenant : g_hash_table_contains(numbered, table->word))
            continue;
        g_autofree char *stem = g_strndup(table->word, strlen(table->word) - g_str_has_suffix(table->word, "y"));
        bool first = strstr(plain, stem) || g_ptr_array_find((GPtrArray *)search->likely, table->table, NULL);
        g_ptr_array_insert(tables, first ? (gint)named++ : -1, (void *)table);
    }
    return MIN(named, MAX_LIKELY_TABLES);
}

static bool time_is_up(struct table_search *search)
{
    return search->timed_out |= search->database->lost || clock_ms() > search->deadline_ms;
}

static bool is_on_path(const struct source_table *source, const struct relation *relation)
{
    /* A row may show its own parent, as a category does. */
    if (!source->parent && relation->to == source->table)
        return false;
    for (; source; source = source->parent)
        if (source->table == relation->to)
            return true;
    return false;
}

/* An entry can show a table without showing the one or two that link to it. */
static bool is_worth_following(const struct source_table *source)
{
    guint depth = 0, unshown = 0;
    for (const struct source_table *at = source; at->parent; at = at->parent, depth++)
        unshown += !at->shown && unshown == depth;
    return depth < MAX_DEPTH && unshown <= 2 && source_table_filled(source);
}

static bool unshown_drop(GPtrArray *sources)
{
    g_autoptr(GPtrArray) needed = g_ptr_array_new();
    for (guint i = sources->len; i-- > 1;) {
        const struct source_table *source = sources->pdata[i];
        if (source->shown || g_ptr_array_find(needed, source, NULL))
            g_ptr_array_add(needed, (void *)source->parent);
        else
            g_ptr_array_remove_index(sources, i);
    }
    return ((struct source_table *)sources->pdata[0])->shown || sources->len > 1;
}

bool sources_extend(const struct table_search *search, GPtrArray *sources)
{
    g_autoptr(GPtrArray) entries = entries_slice(search->entries, 0, MORE_ENTRIES);
    struct source_table *root = sources->pdata[0];
    entries_explain_keys(entries);
    source_try(search, root, entries);
    source_table_explain(root, entries);
    for (guint i = 0; i < sources->len; i++) {
        const struct source_table *parent = sources->pdata[i];
        const GArray *relations = parent->table->relations;
        /* Single rows go first, and lists second, since what a single row explains is no evidence for a list. */
        guint count = relations->len;
        for (guint j = 0; is_worth_following(parent) && j < 2 * count && sources->len < MAX_TRIED; j++) {
            const struct relation *relation = &g_array_index(relations, struct relation, j < count ? j : j - count);
            struct source_table *source = is_on_path(parent, relation) ? NULL : source_table_follow(parent, relation);
            /* From rows that are not shown, lists of further rows multiply and are hardly ever shown either. */
            if (!source || source->unique != (j < count) || (parent->parent && !parent->shown && !source->unique)) {
                source_table_free(source);
                continue;
            }
            source->paged = parent->paged && !parent->partial;
            source_try(search, source, entries);
            source_table_explain(source, entries);
            g_ptr_array_add(sources, source);
        }
    }
    return unshown_drop(sources);
}

bool sources_learn(const struct table_search *search, GPtrArray *sources)
{
    entries_explain_keys(search->entries);
    for (guint i = 0; i < sources->len; i++) {
        source_try(search, sources->pdata[i], search->entries);
        source_table_explain(sources->pdata[i], search->entries);
    }
    return unshown_drop(sources);
}

GPtrArray *sources_search_better(struct table_search *search, const struct source_table *root)
{
    g_autoptr(GPtrArray) first = entries_slice(search->entries, 0, FIRST_ENTRIES),
                         more = entries_slice(search->entries, 0, MORE_ENTRIES), linking = source_tables_new();
    struct searching s = {search, first, more, .linking = linking};
    GPtrArray *sources = source_tables_new();
    entries_explain_keys(more);
    if (fits_better(more->len, source_table_fit(root)))
        indexes_try(&s, root->table);
    if (s.best && fits_better(s.rank.fit, source_table_fit(root))) {
        g_ptr_array_add(sources, g_steal_pointer(&s.best));
        sources_extend(search, sources);
    }
    source_table_free(s.best);
    return sources;
}

static bool shows_text(const struct source_table *source)
{
    bool text = false;
    for (guint i = 0; i < count_column(source); i++)
        text |= source->evidence[i].shown && audit_column(source->table, i)->kind == KIND_TEXT;
    return text;
}

static bool is_tiny(const GPtrArray *entries)
{
    bool tiny = true;
    for (guint i = 0; i < entries->len; i++)
        tiny &= ((struct entry *)entries->pdata[i])->content.size < MIN_LIST_BYTES;
    return tiny;
}

GPtrArray *sources_search(struct table_search *search)
{
    g_autoptr(GPtrArray) first = entries_slice(search->entries, 0, FIRST_ENTRIES),
                         more = entries_slice(search->entries, 0, MORE_ENTRIES), tables = g_ptr_array_new(),
                         linking = source_tables_new();
    struct searching s = {search, first, more, .linking = linking};
    guint named = tables_order(search, tables);
    entries_explain_keys(more);
    for (guint i = 0; i < tables->len && !(i == named && names_whole_key(&s)) && (i < named || !time_is_up(search));
         i++)
        indexes_try(&s, tables->pdata[i]);
    GPtrArray *sources = source_tables_new();
    while (!s.best && linking->len && !time_is_up(search)) {
        g_ptr_array_add(sources, g_ptr_array_steal_index(linking, 0));
        if (sources_extend(search, sources) && explains_enough(sources->pdata[0]))
            return sources;
        g_ptr_array_set_size(sources, 0);
    }
    /* If no value of the key names rows, the entries may be pages of a whole table. Numbers alone can agree by chance.
     */
    struct searching pages = {search, first, more, .linking = linking};
    entries_explain_keys(more);
    for (guint i = 0, keyed = (s.best && (s.best->unique || shows_text(s.best))) || search->keyed || is_tiny(more);
         !keyed && i < tables->len && (i < named || !time_is_up(search)); i++)
        candidate_try(&pages, source_table_new(tables->pdata[i], (struct column_set){0}, (struct column_set){0}));
    bool paged = pages.best && (!s.best || pages.rank.score > 2 * s.rank.score);
    source_table_free(paged ? s.best : pages.best);
    s.best = paged ? pages.best : s.best;
    if (s.best) {
        g_ptr_array_add(sources, s.best);
        sources_extend(search, sources);
    }
    return sources;
}
