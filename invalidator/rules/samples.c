#include "invalidator/rules/samples.h"

#include "base/lock.h"

#include <arpa/inet.h>

struct samples {
    GMutex lock;
    GHashTable *columns;
};

struct samples *samples_new(void)
{
    struct samples *samples = g_atomic_rc_box_new0(struct samples);
    samples->columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return samples;
}

struct samples *samples_ref(struct samples *samples)
{
    return g_atomic_rc_box_acquire(samples);
}

static void samples_clear(void *samples)
{
    g_hash_table_unref(((struct samples *)samples)->columns);
}

void samples_unref(struct samples *samples)
{
    g_atomic_rc_box_release_full(samples, samples_clear);
}

atomic_uint *samples_of(struct samples *samples, const char *column)
{
    LOCK_FOR_BLOCK(&samples->lock);
    atomic_uint *looks = g_hash_table_lookup(samples->columns, column);
    if (!looks)
        g_hash_table_insert(samples->columns, g_strdup(column), looks = g_new0(atomic_uint, 1));
    return looks;
}

unsigned value_looks(struct bytes value)
{
    enum { FIRST_COUNTED_BIT = 3, MOST_COUNTED = 8 };
    unsigned colons = 0;
    for (size_t i = 0; i < value.size; i++)
        colons += value.data[i] == ':';
    if (!colons)
        return 0;
    g_autofree char *text = g_strndup((const char *)value.data, value.size);
    g_autofree char *scheme = g_uri_parse_scheme(text);
    uint8_t address[16];
    if (scheme && g_str_has_prefix(strchr(text, ':'), "://"))
        return LOOKS_URL;
    if (inet_pton(AF_INET6, text, address) == 1)
        return LOOKS_IPV6;
    size_t date = strspn(text, "0123456789-");
    if (date == strlen("2027-01-02") && text[4] == '-' && text[date] && strchr("T ", text[date]) &&
        g_ascii_isdigit(text[date + 1]))
        return LOOKS_TIMESTAMP;
    /* A time of day differs from other text with as many colons. */
    bool digits = !text[strspn(text, "0123456789:.")];
    return 1U << (FIRST_COUNTED_BIT + 2 * MIN(colons, MOST_COUNTED) + digits);
}
