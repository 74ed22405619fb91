#include "invalidator/target/redis/topology.h"

#include "base/log.h"
#include "base/timer.h"
#include "invalidator/target/redis/sentinel.h"
#include "invalidator/target/redis/slots.h"
#include "invalidator/target/redis/tls.h"

enum { REFRESH_MS = 1000, URGENT_REFRESH_MS = 100 };

struct topology {
    const struct target_settings *settings;
    struct link_options options, backend_options;
    char *title;
    void (*changed)(void *data);
    void *data;

    GPtrArray *nodes;
    struct sentinels *sentinels;

    /* Of a Cluster. The node in the settings stays as one to ask, and is never a primary under that name. */
    struct redis_node *seed, **slots;
    GHashTable *aliases; /* a node's label, by its IP and port */
    char *asked_host, *problem;
    uint64_t epoch;
    unsigned known_nodes;
    guint turn;
    struct timer *timer;
    char *nodes_text; /* an answer to CLUSTER NODES, waiting for the timer: applying it may free the link that it came
                         on */
};

static void on_node_changed(void *pointer, struct redis_node *node)
{
    struct topology *t = pointer;
    if (node->up && node->clustered && !t->slots && !t->sentinels && !t->settings->backends->len) {
        t->slots = g_new0(struct redis_node *, SLOT_COUNT);
        t->seed = node;
        node->primary = false;
    }
    if (t->slots)
        timer_within(t->timer, t->epoch || t->turn ? URGENT_REFRESH_MS : 0);
    t->changed(t->data);
}

static struct redis_node *node_add(struct topology *t, const struct address *address, bool primary)
{
    struct redis_node *node =
        redis_node_new(t->settings->backends->len && t->nodes->len ? &t->backend_options : &t->options, address,
                       t->title, on_node_changed, t);
    node->primary = primary;
    g_ptr_array_add(t->nodes, node);
    return node;
}

struct redis_node *topology_find(const struct topology *t, const char *label)
{
    for (guint i = 0; i < t->nodes->len; i++) {
        struct redis_node *node = t->nodes->pdata[i];
        if (node != t->seed && g_str_equal(node->address->label, label))
            return node;
    }
    return NULL;
}

static void on_primary_found(void *pointer, const struct address *address)
{
    struct topology *t = pointer;
    if (topology_find(t, address->label))
        return;
    struct redis_node *old = t->nodes->len ? g_ptr_array_steal_index(t->nodes, 0) : NULL;
    node_add(t, address, true);
    if (old) {
        log_warning("%s failed over from %s to %s", t->title, old->address->label, address->label);
        redis_node_free(old);
    }
    t->changed(t->data);
}

/*
 * A node may announce a name that resolves only elsewhere. Behind a load balancer, as with unknown-endpoint, its IP is
 * no use either, and it is at the host in the settings.
 */
static void fallbacks_set(const struct topology *t, struct redis_node *node, const struct member *member)
{
    const char *hosts[3] = {NULL}, **next = hosts, *configured = t->settings->address->host;
    if (!g_str_equal(member->ip, member->address->host))
        *next++ = member->ip;
    if (t->settings->address->port && !g_str_equal(configured, member->address->host) &&
        !g_str_equal(configured, member->ip))
        *next = configured;
    g_free(node->cluster_id);
    node->cluster_id = g_strdup(member->id);
    link_set_fallbacks(node->link, hosts);
}

static void member_apply(struct topology *t, const struct member *member, bool none_lost, GHashTable *kept)
{
    struct redis_node *node = topology_find(t, member->address->label);
    /* A proxy that poses as a Cluster lists primaries and replicas at its one address. */
    if (!member->primary && g_hash_table_contains(kept, node))
        return;
    bool new = !node;
    node = node ? node : node_add(t, member->address, member->primary);
    if (member->primary && (new || !node->primary))
        node->newcomer = none_lost;
    if (member->primary && !node->primary) /* its mark must be read, as after any connect */
        redis_node_reset(node, "it became a primary");
    node->primary = member->primary;
    fallbacks_set(t, node, member);
    g_hash_table_add(kept, node);
    g_hash_table_insert(t->aliases, g_strdup(member->ip_label), g_strdup(member->address->label));
    unsigned first = 0, last = 0;
    node->cluster_epoch = member->epoch;
    node->slots_digest = 0;
    for (char **range = member->slots; member->primary && *range; range++) {
        for (bool owned = slot_range_parse(*range, &first, &last); owned && first <= last; first++) {
            t->slots[first] = node;
            node->slots_digest = node->slots_digest * 31 + first + 1;
        }
    }
}

/* Whether every primary that has slots is still one in this view. False for the first view, which proves nothing. */
static bool keeps_all_primaries(const struct topology *t, const GPtrArray *members)
{
    unsigned before = 0, kept = 0;
    for (guint i = 0; i < t->nodes->len; i++)
        before += topology_first_slot(t, t->nodes->pdata[i]) >= 0;
    for (guint i = 0; i < members->len; i++) {
        const struct member *member = members->pdata[i];
        const struct redis_node *node = topology_find(t, member->address->label);
        kept += node && member->primary && member->slots[0] && topology_first_slot(t, node) >= 0;
    }
    return before && kept == before;
}

static void nodes_apply(struct topology *t, const char *nodes_text)
{
    g_autoptr(GPtrArray) members = members_parse(nodes_text, t->asked_host);
    uint64_t epoch = 0;
    bool has_slots = false;
    for (guint i = 0; i < members->len; i++) {
        epoch = MAX(epoch, ((struct member *)members->pdata[i])->epoch);
        has_slots |= ((struct member *)members->pdata[i])->slots[0] != NULL;
    }
    /* A node that is cut off, or was reset, has an old view. It is believed only when ours does not work either. */
    if (!has_slots || (epoch < t->epoch && !topology_health(t).down))
        return;
    t->epoch = epoch;
    t->known_nodes = 0;
    for (const char *end = nodes_text; (end = strchr(end, '\n')); end++)
        t->known_nodes++;
    bool none_lost = keeps_all_primaries(t, members);
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) gone = g_ptr_array_new_with_free_func(redis_node_free);
    memset(t->slots, 0, SLOT_COUNT * sizeof(struct redis_node *));
    g_hash_table_remove_all(t->aliases);
    for (int primaries = true; primaries >= 0; primaries--)
        for (guint i = 0; i < members->len; i++)
            if (((struct member *)members->pdata[i])->primary == primaries)
                member_apply(t, members->pdata[i], none_lost, kept);
    for (guint i = t->nodes->len; i-- > 0;)
        if (t->nodes->pdata[i] != t->seed && !g_hash_table_contains(kept, t->nodes->pdata[i]))
            g_ptr_array_add(gone, g_ptr_array_steal_index(t->nodes, i));
    t->changed(t->data);
}

static void on_nodes(void *pointer, const redisReply *reply)
{
    struct topology *t = pointer;
    if (!reply)
        return;
    g_clear_pointer(&t->problem, g_free);
    if (reply_is_error(reply, "")) {
        t->problem = g_strconcat(reply->str, "; a Cluster needs CLUSTER NODES", NULL);
        log_error("%s: %s", t->title, t->problem);
        return;
    }
    g_free(t->nodes_text);
    t->nodes_text = g_strdup((const char *)reply_bytes(reply).data);
    timer_set(t->timer, 0);
}

static void on_timer(void *pointer)
{
    struct topology *t = pointer;
    g_autofree char *nodes_text = g_steal_pointer(&t->nodes_text);
    if (nodes_text)
        nodes_apply(t, nodes_text);
    timer_within(t->timer, topology_health(t).down ? URGENT_REFRESH_MS : REFRESH_MS);
    for (guint i = 0; !nodes_text && i < t->nodes->len; i++) {
        const struct redis_node *node = t->nodes->pdata[t->turn++ % t->nodes->len];
        if (redis_node_is_up(node) && !link_silence_ms(node->link)) {
            g_free(t->asked_host);
            t->asked_host = g_strdup(node->address->host);
            link_ask(node->link, on_nodes, t, "CLUSTER", ARGS(TEXT("NODES")));
            break;
        }
    }
}

struct redis_node *topology_redirect(struct topology *t, const char *text, const char *asked_host)
{
    unsigned slot = 0;
    struct address *address = t->slots ? redirect_parse(text, asked_host, &slot) : NULL;
    if (!address)
        return NULL;
    const char *alias = g_hash_table_lookup(t->aliases, address->label);
    struct redis_node *node = topology_find(t, alias ? alias : address->label);
    address_free(address);
    if (node && node->primary && g_str_has_prefix(text, "MOVED"))
        t->slots[slot] = node;
    if (!node || !node->primary || g_str_has_prefix(text, "MOVED"))
        timer_within(t->timer, node && node->primary ? URGENT_REFRESH_MS : 0);
    return node;
}

struct topology *topology_new(struct event_base *loop, const struct target_settings *settings,
                              void (*changed)(void *data), void *data, GError **error)
{
    struct link_options options = {.loop = loop,
                                   .checks_host = settings->tls.mode == TLS_VERIFY,
                                   .configured_host = settings->address->host,
                                   .login = &settings->login,
                                   .db = settings->db};
    if (!tls_context_new(&settings->tls, &options.tls, error))
        return NULL;
    struct topology *t = g_new(struct topology, 1);
    *t = (struct topology){.settings = settings,
                           .options = options,
                           .backend_options = options,
                           .changed = changed,
                           .data = data,
                           .nodes = g_ptr_array_new(),
                           .timer = timer_new(loop_clock(loop), on_timer, t)};
    t->title =
        g_str_equal(settings->name, "redis") ? g_strdup("Redis") : g_strdup_printf("Redis target %s", settings->name);
    t->aliases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (settings->sentinel.master)
        t->sentinels = sentinels_new(&t->options, &settings->sentinel, on_primary_found, t);
    else
        node_add(t, settings->address, true)->proxy = settings->backends->len;
    t->backend_options.db = settings->backend_db;
    for (guint i = 0; i < settings->backends->len; i++)
        node_add(t, settings->backends->pdata[i], true);
    return t;
}

void topology_free(struct topology *t)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(redis_node_free);
    while (t->nodes->len) /* first out of reach of the handlers that freeing them calls */
        g_ptr_array_add(nodes, g_ptr_array_steal_index(t->nodes, 0));
    g_clear_pointer(&t->slots, g_free);
    g_clear_pointer(&t->sentinels, sentinels_free);
    g_ptr_array_set_size(nodes, 0);
    g_ptr_array_unref(t->nodes);
    g_hash_table_unref(t->aliases);
    timer_free(t->timer);
    SSL_CTX_free(t->options.tls);
    g_free(t->nodes_text);
    g_free(t->asked_host);
    g_free(t->problem);
    g_free(t->title);
    g_free(t);
}

bool topology_is_cluster(const struct topology *t)
{
    return t->slots;
}

unsigned topology_known_nodes(const struct topology *t)
{
    return t->known_nodes;
}

const GPtrArray *topology_nodes(const struct topology *t)
{
    return t->nodes;
}

struct redis_node *topology_route(const struct topology *t, struct bytes key)
{
    return t->slots ? t->slots[key_slot(key)] : t->nodes->len ? t->nodes->pdata[0] : NULL;
}

int topology_first_slot(const struct topology *t, const struct redis_node *node)
{
    for (int slot = 0; t->slots && node->primary && slot < SLOT_COUNT; slot++)
        if (t->slots[slot] == node)
            return slot;
    return -1;
}

struct target_health topology_health(const struct topology *t)
{
    struct target_health health = {.tried = true};
    for (guint i = 0; i < t->nodes->len; i++) {
        const struct redis_node *node = t->nodes->pdata[i];
        health.up += node->primary && redis_node_is_up(node);
        if (node->primary && !redis_node_is_up(node))
            health = (struct target_health){.up = health.up,
                                            .down = health.down + 1,
                                            .tried = health.tried && node->problem,
                                            .problem = node->problem ? node->problem : "not connected yet",
                                            .where = node->address->label};
    }
    health.sharded = t->slots || t->settings->backends->len > 1;
    if (t->settings->backends->len && !redis_node_is_up(t->nodes->pdata[0])) /* all deletes go through the proxy */
        health.up = 0;
    if (health.up || health.down)
        return health;
    const char *problem = t->sentinels ? sentinels_problem(t->sentinels) : t->problem;
    return (struct target_health){.down = 1,
                                  .tried = problem,
                                  .problem = problem ? problem : "no primary is known yet",
                                  .where = t->sentinels ? t->settings->sentinel.master : t->settings->address->label};
}
