#include "cdc/binlog/event.h"

#include "base/text.h"

#include <libdeflate.h>

static const uint8_t ROLES[256] = {
    [LOG_QUERY] = ROLE_QUERY,
    [LOG_LOAD_QUERY] = ROLE_QUERY,
    [LOG_COMPRESSED_QUERY] = ROLE_QUERY,
    [LOG_GTID] = ROLE_GTID,
    [LOG_ANONYMOUS_GTID] = ROLE_GTID,
    [LOG_TAGGED_GTID] = ROLE_GTID,
    [LOG_MARIADB_GTID] = ROLE_GTID,
    [LOG_TABLE_MAP] = ROLE_TABLE_MAP,
    [LOG_INSERT_V1... LOG_INSERT_V1 + 2] = ROLE_ROWS,
    [LOG_INSERT... LOG_INSERT + 2] = ROLE_ROWS,
    [LOG_PARTIAL_UPDATE] = ROLE_ROWS,
    [LOG_COMPRESSED_INSERT_V1... LOG_COMPRESSED_INSERT + 2] = ROLE_ROWS,
    [LOG_PAYLOAD] = ROLE_PAYLOAD,
    [3 ... 5] = ROLE_NO_DATA,   /* stop, rotate, integer variable */
    [9] = ROLE_NO_DATA,         /* a block of LOAD DATA's file */
    [11] = ROLE_NO_DATA,        /* the end of that file */
    [13 ... 17] = ROLE_NO_DATA, /* random seed, user variable, format, commit, that file's first block */
    [27 ... 29] = ROLE_NO_DATA, /* heartbeat, ignorable, the text behind rows */
    [35 ... 38] = ROLE_NO_DATA, /* previous GTIDs, two of group replication, XA prepare */
    [LOG_HEARTBEAT_V2] = ROLE_NO_DATA,
    [160 ... 161] = ROLE_NO_DATA, /* MariaDB's text behind rows, checkpoint */
    [163 ... 164] = ROLE_NO_DATA, /* GTID list, start of encryption */
};

/* timestamp(4) type(1) server_id(4) size(4) next_offset(4) flags(2) */
bool event_parse(struct bytes raw, struct binlog_event *event)
{
    struct cursor c = cursor_over(raw);
    event->timestamp = (uint32_t)cursor_le(&c, 4);
    event->type = cursor_byte(&c);
    event->role = ROLES[event->type];
    event->server_id = (uint32_t)cursor_le(&c, 4);
    uint64_t size = cursor_le(&c, 4);
    event->next_offset = (uint32_t)cursor_le(&c, 4);
    event->flags = (uint16_t)cursor_le(&c, 2);
    event->raw = raw;
    event->body = cursor_rest(&c);
    return !c.bad && size == raw.size;
}

size_t event_peek_size(struct bytes start)
{
    struct cursor c = cursor_over(start);
    cursor_take(&c, 9);
    return start.size < EVENT_HEADER_BYTES ? EVENT_HEADER_BYTES : cursor_le(&c, 4);
}

static uint32_t trailer(const struct binlog_event *event)
{
    uint32_t crc = 0;
    memcpy(&crc, event->raw.data + event->raw.size - sizeof crc, sizeof crc);
    return le32toh(crc);
}

bool event_strip_checksum(struct binlog_event *event)
{
    if (event->body.size < 4 || libdeflate_crc32(0, event->raw.data, event->raw.size - 4) != trailer(event))
        return false;
    event->body.size -= 4;
    return true;
}

uint32_t event_fingerprint(const struct binlog_event *event)
{
    bool stripped = EVENT_HEADER_BYTES + event->body.size < event->raw.size;
    return stripped ? trailer(event) : libdeflate_crc32(0, event->raw.data, event->raw.size);
}

/* Headers hold only the low 32 bits of an offset, and MariaDB 11.4 leaves it out within a transaction. */
uint64_t event_end_offset(const struct binlog_event *event, uint64_t previous)
{
    return previous + (event->next_offset ? (uint32_t)(event->next_offset - (uint32_t)previous) : event->raw.size);
}

/* version(2) server_version(50) start_time(4) ... checksum_algorithm(1) checksum(4) */
bool event_has_checksums(const struct binlog_event *event)
{
    return event->raw.data[event->raw.size - 5] == 1;
}

bool event_follows_restart(const struct binlog_event *event)
{
    struct cursor c = cursor_over(event->body);
    cursor_take(&c, 52);
    return cursor_le(&c, 4);
}

bool event_is_from_mariadb(const struct binlog_event *event)
{
    return memmem(event->body.data, MIN(event->body.size, 52), "MariaDB", strlen("MariaDB"));
}

/* The count of low one-bits in the first byte is the count of bytes that follow it. */
static uint64_t varint_read(struct cursor *c)
{
    uint8_t first = cursor_byte(c);
    unsigned more = (unsigned)__builtin_ctz(~(unsigned)first);
    uint64_t rest = cursor_le(c, more);
    return more == 8 ? rest : rest << (7 - more) | first >> (more + 1);
}

/* version, size, last required field, then (field number, value) pairs, all as varints */
static void tagged_gtid_read(struct cursor *c, struct transaction_start *start)
{
    for (int i = 0; i < 3; i++)
        varint_read(c);
    for (uint64_t field = 0; field < 6 && cursor_left(c);) {
        field = varint_read(c);
        if (field == 1) {
            for (size_t i = 0; i < sizeof start->gtid.origin.uuid; i++)
                start->gtid.origin.uuid[i] = (uint8_t)varint_read(c);
            continue;
        }
        uint64_t value = varint_read(c);
        if (field == 2) {
            start->gtid.number = value / 2; /* the low bit is the sign */
        } else if (field == 3) {
            struct bytes tag = cursor_take(c, value);
            memcpy(start->gtid.origin.tag, tag.data, MIN(tag.size, MAX_GTID_TAG));
        } else if (field == 6) {
            start->commit_us = (int64_t)(value & INT64_MAX);
        }
    }
}

bool event_read_gtid(const struct binlog_event *event, struct transaction_start *start)
{
    struct cursor c = cursor_over(event->body);
    *start = (struct transaction_start){.commit_us = (int64_t)event->timestamp * G_USEC_PER_SEC};
    if (event->type == LOG_MARIADB_GTID) { /* number(8) domain(4) flags(1) */
        start->gtid.number = cursor_le(&c, 8);
        start->gtid.server_id = event->server_id;
        gtid_set_domain(&start->gtid, (uint32_t)cursor_le(&c, 4));
        uint8_t flags = cursor_byte(&c);
        start->opens = !(flags & 1);
        start->xa = flags & 0x40;
    } else if (event->type == LOG_TAGGED_GTID) {
        tagged_gtid_read(&c, start);
    } else { /* flags(1) uuid(16) number(8) logical clock(17), and from 8.0 the commit time(7) */
        cursor_byte(&c);
        struct bytes uuid = cursor_take(&c, sizeof start->gtid.origin.uuid);
        memcpy(start->gtid.origin.uuid, uuid.data, uuid.size);
        start->gtid.number = cursor_le(&c, 8);
        if (cursor_left(&c) >= 17 + 7) {
            cursor_take(&c, 17);
            start->commit_us = (int64_t)(cursor_le(&c, 7) & ~((uint64_t)1 << 55));
        }
    }
    return !c.bad && start->gtid.number <= INT64_MAX;
}

struct gtid_set *event_read_gtid_set(const struct binlog_event *event)
{
    if (event->type == LOG_PREVIOUS_GTIDS)
        return gtid_set_decode(event->body);
    struct cursor c = cursor_over(event->body);
    struct gtid_set *set = gtid_set_new();
    for (uint64_t count = cursor_le(&c, 4) & 0x0fffffff; count && !c.bad; count--) { /* a domain's last comes last */
        struct gtid gtid = {0};
        gtid_set_domain(&gtid, (uint32_t)cursor_le(&c, 4));
        gtid.server_id = (uint32_t)cursor_le(&c, 4);
        gtid.number = cursor_le(&c, 8);
        if (gtid.number)
            gtid_set_add(set, &gtid);
    }
    if (c.bad)
        g_clear_pointer(&set, gtid_set_free);
    return set;
}

/* thread(4) duration(4) db_length(1) error(2) status_length(2) [LOAD DATA: 13 more] status db NUL text */
bool event_read_query(const struct binlog_event *event, struct query *query)
{
    struct cursor c = cursor_over(event->body);
    cursor_take(&c, 8);
    size_t db_length = cursor_byte(&c);
    cursor_take(&c, 2);
    size_t status_length = cursor_le(&c, 2);
    cursor_take(&c, event->type == LOG_LOAD_QUERY ? 13 : 0);
    query->status = cursor_take(&c, status_length);
    query->db = cursor_take(&c, db_length);
    cursor_byte(&c);
    query->text = cursor_rest(&c);
    query->compressed = event->type == LOG_COMPRESSED_QUERY;
    return !c.bad;
}

/* Servers write these few variables first, so the first that we do not know ends the search. */
void query_read_session(const struct query *query, uint64_t *sql_mode, unsigned *client_collation)
{
    enum { FLAGS = 0, SQL_MODE = 1, AUTO_INCREMENT = 3, CHARSETS = 4, CATALOG = 6 };
    for (struct cursor c = cursor_over(query->status); cursor_left(&c);) {
        uint8_t code = cursor_byte(&c);
        if (code == FLAGS || code == AUTO_INCREMENT) {
            cursor_take(&c, 4);
        } else if (code == SQL_MODE) {
            *sql_mode = cursor_le(&c, 8);
        } else if (code == CATALOG) {
            cursor_take(&c, cursor_byte(&c));
        } else {
            if (code == CHARSETS)
                *client_collation = (unsigned)cursor_le(&c, 2);
            return;
        }
    }
}

enum query_control query_control(const struct query *query)
{
    struct bytes text = query->text;
    if (bytes_equal(text, bytes_of_string("BEGIN")))
        return CONTROL_BEGIN;
    if (bytes_equal(text, bytes_of_string("COMMIT")) || bytes_equal(text, bytes_of_string("ROLLBACK")))
        return CONTROL_END;
    if (bytes_start_with(text, bytes_of_string("XA START ")))
        return CONTROL_XA_START;
    if (bytes_start_with(text, bytes_of_string("XA COMMIT ")))
        return CONTROL_XA_COMMIT;
    return bytes_start_with(text, bytes_of_string("XA ROLLBACK ")) ? CONTROL_XA_ROLLBACK : CONTROL_NONE;
}

char *query_xa_id(const struct query *query)
{
    g_autofree char *text = g_ascii_strdown((const char *)query->text.data, (gssize)query->text.size);
    return g_utf8_make_valid(strchr(text + strlen("xa "), ' ') + 1, -1);
}

/* one_phase(1) format(4) global_length(4) branch_length(4) global branch */
char *event_xa_id(const struct binlog_event *event)
{
    struct cursor c = cursor_over(event->body);
    if (cursor_byte(&c))
        return NULL;
    uint64_t format = cursor_le(&c, 4), global_length = cursor_le(&c, 4), branch_length = cursor_le(&c, 4);
    GString *id = g_string_new("x'");
    text_add_hex(id, cursor_take(&c, MIN(global_length, 64)));
    text_add(id, bytes_of_string("',x'"));
    text_add_hex(id, cursor_take(&c, MIN(branch_length, 64)));
    g_string_append_printf(id, "',%lu", format);
    return g_string_free(id, FALSE);
}
