#include "tests/unit/unit.h"

#include "invalidator/engine/ledger.h"

static void on_owed(void *data G_GNUC_UNUSED)
{
}

static struct hold *hold_at(struct ledger *ledger, int target, uint64_t from, uint64_t to)
{
    g_autoptr(Position) start = from ? position_new("s", "bin.000001", from) : NULL,
                        end = position_new("s", "bin.000001", to);
    return hold_new(ledger, target, start, end, NULL);
}

static uint64_t floor_of(const struct ledger *ledger, int target)
{
    g_autoptr(Position) read = position_new("s", "bin.000001", 1000);
    const struct position *floor = ledger_floor(ledger, target, read);
    return floor ? floor->offset : 0;
}

TEST(test_the_floor_is_the_oldest_hold_of_its_target)
{
    struct ledger ledger;
    ledger_init(&ledger, on_owed, NULL);
    struct hold *late = hold_at(&ledger, 0, 500, 600), *early = hold_at(&ledger, 0, 100, 200),
                *sweep = hold_at(&ledger, 1, 0, 900);
    assert_int_equal(floor_of(&ledger, 0), 100);
    assert_int_equal(floor_of(&ledger, 1), 0);
    assert_int_equal(floor_of(&ledger, 2), 1000);
    hold_release(early);
    assert_int_equal(floor_of(&ledger, 0), 500);
    late->suspect = true;
    assert_int_equal(floor_of(&ledger, 0), 0);
    hold_release(late);
    hold_release(sweep);
    assert_int_equal(floor_of(&ledger, -1), 1000);
    ledger_clear(&ledger);
}

TEST(test_an_outage_of_any_length_is_one_debt_and_outlasts_a_restart)
{
    struct ledger ledger, restarted;
    ledger_init(&ledger, on_owed, NULL);
    ledger_init(&restarted, on_owed, NULL);
    for (uint64_t offset = 100; offset < 900; offset++) {
        struct hold *hold = hold_at(&ledger, 0, offset, offset + 1);
        ledger_owe(hold, NO_GATE, 0, true);
        hold_release(hold);
    }
    struct hold *in_flight = hold_at(&ledger, 0, 950, 960);
    assert_int_equal(ledger.debts->len, 1);
    json_auto_t *saved = ledger_to_json(&ledger, 0);
    assert_true(ledger_from_json(&restarted, 0, saved, NULL));
    assert_int_equal(restarted.debts->len, 1);
    const struct hold *owed = ((struct debt *)restarted.debts->pdata[0])->hold;
    assert_int_equal(owed->from->offset, 100);
    assert_int_equal(owed->to->offset, 960);
    hold_release(in_flight);
    ledger_clear(&ledger);
    ledger_clear(&restarted);
}

TEST(test_work_from_before_a_gap_counts_no_more)
{
    struct ledger ledger;
    ledger_init(&ledger, on_owed, NULL);
    struct hold *old = hold_at(&ledger, 0, 100, 200);
    ledger_forget(&ledger);
    ledger_owe(old, NO_GATE, 0, true);
    assert_int_equal(ledger.debts->len, 0);
    assert_int_equal(floor_of(&ledger, 0), 1000);
    hold_release(old);
    ledger_clear(&ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_floor_is_the_oldest_hold_of_its_target),
        cmocka_unit_test(test_an_outage_of_any_length_is_one_debt_and_outlasts_a_restart),
        cmocka_unit_test(test_work_from_before_a_gap_counts_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
