#include "tests/torture/oracle.h"

#include <string.h>

#include "tests/torture/tables.h"

enum { FOREIGN_EACH = 50, MOST_EXAMPLES = 12, PIPELINE = 5000, NOT_CACHED = -1 };

/* What stands around a number in the foreign keys. Most are near misses of the rules' keys. */
static const struct {
    const char *before, *after;
} foreign_shapes[] = {
    {"session:", ""},    {"user:login:", ""}, {"user:", ":lock"},  {"stock:count", ""},
    {"stock:", "x"},     {"note:draft-", ""}, {"item:", ":views"}, {"items:", ""},
    {"my:profile:", ""}, {"account:", ".0"},  {"page:", ""},       {"product:", ":views"},
};

/* By id. */
struct versions {
    gint64 *stored; /* 0 for no such row */
    gint64 *cached;
    gint64 *warmed;
};

struct oracle {
    struct world *world;
    struct versions tables[TABLE_COUNT];
};

/* The rig keeps every reply, which these bulk reads cannot afford. */
static redisContext *connect_node(const struct server *node)
{
    redisContext *connection = redisConnectUnix(node->socket);
    if (connection->err)
        rig_fail("cannot connect to %s: %s", node->address, connection->errstr);
    return connection;
}

static redisReply *next_reply(redisContext *connection)
{
    redisReply *reply = NULL;
    if (redisGetReply(connection, (void **)&reply) != REDIS_OK)
        rig_fail("Redis failed while all was quiet: %s", connection->errstr);
    return reply;
}

static const char *foreign_key(size_t index)
{
    size_t shape = index / FOREIGN_EACH;
    return text("%s%zu%s", foreign_shapes[shape].before, index % FOREIGN_EACH + 1, foreign_shapes[shape].after);
}

void foreign_keys_store(struct caches *caches)
{
    for (size_t i = 0; i < G_N_ELEMENTS(foreign_shapes) * FOREIGN_EACH; i++)
        redis(caches->primaries[0], "SET %s foreign", foreign_key(i));
}

struct oracle *oracle_new(struct world *world)
{
    struct oracle *oracle = rig_keep(g_new0(struct oracle, 1));
    oracle->world = world;
    for (int t = 0; t < TABLE_COUNT; t++) {
        size_t size = (size_t)tables[t].rows + 1;
        oracle->tables[t] = (struct versions){rig_keep(g_new0(gint64, size)), rig_keep(g_new0(gint64, size)),
                                              rig_keep(g_new0(gint64, size))};
    }
    foreign_keys_store(&world->caches);
    return oracle;
}

static void read_table(MYSQL *session, const struct table *table, gint64 *stored)
{
    memset(stored, 0, ((size_t)table->rows + 1) * sizeof *stored);
    MYSQL_RES *result = mysql_query(session, text("SELECT id, %s FROM %s", table->value, table->name))
                            ? NULL
                            : mysql_store_result(session);
    if (!result)
        rig_fail("cannot read %s: %s", table->name, mysql_error(session));
    for (MYSQL_ROW row; (row = mysql_fetch_row(result));)
        stored[g_ascii_strtoll(row[0], NULL, 10)] = g_ascii_strtoll(row[1], NULL, 10);
    mysql_free_result(result);
}

/* Every primary is asked for every key; in a Cluster, all but one answer MOVED. */
static void read_cache(redisContext *node, const struct table *table, gint64 *cached)
{
    for (int first = 1; first <= table->rows; first += PIPELINE) {
        int last = MIN(first + PIPELINE - 1, table->rows);
        for (int id = first; id <= last; id++)
            if (cached[id] == NOT_CACHED)
                redisAppendCommand(node, "GET %s%d%s", table->prefix, id, table->suffix);
        for (int id = first; id <= last; id++) {
            if (cached[id] != NOT_CACHED)
                continue;
            redisReply *reply = next_reply(node);
            if (reply->type == REDIS_REPLY_STRING)
                cached[id] = g_ascii_strtoll(reply->str, NULL, 10);
            else if (reply->type == REDIS_REPLY_ERROR && !g_str_has_prefix(reply->str, "MOVED"))
                rig_fail("Redis failed while all was quiet: %s", reply->str);
            freeReplyObject(reply);
        }
    }
}

static void add_example(struct verdict *verdict, const char *example)
{
    verdict->examples = text("%s    %s\n", verdict->examples, example);
}

static void compare(const struct table *table, const struct versions *versions, struct verdict *verdict)
{
    int stale = 0;
    for (int id = 1; id <= table->rows; id++) {
        long long stored = versions->stored[id], cached = versions->cached[id];
        verdict->checked += cached != NOT_CACHED;
        if (cached != NOT_CACHED && cached != stored && ++stale <= MOST_EXAMPLES / 2)
            add_example(verdict,
                        text("%s%d%s holds %lld, %s; the row has %lld", table->prefix, id, table->suffix, cached,
                             cached == versions->warmed[id] ? "as before the round" : "from within the round", stored));
        if (!table->swept && stored == versions->warmed[id]) {
            verdict->unchanged++;
            verdict->survived += cached != NOT_CACHED;
        }
    }
    if (stale)
        add_example(verdict, text("%d stale keys of %s in all", stale, table->name));
    verdict->stale += stale;
}

struct verdict oracle_check(struct oracle *oracle)
{
    struct verdict verdict = {.examples = ""};
    const struct caches *caches = &oracle->world->caches;
    MYSQL *session = session_open(world_source(oracle->world));
    assert_int_equal(mysql_select_db(session, "shop"), 0);
    for (int t = 0; t < TABLE_COUNT; t++) {
        struct versions *versions = &oracle->tables[t];
        read_table(session, &tables[t], versions->stored);
        for (int id = 1; id <= tables[t].rows; id++)
            versions->cached[id] = NOT_CACHED;
        for (int i = 0; i < caches->primary_count; i++) {
            redisContext *node = connect_node(caches->primaries[i]);
            read_cache(node, &tables[t], versions->cached);
            redisFree(node);
        }
        compare(&tables[t], versions, &verdict);
    }
    mysql_close(session);

    for (size_t i = 0; i < G_N_ELEMENTS(foreign_shapes) * FOREIGN_EACH; i++)
        if (!key_exists(caches->primaries[0], foreign_key(i)) && ++verdict.foreign_lost <= MOST_EXAMPLES)
            add_example(&verdict, text("%s is gone", foreign_key(i)));
    return verdict;
}

static void warm_table(redisContext *node, const struct table *table, struct versions *versions)
{
    for (int first = 1; first <= table->rows; first += PIPELINE) {
        int last = MIN(first + PIPELINE - 1, table->rows);
        for (int id = first; id <= last; id++)
            if (versions->cached[id] == NOT_CACHED)
                redisAppendCommand(node, "SET %s%d%s %lld", table->prefix, id, table->suffix,
                                   (long long)versions->stored[id]);
        for (int id = first; id <= last; id++) {
            versions->warmed[id] = versions->stored[id];
            if (versions->cached[id] != NOT_CACHED)
                continue;
            redisReply *reply = next_reply(node);
            if (reply->type == REDIS_REPLY_STATUS)
                versions->cached[id] = versions->stored[id];
            freeReplyObject(reply);
        }
    }
}

/* A post that is still cached gets no new member, which would hide the loss of its old one. */
static void tag_uncached_posts(redisContext *node, const struct versions *posts)
{
    for (int id = 1; id <= tables[POSTS].rows; id++)
        if (posts->cached[id] == NOT_CACHED) {
            redisAppendCommand(node, "SADD " POST_TAG " %s%d%s", id, tables[POSTS].prefix, id, tables[POSTS].suffix);
            freeReplyObject(next_reply(node));
        }
}

void oracle_warm(struct oracle *oracle)
{
    struct caches *caches = &oracle->world->caches;
    for (int i = 0; i < caches->primary_count; i++) {
        redisContext *node = connect_node(caches->primaries[i]);
        tag_uncached_posts(node, &oracle->tables[POSTS]);
        for (int t = 0; t < TABLE_COUNT; t++)
            warm_table(node, &tables[t], &oracle->tables[t]);
        redisFree(node);
    }
    caches_save(caches);
}
