#include "invalidator/lookup/row_set.h"

enum { BLOCK_BYTES = 4096, ROW_OVERHEAD_BYTES = 64 };

/* Made when it is first asked for, and brought up to date each time. */
struct row_index {
    struct column_list list;
    GHashTable *latest; /* by the hash of its values, 1 more than the number of the latest such row */
    GArray *earlier;    /* for each row, the same for the one before it, or 0 */
    guint inexact;      /* the same for the rows that could match anything */
};

struct row_set {
    GStringChunk *blocks;
    GPtrArray *rows;
    GHashTable *distinct;
    GPtrArray *indexes;
};

bool column_list_init(struct column_list *list, const struct row_form *form, const GPtrArray *names)
{
    list->count = MIN(names->len, MAX_FORM_COLUMNS);
    for (guint i = 0; i < list->count; i++) {
        int column = names_find(form->names, names->pdata[i]);
        if (column < 0 || (guint)column >= form->printed)
            return false;
        list->columns[i] = (uint8_t)column;
    }
    return list->count;
}

static bool is_string(const struct column *column)
{
    return column->type == TYPE_VARCHAR || column->type == TYPE_STRING || column->type == TYPE_BLOB ||
           column->type == TYPE_ENUM;
}

bool values_are_inexact(const struct row_form *form, const struct column_list *list, const struct cell *values)
{
    for (guint i = 0; i < list->count; i++) {
        const struct column *column = &form->layout.declared[list->columns[i]];
        bool collated = is_string(column) && !(column->charset && charset_is_binary(column->charset));
        if (values[i].state != CELL_VALUE || (collated && !bytes_are_ascii(cell_bytes(&values[i]))))
            return true;
    }
    return false;
}

/* It leaves out what a comparison may ignore: letter case, control characters, padding, and zeros around a number. */
static guint value_hash(const struct column *column, struct bytes value, guint hash)
{
    bool string = is_string(column), fraction = !string && memchr(value.data, '.', value.size);
    const uint8_t *at = value.data, *end = at + value.size;
    while (!string && at < end && *at == '0')
        at++;
    while (at < end && (end[-1] <= ' ' || (fraction && end[-1] == '0')))
        end--;
    for (end -= fraction && at < end && end[-1] == '.'; at < end; at++)
        if (*at >= ' ' && *at != 0x7f)
            hash = (hash ^ (guint)g_ascii_tolower((char)*at)) * 16777619U;
    return hash * 31;
}

static guint values_hash(const struct row_form *form, const struct column_list *list, const struct cell *values)
{
    guint hash = 2166136261U;
    for (guint i = 0; i < list->count; i++)
        hash = value_hash(&form->layout.declared[list->columns[i]], cell_bytes(&values[i]), hash);
    return hash;
}

static struct bytes row_at(const void *start)
{
    uint32_t size = 0;
    memcpy(&size, start, sizeof size);
    return bytes_of(start, size);
}

static guint row_hash(const void *row)
{
    return (guint)(bytes_hash(row_at(row)) >> 32);
}

static gboolean row_equal(const void *a, const void *b)
{
    return bytes_equal(row_at(a), row_at(b));
}

static void index_free(void *pointer)
{
    struct row_index *index = pointer;
    g_hash_table_unref(index->latest);
    g_array_unref(index->earlier);
    g_free(index);
}

struct row_set *row_set_new(void)
{
    struct row_set set = {g_string_chunk_new(BLOCK_BYTES), g_ptr_array_new(), g_hash_table_new(row_hash, row_equal),
                          g_ptr_array_new_with_free_func(index_free)};
    return g_memdup2(&set, sizeof set);
}

void row_set_free(void *pointer)
{
    struct row_set *set = pointer;
    g_ptr_array_unref(set->indexes);
    g_hash_table_unref(set->distinct);
    g_ptr_array_unref(set->rows);
    g_string_chunk_free(set->blocks);
    g_free(set);
}

size_t row_set_add(struct row_set *set, struct bytes row)
{
    if (g_hash_table_contains(set->distinct, row.data))
        return 0;
    char *copy = g_string_chunk_insert_len(set->blocks, (const char *)row.data, (gssize)row.size);
    g_hash_table_add(set->distinct, copy);
    g_ptr_array_add(set->rows, copy);
    return row.size + ROW_OVERHEAD_BYTES;
}

static struct row_index *index_get(struct row_set *set, const struct column_list *list)
{
    for (guint i = 0; i < set->indexes->len; i++) {
        struct row_index *index = set->indexes->pdata[i];
        if (index->list.count == list->count && memcmp(index->list.columns, list->columns, list->count) == 0)
            return index;
    }
    struct row_index index = {*list, g_hash_table_new(NULL, NULL), .earlier = g_array_new(FALSE, FALSE, sizeof(guint))};
    g_ptr_array_add(set->indexes, g_memdup2(&index, sizeof index));
    return set->indexes->pdata[set->indexes->len - 1];
}

static void index_extend(struct row_index *index, const struct row_form *form, struct bytes row)
{
    struct cell cells[MAX_FORM_COLUMNS], values[MAX_FORM_COLUMNS];
    guint number = index->earlier->len + 1, earlier = 0;
    bool null = false;
    row_unpack(row, cells, form->names->len);
    for (guint i = 0; i < index->list.count; i++) {
        values[i] = cells[index->list.columns[i]];
        null |= values[i].state == CELL_NULL;
    }
    if (!null && values_are_inexact(form, &index->list, values)) {
        earlier = index->inexact;
        index->inexact = number;
    } else if (!null) {
        void *hash = GUINT_TO_POINTER(values_hash(form, &index->list, values));
        earlier = GPOINTER_TO_UINT(g_hash_table_lookup(index->latest, hash));
        g_hash_table_insert(index->latest, hash, GUINT_TO_POINTER(number));
    }
    g_array_append_val(index->earlier, earlier);
}

static void found_add(const struct row_set *set, guint number, GArray *found)
{
    struct bytes row = row_at(set->rows->pdata[number - 1]);
    g_array_append_val(found, row);
}

void row_set_find(struct row_set *set, const struct row_form *form, const struct column_list *list,
                  const struct cell *values, GArray *found)
{
    if (values_are_inexact(form, list, values)) {
        for (guint number = 1; number <= set->rows->len; number++)
            found_add(set, number, found);
        return;
    }
    struct row_index *index = index_get(set, list);
    while (index->earlier->len < set->rows->len)
        index_extend(index, form, row_at(set->rows->pdata[index->earlier->len]));
    const guint chains[] = {
        GPOINTER_TO_UINT(g_hash_table_lookup(index->latest, GUINT_TO_POINTER(values_hash(form, list, values)))),
        index->inexact};
    for (size_t i = 0; i < G_N_ELEMENTS(chains); i++)
        for (guint number = chains[i]; number; number = g_array_index(index->earlier, guint, number - 1))
            found_add(set, number, found);
}
