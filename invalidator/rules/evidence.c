#include "invalidator/rules/evidence.h"

#include <arpa/inet.h>

#define COMMENT_START "(?#row "

/* The column is the only one in the key and names a row, and a row that takes its place has a change of its own. */
static bool can_spare(const struct rule_binding *binding, const struct template *template, int slot,
                      const struct table_index *index)
{
    const struct rule *rule = binding->rule;
    return (binding->effect == EVENT_DELETE || binding->unlinked) && binding->cause && !rule->includes->len &&
           (template->slots & ~rule->group_slots) == (uint64_t)1 << slot && index && index->unique && index->whole &&
           index->columns->len == 1 && !rule->conditions->len && !rule->settings->changed &&
           !rule->settings->event_names;
}

/* Tables under a glob share their shapes, which one comment for each would keep apart. */
static bool is_free_text(const struct rule_binding *binding, const struct column_spec *spec)
{
    bool named = !binding->rule->regex;
    for (guint i = 0; i < binding->rule->tables->len; i++)
        named &= ((struct table_pattern *)binding->rule->tables->pdata[i])->literal;
    return named && spec->charset && (strstr(spec->type, "char") || strstr(spec->type, "text")) &&
           !strchr(spec->type, '\'');
}

int evidence_find(const struct rule_binding *binding, const struct template *template, const struct image *image,
                  char **json)
{
    const struct table *table = binding->table;
    const struct part *found = NULL;
    if (!table || !table->access)
        return -1;
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (guint i = 0; i < template->parts->len; i++) {
        const struct part *part = &g_array_index(template->parts, struct part, i);
        if (part->let)
            return -1;
        if (part->literal || slot_render(image, part->slot, scratch) != VALUE_UNKNOWN)
            continue;
        const struct column_spec *spec = &image->slots[part->slot].spec;
        if (!spec->name || part->filters || binding->rule->included_slots >> part->slot & 1 ||
            (found && is_free_text(binding, spec) && is_free_text(binding, &image->slots[found->slot].spec)))
            return -1;
        found = !found || is_free_text(binding, spec) ? part : found;
    }
    const struct column_spec *spec = found ? &image->slots[found->slot].spec : NULL;
    if (!spec || !table_access_may_read(table->access, spec->name))
        return -1;
    guint matched = 0;
    g_ptr_array_add(columns, (char *)spec->name);
    const struct table_index *index = table_access_index_for(table->access, columns, &matched);
    bool spares = can_spare(binding, template, found->slot, index);
    if (!spares && !is_free_text(binding, spec))
        return -1;
    json_auto_t *list = json_pack("[ssss s?s? b s?]", table->db, table->name, spec->name, spec->type, spec->charset,
                                  index ? index->name : NULL, spares,
                                  spares && binding->effect != EVENT_DELETE ? binding->unlinked : NULL);
    *json = json_dumps(list, JSON_COMPACT);
    return *json ? found->slot : -1;
}

void evidence_add(const char *json, struct shape *shape)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)json, strlen(json));
    g_string_append_printf(shape->regex, COMMENT_START "%s)", encoded);
}

struct evidence *evidence_copy(const struct evidence *e)
{
    struct evidence copy = {g_strdup(e->db),      g_strdup(e->table), g_strdup(e->column), g_strdup(e->type),
                            g_strdup(e->charset), g_strdup(e->index), e->spares,           g_strdup(e->unlinked)};
    return g_memdup2(&copy, sizeof copy);
}

struct evidence *evidence_parse(struct bytes regex)
{
    const uint8_t *start = memmem(regex.data, regex.size, COMMENT_START, strlen(COMMENT_START));
    if (!start)
        return NULL;
    start += strlen(COMMENT_START);
    g_autofree char *encoded = g_strndup((const char *)start, (size_t)(regex.data + regex.size - start));
    gsize size = 0;
    g_autofree guchar *text = g_base64_decode(encoded, &size);
    json_auto_t *list = json_loadb((const char *)text, size, 0, NULL);
    char *texts[8];
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        texts[i] = (char *)json_string_value(json_array_get(list, i));
    struct evidence e = {
        texts[0], texts[1], texts[2], texts[3], texts[4], texts[5], json_is_true(json_array_get(list, 6)), texts[7]};
    return e.db && e.table && e.column && e.type && (e.index || !e.spares) ? evidence_copy(&e) : NULL;
}

void evidence_free(void *pointer)
{
    struct evidence *e = pointer;
    char *texts[] = {e->db, e->table, e->column, e->type, e->charset, e->index, e->unlinked};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(e);
}

unsigned value_looks(struct bytes value)
{
    enum { FIRST_COUNTED_BIT = 3, MOST_COUNTED = 8 };
    unsigned colons = 0;
    for (size_t i = 0; i < value.size; i++)
        colons += value.data[i] == ':';
    if (!colons)
        return 0;
    g_autofree char *text = g_strndup((const char *)value.data, value.size);
    uint8_t address[16];
    if (g_uri_peek_scheme(text) && g_str_has_prefix(strchr(text, ':'), "://"))
        return LOOKS_URL;
    if (inet_pton(AF_INET6, text, address) == 1)
        return LOOKS_IPV6;
    size_t date = strspn(text, "0123456789-");
    if (date == strlen("2027-01-02") && text[4] == '-' && text[date] && strchr("T ", text[date]) &&
        g_ascii_isdigit(text[date + 1]))
        return LOOKS_TIMESTAMP;
    /* A time of day differs from other text with as many colons. */
    bool digits = !text[strspn(text, "0123456789:.")];
    return 1U << (FIRST_COUNTED_BIT + 2 * MIN(colons, MOST_COUNTED) + digits);
}
