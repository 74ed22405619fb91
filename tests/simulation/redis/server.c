#include "tests/simulation/redis/server.h"

#include "invalidator/target/redis/slots.h"

#define NOTICE "*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n"

enum { CURSOR_BITS = 5, MAX_PAGE_KEYS = 12 };
G_STATIC_ASSERT(KEY_COUNT == 1 << CURSOR_BITS);

/* So long that the pages can outgrow the smallest index_memory. */
const char *key_name(unsigned key)
{
    static char names[KEY_COUNT][48];
    if (!names[key][0])
        g_snprintf(names[key], sizeof names[key], key_is_foreign(key) ? "list:%u-%u" : "list:%u:%024u",
                   key / KEYS_A_LIST, key % KEYS_A_LIST);
    return names[key];
}

static unsigned key_named(struct bytes name)
{
    unsigned key = 0;
    while (!bytes_equal(name, bytes_of_string(key_name(key))))
        g_assert(++key < KEY_COUNT);
    return key;
}

static unsigned slot_of(unsigned key)
{
    return key_slot(bytes_of_string(key_name(key)));
}

static int port_of(const struct network *network, const struct redis_server *server)
{
    return FIRST_PORT + (int)(server - network->servers);
}

struct redis_server *key_home(struct network *network, unsigned key)
{
    return network->importers[key] && !network->owners[key]->written[key] ? network->importers[key]
                                                                          : network->owners[key];
}

/* With no name, it tells of a flush. */
static void announce(struct network *network, const struct redis_server *server, const char *name)
{
    for (guint i = 0; i < network->clients->len; i++) {
        struct client *client = network->clients->pdata[i];
        if (client->server != server || !client->tracking || !client->subscribed)
            continue;
        g_string_append(client->notices, name ? NOTICE "*1\r\n" : NOTICE "$-1\r\n");
        if (name)
            bulk_add(client->notices, bytes_of_string(name));
    }
}

void server_write(struct network *network, struct redis_server *server, unsigned key, uint64_t written)
{
    if (written || server->written[key])
        announce(network, server, key_name(key));
    server->written[key] = written;
}

void server_flush(struct network *network, struct redis_server *server)
{
    memset(server->written, 0, sizeof server->written);
    announce(network, server, NULL);
}

/* Appends a redirect, if the key is not this server's. */
static bool is_redirected(struct network *network, const struct client *client, unsigned key, GString *out)
{
    const struct redis_server *owner = network->owners[key], *home = key_home(network, key);
    if (client->server == owner ? home == owner : client->asking && client->server == network->importers[key])
        return false;
    bool ask = client->server == owner;
    g_string_append_printf(out, "-%s %u 127.0.0.1:%d\r\n", ask ? "ASK" : "MOVED", slot_of(key),
                           port_of(network, ask ? home : owner));
    return true;
}

/* UNLINK or EXISTS. Each key has a slot of its own, so on a Cluster there is only one. */
static void keys_answer(struct network *network, struct client *client, struct bytes args, bool remove, GString *out)
{
    unsigned found = 0;
    for (struct cursor names = cursor_over(args); cursor_left(&names);) {
        unsigned key = key_named(op_next_arg(&names));
        g_assert(!network->clustered || !cursor_left(&names));
        if (is_redirected(network, client, key, out))
            return;
        found += client->server->written[key] > 0;
        network->foreign_key_lost |= remove && key_is_foreign(key);
        if (remove)
            server_write(network, client->server, key, 0);
    }
    g_string_append_printf(out, ":%u\r\n", found);
}

/* As in Redis, a cursor counts up from its highest bit. */
static unsigned bits_reversed(unsigned number)
{
    unsigned reversed = 0;
    for (int bit = 0; bit < CURSOR_BITS; bit++)
        reversed = reversed << 1 | (number >> bit & 1);
    return reversed;
}

static void scan_answer(const struct redis_server *server, char **words, GString *out)
{
    g_autoptr(GString) keys = g_string_new(NULL);
    unsigned key = bits_reversed((unsigned)g_ascii_strtoull(words[0], NULL, 10)), count = 0;
    for (int left = g_random_int_range(1, MAX_PAGE_KEYS); left && key < KEY_COUNT; left--, key++) {
        if (server->written[key] && g_pattern_match_simple(words[2], key_name(key))) {
            bulk_add(keys, bytes_of_string(key_name(key)));
            count++;
        }
    }
    g_autofree char *next = g_strdup_printf("%u", bits_reversed(key % KEY_COUNT));
    g_string_append(out, "*2\r\n");
    bulk_add(out, bytes_of_string(next));
    g_string_append_printf(out, "*%u\r\n", count);
    text_add(out, text_from(keys, 0));
}

static void info_answer(struct network *network, struct redis_server *server, GString *out)
{
    g_autofree char *info = g_strdup_printf(
        "# Server\r\nrun_id:%d-%u\r\ncluster_enabled:%d\r\nrole:%s\r\ncmdstat_info:calls=%u,\r\n"
        "cmdstat_swapdb:calls=%u,\r\ncmdstat_migrate:calls=%u,\r\n"
        "cluster_known_nodes:%d\r\ncluster_my_epoch:%u\r\n",
        port_of(network, server), server->process, network->clustered, server->replica ? "slave" : "master",
        server->infos++, server->swaps, server->migrations, SERVER_COUNT, server->epoch);
    bulk_add(out, bytes_of_string(info));
}

static void nodes_answer(const struct network *network, const struct redis_server *asked, GString *out)
{
    g_autoptr(GString) nodes = g_string_new(NULL);
    for (const struct redis_server *server = network->servers; server < network->servers + SERVER_COUNT; server++) {
        int port = port_of(network, server);
        g_string_append_printf(nodes, "id%d 127.0.0.1:%d@1 %s%s - 0 0 %u connected", port, port,
                               server == asked ? "myself," : "", server->replica ? "slave" : "master", server->epoch);
        for (unsigned key = 0; key < KEY_COUNT; key++)
            if (network->owners[key] == server)
                g_string_append_printf(nodes, " %u", slot_of(key));
        g_string_append_c(nodes, '\n');
    }
    bulk_add(out, text_from(nodes, 0));
}

static char **words_of(struct bytes args)
{
    GPtrArray *words = g_ptr_array_new();
    for (struct cursor c = cursor_over(args); cursor_left(&c);) {
        struct bytes word = op_next_arg(&c);
        g_ptr_array_add(words, g_strndup((const char *)word.data, word.size));
    }
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, FALSE);
}

void server_answer(struct network *network, struct client *client, const char *verb, struct bytes args, GString *out)
{
    struct redis_server *server = client->server;
    g_auto(GStrv) words = words_of(args);
    if (!g_strcmp0(verb, server->refused)) {
        g_string_append_printf(out, "-%s\r\n", server->refusal);
    } else if (words[0] && g_str_has_prefix(words[0], "unstale:")) { /* a probe for the command */
        g_string_append(out, ":0\r\n");
    } else if (g_str_equal(verb, "UNLINK") || g_str_equal(verb, "EXISTS")) {
        keys_answer(network, client, args, verb[0] == 'U', out);
    } else if (g_str_equal(verb, "SCAN") && words[0]) {
        scan_answer(server, words, out);
    } else if (!g_strcmp0(words[0], "NODES")) {
        nodes_answer(network, server, out);
    } else if (g_str_equal(verb, "INFO") || g_str_equal(verb, "CLUSTER")) {
        info_answer(network, server, out);
    } else {
        client->tracking |= !g_strcmp0(words[0], "TRACKING");
        client->subscribed |= g_str_equal(verb, "SUBSCRIBE");
        g_string_append(out, !g_strcmp0(words[0], "ID") ? ":1\r\n" : "+OK\r\n");
    }
    client->asking = g_str_equal(verb, "ASKING");
}
