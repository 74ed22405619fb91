/* Behaviour that takes only time to show. */
#include "base/log.h"
#include "invalidator/sidecar/waiter.h"
#include "tests/simulation/fake_source.h"
#include "tests/simulation/fake_target.h"
#include "tests/simulation/instance.h"
#include "tests/unit/unit.h"

enum { SECOND = 1000, MINUTE = 60 * SECOND };

static struct world *world_start(const char *settings)
{
    log_configure(LEVEL_SILENT, false);
    struct world *world = world_new(world_rules(settings));
    for (unsigned i = 0; i < (world->rules->settings->ha_group ? 2U : 1U); i++) {
        instance_start(&world->instances[i]);
        world_run(world, SECOND);
    }
    return world;
}

static void world_end(struct world *world)
{
    g_autoptr(Ruleset) rules = (struct ruleset *)world->rules;
    assert_null(world->failure);
    world_free(world);
}

/* Changes row 0, which is visible at once, and lets some time pass. */
static void change(struct world *world, enum table_id table, enum logged_as logged_as, int64_t ms)
{
    database_commit(world, (struct transaction){table, 1, .logged_as = logged_as}, (int64_t[SIM_SERVERS]){0});
    world_run(world, ms);
}

static const struct key *key_of(struct world *world, unsigned target, enum table_id table)
{
    return &world_node(world, target, 0)->data.keys[table][0];
}

static struct engine_status status_of(const struct world *world)
{
    return engine_status(instance_pipeline(world->instances)->engine);
}

TEST(test_the_second_delete_comes_after_one_second_by_default)
{
    struct world *world = world_start("");
    change(world, USERS, LOGGED_ROWS, SECOND - 1);
    assert_int_equal(status_of(world).sent, SIM_TARGETS);
    world_run(world, 200);
    assert_int_equal(status_of(world).sent, 2 * SIM_TARGETS);
    world_run(world, MINUTE);
    assert_int_equal(status_of(world).sent, 2 * SIM_TARGETS);
    world_end(world);
}

TEST(test_the_first_delete_never_waits)
{
    struct world *world = world_start("second_delete: 1h");
    change(world, USERS, LOGGED_ROWS, 0);
    assert_int_equal(key_of(world, 0, USERS)->removed_at, 1);
    assert_int_equal(status_of(world).second_deletes, SIM_TARGETS);
    world_end(world);
}

TEST(test_a_repeated_sweep_waits_for_the_interval_and_another_does_not)
{
    struct world *world = world_start("sweep_interval: 10m");
    change(world, USERS, LOGGED_STATEMENT, 2 * SECOND);
    change(world, USERS, LOGGED_STATEMENT, 2 * SECOND);
    change(world, ITEMS, LOGGED_STATEMENT, 2 * SECOND);
    assert_int_equal(key_of(world, 0, ITEMS)->fresh_to, 3);
    world_run(world, 9 * MINUTE);
    assert_int_equal(key_of(world, 0, USERS)->fresh_to, 1);
    world_run(world, MINUTE);
    assert_int_equal(key_of(world, 0, USERS)->fresh_to, 3);
    world_end(world);
}

TEST(test_a_sweep_that_waits_is_done_after_a_restart)
{
    struct world *world = world_start("sweep_interval: 1h");
    change(world, USERS, LOGGED_STATEMENT, 2 * SECOND);
    change(world, USERS, LOGGED_STATEMENT, 5 * SECOND);
    instance_crash(world->instances);
    instance_start(world->instances);
    world_run(world, 2 * SECOND);
    assert_int_equal(key_of(world, 0, USERS)->fresh_to, 2);
    world_end(world);
}

static void on_waited(void *done, const char *refusal)
{
    *(bool *)done = !refusal;
}

TEST(test_wait_does_not_sit_out_the_interval)
{
    struct world *world = world_start("sweep_interval: 1h");
    change(world, USERS, LOGGED_STATEMENT, 2 * SECOND);
    change(world, USERS, LOGGED_STATEMENT, MINUTE);
    bool done = false;
    struct waiter *waiter = waiter_new(world->instances->sidecar, on_waited, &done);
    world_run(world, SECOND);
    waiter_free(waiter);
    assert_true(done);
    assert_int_equal(key_of(world, 0, USERS)->fresh_to, 2);
    world_end(world);
}

TEST(test_an_indexed_pattern_waits_for_no_scan)
{
    struct world *world = world_start("");
    world->page_ms = MINUTE;
    world->caches[0].indexed = true;
    change(world, USERS, LOGGED_STATEMENT, 2 * SECOND);
    change(world, LISTS, LOGGED_ROWS, 0);
    assert_int_equal(key_of(world, 0, LISTS)->removed_at, 2);
    world_end(world);
}

/* Leaves a sweep of the users that has passed row 0, and whose bookmark has been saved. */
static struct world *world_start_sweeping(void)
{
    struct world *world = world_start("sweep_interval: 1s");
    world->page_ms = 10 * SECOND;
    change(world, USERS, LOGGED_STATEMENT, 5 * SECOND);
    assert_int_equal(key_of(world, 0, USERS)->removed_at, 1);
    return world;
}

TEST(test_a_sweep_goes_on_after_a_lost_connection_and_after_each_restart)
{
    struct world *world = world_start_sweeping();
    change(world, ITEMS, LOGGED_ROWS, 0); /* a key that is removed again now shows it */
    node_set_down(world, 0, 0, false);
    for (int i = 0; i < 2; i++) {
        world_run(world, 5 * SECOND);
        instance_crash(world->instances);
        instance_start(world->instances);
    }
    world_run(world, 2 * MINUTE);
    assert_int_equal(key_of(world, 0, USERS)->removed_at, 1);
    assert_int_equal(world_node(world, 0, ROWS - 1)->data.keys[USERS][ROWS - 1].removed_at, 2);
    assert_int_equal(status_of(world).pending_ranges, 0);
    world_end(world);
}

TEST(test_a_resumed_pass_does_not_count_for_a_later_change)
{
    for (int64_t before_crash_ms = 0; before_crash_ms < 4 * SECOND; before_crash_ms += 250) {
        struct world *world = world_start_sweeping();
        change(world, USERS, LOGGED_STATEMENT, before_crash_ms);
        instance_crash(world->instances);
        instance_start(world->instances);
        world_run(world, 2 * MINUTE);
        assert_int_equal(key_of(world, 0, USERS)->fresh_to, 2);
        world_end(world);
    }
}

TEST(test_a_message_waits_for_the_sweep_that_it_follows)
{
    struct world *world = world_start("sweep_interval: 1m");
    database_commit(world, (struct transaction){ITEMS, 2, .logged_as = LOGGED_WITHOUT_KEY}, (int64_t[SIM_SERVERS]){0});
    world_run(world, 2 * SECOND);
    change(world, ITEMS, LOGGED_WITHOUT_KEY, 2 * MINUTE);
    assert_int_equal(key_of(world, 0, ITEMS)->told_to, 2);
    world_end(world);
}

TEST(test_a_holder_without_mysql_makes_way_after_half_a_minute)
{
    struct world *world = world_start("ha_group: g");
    world->instances[0].cut_off = true;
    change(world, USERS, LOGGED_ROWS, 25 * SECOND);
    assert_null(instance_pipeline(&world->instances[1]));
    world_run(world, 12 * SECOND);
    assert_int_equal(key_of(world, 0, USERS)->fresh_to, 1);
    world_end(world);
}

TEST(test_a_standby_works_too_while_no_one_can_know_who_holds_the_lock)
{
    struct world *world = world_start("ha_group: g");
    node_set_down(world, 0, 0, true);
    world_run(world, 9 * SECOND);
    assert_null(instance_pipeline(&world->instances[1]));
    world_run(world, 2 * SECOND);
    assert_non_null(instance_pipeline(&world->instances[1]));
    node_set_down(world, 0, 0, false);
    world_run(world, 2 * SECOND);
    assert_true(!instance_pipeline(&world->instances[0]) != !instance_pipeline(&world->instances[1]));
    world_end(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_second_delete_comes_after_one_second_by_default),
        cmocka_unit_test(test_the_first_delete_never_waits),
        cmocka_unit_test(test_a_repeated_sweep_waits_for_the_interval_and_another_does_not),
        cmocka_unit_test(test_a_sweep_that_waits_is_done_after_a_restart),
        cmocka_unit_test(test_wait_does_not_sit_out_the_interval),
        cmocka_unit_test(test_an_indexed_pattern_waits_for_no_scan),
        cmocka_unit_test(test_a_sweep_goes_on_after_a_lost_connection_and_after_each_restart),
        cmocka_unit_test(test_a_resumed_pass_does_not_count_for_a_later_change),
        cmocka_unit_test(test_a_message_waits_for_the_sweep_that_it_follows),
        cmocka_unit_test(test_a_holder_without_mysql_makes_way_after_half_a_minute),
        cmocka_unit_test(test_a_standby_works_too_while_no_one_can_know_who_holds_the_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
