#include "cli/audit/hashing.h"

enum { TRIED_NUMBERS = 20000, TRIED_TABLES = 64 };

static const struct {
    const char *filter;
    GChecksumType type;
} METHODS[] = {{"md5", G_CHECKSUM_MD5}, {"sha1", G_CHECKSUM_SHA1}, {"sha256", G_CHECKSUM_SHA256}};

/* Django's template fragments end each argument with a colon. */
static const char *const SUFFIXES[] = {"", ":"};

struct trial {
    struct hashing *hashing;
    GChecksum *checksum;
    guint found;
};

static void value_try(struct trial *trial, struct bytes value)
{
    g_checksum_reset(trial->checksum);
    g_checksum_update(trial->checksum, value.data, (gssize)value.size);
    g_checksum_update(trial->checksum, (const guchar *)trial->hashing->suffix, -1);
    const char *hash = g_checksum_get_string(trial->checksum),
               *known = g_hash_table_lookup(trial->hashing->values, hash);
    if (known && !known[0] && ++trial->found)
        g_hash_table_insert(trial->hashing->values, g_strdup(hash), g_strndup((const char *)value.data, value.size));
}

static void table_try(struct trial *trial, const struct audit_table *table, struct database *database)
{
    g_autoptr(GPtrArray) found = rows_find(database, table, &(struct column_set){0}, NULL, 1);
    const GPtrArray *rows = found->pdata[0];
    for (guint column = 0; rows && column < table->columns->len; column++) {
        bool indexed = audit_index_for(table, &(struct column_set){1, {column}}, NULL);
        for (guint i = 0; indexed && i < rows->len; i++)
            if (row_value(rows, i, column).size)
                value_try(trial, row_value(rows, i, column));
    }
}

static struct hashing *hashing_new(guint span, const struct key_shape *shape, const GPtrArray *entries, size_t suffix)
{
    struct hashing hashing = {span, NULL, SUFFIXES[suffix],
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    for (guint i = 0; i < entries->len; i++) {
        const struct entry *entry = entries->pdata[i];
        g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(text_free);
        if (key_shape_parse(shape, text_from(entry->name, 0), entry->jdk, values))
            g_hash_table_insert(hashing.values, g_strdup(((GString *)values->pdata[span])->str), g_strdup(""));
    }
    return g_memdup2(&hashing, sizeof hashing);
}

struct hashing *hashing_find(const struct key_shape *shape, const GPtrArray *entries, const struct audit_schema *schema,
                             struct database *database)
{
    const struct entry *first = entries->pdata[0];
    for (guint i = 0; i < shape->spans->len * G_N_ELEMENTS(SUFFIXES); i++) {
        guint span = i / G_N_ELEMENTS(SUFFIXES), method = 0;
        const GString *hash = first->values->pdata[span];
        while (method < G_N_ELEMENTS(METHODS) &&
               2 * (size_t)g_checksum_type_get_length(METHODS[method].type) != hash->len)
            method++;
        if (method == G_N_ELEMENTS(METHODS) || strspn(hash->str, "0123456789abcdef") != hash->len)
            continue;
        g_autoptr(GChecksum) checksum = g_checksum_new(METHODS[method].type);
        struct trial trial = {hashing_new(span, shape, entries, i % G_N_ELEMENTS(SUFFIXES)), checksum, 0};
        trial.hashing->filter = METHODS[method].filter;
        for (int number = 0; number < TRIED_NUMBERS; number++) {
            char text[12];
            value_try(&trial, bytes_of(text, (size_t)g_snprintf(text, sizeof text, "%d", number)));
        }
        for (guint j = 0; j < MIN(schema->searched->len, TRIED_TABLES); j++)
            table_try(&trial, schema->searched->pdata[j], database);
        if (2 * trial.found > g_hash_table_size(trial.hashing->values))
            return trial.hashing;
        hashing_free(trial.hashing);
    }
    return NULL;
}

void hashing_free(struct hashing *hashing)
{
    g_hash_table_unref(hashing->values);
    g_free(hashing);
}

void hashing_undo(const struct hashing *hashing, const struct entry *entry)
{
    GString *hash = entry->values->pdata[hashing->span];
    const char *value = g_hash_table_lookup(hashing->values, hash->str);
    if (value && value[0])
        g_string_assign(hash, value);
}
