#include "tests/torture/nemesis.h"

#include <stdio.h>

enum { MOST_AT_ONCE = 4, SHORT_GAP_MS = 400, LONG_GAP_MS = 3000 };

struct nemesis {
    struct world *world;
    struct load *load;
    GRand *random;
    /* Each fault as often as its weight. Drawing from a deck lets a short run meet most kinds. */
    GPtrArray *deck;
    guint undrawn;
    GArray *active; /* of struct injection */
};

struct nemesis *nemesis_new(struct world *world, struct load *load, guint32 seed, const char *only, bool spare_sidecar)
{
    struct nemesis *nemesis = rig_keep(g_new(struct nemesis, 1));
    *nemesis = (struct nemesis){.world = world,
                                .load = load,
                                .random = g_rand_new_with_seed(seed),
                                .deck = g_ptr_array_new(),
                                .active = g_array_new(FALSE, FALSE, sizeof(struct injection))};
    for (const struct fault *fault = faults; fault < faults + fault_count; fault++)
        if (fault_applies(fault, world) && matches(fault->name, only) &&
            !(spare_sidecar && fault->traits & ENDS_SIDECAR))
            for (int i = 0; i < fault->weight; i++)
                g_ptr_array_add(nemesis->deck, (gpointer)fault);
    if (nemesis->deck->len == 0)
        rig_skip("no such fault in this topology");
    return nemesis;
}

static guint below(struct nemesis *nemesis, guint limit)
{
    return (guint)g_rand_int_range(nemesis->random, 0, (gint32)limit);
}

static const struct fault *draw(struct nemesis *nemesis)
{
    if (nemesis->undrawn == 0)
        nemesis->undrawn = nemesis->deck->len;
    gpointer *cards = nemesis->deck->pdata;
    guint index = below(nemesis, nemesis->undrawn--);
    gpointer card = cards[index];
    cards[index] = cards[nemesis->undrawn];
    cards[nemesis->undrawn] = card;
    return card;
}

/* With the time of day, to be read beside the logs. */
static void announce(const char *sign, const struct injection *injection)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%T.%f");
    printf("    %.12s %s%s\n", time, sign, injection->fault->name);
}

static void end(struct nemesis *nemesis, guint index)
{
    struct injection injection = g_array_index(nemesis->active, struct injection, index);
    g_array_remove_index(nemesis->active, index);
    announce("-", &injection);
    injection.fault->end(&injection);
}

const struct fault *nemesis_strike(struct nemesis *nemesis)
{
    const struct fault *fault = draw(nemesis);
    unsigned parts = fault->holds | fault->needs;
    for (guint i = nemesis->active->len; i-- > 0;)
        if (g_array_index(nemesis->active, struct injection, i).fault->holds & parts)
            end(nemesis, i);
    if (below(nemesis, MOST_AT_ONCE) < nemesis->active->len)
        end(nemesis, below(nemesis, nemesis->active->len));
    /* One Redis fault on the heels of another could lose keys that no sidecar touched. */
    if (parts & REDIS)
        caches_await_stable(&nemesis->world->caches);

    struct injection injection = {fault, nemesis->world, nemesis->load, g_rand_int(nemesis->random), NULL};
    announce("+", &injection);
    fault->begin(&injection);
    if (fault->end)
        g_array_append_val(nemesis->active, injection);
    /* Some faults must outlast timeouts and second deletes. */
    g_usleep((gulong)below(nemesis, below(nemesis, 8) ? SHORT_GAP_MS : LONG_GAP_MS) * 1000);
    return fault;
}

void nemesis_heal(struct nemesis *nemesis)
{
    while (nemesis->active->len)
        end(nemesis, below(nemesis, nemesis->active->len));
}
