#include "invalidator/rules/template.h"

#include "invalidator/rules/shape.h"

struct parser {
    struct scope *scope;
    struct template *template;
    const char *at;
    bool glob;
};

static void part_clear(void *pointer)
{
    struct part *part = pointer;
    text_free(part->literal);
    g_clear_pointer(&part->filters, g_ptr_array_unref);
}

static void template_free(void *template)
{
    g_array_unref(((struct template *)template)->parts);
    g_free(template);
}

void scope_init(struct scope *scope, const struct node *lets)
{
    *scope = (struct scope){.lets = lets,
                            .slot_names = g_ptr_array_new_with_free_func(g_free),
                            .slot_places = g_ptr_array_new(),
                            .compiled_lets = g_hash_table_new(NULL, NULL),
                            .templates = g_ptr_array_new_with_free_func(template_free)};
}

void scope_clear(struct scope *scope)
{
    g_ptr_array_unref(scope->slot_names);
    g_ptr_array_unref(scope->slot_places);
    g_hash_table_unref(scope->compiled_lets);
    g_ptr_array_unref(scope->templates);
}

int scope_slot(struct scope *scope, const char *name, const struct node *at, GError **error)
{
    for (guint i = 0; i < scope->slot_names->len; i++)
        if (text_equal_caseless(scope->slot_names->pdata[i], name))
            return (int)i;
    if (scope->slot_names->len == MAX_SLOTS) {
        node_fail(at, error, "one rule can print at most %d columns; split it in two", MAX_SLOTS);
        return -1;
    }
    g_ptr_array_add(scope->slot_names, g_strdup(name));
    g_ptr_array_add(scope->slot_places, (void *)at);
    return (int)scope->slot_names->len - 1;
}

#define parser_fail(p, error, format, ...)                                                                             \
    node_fail((p)->template->at, error, "in '%s': " format, (p)->template->at->text, __VA_ARGS__)

/* Reads up to one of the stops, or the end. */
static bool text_read(struct parser *p, const char *stops, bool glob, GString *out, GError **error)
{
    for (; *p->at && !strchr(stops, *p->at); p->at++) {
        char c = *p->at;
        bool escaped = c == '\\';
        if (escaped && p->at[1] == 'x' && g_ascii_isxdigit(p->at[2]) && g_ascii_isxdigit(p->at[3])) {
            c = (char)(g_ascii_xdigit_value(p->at[2]) * 16 + g_ascii_xdigit_value(p->at[3]));
            p->at += 3;
        } else if (escaped && g_ascii_ispunct(p->at[1])) {
            c = *++p->at;
        } else if (escaped) {
            return parser_fail(p, error, "%s", "a backslash starts \\xNN, \\< or \\\\; write \\\\ for a backslash");
        }
        if (escaped && glob)
            glob_add_literal(out, bytes_of(&c, 1));
        else
            text_add_char(out, c);
    }
    text_end(out);
    return true;
}

static char *name_read(struct parser *p, const char *stops)
{
    size_t length = strcspn(p->at, stops);
    p->at += length;
    return g_strstrip(g_strndup(p->at - length, length));
}

static GPtrArray *args_read(struct parser *p, GError **error)
{
    g_autoptr(GPtrArray) args = g_ptr_array_new_with_free_func(text_free);
    while (*p->at == '(' || *p->at == ',') {
        p->at++;
        g_ptr_array_add(args, g_string_new(NULL));
        if (!text_read(p, ",)", false, args->pdata[args->len - 1], error))
            return NULL;
    }
    if (*p->at != ')') {
        parser_fail(p, error, "%s", "a ( has no closing )");
        return NULL;
    }
    p->at += 1 + strspn(p->at + 1, " ");
    return g_steal_pointer(&args);
}

static bool filters_read(struct parser *p, struct part *part, GError **error)
{
    while (*p->at == '|') {
        p->at++;
        g_autofree char *name = name_read(p, "|(><");
        GPtrArray *args = NULL;
        if (*p->at == '(' && !(args = args_read(p, error)))
            return false;
        g_autoptr(GError) cause = NULL;
        struct filter *filter = filter_new(name, args, &cause);
        if (!filter)
            return parser_fail(p, error, "%s", cause->message);
        if (!part->filters)
            part->filters = g_ptr_array_new_with_free_func(filter_free);
        g_ptr_array_add(part->filters, filter);
    }
    return true;
}

/* Within its own definition, a let's name means the column. */
static bool name_resolve(struct parser *p, const char *name, struct part *part, GError **error)
{
    struct template *template = p->template;
    for (size_t i = 0; i < node_pairs(p->scope->lets); i++) {
        if (!g_str_equal(node_key(p->scope->lets, i)->text, name) || node_value(p->scope->lets, i) == template->at)
            continue;
        if (!(part->let = template_compile_let(p->scope, i, error)))
            return false;
        template->slots |= part->let->slots;
        template->weight += part->let->weight;
        return true;
    }
    if ((part->slot = scope_slot(p->scope, name, template->at, error)) >= 0)
        template->slots |= (uint64_t)1 << part->slot;
    return part->slot >= 0;
}

static bool part_read(struct parser *p, struct part *part, GError **error)
{
    if (*p->at != '<') {
        part->literal = g_string_new(NULL);
        return text_read(p, "<", p->glob, part->literal, error);
    }
    p->at++;
    g_autofree char *name = name_read(p, "|><");
    if (!filters_read(p, part, error))
        return false;
    if (*p->at != '>')
        return parser_fail(p, error, "%s", "a < has no closing >; write <column>, or \\< for the sign itself");
    p->at++;
    return name[0] ? name_resolve(p, name, part, error)
                   : parser_fail(p, error, "%s", "<> names no column; write <column>");
}

const struct template *template_compile(struct scope *scope, const struct node *at, bool glob, GError **error)
{
    struct template *template = g_new(struct template, 1);
    *template = (struct template){.at = at, .parts = g_array_new(FALSE, TRUE, sizeof(struct part))};
    g_array_set_clear_func(template->parts, part_clear);
    g_ptr_array_add(scope->templates, template);
    for (struct parser p = {scope, template, at->text, glob}; *p.at;) {
        g_array_set_size(template->parts, template->parts->len + 1);
        struct part *part = &g_array_index(template->parts, struct part, template->parts->len - 1);
        if (!part_read(&p, part, error))
            return NULL;
        template->weight += 1 + (part->filters ? part->filters->len : 0);
        if (template->weight > MAX_TEMPLATE_PARTS) {
            node_fail(at, error, "this template has more than %d parts, with its lets expanded", MAX_TEMPLATE_PARTS);
            return NULL;
        }
    }
    return template;
}

const struct template *template_compile_let(struct scope *scope, size_t index, GError **error)
{
    const struct node *at = node_value(scope->lets, index);
    void *known = NULL;
    if (g_hash_table_lookup_extended(scope->compiled_lets, at, NULL, &known)) {
        if (!known)
            node_fail(at, error, "let %s refers to itself through another let", node_key(scope->lets, index)->text);
        return known;
    }
    if (node_pairs(scope->lets) > MAX_SLOTS) {
        node_fail(scope->lets, error, "one rule can have at most %d lets", MAX_SLOTS);
        return NULL;
    }
    g_hash_table_insert(scope->compiled_lets, (void *)at, NULL);
    const struct template *template = template_compile(scope, at, false, error);
    g_hash_table_insert(scope->compiled_lets, (void *)at, (void *)template);
    return template;
}

void template_add_glob(const struct template *template, bool glob, GString *out)
{
    for (guint i = 0; i < template->parts->len; i++) {
        const struct part *part = &g_array_index(template->parts, struct part, i);
        if (part->literal)
            (glob ? text_add : glob_add_literal)(out, text_from(part->literal, 0));
        else if (part->let && !part->filters)
            template_add_glob(part->let, false, out);
        else
            text_add_char(out, '*');
    }
}

bool template_has_literal(const struct template *template, bool glob)
{
    for (guint i = 0; i < template->parts->len; i++) {
        const struct part *part = &g_array_index(template->parts, struct part, i);
        if (part->literal ? !glob || strspn(part->literal->str, "*?") < part->literal->len
                          : part->let && !part->filters && template_has_literal(part->let, false))
            return true;
    }
    return false;
}
