#include "tests/unit/unit.h"

#include "invalidator/engine/ledger.h"

static void on_owed(void *data G_GNUC_UNUSED, struct reread_range *owed G_GNUC_UNUSED)
{
}

static struct pending_range *range_at(struct ledger *ledger, int target, uint64_t from, uint64_t to)
{
    g_autoptr(Position) start = from ? position_new("s", "bin.000001", from) : NULL,
                        end = position_new("s", "bin.000001", to);
    return pending_range_new(ledger, target, start, end, NULL);
}

static uint64_t settled_of(const struct ledger *ledger, int target)
{
    g_autoptr(Position) read = position_new("s", "bin.000001", 1000);
    const struct position *settled = ledger_settled(ledger, target, read);
    return settled ? settled->offset : 0;
}

TEST(test_all_is_settled_up_to_the_oldest_range_of_its_target)
{
    struct ledger ledger;
    ledger_init(&ledger, on_owed, NULL);
    struct pending_range *late = range_at(&ledger, 0, 500, 600), *early = range_at(&ledger, 0, 100, 200),
                         *sweep = range_at(&ledger, 1, 0, 900);
    assert_int_equal(settled_of(&ledger, 0), 100);
    assert_int_equal(settled_of(&ledger, 1), 0);
    assert_int_equal(settled_of(&ledger, 2), 1000);
    pending_range_release(early);
    assert_int_equal(settled_of(&ledger, 0), 500);
    late->unverified = true;
    assert_int_equal(settled_of(&ledger, 0), 0);
    pending_range_release(late);
    pending_range_release(sweep);
    assert_int_equal(settled_of(&ledger, -1), 1000);
    ledger_clear(&ledger);
}

TEST(test_an_outage_of_any_length_is_one_range_and_outlasts_a_restart)
{
    struct ledger ledger, restarted;
    ledger_init(&ledger, on_owed, NULL);
    ledger_init(&restarted, on_owed, NULL);
    for (uint64_t offset = 100; offset < 900; offset++) {
        struct pending_range *range = range_at(&ledger, 0, offset, offset + 1);
        ledger_owe((struct reread_range){range, NO_SERVER, .failed = true});
        pending_range_release(range);
    }
    struct pending_range *in_flight = range_at(&ledger, 0, 950, 960);
    assert_int_equal(ledger.owed->len, 1);
    json_auto_t *saved = ledger_to_json(&ledger, 0);
    assert_true(ledger_from_json(&restarted, 0, saved, NULL));
    assert_int_equal(restarted.owed->len, 1);
    const struct pending_range *owed = ((struct reread_range *)restarted.owed->pdata[0])->range;
    assert_int_equal(owed->from->offset, 100);
    assert_int_equal(owed->to->offset, 960);
    pending_range_release(in_flight);
    ledger_clear(&ledger);
    ledger_clear(&restarted);
}

TEST(test_work_from_before_a_gap_counts_no_more)
{
    struct ledger ledger;
    ledger_init(&ledger, on_owed, NULL);
    struct pending_range *old = range_at(&ledger, 0, 100, 200);
    ledger_forget(&ledger);
    ledger_owe((struct reread_range){old, NO_SERVER, .failed = true});
    assert_int_equal(ledger.owed->len, 0);
    assert_int_equal(settled_of(&ledger, 0), 1000);
    pending_range_release(old);
    ledger_clear(&ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_is_settled_up_to_the_oldest_range_of_its_target),
        cmocka_unit_test(test_an_outage_of_any_length_is_one_range_and_outlasts_a_restart),
        cmocka_unit_test(test_work_from_before_a_gap_counts_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
