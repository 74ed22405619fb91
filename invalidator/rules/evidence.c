#include "invalidator/rules/evidence.h"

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

static bool is_free_text(const struct column_spec *spec)
{
    return spec->charset && (strstr(spec->type, "char") || strstr(spec->type, "text")) && !strchr(spec->type, '\'');
}

static bool names_its_tables(const struct rule *rule)
{
    bool named = !rule->regex;
    for (guint i = 0; i < rule->tables->len; i++)
        named &= ((struct table_pattern *)rule->tables->pdata[i])->literal;
    return named;
}

/* Tables under a glob share one sample, as they share their shapes. */
static char *sample_name(const struct rule_binding *binding, const char *column)
{
    return names_its_tables(binding->rule) ? g_strjoin(".", binding->table->db, binding->table->name, column, NULL)
                                           : g_strjoin(".", binding->rule->name, column, NULL);
}

/* After these, a value has as many colons as before, and looks the same. */
static bool filters_keep_looks(const GPtrArray *filters)
{
    for (guint i = 0; filters && i < filters->len; i++) {
        enum filter_kind kind = ((struct filter *)filters->pdata[i])->kind;
        if (kind != FILTER_LOWER && kind != FILTER_UPPER && kind != FILTER_DEFAULT)
            return false;
    }
    return true;
}

/* Leaves in *found the one unknown value that is free text, or else the first. False if that cannot be told. */
static bool part_find(const struct rule *rule, const struct template *template, const struct image *image,
                      const struct part **found)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (guint i = 0; i < template->parts->len; i++) {
        const struct part *part = &g_array_index(template->parts, struct part, i);
        if (part->let && (part->filters || !part_find(rule, part->let, image, found)))
            return false;
        if (part->literal || part->let || slot_render(image, part->slot, scratch) != VALUE_UNKNOWN)
            continue;
        const struct column_spec *spec = &image->slots[part->slot].spec;
        if (!spec->name || rule->included_slots >> part->slot & 1)
            return false;
        bool text = is_free_text(spec) && filters_keep_looks(part->filters);
        if (text && *found && is_free_text(&image->slots[(*found)->slot].spec))
            return false;
        *found = text || (!*found && !part->filters) ? part : *found;
    }
    return true;
}

int evidence_find(const struct rule_binding *binding, const struct template *template, const struct image *image,
                  char **json)
{
    const struct table *table = binding->table;
    const struct part *found = NULL;
    if (!table || !part_find(binding->rule, template, image, &found) || !found)
        return -1;
    const struct column_spec *spec = &image->slots[found->slot].spec;
    bool readable = table_access_may_read(table->access, spec->name);
    guint matched = 0;
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    g_ptr_array_add(columns, (char *)spec->name);
    const struct table_index *index =
        readable && !found->filters ? table_access_index_for(table->access, columns, &matched) : NULL;
    bool spares = can_spare(binding, template, found->slot, index);
    if (!spares && !is_free_text(spec))
        return -1;
    /* Naming each table under a glob would keep their sweeps apart. */
    bool asks = spares || (readable && names_its_tables(binding->rule));
    g_autofree char *sample = sample_name(binding, spec->name);
    json_auto_t *list = json_pack("[s?s?ss s?s? b s? s]", asks ? table->db : NULL, asks ? table->name : NULL,
                                  spec->name, spec->type, spec->charset, asks && index ? index->name : NULL, spares,
                                  spares && binding->effect != EVENT_DELETE ? binding->unlinked : NULL, sample);
    *json = json_dumps(list, JSON_COMPACT);
    return *json ? found->slot : -1;
}

GArray *evidence_columns(struct samples *samples, const GArray *bindings)
{
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(struct sampled_column));
    for (guint i = 0; i < bindings->len; i++) {
        const struct rule_binding *binding = &g_array_index(bindings, struct rule_binding, i);
        uint64_t slots = binding->table && !binding->cause ? binding->rule->action_slots : 0;
        for (; slots; slots &= slots - 1) {
            const struct slot *slot = &binding->slots[__builtin_ctzll(slots)];
            if (slot->from[0] < 0 || !slot->spec.name || !is_free_text(&slot->spec))
                continue;
            g_autofree char *name = sample_name(binding, slot->spec.name);
            struct sampled_column column = {slot->from[0], samples_of(samples, name)};
            g_array_append_val(columns, column);
        }
    }
    return columns;
}

void evidence_note(const GArray *columns, const struct rows *row, GString *scratch)
{
    for (guint i = 0; i < columns->len; i++) {
        const struct sampled_column *column = &g_array_index(columns, struct sampled_column, i);
        const struct cell *cell = &(row->event == EVENT_DELETE ? row->before : row->after)[column->index];
        scratch->len = 0;
        if (cell->state != CELL_VALUE || !memchr(cell->data, ':', cell->size) ||
            value_print((struct value){&row->layout->columns[column->index], cell, cell}, scratch) != VALUE_KNOWN)
            continue;
        unsigned looks = value_looks(text_from(scratch, 0));
        if (looks & ~*column->looks)
            *column->looks |= looks;
    }
}

void evidence_add(const char *json, struct shape *shape)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)json, strlen(json));
    g_string_append_printf(shape->regex, COMMENT_START "%s)", encoded);
}

struct evidence *evidence_copy(const struct evidence *e)
{
    struct evidence copy = {g_strdup(e->db),   g_strdup(e->table),    g_strdup(e->column),
                            g_strdup(e->type), g_strdup(e->charset),  g_strdup(e->index),
                            e->spares,         g_strdup(e->unlinked), g_strdup(e->sample)};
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
    char *texts[9];
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        texts[i] = (char *)json_string_value(json_array_get(list, i));
    struct evidence e = {
        texts[0], texts[1], texts[2], texts[3], texts[4], texts[5], json_is_true(json_array_get(list, 6)),
        texts[7], texts[8]};
    return e.sample && e.column && e.type && !e.db == !e.table && (e.index || !e.spares) ? evidence_copy(&e) : NULL;
}

void evidence_free(void *pointer)
{
    struct evidence *e = pointer;
    char *texts[] = {e->db, e->table, e->column, e->type, e->charset, e->index, e->unlinked, e->sample};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(e);
}
