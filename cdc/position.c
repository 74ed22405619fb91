#include "cdc/position.h"

struct position *position_new(const char *server, const char *file, uint64_t offset)
{
    struct position *position = g_atomic_rc_box_new0(struct position);
    position_set_file(position, server, file, offset);
    return position;
}

struct position *position_copy(const struct position *position)
{
    struct position *copy = g_atomic_rc_box_dup(sizeof *position, (void *)position);
    g_ref_string_acquire(copy->server);
    if (copy->file)
        g_ref_string_acquire(copy->file);
    if (copy->unlogged)
        g_ref_string_acquire(copy->unlogged);
    if (copy->xa)
        g_ptr_array_ref(copy->xa);
    copy->gtids = gtid_set_copy(position->gtids);
    return copy;
}

static void position_clear(void *pointer)
{
    struct position *position = pointer;
    g_clear_pointer(&position->server, g_ref_string_release);
    g_clear_pointer(&position->file, g_ref_string_release);
    g_clear_pointer(&position->unlogged, g_ref_string_release);
    g_clear_pointer(&position->xa, g_ptr_array_unref);
    gtid_set_free(position->gtids);
}

struct position *position_ref(const struct position *position)
{
    return position ? g_atomic_rc_box_acquire((void *)position) : NULL;
}

void position_unref(struct position *position)
{
    if (position)
        g_atomic_rc_box_release_full(position, position_clear);
}

void position_assign(struct position **slot, const struct position *position)
{
    struct position *old = *slot;
    *slot = position_ref(position);
    position_unref(old);
}

void position_set_file(struct position *position, const char *server, const char *file, uint64_t offset)
{
    char *new_server = g_ref_string_new(server), *new_file = file ? g_ref_string_new(file) : NULL;
    g_clear_pointer(&position->server, g_ref_string_release);
    g_clear_pointer(&position->file, g_ref_string_release);
    position->server = new_server;
    position->file = new_file;
    position->offset = offset;
    position->created = position->anchor_offset = position->anchor_crc = 0;
}

void position_set_unlogged(struct position *position, const struct gtid_set *unlogged)
{
    g_autofree char *text = gtid_set_text(unlogged);
    g_clear_pointer(&position->unlogged, g_ref_string_release);
    position->unlogged = g_ref_string_new(text);
}

static void open_xa_clear(void *pointer)
{
    struct open_xa *xa = pointer;
    g_free(xa->id);
    position_unref(xa->prepare);
}

static void open_xa_unref(void *xa)
{
    g_atomic_rc_box_release_full(xa, open_xa_clear);
}

/* Takes `prepare`. The list must be this position's own. */
static void open_xa_append(struct position *position, const char *id, struct position *prepare)
{
    struct open_xa *xa = g_atomic_rc_box_new(struct open_xa);
    *xa = (struct open_xa){g_strdup(id), prepare};
    if (!position->xa)
        position->xa = g_ptr_array_new_with_free_func(open_xa_unref);
    if (position->xa->len == MAX_OPEN_XA) /* the commit of a forgotten id is swept */
        g_ptr_array_remove_index(position->xa, 0);
    g_ptr_array_add(position->xa, xa);
}

/* Copies share the list, so this always builds a new one. */
void position_close_xa(struct position *position, const char *id)
{
    g_autoptr(GPtrArray) old = g_steal_pointer(&position->xa);
    for (guint i = 0; old && i < old->len; i++) {
        if (g_str_equal(((struct open_xa *)old->pdata[i])->id, id))
            continue;
        if (!position->xa)
            position->xa = g_ptr_array_new_with_free_func(open_xa_unref);
        g_ptr_array_add(position->xa, g_atomic_rc_box_acquire(old->pdata[i]));
    }
}

void position_open_xa(struct position *position, const char *id, bool matters)
{
    struct position *prepare = matters ? position_copy(position) : NULL;
    if (prepare)
        g_clear_pointer(&prepare->xa, g_ptr_array_unref);
    position_close_xa(position, id);
    open_xa_append(position, id, prepare);
}

const struct open_xa *position_find_xa(const struct position *position, const char *id)
{
    for (guint i = 0; position->xa && i < position->xa->len; i++)
        if (g_str_equal(((struct open_xa *)position->xa->pdata[i])->id, id))
            return position->xa->pdata[i];
    return NULL;
}

uint64_t binlog_file_number(const char *file)
{
    const char *dot = strrchr(file, '.');
    return dot ? g_ascii_strtoull(dot + 1, NULL, 10) : 0;
}

bool position_covers(const struct position *a, const struct position *b)
{
    if (!a || !b)
        return false;
    if (!a->file || !b->file || !g_str_equal(a->server, b->server))
        return a->gtids && b->gtids && gtid_set_covers(a->gtids, b->gtids);
    if (g_str_equal(a->file, b->file))
        return a->offset >= b->offset;
    uint64_t earlier = binlog_file_number(b->file); /* 0 for a renamed copy, whose place in the log is not known */
    return earlier && binlog_file_number(a->file) > earlier;
}

bool position_equal(const struct position *a, const struct position *b)
{
    return position_covers(a, b) && position_covers(b, a) && a->anchor_crc == b->anchor_crc;
}

bool position_shows(const struct position *visible, const struct position *b)
{
    if (visible && b && visible->gtids && b->gtids)
        return gtid_set_covers(visible->gtids, b->gtids);
    return position_covers(visible, b);
}

char *position_text(const struct position *position)
{
    if (position->file)
        return g_strdup_printf("%s:%lu", position->file, position->offset);
    g_autofree char *gtids = gtid_set_text(position->gtids);
    return g_strdup_printf("GTIDs '%s'", gtids);
}

json_t *position_to_json(const struct position *position)
{
    if (!position)
        return json_null();
    g_autofree char *gtids = position->gtids ? gtid_set_text(position->gtids) : NULL;
    json_t *xa = position->xa ? json_array() : NULL;
    for (guint i = 0; xa && i < position->xa->len; i++) {
        const struct open_xa *open = position->xa->pdata[i];
        json_array_append_new(xa, json_pack("{ssso}", "id", open->id, "prepare", position_to_json(open->prepare)));
    }
    return json_pack("{ss ss? sI ss? sI s[II] so* ss*}", "server", position->server, "file", position->file, "offset",
                     (json_int_t)position->offset, "gtids", gtids, "created", (json_int_t)position->created, "anchor",
                     (json_int_t)position->anchor_offset, (json_int_t)position->anchor_crc, "xa", xa, "unlogged",
                     position->unlogged);
}

static bool xa_from_json(struct position *position, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *id = json_string_value(json_object_get(json_array_get(list, i), "id"));
        const json_t *prepare = json_object_get(json_array_get(list, i), "prepare");
        g_autoptr(Position) at = json_object_get(prepare, "xa") ? NULL : position_from_json(prepare);
        if (!id || (!at && !json_is_null(prepare)))
            return false;
        open_xa_append(position, id, g_steal_pointer(&at));
    }
    return !list || json_is_array(list);
}

struct position *position_from_json(const json_t *json)
{
    const char *server = NULL;
    json_t *file = NULL, *gtids = NULL, *xa = NULL;
    json_int_t offset = 0, created = 0, anchor_offset = 0, anchor_crc = 0;
    if (json_unpack((json_t *)json, "{ss so sI so sI s[II] s?o}", "server", &server, "file", &file, "offset", &offset,
                    "gtids", &gtids, "created", &created, "anchor", &anchor_offset, &anchor_crc, "xa", &xa) != 0 ||
        anchor_offset < 0 || anchor_offset > offset)
        return NULL;
    g_autoptr(Position) position = position_new(server, json_string_value(file), (uint64_t)offset);
    position->created = (uint32_t)created;
    position->anchor_offset = (uint32_t)anchor_offset;
    position->anchor_crc = (uint32_t)anchor_crc;
    const char *unlogged = json_string_value(json_object_get(json, "unlogged"));
    position->unlogged = unlogged ? g_ref_string_new(unlogged) : NULL;
    if (json_is_string(gtids))
        position->gtids = gtid_set_parse(json_string_value(gtids));
    bool whole = (position->gtids || json_is_null(gtids)) && (position->file || position->gtids);
    return whole && xa_from_json(position, xa) ? g_steal_pointer(&position) : NULL;
}
