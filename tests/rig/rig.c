#include "tests/rig/rig.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef SOURCE_DIR
#define SOURCE_DIR "."
#endif

static GSList *kept;
static char *root_folder;

gint64 deadline_in(int seconds)
{
    return g_get_monotonic_time() + (gint64)seconds * G_USEC_PER_SEC;
}

bool poll_again(gint64 deadline)
{
    g_usleep(10000);
    return g_get_monotonic_time() < deadline;
}

void rig_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "failed: %s\n", text_v(format, arguments));
    va_end(arguments);
    fail();
    abort();
}

void rig_skip(const char *reason)
{
    if (g_getenv("CI") && *g_getenv("CI"))
        rig_fail("%s, and CI allows no skips", reason);
    fprintf(stderr, "skipped: %s\n", reason);
    skip();
    abort();
}

void *rig_keep(void *block)
{
    kept = g_slist_prepend(kept, block);
    return block;
}

const char *text_v(const char *format, va_list arguments)
{
    return rig_keep(g_strdup_vprintf(format, arguments));
}

const char *text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *result = text_v(format, arguments);
    va_end(arguments);
    return result;
}

const char *const *list_join(const char *const *first, const char *const *second)
{
    GPtrArray *joined = g_ptr_array_new();
    for (; first && *first; first++)
        g_ptr_array_add(joined, g_strdup(*first));
    for (; second && *second; second++)
        g_ptr_array_add(joined, g_strdup(*second));
    g_ptr_array_add(joined, NULL);
    return rig_keep(g_ptr_array_free(joined, FALSE));
}

const char *const *list_parse(const char *words)
{
    char **list = NULL;
    if (!words || !*words)
        return list_join(NULL, NULL);
    if (!g_shell_parse_argv(words, NULL, &list, NULL))
        rig_fail("cannot split into words: %s", words);
    return rig_keep(list);
}

bool matches(const char *subject, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    if (!regex)
        rig_fail("not a regular expression: %s", pattern);
    return g_regex_match(regex, subject, 0, NULL);
}

void expect_match(const char *subject, const char *pattern)
{
    if (!matches(subject, pattern))
        rig_fail("expected /%s/ in:\n%s", pattern, subject);
}

void expect_no_match(const char *subject, const char *pattern)
{
    if (matches(subject, pattern))
        rig_fail("did not expect /%s/ in:\n%s", pattern, subject);
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int type G_GNUC_UNUSED,
                        struct FTW *position G_GNUC_UNUSED)
{
    (void)remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void remove_root_folder(void)
{
    folder_remove(root_folder);
}

const char *folder_new(const char *name)
{
    static int count;
    if (!root_folder) {
        root_folder = g_dir_make_tmp("rig.XXXXXX", NULL);
        assert_non_null(root_folder);
        atexit(remove_root_folder);
    }
    const char *path = text("%s/%d-%s", root_folder, ++count, name);
    assert_return_code(mkdir(path, 0700), errno);
    return path;
}

const char *file_read(const char *path)
{
    char *content = NULL;
    return g_file_get_contents(path, &content, NULL, NULL) ? rig_keep(content) : "";
}

void file_write(const char *path, const char *content)
{
    if (!g_file_set_contents_full(path, content, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL))
        rig_fail("cannot write %s", path);
}

const char *source_path(const char *relative)
{
    return rig_keep(g_canonicalize_filename(text("%s/%s", SOURCE_DIR, relative), NULL));
}

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int bound_socket(int port)
{
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), errno);
    assert_return_code(bind(fd, (struct sockaddr *)&address, sizeof address), errno);
    return fd;
}

/* The socket stays bound and never listens. Linux then gives the port to nobody who asks for any free one,
 * yet lets a server that names it, with SO_REUSEADDR, listen there. */
int port_reserve(void)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    assert_return_code(getsockname(bound_socket(0), (struct sockaddr *)&address, &size), errno);
    return ntohs(address.sin_port);
}

int port_listen(int port)
{
    int fd = bound_socket(port);
    assert_return_code(listen(fd, 64), errno);
    return fd;
}

int port_connect(int port)
{
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}
