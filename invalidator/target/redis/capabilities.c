#include "invalidator/target/redis/capabilities.h"

/* One hang-up may be the network's. */
enum { HANG_UPS = 2 };

#define NO_KEY MARK_PREFIX "none"

/*
 * None changes anything. The first is malformed: Redis answers it with an error, and a server that answers it does not
 * hang up on what it cannot do. Only the others are tried on one that does.
 */
static const char *const PROBES[][5] = {
    {"SCAN"},
    {"INFO"},
    {"SCAN", "0", "COUNT", "1"},
    {"CLUSTER", "NODES"},
    {"CLIENT", "ID"},
    {"UNLINK", NO_KEY},
    {"EVAL", "return 0", "1", NO_KEY},
    {"PUBLISH", NO_KEY, ""},
    {"SSCAN", NO_KEY, "0"},
    {"ZSCAN", NO_KEY, "0"},
    {"HSCAN", NO_KEY, "0"},
    {"HKEYS", NO_KEY},
};

static void probe_send(struct capabilities *c);

static void on_reply(void *pointer, const redisReply *reply)
{
    struct capabilities *c = pointer;
    c->probing = false;
    if (!reply) {
        c->hang_ups++;
        return;
    }
    if (c->step == 0) {
        g_ptr_array_set_size(c->refused, 0);
        c->learnt = false;
    }
    c->step = c->step ? c->step + 1 : G_N_ELEMENTS(PROBES);
    c->hang_ups = 0;
    probe_send(c);
}

static void probe_send(struct capabilities *c)
{
    if (c->step == G_N_ELEMENTS(PROBES)) {
        c->learnt = c->refused->len;
        c->step = 0;
        link_refuse(c->link, c->refused);
        c->done(c->data);
        return;
    }
    struct bytes args[G_N_ELEMENTS(PROBES[0])] = {0};
    for (size_t i = 1; PROBES[c->step][i]; i++)
        args[i - 1] = TEXT(PROBES[c->step][i]);
    c->probing = true;
    link_ask(c->link, on_reply, c, PROBES[c->step][0], args);
}

void capabilities_learn(struct capabilities *c)
{
    link_refuse(c->link, NULL);
    if (c->step || c->hang_ups) /* so that each try follows the last at once */
        link_mark_healthy(c->link);
    if (c->hang_ups >= (c->learnt ? 1 : HANG_UPS)) {
        if (c->step)
            g_ptr_array_add(c->refused, (void *)PROBES[c->step][0]);
        c->step = c->learnt ? G_N_ELEMENTS(PROBES) : c->step + 1;
        c->hang_ups = 0;
    }
    probe_send(c);
}

void capabilities_init(struct capabilities *c, struct link *link, void (*done)(void *data), void *data)
{
    *c = (struct capabilities){link, done, data, .refused = g_ptr_array_new()};
}

void capabilities_clear(struct capabilities *c)
{
    g_ptr_array_unref(c->refused);
}
