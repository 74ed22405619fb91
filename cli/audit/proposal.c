#include "cli/audit/proposal.h"

#include "cli/audit/search.h"

char *yaml_quote(const char *text)
{
    g_autofree char *line = text_one_line(text);
    GString *quoted = g_string_new(line);
    g_string_replace(quoted, "'", "''", 0);
    return g_string_free(g_string_append_c(g_string_prepend_c(quoted, '\''), '\''), FALSE);
}

/* Without quotes where YAML reads it as text anyway. */
static void scalar_add(GString *out, const char *text)
{
    g_autofree char *quoted = g_regex_match_simple("^(?!(?i:null|true|false|yes|no|on|off)$)[A-Za-z_][A-Za-z0-9_.]*$",
                                                   text, G_REGEX_DOLLAR_ENDONLY, 0)
                                  ? NULL
                                  : yaml_quote(text);
    g_string_append(out, quoted ? quoted : text);
}

char *table_spelling(const char *db, const char *name)
{
    GString *text = g_string_new(NULL);
    const char *parts[] = {db, name};
    for (size_t i = !db; i < G_N_ELEMENTS(parts); i++) {
        g_string_append(text, text->len ? "." : "");
        if (strpbrk(parts[i], ".,` "))
            sql_add_name(text, parts[i]);
        else
            g_string_append(text, parts[i]);
    }
    return g_string_free(text, FALSE);
}

void template_add_literal(GString *template, struct bytes text, bool glob)
{
    g_autofree char *printable = text_printable(text);
    bool valid = !strstr(printable, "\\x");
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (g_ascii_iscntrl(byte) || (byte >= 0x80 && !valid))
            g_string_append_printf(template, "\\x%02x", byte);
        else
            g_string_append_printf(template, "%s%c", strchr(glob ? "<\\*?[]" : "<\\", byte) ? "\\" : "", byte);
    }
}

/* The value that a token has in all the examples, or NULL. */
static const GString *constant_of(const struct family *family, guint token)
{
    for (guint i = 0; family->examples->len && i < family->shape->spans->len; i++) {
        struct span span = shape_span(family->shape, i);
        if (span.first == token && span.last == token && span_is_constant(family->examples, i))
            return ((struct entry *)family->examples->pdata[0])->values->pdata[i];
    }
    return NULL;
}

/* The text of a token that stands for itself, or NULL. A value that never varies does so if it comes before a column,
 * or if it ends a word, as in v2. A page number does not. */
static const GString *fixed_text(const struct family *family, guint token)
{
    const struct key_shape *shape = family->shape;
    if (shape_token(shape, token)->kind == TOKEN_FIXED)
        return shape_token(shape, token)->text;
    const GString *before =
        token && shape_token(shape, token - 1)->kind == TOKEN_FIXED ? shape_token(shape, token - 1)->text : NULL;
    bool fixed = before && g_ascii_isalpha(before->str[before->len - 1]);
    for (guint i = token + 1; i < shape->tokens->len; i++)
        fixed |= family_uses_token(family, i);
    return fixed && shape_token(shape, token)->kind != TOKEN_OPAQUE ? constant_of(family, token) : NULL;
}

GString *family_start(const struct family *family)
{
    GString *start = g_string_new(NULL);
    const GString *text = NULL;
    for (guint i = 0; i < family->shape->tokens->len && !family_uses_token(family, i) && (text = fixed_text(family, i));
         i++)
        g_string_append_len(start, text->str, (gssize)text->len);
    return start;
}

/* The column whose hash is in the key, or NULL. */
static const char *hashed_column(const struct family *family)
{
    const struct source_table *root = family_root(family);
    for (guint i = 0; family->hashing && i < root->from.count; i++)
        if (root->from.at[i] == family->hashing->span)
            return audit_column(root->table, root->by.at[i])->spec->name;
    return NULL;
}

static void placeholder_add(const struct family *family, const struct column_set *by, guint number, GString *template)
{
    const char *column = audit_column(family_root(family)->table, by->at[number])->spec->name;
    if (column == hashed_column(family))
        g_string_append_printf(template, "<%s|%s>", family->hashing->suffix[0] ? "hashed" : column,
                               family->hashing->filter);
    else
        g_string_append_printf(template, "<%s%s>", column, family->filters[number]);
}

/* Returns whether it is a glob. */
static bool template_make(const struct family *family, const struct proposal_style *style, const struct column_set *by,
                          GString *template)
{
    const struct key_shape *shape = family->shape;
    const struct source_table *root = family_root(family);
    guint last_used = 0;
    bool glob = false;
    for (guint i = 0; i < shape->tokens->len; i++) {
        last_used = family_uses_token(family, i) ? i : last_used;
        glob |= !family_uses_token(family, i) && !fixed_text(family, i);
    }
    size_t skipped = style->prefix.size;
    for (guint i = 0; i < shape->tokens->len; i++) {
        const GString *text = family_uses_token(family, i) ? NULL : fixed_text(family, i);
        size_t skip = text ? MIN(skipped, text->len) : 0;
        skipped -= skip;
        for (guint j = 0; j < root->from.count; j++)
            if (shape_span(shape, root->from.at[j]).first == i)
                placeholder_add(family, by, j, template);
        for (guint j = 0; j < family->extra_tokens.count; j++)
            if (family->extra_tokens.at[j] == i)
                g_string_append_printf(template, "<%s>",
                                       audit_column(root->table, family->extra_columns.at[j])->spec->name);
        if (text)
            template_add_literal(template, text_from(text, skip), glob);
        if (text || family_uses_token(family, i))
            continue;
        g_string_append_c(template, '*');
        if (i >= last_used && !style->narrow && template->len > 1) /* other sort orders and page sizes may follow */
            break;
    }
    return glob;
}

/* A foreign key says how two tables join only if it is the one between them. */
static bool needs_join(const struct source_table *source)
{
    const GArray *relations = source->parent->table->relations;
    guint declared = 0;
    for (guint i = 0; i < relations->len; i++) {
        const struct relation *relation = &g_array_index(relations, struct relation, i);
        declared += relation->declared && relation->to == source->table;
    }
    return !source->relation->declared || declared != 1;
}

static void include_add(const struct family *family, const struct source_table *source, GString *out)
{
    const struct table *table = source->table->table;
    g_autofree char *name =
        table_spelling(g_str_equal(table->db, source->parent->table->table->db) ? NULL : table->db, table->name);
    g_autoptr(GString) rest = g_string_new(NULL);
    for (guint i = 0; needs_join(source) && i < source->by.count; i++) {
        scalar_add(g_string_append(rest, i ? ", " : ", join: {"),
                   audit_column(source->table, source->by.at[i])->spec->name);
        scalar_add(g_string_append(rest, ": "), audit_column(source->parent->table, source->from.at[i])->spec->name);
        g_string_append(rest, i + 1 == source->by.count ? "}" : "");
    }
    guint children = 0;
    for (guint i = 1; i < MIN(family->sources->len, MAX_INCLUDES + 1); i++)
        if (((struct source_table *)family->sources->pdata[i])->parent == source)
            include_add(family, family->sources->pdata[i], g_string_append(rest, children++ ? ", " : ", includes: ["));
    scalar_add(g_string_append(out, rest->len ? "{table: " : ""), name);
    g_string_append_printf(out, "%s%s%s", rest->str, children ? "]" : "", rest->len ? "}" : "");
}

static void includes_add(const struct family *family, GString *out)
{
    for (guint i = 1, listed = 0; i < MIN(family->sources->len, MAX_INCLUDES + 1); i++) {
        if (((struct source_table *)family->sources->pdata[i])->parent != family_root(family))
            continue;
        include_add(family, family->sources->pdata[i],
                    g_string_append(out, listed++ ? "      - " : "    includes:\n      - "));
        g_string_append_c(out, '\n');
    }
}

/* Whether its template means the same in a rule that has nothing but the table. */
static bool stands_alone(const struct claim *claim)
{
    const struct rule *rule = claim->rule;
    return !rule->settings->let && !rule->regex && !(claim->template->slots & rule->included_slots) &&
           rule->tables->len == 1 && ((struct table_pattern *)rule->tables->pdata[0])->literal;
}

char *proposal_text(const struct family *family, const struct proposal_style *style)
{
    const struct source_table *root = family_root(family);
    bool keeps_template = family->by_rule && family->verdict != FAMILY_WRONG;
    if (keeps_template && !stands_alone(family->claim)) {
        GString *includes =
            g_string_new("    # In the rule as it is, with no `changed` or `events` that leaves these out:\n");
        includes_add(family, includes);
        return g_string_free(includes, FALSE);
    }
    g_autoptr(GString) template = g_string_new(keeps_template ? family->claim->template->at->text : NULL),
                       start = keeps_template ? NULL : family_start(family);
    if (start && !bytes_start_with(text_from(start, 0), style->prefix))
        return NULL;
    bool glob = start && template_make(family, style, &root->by, template);
    g_autofree char *table = table_spelling(root->table->table->db, root->table->table->name),
                    *key = yaml_quote(template->str);
    GString *out = g_string_new("  - ");
    if (style->name) {
        scalar_add(g_string_append(out, "name: "), style->name);
        g_string_append(out, "\n    ");
    }
    g_string_append(out, "table: ");
    scalar_add(out, table);
    if (style->target)
        scalar_add(g_string_append(out, "\n    target: "), style->target);
    if (hashed_column(family) && family->hashing->suffix[0]) {
        g_autofree char *let = g_strdup_printf("<%s>%s", hashed_column(family), family->hashing->suffix),
                        *quoted = yaml_quote(let);
        g_string_append_printf(out, "\n    let: {hashed: %s}", quoted);
    }
    g_string_append_printf(out, "\n    %s: %s%s", glob ? "delete_matching" : "delete",
                           start && family->twins.count ? "[" : "", key);
    for (guint i = 0; start && i < family->twins.count; i++) {
        template_make(family, style, &(struct column_set){1, {family->twins.at[i]}}, g_string_truncate(template, 0));
        g_autofree char *twin = yaml_quote(template->str);
        g_string_append_printf(out, ", %s%s", twin,
                               i + 1 == family->twins.count ? "] # these columns are equal in every sampled row" : "");
    }
    g_string_append_c(out, '\n');
    includes_add(family, out);
    return g_string_free(out, FALSE);
}

GPtrArray *evidence_lines(const struct family *family)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; family->proven && i < family->sources->len; i++) {
        const struct source_table *source = family->sources->pdata[i];
        g_autoptr(GString) line = g_string_new(NULL);
        g_string_printf(line, "%s.%s", source->table->table->db, source->table->table->name);
        bool again = false;
        for (guint j = 0; j < family->sources->len; j++)
            again |= j != i && ((struct source_table *)family->sources->pdata[j])->table == source->table;
        if (again && source->parent)
            g_string_append_printf(line, " by %s", audit_column(source->parent->table, source->from.at[0])->spec->name);
        g_string_append(line, source->partial ? " (some rows):" : ":");
        for (guint column = 0, listed = 0; column <= count_column(source); column++) {
            const struct column_evidence *e = &source->evidence[column];
            if (e->shown || e->partly)
                g_string_append_printf(line, "%s %s in %u of %u%s", listed++ ? "," : "", evidence_name(source, column),
                                       e->found, e->entries,
                                       e->partly && !e->comparable ? " (hidden or stale in the others)" : "");
        }
        if (source->shown)
            g_ptr_array_add(lines, text_one_line(line->str));
    }
    return lines;
}
