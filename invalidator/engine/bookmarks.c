#include "invalidator/engine/bookmarks.h"

#include "invalidator/engine/passes.h"

enum { MAX_SAVED_SWEEPS = 1000 };

/* The id holds row values, which do not belong in a checkpoint. */
static char *digest_of(const struct paced_sweep *sweep)
{
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, sweep->id.data, sweep->id.size);
}

static bool is_whole_sweep(const struct paced_sweep *sweep)
{
    return sweep && paced_sweep_op(sweep).kind == OP_SWEEP;
}

/* Sweeps with the same bookmark share an entry, and so a pass when they go on. */
static void entry_add(json_t *saved, const struct paced_sweep *sweep, json_t *bookmark, unsigned *count)
{
    if (!bookmark || !is_whole_sweep(sweep) || ++*count > MAX_SAVED_SWEEPS)
        return;
    size_t at = 0;
    while (at < json_array_size(saved) && json_object_get(json_array_get(saved, at), "at") != bookmark)
        at++;
    if (at == json_array_size(saved))
        json_array_append_new(saved, json_pack("{sO s[]}", "at", bookmark, "sweeps"));
    g_autofree char *digest = digest_of(sweep);
    json_array_append_new(json_object_get(json_array_get(saved, at), "sweeps"), json_string(digest));
}

json_t *bookmarks_save(const struct sweeps *s)
{
    json_auto_t *saved = json_array();
    unsigned count = 0;
    for (guint i = 0; i < s->passes->len; i++) {
        const struct pass *pass = s->passes->pdata[i];
        json_auto_t *bookmark = pass->announced ? pass->scan->bookmark(pass->scan) : NULL;
        for (guint j = 0; j < pass->members->len; j++) {
            const struct paced_sweep *sweep = pass->members->pdata[j];
            if (sweep && !sweep->waiting->len) /* else a later request needs a whole pass anyway */
                entry_add(saved, sweep, bookmark, &count);
        }
    }
    GHashTableIter iter;
    void *sweep = NULL;
    for (g_hash_table_iter_init(&iter, s->by_id); g_hash_table_iter_next(&iter, &sweep, NULL);)
        entry_add(saved, sweep, ((struct paced_sweep *)sweep)->bookmark, &count);
    /* A copy, since the checkpoint goes to another thread. */
    return count ? json_deep_copy(saved) : NULL;
}

void bookmarks_restore(struct sweeps *s, const json_t *saved)
{
    for (size_t i = 0; i < json_array_size(saved); i++) {
        json_t *bookmark = json_object_get(json_array_get(saved, i), "at");
        const json_t *digests = json_object_get(json_array_get(saved, i), "sweeps");
        for (size_t j = 0; bookmark && j < json_array_size(digests); j++)
            if (json_is_string(json_array_get(digests, j)))
                g_hash_table_insert(s->bookmarks, g_strdup(json_string_value(json_array_get(digests, j))),
                                    json_incref(bookmark));
    }
}

void bookmark_claim(struct sweeps *s, struct paced_sweep *sweep, bool repeated)
{
    g_autofree char *digest = g_hash_table_size(s->bookmarks) ? digest_of(sweep) : NULL;
    json_t *bookmark = digest ? g_hash_table_lookup(s->bookmarks, digest) : NULL;
    if (!bookmark)
        return;
    if (repeated && !sweep->running && !sweep->waiting->len && !sweep->bookmark) {
        sweep->bookmark = json_incref(bookmark);
        sweep->inherited = true;
    }
    g_hash_table_remove(s->bookmarks, digest);
}

void bookmarks_disown(struct sweeps *s)
{
    GHashTableIter iter;
    void *sweep = NULL;
    for (g_hash_table_iter_init(&iter, s->by_id); g_hash_table_iter_next(&iter, &sweep, NULL);)
        ((struct paced_sweep *)sweep)->inherited = false;
    g_hash_table_remove_all(s->bookmarks);
}

bool bookmarks_exist(const struct sweeps *s)
{
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, s->by_id); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const struct paced_sweep *sweep = pointer;
        if (is_whole_sweep(sweep) && (sweep->running || sweep->bookmark))
            return true;
    }
    return false;
}
