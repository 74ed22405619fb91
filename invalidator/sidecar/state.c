#include "invalidator/sidecar/state.h"

#include "base/lock.h"
#include "base/log.h"
#include "invalidator/sidecar/checkpoint.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <unistd.h>

#define CHECKPOINT_FILE "checkpoint.json"
#define SCHEMA_FILE "schema.json"

enum { ID_LENGTH = 16 };

struct state {
    char *path;
    int folder, lock_file;
    char id[ID_LENGTH + 1];
    GThread *thread;
    atomic_bool saved, failing;

    GMutex lock;
    GCond changed;
    char *checkpoint; /* waiting to be written */
    struct catalog *catalog;
    bool checkpoint_first, closing;
};

static bool file_replace(struct state *state, const char *name, const char *text, const struct catalog *catalog)
{
    g_autofree char *draft = g_strconcat(name, ".new", NULL);
    int fd = openat(state->folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    bool written = file && (text ? fputs(text, file) != EOF : catalog_write(catalog, file)) && fflush(file) == 0 &&
                   fsync(fd) == 0 && renameat(state->folder, draft, state->folder, name) == 0 &&
                   fsync(state->folder) == 0;
    if (!written)
        log_error("cannot write %s/%s: %s; deletes go on, and a restart will repeat those since the last checkpoint",
                  state->path, name, g_strerror(errno));
    if (file)
        fclose(file);
    return written;
}

static void *state_write(void *pointer)
{
    struct state *state = pointer;
    g_autofree char *written = NULL;
    g_autoptr(Catalog) written_catalog = NULL;
    for (bool checkpoint_first = false;;) {
        g_mutex_lock(&state->lock);
        while (!state->catalog && !state->closing)
            g_cond_wait(&state->changed, &state->lock);
        g_autofree char *checkpoint = g_steal_pointer(&state->checkpoint);
        g_autoptr(Catalog) catalog = g_steal_pointer(&state->catalog);
        checkpoint_first |= state->checkpoint_first;
        state->checkpoint_first = false;
        g_mutex_unlock(&state->lock);
        if (!catalog)
            return NULL;
        if (!checkpoint)
            unlinkat(state->folder, CHECKPOINT_FILE, 0);
        if (checkpoint && checkpoint_first && !file_replace(state, CHECKPOINT_FILE, checkpoint, NULL)) {
            state->failing = true;
            continue;
        }
        checkpoint_first = false;
        /* The schema first: a checkpoint that had passed DDL which the saved schema had not would misread rows. */
        if (catalog != written_catalog && file_replace(state, SCHEMA_FILE, NULL, catalog))
            catalog_assign(&written_catalog, catalog);
        state->failing = catalog != written_catalog || (checkpoint && g_strcmp0(checkpoint, written) != 0 &&
                                                        !file_replace(state, CHECKPOINT_FILE, checkpoint, NULL));
        if (!state->failing) {
            g_free(written);
            written = g_steal_pointer(&checkpoint);
            state->saved = written != NULL;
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

struct state *state_open(const char *path, GError **error)
{
    struct state *state = g_new(struct state, 1);
    *state = (struct state){g_strdup(path), .folder = -1, .lock_file = -1};
    if (state_claim(state, error))
        state->thread = g_thread_new("state", state_write, state);
    else
        g_clear_pointer(&state, state_close);
    return state;
}

void state_close(struct state *state)
{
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

const char *state_id(const struct state *state)
{
    return state->id;
}

bool state_read_checkpoint(const struct state *state, struct position **position, json_t **targets, GError **error)
{
    g_autofree char *path = g_build_filename(state->path, CHECKPOINT_FILE, NULL), *text = NULL;
    g_autoptr(GError) cause = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, &cause))
        return g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
               fail(error, ERROR_FAILED, "%s", cause->message);
    if (checkpoint_parse(bytes_of(text, size), position, targets, error))
        return true;
    g_prefix_error(error, error_is(*error, ERROR_DAMAGED) ? "the checkpoint %s is damaged: " : "cannot use %s: ", path);
    return false;
}

struct catalog *state_read_catalog(const char *path)
{
    g_autofree char *name = g_build_filename(path, SCHEMA_FILE, NULL);
    FILE *file = fopen(name, "re");
    if (!file)
        return NULL;
    struct catalog *catalog = catalog_read(file);
    fclose(file);
    if (!catalog)
        log_warning("%s is damaged; the schema is read from the server instead", name);
    return catalog;
}

bool state_has_catalog(const struct state *state)
{
    return faccessat(state->folder, SCHEMA_FILE, F_OK, 0) == 0;
}

void state_save(struct state *state, char *checkpoint, const struct catalog *catalog, enum save_order order)
{
    LOCK_FOR_BLOCK(&state->lock);
    g_free(state->checkpoint);
    state->checkpoint = checkpoint;
    state->checkpoint_first |= order == CHECKPOINT_FIRST;
    catalog_assign(&state->catalog, catalog);
    g_cond_signal(&state->changed);
}

bool state_is_saved(struct state *state)
{
    return state->saved;
}

bool state_is_failing(struct state *state)
{
    return state->failing;
}
