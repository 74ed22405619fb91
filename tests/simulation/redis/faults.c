#include "tests/simulation/redis/faults.h"

#include "tests/simulation/redis/fake_link.h"

static void expire(struct network *network, unsigned key)
{
    server_write(network, key_home(network, key), key, 0);
}

static void tracking_drop(struct network *network, unsigned key)
{
    server_drop_clients(network, network->owners[key], true);
}

static void clients_drop(struct network *network, unsigned key)
{
    server_drop_clients(network, network->owners[key], false);
}

static void flush(struct network *network, unsigned key)
{
    server_flush(network, network->owners[key]);
}

static void snapshot(struct network *network, unsigned key)
{
    struct redis_server *server = network->owners[key];
    memcpy(server->snapshot, server->written, sizeof server->snapshot);
}

/* A key that comes back counts as written now: removing it again is the work of the mark, not of an earlier pass. */
static void snapshot_load(struct network *network, struct redis_server *to, const struct redis_server *from)
{
    for (unsigned key = 0; key < KEY_COUNT; key++) {
        uint64_t saved = network->owners[key] == from ? from->snapshot[key] : 0;
        to->written[key] = !saved || saved == from->written[key] ? saved : ++network->writes;
    }
}

static void reshard_step(struct network *network, unsigned key)
{
    struct redis_server *from = network->owners[key], *to = network->importers[key];
    if (!to) {
        for (struct redis_server *other = network->servers; other < network->servers + SERVER_COUNT; other++)
            if (network->clustered && other != from && !other->replica)
                network->importers[key] = other;
    } else if (from->written[key]) {
        server_write(network, to, key, from->written[key]);
        server_write(network, from, key, 0);
        from->migrations++;
    } else {
        network->owners[key] = g_steal_pointer(&network->importers[key]);
        to->epoch = ++network->epoch;
    }
}

static void reshards_finish(struct network *network)
{
    for (unsigned key = 0; key < KEY_COUNT; key++)
        while (network->importers[key])
            reshard_step(network, key);
}

/* Goes on with the slot that is on the move, if there is one. */
static void reshard(struct network *network, unsigned key)
{
    for (unsigned other = 0; other < KEY_COUNT; other++)
        key = network->importers[other] ? other : key;
    for (int steps = g_random_int_range(1, 4); steps; steps--)
        reshard_step(network, key);
}

static void restore(struct network *network, unsigned key)
{
    reshards_finish(network);
    struct redis_server *server = network->owners[key];
    server_drop_clients(network, server, false);
    snapshot_load(network, server, server);
    server->process++;
    server->infos = server->swaps = server->migrations = 0;
}

/* No notice tells of it. */
static void databases_swap(struct network *network, unsigned key)
{
    if (network->clustered)
        return;
    snapshot_load(network, network->owners[key], network->owners[key]);
    network->owners[key]->swaps++;
}

/* To a replica that is behind. The old primary keeps its connections unless it has crashed. */
static void fail_over(struct network *network, unsigned key)
{
    if (!network->clustered) {
        restore(network, key);
        return;
    }
    reshards_finish(network);
    struct redis_server *old = network->owners[key], *heir = network->servers;
    while (!heir->replica)
        heir++;
    server_flush(network, heir); /* as a replica does before it loads its primary's data */
    snapshot_load(network, heir, old);
    for (unsigned each = 0; each < KEY_COUNT; each++)
        network->owners[each] = network->owners[each] == old ? heir : network->owners[each];
    heir->replica = false;
    heir->epoch = old->epoch = ++network->epoch; /* a replica gives its primary's */
    old->replica = true;
    if (g_random_boolean())
        server_drop_clients(network, old, false);
}

/* It takes effect at the next try, so the tracking connection goes too. */
static void refusal_toggle(struct network *network, unsigned key)
{
    static const char *const commands[] = {"CLIENT", "SUBSCRIBE", "EXISTS"};
    struct redis_server *server = network->owners[key];
    server->refused = server->refused ? NULL : commands[g_random_int_range(0, G_N_ELEMENTS(commands))];
    server->refusal = g_random_boolean() ? "NOPERM this user may not" : "ERR unknown command";
    server_drop_clients(network, server, server->refused);
}

const struct redis_fault REDIS_FAULTS[] = {
    {"a key expires", expire},
    {"the tracking connection drops", tracking_drop},
    {"all connections drop", clients_drop},
    {"flush", flush},
    {"snapshot", snapshot},
    {"restore", restore},
    {"SWAPDB", databases_swap},
    {"failover", fail_over},
    {"reshard", reshard},
    {"the server or its ACL refuses or allows the index", refusal_toggle},
};
const size_t REDIS_FAULT_COUNT = G_N_ELEMENTS(REDIS_FAULTS);

void faults_heal(struct network *network)
{
    reshards_finish(network);
    for (int i = 0; i < SERVER_COUNT; i++)
        network->servers[i].refused = NULL;
}
