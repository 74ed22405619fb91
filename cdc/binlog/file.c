#include "cdc/binlog/file.h"

#include "base/text.h"
#include "cdc/binlog/event.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

enum { READ_BYTES = 256 << 10 };

struct binlog_file {
    char *path;
    gzFile input;
    char *problem; /* kept until the data before it is used up, since zlib may report it only once */
    GString *window;
    size_t consumed; /* of the window */
    uint64_t offset; /* of the next event */
};

/* Reads until the window holds `size` bytes or the file ends, so that a false size costs no more than the file. */
static bool window_fill(struct binlog_file *file, size_t size, struct bytes *left, GError **error)
{
    for (int got = 1; got && file->window->len - file->consumed < size;) {
        g_string_erase(file->window, 0, (gssize)file->consumed);
        file->consumed = 0;
        got = gzread(file->input, text_grow(file->window, READ_BYTES), READ_BYTES);
        int code = Z_OK;
        const char *problem = gzerror(file->input, &code);
        if (code != Z_OK && !file->problem) /* its text starts with a name of its own for the file */
            file->problem = g_strdup(strchrnul(problem, ' ') - 1);
        if (got <= 0 && file->problem)
            return fail(error, ERROR_FAILED, "cannot read %s%s", file->path, file->problem);
        file->window->len -= READ_BYTES - (size_t)got;
    }
    *left = text_from(file->window, file->consumed);
    return true;
}

static bool starts_a_file(struct bytes bytes)
{
    return bytes_start_with(bytes, bytes_of_string("\376bin")) && (bytes.size <= 8 || bytes.data[8] == LOG_FORMAT);
}

static bool magic_check(struct binlog_file *file, GError **error)
{
    struct bytes start = {0};
    if (!file->input)
        return fail(error, ERROR_FAILED, "cannot read %s: %s", file->path, g_strerror(errno));
    if (!window_fill(file, FIRST_EVENT_OFFSET + EVENT_HEADER_BYTES, &start, error))
        return false;
    if (bytes_start_with(start, bytes_of_string("\375bin")))
        return fail(error, ERROR_FAILED, "%s is encrypted (offset 0); replay it from the server with --from-position",
                    file->path);
    if (!starts_a_file(start))
        return fail(error, ERROR_FAILED, "%s is not a binlog: it lacks the signature at offset 0", file->path);
    file->offset = file->consumed = FIRST_EVENT_OFFSET;
    return true;
}

struct binlog_file *binlog_file_open(const char *path, GError **error)
{
    struct binlog_file *file = g_new(struct binlog_file, 1);
    *file = (struct binlog_file){.path = g_strdup(g_str_equal(path, "-") ? "standard input" : path),
                                 .window = g_string_new(NULL)};
    int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    file->input = fd < 0 ? NULL : gzdopen(fd, "rb"); /* it passes on what is not compressed */
    if (magic_check(file, error))
        return file;
    binlog_file_close(file);
    return NULL;
}

void binlog_file_close(struct binlog_file *file)
{
    if (file->input)
        gzclose(file->input);
    g_string_free(file->window, TRUE);
    g_free(file->problem);
    g_free(file->path);
    g_free(file);
}

bool binlog_file_next(struct binlog_file *file, struct bytes *raw, GError **error)
{
    if (!window_fill(file, EVENT_HEADER_BYTES, raw, error))
        return false;
    if (raw->size == 0)
        return true;
    if (starts_a_file(*raw)) { /* several, joined by cat */
        file->consumed += FIRST_EVENT_OFFSET;
        file->offset += FIRST_EVENT_OFFSET;
        if (!window_fill(file, EVENT_HEADER_BYTES, raw, error))
            return false;
    }
    size_t size = event_peek_size(*raw);
    if (size < EVENT_HEADER_BYTES || size > MAX_EVENT_BYTES)
        return fail(error, ERROR_FAILED, "%s is damaged: no event starts at offset %lu", file->path, file->offset);
    if (!window_fill(file, size, raw, error))
        return false;
    if (raw->size < size)
        return fail(error, ERROR_FAILED, "%s is truncated inside the event at offset %lu", file->path, file->offset);
    raw->size = size;
    file->consumed += size;
    file->offset += size;
    return true;
}

char *binlog_file_name(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_utf8_make_valid(name, (gssize)(strlen(name) - (g_str_has_suffix(name, ".gz") ? strlen(".gz") : 0)));
}
