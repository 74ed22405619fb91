#include "cdc/source/locale.h"

#include "cdc/value/temporal.h"

enum { DAY_S = 86400 };

struct locale {
    struct server *server;
    GHashTable *charmaps;
    struct zone zone;
};

struct locale *locale_new(struct server *server, const char *zone, bool chosen)
{
    struct locale *locale = g_new0(struct locale, 1);
    locale->server = server;
    locale->charmaps = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    /* The server's rules for a named zone may be older or newer than ours, and SYSTEM names none. */
    if (zone && (chosen || !server || g_str_equal(zone, "UTC") || zone[0] == '+' || zone[0] == '-'))
        locale->zone.named = g_time_zone_new_identifier(zone);
    return locale;
}

void locale_free(struct locale *locale)
{
    g_hash_table_unref(locale->charmaps);
    g_clear_pointer(&locale->zone.named, g_time_zone_unref);
    g_clear_pointer(&locale->zone.steps, g_array_unref);
    g_free(locale);
}

/* A derived table with one column, n, that counts from `first` through 256 or 65,536 rows. */
static char *numbers_sql(unsigned first, bool wide)
{
    g_autoptr(GString) byte = g_string_new("(SELECT 0 AS b");
    for (int i = 1; i < 256; i++)
        g_string_append_printf(byte, " UNION ALL SELECT %d", i);
    if (!wide)
        return g_strdup_printf("(SELECT %u + b AS n FROM %s) l) numbers", first, byte->str);
    return g_strdup_printf("(SELECT %u + h.b * 256 + l.b AS n FROM %s) h, %s) l) numbers", first, byte->str, byte->str);
}

static bool charmap_load(struct server *server, const struct charset *charset, unsigned first, struct charmap *map,
                         GError **error)
{
    g_autofree char *numbers = numbers_sql(first, charset->max_bytes > 1);
    const char *name = charset->name;
    g_autoptr(Result) rows =
        connection_query(server->connection, error,
                         "SELECT n, CONVERT(CHAR(n USING %s) USING utf8mb4) FROM %s WHERE n > 0 AND "
                         "CHAR_LENGTH(CHAR(n USING %s)) = 1 AND BINARY CHAR(n USING %s) = CHAR(n)",
                         name, numbers, name, name);
    while (rows && result_next(rows)) {
        uint64_t code = (uint64_t)result_number(rows, 0);
        struct bytes text = result_bytes(rows, 1);
        gunichar c = g_utf8_get_char_validated((const char *)text.data, (gssize)text.size);
        if (c <= UINT16_MAX)
            (code > UINT16_MAX  ? map->triple
             : code > UINT8_MAX ? map->pair
                                : map->single)[code & UINT16_MAX] = (uint16_t)c;
    }
    /* Some servers count a lone first byte as a character. */
    for (unsigned code = 0x8000; code <= UINT16_MAX; code++)
        if (map->pair[code] || (code >> 8 == 0x8f && charset->max_bytes == 3))
            map->single[code >> 8] = 0;
    return rows;
}

bool locale_charmap(struct locale *locale, const struct charset *charset, const struct charmap **map, GError **error)
{
    *map = g_hash_table_lookup(locale->charmaps, charset);
    if (*map || !charset || charset->form != CHARSET_MAPPED || !locale->server)
        return true;
    g_autofree struct charmap *loaded = g_new0(struct charmap, 1);
    if (!charmap_load(locale->server, charset, 0, loaded, error) ||
        (charset->max_bytes == 3 && !charmap_load(locale->server, charset, 0x8f0000, loaded, error)))
        return false;
    *map = loaded;
    g_hash_table_insert(locale->charmaps, (void *)charset, g_steal_pointer(&loaded));
    return true;
}

#define OFFSET_AT(seconds) "TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(" seconds ")) - " seconds

/* Moves a step back to the very second, within the day before it, at which its offset begins. */
static bool step_narrow(struct server *server, struct zone_step *step, GError **error)
{
    for (int64_t before = step->from - DAY_S; step->from - before > 1;) {
        int64_t middle = (before + step->from) / 2;
        g_autoptr(Result) row =
            connection_query_row(server->connection, error, "SELECT " OFFSET_AT("%ld"), middle, middle);
        if (!row)
            return false;
        *(result_number(row, 0) == step->offset ? &step->from : &before) = middle;
    }
    return true;
}

static bool zone_load(struct locale *locale, GError **error)
{
    g_autofree char *numbers = numbers_sql(0, true);
    g_autoptr(Result) rows = connection_query(
        locale->server->connection, error,
        "SELECT n * 86400, " OFFSET_AT("n * 86400") " AS o FROM %s WHERE n < 49710 HAVING o IS NOT NULL ORDER BY n",
        numbers);
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct zone_step));
    while (rows && result_next(rows)) {
        struct zone_step step = {result_number(rows, 0), result_number(rows, 1)};
        if (steps->len && g_array_index(steps, struct zone_step, steps->len - 1).offset == step.offset)
            continue;
        if (steps->len && !step_narrow(locale->server, &step, error))
            return false;
        g_array_append_val(steps, step);
    }
    if (steps->len)
        locale->zone.steps = g_steal_pointer(&steps);
    return rows;
}

bool locale_equip(struct locale *locale, struct column *column, GError **error)
{
    struct zone *zone = &locale->zone;
    column->json_57 = locale->server && locale->server->version_id < 80000;
    if (column->type != TYPE_TIMESTAMP && column->type != TYPE_OLD_TIMESTAMP)
        return locale_charmap(locale, column->charset, &column->charmap, error);
    if (!zone->named && !zone->steps && locale->server && !zone_load(locale, error))
        return false;
    column->zone = zone->named || zone->steps ? zone : NULL;
    return true;
}
