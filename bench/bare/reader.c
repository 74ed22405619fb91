/*
 * The natural limits of a binlog reader:
 *
 *   reader discard MYSQL_PORT FILE OFFSET             read to the end of the log
 *   reader delete  MYSQL_PORT FILE OFFSET REDIS_PORT  also remove the keys of bench.users, in batches
 *   reader follow  MYSQL_PORT FILE OFFSET REDIS_PORT  the same without an end, each event at once
 *
 * It shares no code with unstale, so that a change there cannot move the baseline. It trusts the server, checks
 * no checksum and knows one table.
 */
#include "bench/bare/link.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EVENT_HEADER = 19, CHECKSUM = 4, UPDATE_ROWS_V1 = 24, UPDATE_ROWS_V2 = 31 };
enum { DUMP_NON_BLOCKING = 1, BATCH_KEYS = 1000, KEY_MAX = 272 };

struct dump {
    MYSQL *mysql;
#ifndef LIBMARIADB
    MYSQL_RPL rpl;
#endif
};

#ifdef LIBMARIADB
static void dump_open(struct dump *dump, const char *file, uint32_t offset, uint16_t flags)
{
    struct __attribute__((packed)) {
        uint32_t offset;
        uint16_t flags;
        uint32_t server_id;
        char file[256];
    } request = {GUINT32_TO_LE(offset), GUINT16_TO_LE(flags), GUINT32_TO_LE((uint32_t)getpid() + 1000), ""};
    g_strlcpy(request.file, file, sizeof request.file);
    size_t size = sizeof request - sizeof request.file + strlen(request.file);
    if (dump->mysql->methods->db_command(dump->mysql, COM_BINLOG_DUMP, (const char *)&request, size, 1, NULL))
        give_up("dump", mysql_error(dump->mysql));
}

static const uint8_t *dump_next(struct dump *dump, size_t *size)
{
    unsigned long length = mysql_net_read_packet(dump->mysql);
    if (length == packet_error)
        give_up("dump", mysql_error(dump->mysql));
    *size = length - 1;
    return dump->mysql->net.read_pos[0] == 0xfe ? NULL : dump->mysql->net.read_pos + 1;
}
#else
static void dump_open(struct dump *dump, const char *file, uint32_t offset, uint16_t flags)
{
    dump->rpl = (MYSQL_RPL){
        .file_name = file, .start_position = offset, .server_id = (unsigned)getpid() + 1000, .flags = flags};
    if (mysql_binlog_open(dump->mysql, &dump->rpl))
        give_up("dump", mysql_error(dump->mysql));
}

static const uint8_t *dump_next(struct dump *dump, size_t *size)
{
    if (mysql_binlog_fetch(dump->mysql, &dump->rpl))
        give_up("dump", mysql_error(dump->mysql));
    *size = dump->rpl.size - 1;
    return dump->rpl.size == 0 ? NULL : dump->rpl.buffer + 1;
}
#endif

/* The arguments of one UNLINK, already in Redis's protocol. */
struct batch {
    redisContext *redis;
    bool reply_due;
    unsigned keys;
    char *end;
    char text[(BATCH_KEYS + 2) * (KEY_MAX + 16)];
};

static char *put_number(char *out, uint64_t number)
{
    char digits[20];
    int count = 0;
    do
        digits[count++] = (char)('0' + number % 10);
    while (number /= 10);
    while (count)
        *out++ = digits[--count];
    return out;
}

static void batch_add(struct batch *batch, const char *prefix, const void *value, size_t size)
{
    char *out = batch->end;
    *out++ = '$';
    out = stpcpy(put_number(out, strlen(prefix) + size), "\r\n");
    batch->end = stpcpy(mempcpy(stpcpy(out, prefix), value, size), "\r\n");
    batch->keys++;
}

/* Leaves the reply for the next call, so that Redis works while we read on. */
static void batch_send(struct batch *batch)
{
    if (batch->reply_due)
        link_skip_reply(batch->redis);
    batch->reply_due = batch->keys > 0;
    if (!batch->keys)
        return;
    char head[32];
    int head_size = snprintf(head, sizeof head, "*%u\r\n$6\r\nUNLINK\r\n", batch->keys + 1);
    redisAppendFormattedCommand(batch->redis, head, (size_t)head_size);
    redisAppendFormattedCommand(batch->redis, batch->text, (size_t)(batch->end - batch->text));
    for (int done = 0; !done;)
        if (redisBufferWrite(batch->redis, &done) != REDIS_OK)
            give_up("Redis", batch->redis->errstr);
    batch->keys = 0;
    batch->end = batch->text;
}

/* Steps over one image of bench.users (see bench/loads.py), whose columns are never NULL. */
static const uint8_t *image_skip(const uint8_t *at)
{
    at += 2 + 8;                          /* null bitmap, id */
    at += 1 + at[0];                      /* email */
    at += 1 + at[0];                      /* name */
    at += 1 + 6 + 4 + 8 + 3 + 5 + 4;      /* status to updated */
    at += 1 + at[0];                      /* country */
    return at + 2 + at[0] + (at[1] << 8); /* bio */
}

/* The loads change neither id nor email, so the old image has all the keys. */
static void rows_delete(struct batch *batch, const uint8_t *event, size_t size)
{
    /* Table id, flags, the extra data of version 2, column count, two bitmaps. */
    const uint8_t *at = event + EVENT_HEADER + 6 + 2 + (event[4] == UPDATE_ROWS_V2 ? 2 : 0) + 1 + 2 + 2;
    while (at < event + size - CHECKSUM) {
        uint64_t id;
        char digits[20];
        memcpy(&id, at + 2, sizeof id);
        batch_add(batch, "user:", digits, (size_t)(put_number(digits, GUINT64_FROM_LE(id)) - digits));
        batch_add(batch, "user:email:", at + 11, at[10]);
        if (batch->keys >= BATCH_KEYS)
            batch_send(batch);
        at = image_skip(image_skip(at));
    }
}

int main(int argc, char **argv)
{
    static struct batch batch;
    bool discard = argc == 5 && strcmp(argv[1], "discard") == 0;
    bool follow = argc == 6 && strcmp(argv[1], "follow") == 0;
    if (!discard && !follow && !(argc == 6 && strcmp(argv[1], "delete") == 0))
        give_up("usage", "reader discard|delete|follow MYSQL_PORT FILE OFFSET [REDIS_PORT]");
    batch.end = batch.text;
    batch.redis = discard ? NULL : link_redis(argv[5]);

    struct dump dump = {.mysql = link_mysql(argv[2])};
    link_query(dump.mysql, "SET @master_binlog_checksum = 'CRC32', @mariadb_slave_capability = 4");
    dump_open(&dump, argv[3], (uint32_t)g_ascii_strtoull(argv[4], NULL, 10), follow ? 0 : DUMP_NON_BLOCKING);

    size_t size = 0, total = 0;
    for (const uint8_t *event; (event = dump_next(&dump, &size)); total += size) {
        if (discard || (event[4] != UPDATE_ROWS_V1 && event[4] != UPDATE_ROWS_V2))
            continue;
        rows_delete(&batch, event, size);
        if (follow)
            batch_send(&batch);
    }
    while (batch.keys || batch.reply_due)
        batch_send(&batch);

    /* Stay until the driver has read our CPU time and memory. */
    printf("%zu\n", total);
    fflush(stdout);
    return getchar() == EOF ? 0 : 1;
}
