#include "cdc/gtid.h"

#include "base/text.h"

struct range {
    struct gtid_origin origin;
    uint64_t first, last;
    uint32_t server_id;
};

/* Sorted ranges that neither overlap nor touch. MariaDB has one for each domain. */
struct gtid_set {
    struct range *ranges;
    size_t count;
    size_t recent; /* the range that grew last, and nearly always grows next */
    bool mariadb;
};

struct gtid_set *gtid_set_new(void)
{
    return g_new0(struct gtid_set, 1);
}

struct gtid_set *gtid_set_copy(const struct gtid_set *set)
{
    if (!set)
        return NULL;
    struct gtid_set *copy = g_memdup2(set, sizeof *set);
    copy->ranges = g_memdup2(set->ranges, set->count * sizeof *set->ranges);
    return copy;
}

void gtid_set_free(struct gtid_set *set)
{
    if (set)
        g_free(set->ranges);
    g_free(set);
}

static int origin_compare(const struct gtid_origin *a, const struct gtid_origin *b)
{
    return memcmp(a, b, sizeof *a);
}

/* The first range that is not wholly before this number. */
static size_t range_find(const struct gtid_set *set, const struct gtid_origin *origin, uint64_t number)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = origin_compare(&set->ranges[middle].origin, origin);
        if (order < 0 || (order == 0 && set->ranges[middle].last < number))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void range_add(struct gtid_set *set, struct range range)
{
    size_t start = range_find(set, &range.origin, range.first - 1), end = start;
    for (; end < set->count && !origin_compare(&set->ranges[end].origin, &range.origin) &&
           set->ranges[end].first - 1 <= range.last;
         end++) {
        /* A MariaDB position is the last id of a domain, even if an earlier one had a higher number. */
        range.first = MIN(range.first, set->ranges[end].first);
        range.last = set->mariadb ? range.last : MAX(range.last, set->ranges[end].last);
    }
    if (end == start)
        set->ranges = g_renew(struct range, set->ranges, set->count + 1);
    memmove(set->ranges + start + 1, set->ranges + end, (set->count - end) * sizeof range);
    set->count = set->count + 1 - (end - start);
    set->ranges[start] = range;
    set->recent = start;
}

static struct range range_of(const struct gtid *gtid)
{
    return (struct range){gtid->origin, gtid->mariadb ? 1 : gtid->number, gtid->number, gtid->server_id};
}

void gtid_set_add(struct gtid_set *set, const struct gtid *gtid)
{
    struct range *recent = set->count ? &set->ranges[set->recent] : NULL;
    if (recent && recent->last + 1 == gtid->number && !origin_compare(&recent->origin, &gtid->origin) &&
        (set->recent + 1 == set->count || recent[1].first != gtid->number + 1)) {
        recent->last++;
        recent->server_id = gtid->server_id;
        return;
    }
    set->mariadb = gtid->mariadb;
    range_add(set, range_of(gtid));
}

static bool range_is_in(const struct gtid_set *set, const struct range *range)
{
    size_t i = range_find(set, &range->origin, range->last);
    return i < set->count && !origin_compare(&set->ranges[i].origin, &range->origin) &&
           set->ranges[i].first <= range->first;
}

void gtid_set_merge(struct gtid_set *set, const struct gtid_set *other)
{
    set->mariadb |= other->mariadb;
    for (size_t i = 0; i < other->count; i++)
        if (!range_is_in(set, &other->ranges[i]))
            range_add(set, other->ranges[i]);
}

bool gtid_set_has(const struct gtid_set *set, const struct gtid *gtid)
{
    struct range range = range_of(gtid);
    return range_is_in(set, &range);
}

bool gtid_set_covers(const struct gtid_set *set, const struct gtid_set *other)
{
    for (size_t i = 0; i < other->count; i++)
        if (!range_is_in(set, &other->ranges[i]))
            return false;
    return true;
}

bool gtid_set_is_empty(const struct gtid_set *set)
{
    return set->count == 0;
}

void gtid_set_domain(struct gtid *gtid, uint32_t domain)
{
    uint32_t big = htobe32(domain);
    gtid->mariadb = true;
    memcpy(gtid->origin.uuid, &big, sizeof big);
}

struct gtid_set *gtid_set_beyond(const struct gtid_set *set, const struct gtid_set *other)
{
    struct gtid_set *beyond = gtid_set_new();
    beyond->mariadb = set->mariadb;
    for (size_t i = 0; i < set->count; i++)
        if (!range_is_in(other, &set->ranges[i]))
            range_add(beyond, set->ranges[i]);
    return beyond;
}

bool gtid_is_in_scope(const struct gtid *gtid, const struct gtid_scope *scope)
{
    struct cursor domain = cursor_over(bytes_of(gtid->origin.uuid, sizeof gtid->origin.uuid));
    return !scope->galera || gtid->server_id != scope->server_id || cursor_be(&domain, 4) == scope->domain;
}

void gtid_set_restrict(struct gtid_set *set, const struct gtid_scope *scope)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (gtid_is_in_scope(&(struct gtid){set->ranges[i].origin, .server_id = set->ranges[i].server_id}, scope))
            set->ranges[kept++] = set->ranges[i];
    set->count = kept;
    set->recent = 0;
}

static bool number_parse(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
    return g_ascii_string_to_unsigned(text, 10, min, max, number, NULL);
}

static bool mariadb_parse(struct gtid_set *set, const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "-", 4);
    uint64_t domain = 0, server_id = 0;
    struct gtid gtid = {0};
    if (g_strv_length(parts) != 3 || !number_parse(parts[0], 0, UINT32_MAX, &domain) ||
        !number_parse(parts[1], 0, UINT32_MAX, &server_id) || !number_parse(parts[2], 1, UINT64_MAX, &gtid.number))
        return false;
    gtid.server_id = (uint32_t)server_id;
    gtid_set_domain(&gtid, (uint32_t)domain);
    gtid_set_add(set, &gtid);
    return true;
}

static bool tag_set(struct gtid_origin *origin, struct bytes tag)
{
    memset(origin->tag, 0, MAX_GTID_TAG);
    for (size_t i = 0; i < tag.size; i++) {
        if (i >= MAX_GTID_TAG ||
            !(g_ascii_isalpha(tag.data[i]) || tag.data[i] == '_' || (i && g_ascii_isdigit(tag.data[i]))))
            return false;
        origin->tag[i] = g_ascii_tolower((char)tag.data[i]);
    }
    return true;
}

static bool mysql_parse(struct gtid_set *set, const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);
    if (!parts[1] || !g_uuid_string_is_valid(parts[0]))
        return false;
    struct range range = {0};
    const char *digit = parts[0];
    for (size_t i = 0; i < sizeof range.origin.uuid; i++, digit += 2) {
        digit += *digit == '-';
        range.origin.uuid[i] = (uint8_t)(g_ascii_xdigit_value(digit[0]) * 16 + g_ascii_xdigit_value(digit[1]));
    }
    for (char **part = parts + 1; *part; part++) {
        if (!g_ascii_isdigit(**part)) {
            if (!**part || !part[1] || !tag_set(&range.origin, bytes_of_string(*part)))
                return false;
            continue;
        }
        g_auto(GStrv) ends = g_strsplit(*part, "-", 2);
        if (!number_parse(ends[0], 1, INT64_MAX, &range.first) ||
            !number_parse(ends[1] ? ends[1] : ends[0], range.first, INT64_MAX, &range.last))
            return false;
        range_add(set, range);
    }
    return true;
}

struct gtid_set *gtid_set_parse(const char *text)
{
    struct gtid_set *set = gtid_set_new();
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    for (char **part = parts; *part; part++) {
        if (*g_strstrip(*part) && !(strchr(text, ':') ? mysql_parse(set, *part) : mariadb_parse(set, *part))) {
            gtid_set_free(set);
            return NULL;
        }
    }
    return set;
}

char *gtid_set_text(const struct gtid_set *set)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < set->count; i++) {
        const struct range *range = &set->ranges[i];
        struct cursor uuid = cursor_over(bytes_of(range->origin.uuid, sizeof range->origin.uuid));
        bool new_uuid = i == 0 || memcmp(range[-1].origin.uuid, range->origin.uuid, sizeof range->origin.uuid) != 0;
        if (i && new_uuid)
            g_string_append_c(text, ',');
        if (set->mariadb) {
            g_string_append_printf(text, "%lu-%u-%lu", cursor_be(&uuid, 4), range->server_id, range->last);
            continue;
        }
        if (new_uuid)
            text_add_uuid(text, range->origin.uuid);
        if (range->origin.tag[0] && (new_uuid || origin_compare(&range[-1].origin, &range->origin)))
            g_string_append_printf(text, ":%.*s", MAX_GTID_TAG, range->origin.tag);
        g_string_append_printf(text, ":%lu", range->first);
        if (range->last > range->first)
            g_string_append_printf(text, "-%lu", range->last);
    }
    return g_string_free(text, FALSE);
}

char *gtid_text(const struct gtid *gtid)
{
    struct range range = range_of(gtid);
    return gtid_set_text(&(struct gtid_set){.ranges = &range, .count = 1, .mariadb = gtid->mariadb});
}

/*
 * count(8), then for each origin: uuid(16) [2 x tag length(1), tag] ranges(8) { first(8) last+1(8) }...
 * With tags, the count's first and last bytes are 1 and the six between hold the number.
 */
GByteArray *gtid_set_encode(const struct gtid_set *set)
{
    uint64_t origins = 0;
    bool tagged = false;
    for (size_t i = 0; i < set->count; i++) {
        origins += i == 0 || origin_compare(&set->ranges[i - 1].origin, &set->ranges[i].origin);
        tagged |= set->ranges[i].origin.tag[0] != '\0';
    }
    GByteArray *out = g_byte_array_new();
    bytes_append_le(out, tagged ? (uint64_t)1 << 56 | origins << 8 | 1 : origins, 8);
    for (size_t i = 0; i < set->count;) {
        const struct gtid_origin *origin = &set->ranges[i].origin;
        uint8_t doubled = (uint8_t)(2 * strnlen(origin->tag, MAX_GTID_TAG));
        g_byte_array_append(out, origin->uuid, sizeof origin->uuid);
        if (tagged)
            g_byte_array_append(g_byte_array_append(out, &doubled, 1), (const uint8_t *)origin->tag, doubled / 2);
        size_t end = range_find(set, origin, UINT64_MAX);
        bytes_append_le(out, end - i, 8);
        for (; i < end; i++) {
            bytes_append_le(out, set->ranges[i].first, 8);
            bytes_append_le(out, set->ranges[i].last + 1, 8);
        }
    }
    return out;
}

struct gtid_set *gtid_set_decode(struct bytes encoded)
{
    struct gtid_set *set = gtid_set_new();
    struct cursor c = cursor_over(encoded);
    uint64_t origins = cursor_le(&c, 8);
    bool tagged = origins >> 56 == 1;
    for (origins = tagged ? origins << 8 >> 16 : origins; origins && !c.bad; origins--) {
        struct range range = {0};
        struct bytes uuid = cursor_take(&c, sizeof range.origin.uuid);
        memcpy(range.origin.uuid, uuid.data, uuid.size);
        if (tagged && !tag_set(&range.origin, cursor_take(&c, cursor_byte(&c) / 2)))
            c.bad = true;
        for (uint64_t count = cursor_le(&c, 8); count && !c.bad; count--) {
            range.first = cursor_le(&c, 8);
            range.last = cursor_le(&c, 8) - 1;
            c.bad |= range.first == 0 || range.last < range.first || range.last > INT64_MAX;
            if (!c.bad)
                range_add(set, range);
        }
    }
    if (!c.bad)
        return set;
    gtid_set_free(set);
    return NULL;
}
