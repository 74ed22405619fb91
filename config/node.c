#include "config/node.h"

#include <yaml.h>

struct builder {
    yaml_parser_t parser;
    yaml_event_t event;
    struct bytes text;
    const char *file;
    GPtrArray *pool;
    GHashTable *anchors;
};

static void node_free(void *pointer)
{
    struct node *node = pointer;
    g_free(node->text);
    if (node->items)
        g_ptr_array_unref(node->items);
    g_free(node);
}

GPtrArray *node_pool_new(void)
{
    return g_ptr_array_new_with_free_func(node_free);
}

bool node_fail(const struct node *node, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    return fail(error, ERROR_SETTINGS, "%s:%u:%u: %s", node->file, node->line, node->column, message);
}

static struct node *node_at(struct builder *b, yaml_mark_t mark)
{
    struct node *node = g_new(struct node, 1);
    *node = (struct node){.file = b->file, .line = mark.line + 1, .column = mark.column + 1, .weight = 1};
    g_ptr_array_add(b->pool, node);
    return node;
}

static bool syntax_fail(struct builder *b, GError **error)
{
    const yaml_parser_t *parser = &b->parser;
    yaml_mark_t mark = parser->problem_mark;
    const char *fix = "check the indentation, and put 'quotes' around text that has : # * { [ or , in it";
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(parser->problem_offset, b->text.size); i++) {
            mark.line += b->text.data[i] == '\n';
            mark.column = b->text.data[i] == '\n' ? 0 : mark.column + 1;
        }
        fix = "save the file as UTF-8 text";
    } else if (strstr(parser->problem, "escape")) {
        fix = "use 'single quotes' around text with backslashes";
    } else if (strstr(parser->problem, "cannot start") || strstr(parser->problem, "tab")) {
        fix = "indent with spaces, not tabs, and put 'quotes' around text that starts with @, % or `";
    }
    if (parser->error != YAML_READER_ERROR && memmem(b->text.data, b->text.size, ":\xc2\xa0", 3))
        fix = "there is a no-break space after a colon, on or before this line; type a plain one";
    g_autofree char *context =
        parser->context ? g_strdup_printf(" %s from line %zu", parser->context, parser->context_mark.line + 1) : NULL;
    return node_fail(node_at(b, mark), error, "%s%s; %s", parser->problem, context ? context : "", fix);
}

static bool advance(struct builder *b, GError **error)
{
    yaml_event_delete(&b->event);
    return yaml_parser_parse(&b->parser, &b->event) || syntax_fail(b, error);
}

static bool scalar_read(struct builder *b, struct node *node, GError **error)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    node->text = g_strdup((const char *)b->event.data.scalar.value);
    node->quoted = b->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    node->block = b->event.data.scalar.style == YAML_LITERAL_SCALAR_STYLE ||
                  b->event.data.scalar.style == YAML_FOLDED_SCALAR_STYLE;
    node->kind = !node->quoted && g_strv_contains(nulls, node->text) ? NODE_NULL : NODE_TEXT;
    node->weight += b->event.data.scalar.length / 64;
    if (strlen(node->text) != b->event.data.scalar.length)
        return node_fail(node, error, "this text holds a NUL; in a template, write '\\x00' in single quotes");
    const char *tag = (const char *)b->event.data.scalar.tag;
    if (tag && !g_str_has_prefix(tag, "tag:yaml.org"))
        return node_fail(node, error, "YAML reads a leading ! as a tag; put 'quotes' around this text");
    return true;
}

static bool is_merge(const struct node *key)
{
    return !key->quoted && g_str_equal(key->text, "<<");
}

/* Refuses a key that is given twice, and replaces each `<<` by the pairs that the map does not set itself. */
static bool map_resolve(struct node *map, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) written = g_steal_pointer(&map->items), merged = g_ptr_array_new();
    map->items = g_ptr_array_new();
    for (guint i = 0; i + 1 < written->len; i += 2) {
        struct node *key = written->pdata[i], *value = written->pdata[i + 1];
        if (!key->text)
            return node_fail(key, error, "a key must be plain text; put 'quotes' around text with { or [ in it");
        const struct node *twin = g_hash_table_lookup(seen, key->text);
        if (twin)
            return node_fail(key, error, "duplicate key \"%s\"; join it with the one on line %u", key->text,
                             twin->line);
        if (!is_merge(key)) {
            g_hash_table_insert(seen, key->text, key);
            g_ptr_array_add(map->items, key);
            g_ptr_array_add(map->items, value);
            continue;
        }
        for (size_t j = 0; j < node_count(value); j++) {
            if (node_item(value, j)->kind != NODE_MAP)
                return node_fail(key, error, "<< takes the alias of a map, such as <<: *defaults");
            g_ptr_array_extend(merged, node_item(value, j)->items, NULL, NULL);
        }
    }
    for (guint i = 0; i < merged->len; i += 2) {
        struct node *key = merged->pdata[i];
        if (g_hash_table_insert(seen, key->text, key)) {
            g_ptr_array_add(map->items, key);
            g_ptr_array_add(map->items, merged->pdata[i + 1]);
        }
    }
    return true;
}

static struct node *node_read(struct builder *b, unsigned depth, GError **error);

static bool items_read(struct builder *b, struct node *node, unsigned depth, GError **error)
{
    if (depth >= MAX_SETTINGS_DEPTH)
        return node_fail(node, error, "nested more than %d levels deep", MAX_SETTINGS_DEPTH);
    node->items = g_ptr_array_new();
    while (advance(b, error)) {
        if (b->event.type == YAML_SEQUENCE_END_EVENT || b->event.type == YAML_MAPPING_END_EVENT)
            return node->kind == NODE_LIST || map_resolve(node, error);
        struct node *item = node_read(b, depth + 1, error);
        if (!item)
            return false;
        g_ptr_array_add(node->items, item);
        node->weight += item->weight;
        if (node->weight > MAX_SETTINGS_VALUES)
            return node_fail(node, error, "more than %d values, with aliases expanded", MAX_SETTINGS_VALUES);
    }
    return false;
}

static struct node *node_read(struct builder *b, unsigned depth, GError **error)
{
    struct node *node = node_at(b, b->event.start_mark);
    const yaml_event_t *event = &b->event;
    if (event->type == YAML_ALIAS_EVENT) {
        struct node *named = g_hash_table_lookup(b->anchors, event->data.alias.anchor);
        if (!named)
            node_fail(node, error,
                      "no anchor of this name ends before here; put 'quotes' around text that starts with *");
        return named;
    }
    bool scalar = event->type == YAML_SCALAR_EVENT, list = event->type == YAML_SEQUENCE_START_EVENT;
    g_autofree char *anchor = g_strdup((const char *)(scalar ? event->data.scalar.anchor
                                                      : list ? event->data.sequence_start.anchor
                                                             : event->data.mapping_start.anchor));
    node->kind = list ? NODE_LIST : NODE_MAP;
    if (!(scalar ? scalar_read(b, node, error) : items_read(b, node, depth, error)))
        return NULL;
    if (anchor) /* only now, so that an alias cannot make a cycle */
        g_hash_table_insert(b->anchors, g_steal_pointer(&anchor), node);
    return node;
}

static const struct node *document_read(struct builder *b, GError **error)
{
    const struct node *root = NULL;
    while (advance(b, error)) {
        if (b->event.type == YAML_STREAM_END_EVENT)
            return root ? root : node_at(b, (yaml_mark_t){0});
        if (b->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const struct node *document = advance(b, error) ? node_read(b, 0, error) : NULL;
        if (!document)
            return NULL;
        if (document->kind == NODE_NULL)
            continue;
        if (root) {
            node_fail(document, error, "a second YAML document starts here; remove the --- line above it");
            return NULL;
        }
        root = document;
    }
    return NULL;
}

const struct node *node_parse(GPtrArray *pool, const char *file, struct bytes text, GError **error)
{
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct builder b = {.text = text, .file = file, .pool = pool, .anchors = anchors};
    yaml_parser_initialize(&b.parser);
    yaml_parser_set_input_string(&b.parser, text.data, text.size);
    const struct node *root = document_read(&b, error);
    yaml_event_delete(&b.event);
    yaml_parser_delete(&b.parser);
    return root;
}

size_t node_count(const struct node *node)
{
    return !node ? 0 : node->kind == NODE_LIST ? node->items->len : 1;
}

const struct node *node_item(const struct node *node, size_t index)
{
    return node->kind == NODE_LIST ? node->items->pdata[index] : node;
}

size_t node_pairs(const struct node *map)
{
    return map && map->kind == NODE_MAP ? map->items->len / 2 : 0;
}

const struct node *node_key(const struct node *map, size_t index)
{
    return map->items->pdata[2 * index];
}

const struct node *node_value(const struct node *map, size_t index)
{
    return map->items->pdata[2 * index + 1];
}

const struct node *node_find(const struct node *map, const char *key)
{
    for (size_t i = 0; i < node_pairs(map); i++)
        if (g_str_equal(node_key(map, i)->text, key))
            return node_value(map, i);
    return NULL;
}

bool node_is_boolean(const struct node *node)
{
    return !node->quoted && (!g_ascii_strcasecmp(node->text, "true") || !g_ascii_strcasecmp(node->text, "false"));
}

bool node_equal(const struct node *a, const struct node *b)
{
    if (!a || !b || a->kind != b->kind)
        return a == b;
    if (!a->items)
        return g_str_equal(a->text, b->text);
    bool equal = a->items->len == b->items->len;
    for (guint i = 0; equal && i < a->items->len; i++)
        equal = node_equal(a->items->pdata[i], b->items->pdata[i]);
    return equal;
}
