#include "invalidator/target/redis/index/shapes.h"

#include "invalidator/target/redis/index/key_set.h"

static void shape_free(void *pointer)
{
    struct index_shape *shape = pointer;
    text_free(shape->title);
    g_strfreev(shape->pieces);
    g_free(shape);
}

static const struct index_shape *shape_find(const GPtrArray *shapes, struct bytes title)
{
    for (guint i = 0; i < shapes->len; i++)
        if (bytes_equal(text_from(((struct index_shape *)shapes->pdata[i])->title, 0), title))
            return shapes->pdata[i];
    return NULL;
}

static void shape_add(GPtrArray *shapes, const struct template *template, const struct target_settings *settings)
{
    g_autoptr(GString) title = g_string_new(NULL);
    template_add_glob(template, true, title);
    if (shape_find(shapes, text_from(title, 0)))
        return;
    /* A set or an escape reads differently in the title if a placeholder stands in it, so the pieces end there. */
    g_autofree char *plain = g_strndup(text_end(title), strcspn(text_end(title), "[\\"));
    char **pieces = g_strsplit_set(plain[0] ? plain : "*", "*?", -1);
    g_autofree char *first = pieces[0];
    pieces[0] = g_strconcat(settings->prefix, first, NULL);
    const char *obstacle = settings->index_memory == OFF            ? "index_memory is off"
                           : settings->key_encoding == ENCODING_JDK ? "keys in Java's encoding have no fixed start"
                           : !pieces[0][0]                          ? "it does not start with fixed text"
                                                                    : NULL;
    g_ptr_array_add(shapes, g_memdup2(&(struct index_shape){g_steal_pointer(&title), pieces, obstacle},
                                      sizeof(struct index_shape)));
}

GPtrArray *index_shapes_new(const struct ruleset *rules, int target)
{
    GPtrArray *shapes = g_ptr_array_new_with_free_func(shape_free);
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        bool ours = false;
        for (guint i = 0; i < rule->targets->len; i++)
            ours |= g_array_index(rule->targets, int, i) == target;
        for (guint i = 0; ours && i < rule->actions->len; i++) {
            const struct action *action = &g_array_index(rule->actions, struct action, i);
            if (action->kind == ACTION_DELETE_MATCHING)
                shape_add(shapes, action->keys->pdata[0], &rules->settings->targets[target]);
        }
    }
    return shapes;
}

bool index_shapes_equal(const GPtrArray *a, const GPtrArray *b)
{
    bool equal = a->len == b->len;
    for (guint i = 0; equal && i < a->len; i++)
        equal = shape_find(b, text_from(((struct index_shape *)a->pdata[i])->title, 0));
    return equal;
}

struct text_reader {
    struct bytes (*read)(const void *text);
};

static int texts_compare(const void *a, const void *b, void *pointer)
{
    const struct text_reader *reader = pointer;
    return key_compare(reader->read(*(void *const *)a), reader->read(*(void *const *)b));
}

void prefixes_reduce(GPtrArray *texts, struct bytes (*bytes_of_text)(const void *text))
{
    g_ptr_array_sort_with_data(texts, texts_compare, &(struct text_reader){bytes_of_text});
    guint kept = 0;
    for (guint i = 0; i < texts->len; i++) {
        void *text = texts->pdata[i];
        if (kept && bytes_start_with(bytes_of_text(text), bytes_of_text(texts->pdata[kept - 1])))
            continue;
        texts->pdata[i] = texts->pdata[kept];
        texts->pdata[kept++] = text;
    }
    g_ptr_array_set_size(texts, (gint)kept);
}

static struct bytes string_bytes(const void *text)
{
    return bytes_of_string(text);
}

GPtrArray *index_shapes_prefixes(const GPtrArray *shapes)
{
    GPtrArray *prefixes = g_ptr_array_new();
    for (guint i = 0; i < shapes->len; i++)
        if (!((struct index_shape *)shapes->pdata[i])->obstacle)
            g_ptr_array_add(prefixes, ((struct index_shape *)shapes->pdata[i])->pieces[0]);
    prefixes_reduce(prefixes, string_bytes);
    return prefixes;
}

static bool shape_takes(const struct index_shape *shape, struct bytes key)
{
    if (shape->obstacle || !bytes_start_with(key, bytes_of_string(shape->pieces[0])))
        return false;
    const uint8_t *at = key.data, *end = key.data + key.size;
    for (char **piece = shape->pieces; *piece; piece++) {
        if (!(at = memmem(at, (size_t)(end - at), *piece, strlen(*piece))))
            return false;
        at += strlen(*piece);
    }
    return true;
}

bool index_shapes_take(const GPtrArray *shapes, struct bytes key)
{
    for (guint i = 0; i < shapes->len; i++)
        if (shape_takes(shapes->pdata[i], key))
            return true;
    return false;
}

bool index_shapes_cover(const GPtrArray *shapes, const struct sweep *sweep)
{
    const struct index_shape *shape = shape_find(shapes, sweep->title);
    return shape && !shape->obstacle && sweep->action.kind == OP_DELETE && !sweep_is_follow_up(sweep);
}
