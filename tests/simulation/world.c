#include "tests/simulation/world.h"

#include "tests/simulation/fake_source.h"
#include "tests/simulation/instance.h"

const char *const TABLE_NAMES[TABLE_COUNT] = {"users", "items", "lists", "parts"};
const char *const KEY_NAMES[TABLE_COUNT][ROWS] = {{"user:0", "user:1", "user:2"},
                                                  {"item:0", "item:1", "item:2"},
                                                  {"list:0:page", "list:1:page", "list:2:page"},
                                                  {"part:0", "part:1", "part:2"}};

struct ruleset *world_rules(const char *settings)
{
    g_autofree char *text =
        g_strconcat(settings,
                    "\nmysql: {user: u}\n"
                    "redis: {url: 'redis://first'}\n"
                    "targets: {second: {url: 'redis://second'}}\n"
                    "rules:\n"
                    "- {table: d.users, target: [redis, second], delete: 'user:<id>'}\n"
                    "- {table: d.items, delete: 'item:<id>', publish: {channel: c, message: '<copy_of_id>'}}\n"
                    "- {table: d.lists, delete_matching: 'list:<id>:*'}\n"
                    "- {table: d.parts, delete: 'part:<id>', includes: owners}\n",
                    NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Settings) parsed = settings_parse("simulation.yaml", bytes_of_string(text), SETTINGS_ALL, &error);
    struct ruleset *rules = parsed ? ruleset_new(parsed, &error) : NULL;
    g_assert_no_error(error);
    return rules;
}

struct world *world_new(const struct ruleset *rules)
{
    struct world *world = g_new0(struct world, 1);
    scheduler_init(&world->scheduler);
    world->clock = scheduler_clock(&world->scheduler);
    world->rules = rules;
    database_init(&world->database);
    for (unsigned target = 0; target < SIM_TARGETS; target++) {
        world->caches[target].node_count = 1;
        for (unsigned i = 0; i < SIM_NODES; i++)
            g_snprintf(world->caches[target].nodes[i].run_id, sizeof world->caches->nodes->run_id, "%u-first", i);
    }
    for (unsigned i = 0; i < SIM_INSTANCES; i++)
        instance_init(&world->instances[i], world, i ? "b" : "a");
    return world;
}

void world_free(struct world *world)
{
    for (unsigned i = 0; i < SIM_INSTANCES; i++)
        instance_clear(&world->instances[i]);
    database_clear(&world->database);
    scheduler_clear(&world->scheduler);
    g_free(world->failure);
    g_free(world);
}

void world_fail(struct world *world, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!world->failure)
        world->failure = g_strdup_vprintf(format, args);
    va_end(args);
}
