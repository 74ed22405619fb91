#include "invalidator/target/redis/slots.h"

/* CRC-16/XMODEM of the key or, if it has one, of what stands between its first braces. */
unsigned key_slot(struct bytes key)
{
    const uint8_t *open = key.size ? memchr(key.data, '{', key.size) : NULL;
    const uint8_t *close = open ? memchr(open, '}', (size_t)(key.data + key.size - open)) : NULL;
    if (close && close > open + 1)
        key = bytes_of(open + 1, (size_t)(close - open - 1));
    unsigned crc = 0;
    for (size_t i = 0; i < key.size; i++) {
        unsigned top = (crc >> 8 ^ key.data[i]) & 0xff;
        top ^= top >> 4;
        crc = (crc << 8 ^ top << 12 ^ top << 5 ^ top) & 0xffff;
    }
    return crc % SLOT_COUNT;
}

unsigned slot_tag(unsigned slot)
{
    for (unsigned tag = 0;; tag++) {
        char digits[10], *at = digits + sizeof digits;
        for (unsigned rest = tag; rest || at == digits + sizeof digits; rest /= 10)
            *--at = (char)('0' + rest % 10);
        if (key_slot(bytes_of(at, (size_t)(digits + sizeof digits - at))) == slot)
            return tag;
    }
}

/* host:port, where an IPv6 host has no brackets and an empty one means the node that was asked. */
static struct address *endpoint_parse(const char *text, const char *asked_host)
{
    g_autofree char *host = g_strndup(text, strcspn(text, "@,"));
    char *colon = strrchr(host, ':');
    long port = colon ? strtol(colon + 1, NULL, 10) : 0;
    if (port <= 0 || port > 65535)
        return NULL;
    *colon = '\0';
    return address_new(host[0] && host[0] != '?' ? host : asked_host, (int)port);
}

static void member_free(void *pointer)
{
    struct member *member = pointer;
    address_free(member->address);
    g_free(member->id);
    g_free(member->ip);
    g_free(member->ip_label);
    g_strfreev(member->slots);
    g_free(member);
}

/* id ip:port@bus[,hostname] flags primary ping pong epoch link slot... */
GPtrArray *members_parse(const char *text, const char *asked_host)
{
    GPtrArray *members = g_ptr_array_new_with_free_func(member_free);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(g_strstrip(*line), " ", -1);
        bool usable = g_strv_length(fields) >= 8 && !strstr(fields[2], "handshake");
        struct address *by_ip = usable ? endpoint_parse(fields[1], asked_host) : NULL;
        if (!by_ip)
            continue;
        g_auto(GStrv) names = g_strsplit(fields[1], ",", 3);
        struct member *member = g_new(struct member, 1);
        *member = (struct member){.address = address_new(names[1] && names[1][0] ? names[1] : by_ip->host, by_ip->port),
                                  .id = g_strdup(fields[0]),
                                  .ip = g_strdup(by_ip->host),
                                  .ip_label = g_strdup(by_ip->label),
                                  .myself = strstr(fields[2], "myself"),
                                  /* One that failed and has no slots has been replaced. */
                                  .primary = strstr(fields[2], "master") && (fields[8] || !strstr(fields[2], "fail")),
                                  .epoch = g_ascii_strtoull(fields[6], NULL, 10),
                                  .slots = g_strdupv(fields + 8)};
        g_ptr_array_add(members, member);
        address_free(by_ip);
    }
    return members;
}

bool slot_range_parse(const char *text, unsigned *first, unsigned *last)
{
    char *end = NULL;
    *first = (unsigned)strtoul(text, &end, 10);
    *last = *end == '-' ? (unsigned)strtoul(end + 1, NULL, 10) : *first;
    return end > text && *first <= *last && *last < SLOT_COUNT;
}

struct address *redirect_parse(const char *text, const char *asked_host, unsigned *slot)
{
    g_auto(GStrv) words = g_strsplit(text, " ", 4);
    unsigned last = 0;
    return g_strv_length(words) == 3 && slot_range_parse(words[1], slot, &last) ? endpoint_parse(words[2], asked_host)
                                                                                : NULL;
}
