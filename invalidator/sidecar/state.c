#include "invalidator/sidecar/state.h"

#include "base/lock.h"
#include "base/log.h"
#include "cdc/schema/catalog_file.h"
#include "invalidator/sidecar/checkpoint.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <unistd.h>

#define CHECKPOINT_FILE "checkpoint.json"
#define SCHEMA_FILE "schema.json"

enum { ID_LENGTH = 16, SCHEMA_SLACK_BYTES = 64 << 10 };

struct state {
    struct store store;
    char *path;
    int folder, lock_file;
    char id[ID_LENGTH + 1];
    GThread *thread;

    GMutex lock;
    GCond changed;
    struct checkpoint checkpoint; /* waiting to be written */
    struct catalog *catalog;
    bool checkpoint_first, closing;
};

/* What the schema file holds. Only the thread uses it. */
struct schema_file {
    struct catalog *catalog; /* NULL if that is not known */
    long size, first_size;   /* in all, and of its first section */
};

/* Returns the file's size, or -1. */
static long file_replace(struct state *state, const char *name, const char *text, const struct catalog *catalog)
{
    g_autofree char *draft = g_strconcat(name, ".new", NULL);
    int fd = openat(state->folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    bool written = file && (text ? fputs(text, file) != EOF : catalog_write(catalog, NULL, file)) &&
                   fflush(file) == 0 && fsync(fd) == 0 && renameat(state->folder, draft, state->folder, name) == 0 &&
                   fsync(state->folder) == 0;
    if (!written)
        log_error("cannot write %s/%s: %s; deletes go on, and a restart will repeat those since the last checkpoint",
                  state->path, name, g_strerror(errno));
    long size = written ? ftell(file) : -1;
    if (file)
        fclose(file);
    return size;
}

/* The same. It also fails if the file is not as we left it. */
static long schema_append(struct state *state, const struct schema_file *schema, const struct catalog *catalog)
{
    int fd = openat(state->folder, SCHEMA_FILE, O_WRONLY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    bool written = file && fseek(file, 0, SEEK_END) == 0 && ftell(file) == schema->size &&
                   catalog_write(catalog, schema->catalog, file) && fflush(file) == 0 && fsync(fd) == 0;
    long size = written ? ftell(file) : -1;
    if (file)
        fclose(file);
    return size;
}

/* Appends the changes until they outweigh the first section, so that writing it all anew at most doubles their cost. */
static bool schema_save(struct state *state, struct schema_file *schema, const struct catalog *catalog)
{
    if (catalog == schema->catalog)
        return true;
    bool appends = schema->catalog && schema->catalog->fold_case == catalog->fold_case &&
                   schema->size < 2 * schema->first_size + SCHEMA_SLACK_BYTES;
    schema->size = appends ? schema_append(state, schema, catalog) : -1;
    if (schema->size < 0)
        schema->size = schema->first_size = file_replace(state, SCHEMA_FILE, NULL, catalog);
    catalog_assign(&schema->catalog, schema->size < 0 ? NULL : catalog);
    return schema->catalog;
}

static bool checkpoint_write(struct state *state, const char *checkpoint)
{
    return file_replace(state, CHECKPOINT_FILE, checkpoint, NULL) >= 0;
}

static void *state_write(void *pointer)
{
    struct state *state = pointer;
    g_autofree char *written = NULL;
    struct schema_file schema = {0};
    for (bool checkpoint_first = false;;) {
        g_mutex_lock(&state->lock);
        while (!state->catalog && !state->closing)
            g_cond_wait(&state->changed, &state->lock);
        struct checkpoint taken = state->checkpoint;
        state->checkpoint = (struct checkpoint){0};
        g_autoptr(Catalog) catalog = g_steal_pointer(&state->catalog);
        checkpoint_first |= state->checkpoint_first;
        state->checkpoint_first = false;
        g_mutex_unlock(&state->lock);
        if (!catalog) {
            catalog_unref(schema.catalog);
            return NULL;
        }
        g_autofree char *checkpoint =
            taken.position ? checkpoint_format(taken.position, json_incref(taken.targets)) : NULL;
        checkpoint_clear(&taken);
        if (!checkpoint && unlinkat(state->folder, CHECKPOINT_FILE, 0) != 0 && errno != ENOENT)
            log_error("cannot remove %s/" CHECKPOINT_FILE ", which is out of date: %s", state->path, g_strerror(errno));
        if (checkpoint && checkpoint_first && !checkpoint_write(state, checkpoint)) {
            state->store.failing = true;
            continue;
        }
        checkpoint_first = false;
        /* The schema first: a checkpoint that had passed DDL which the saved schema had not would misread rows. */
        state->store.failing =
            !schema_save(state, &schema, catalog) ||
            (checkpoint && g_strcmp0(checkpoint, written) != 0 && !checkpoint_write(state, checkpoint));
        if (!state->store.failing) {
            g_free(written);
            written = g_steal_pointer(&checkpoint);
            state->store.saved = written != NULL;
        }
    }
}

/* The id lives in the lock file, so that it outlasts a damaged checkpoint and the marks are found again. */
static bool state_claim(struct state *state, GError **error)
{
    if (g_mkdir_with_parents(state->path, 0700) != 0 ||
        (state->folder = open(state->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        (state->lock_file = openat(state->folder, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return fail(error, ERROR_FAILED, "cannot use the state folder %s: %s; set state_dir", state->path,
                    g_strerror(errno));
    if (flock(state->lock_file, LOCK_EX | LOCK_NB) != 0)
        return fail(error, ERROR_FAILED,
                    "the state folder %s is in use by another unstale; give each its own state_dir", state->path);
    if (read(state->lock_file, state->id, ID_LENGTH) == ID_LENGTH && strspn(state->id, "0123456789abcdef") == ID_LENGTH)
        return true;
    g_snprintf(state->id, sizeof state->id, "%08x%08x", g_random_int(), g_random_int());
    return (pwrite(state->lock_file, state->id, ID_LENGTH, 0) == ID_LENGTH && fsync(state->lock_file) == 0) ||
           fail(error, ERROR_FAILED, "cannot write to the state folder %s: %s", state->path, g_strerror(errno));
}

static bool checkpoint_read(struct store *store, struct checkpoint *checkpoint, GError **error)
{
    g_autofree char *path = g_build_filename(((struct state *)store)->path, CHECKPOINT_FILE, NULL), *text = NULL;
    g_autoptr(GError) cause = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, &cause))
        return g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
               fail(error, ERROR_FAILED, "%s", cause->message);
    if (checkpoint_parse(bytes_of(text, size), &checkpoint->position, &checkpoint->targets, error))
        return true;
    g_prefix_error(error, error_is(*error, ERROR_DAMAGED) ? "the checkpoint %s is damaged: " : "cannot use %s: ", path);
    return false;
}

struct catalog *state_read_catalog(const char *path)
{
    g_autofree char *name = g_build_filename(path, SCHEMA_FILE, NULL);
    FILE *file = fopen(name, "re");
    if (!file && errno != ENOENT)
        log_warning("cannot read %s: %s; the schema is read from the server instead", name, g_strerror(errno));
    if (!file)
        return NULL;
    struct catalog *catalog = catalog_read(file);
    fclose(file);
    if (!catalog)
        log_warning("%s is damaged; the schema is read from the server instead", name);
    return catalog;
}

static struct catalog *catalog_get(struct store *store)
{
    return state_read_catalog(((struct state *)store)->path);
}

static bool has_catalog(struct store *store)
{
    return faccessat(((struct state *)store)->folder, SCHEMA_FILE, F_OK, 0) == 0;
}

static void save(struct store *store, struct checkpoint checkpoint, const struct catalog *catalog,
                 enum save_order order)
{
    struct state *state = (struct state *)store;
    LOCK_FOR_BLOCK(&state->lock);
    checkpoint_clear(&state->checkpoint);
    state->checkpoint = checkpoint;
    state->checkpoint_first |= order == CHECKPOINT_FIRST;
    catalog_assign(&state->catalog, catalog);
    g_cond_signal(&state->changed);
}

struct store *state_open(const char *path, GError **error)
{
    struct state *state = g_new(struct state, 1);
    *state = (struct state){{state->id, checkpoint_read, catalog_get, has_catalog, .save = save},
                            g_strdup(path),
                            .folder = -1,
                            .lock_file = -1};
    if (!state_claim(state, error)) {
        state_close(&state->store);
        return NULL;
    }
    state->thread = g_thread_new("state", state_write, state);
    return &state->store;
}

void state_close(struct store *store)
{
    struct state *state = (struct state *)store;
    g_mutex_lock(&state->lock);
    state->closing = true;
    g_cond_signal(&state->changed);
    g_mutex_unlock(&state->lock);
    if (state->thread)
        g_thread_join(state->thread);
    if (state->lock_file >= 0)
        close(state->lock_file);
    if (state->folder >= 0)
        close(state->folder);
    g_free(state->path);
    g_free(state);
}
