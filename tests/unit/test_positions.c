#include "tests/unit/unit.h"

#include "cdc/binlog/event.h"

#define A "3e11fa47-71ca-11e1-9e33-c80aa9429562"
#define B "761d02cc-067b-11f2-b239-02fc00000001"

static void assert_set(struct gtid_set *set, const char *expected)
{
    assert_non_null(set);
    g_autofree char *text = gtid_set_text(set);
    assert_string_equal(text, expected);
    gtid_set_free(set);
}

TEST(test_sets_print_in_one_order)
{
    assert_set(gtid_set_parse(B ":7:1-3:4:Tg:2,\n" A ":5"), A ":5," B ":1-4:7:tg:2");
    assert_set(gtid_set_parse("2-7-30, 0-1-5"), "0-1-5,2-7-30");
    assert_set(gtid_set_parse(""), "");
}

TEST(test_nonsense_is_no_set)
{
    const char *bad[] = {A, A ":", A ":0", A ":5-3", A ":tag", A ":1:9x:2", "0-1", "0-1-x", "0-1-5," A ":1", "x:1"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_null(gtid_set_parse(bad[i]));
}

TEST(test_encoding_round_trips)
{
    const char *sets[] = {"", A ":1-5:9," B ":1", A ":1-5:alpha:3-4:beta:1"};
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++) {
        struct gtid_set *set = gtid_set_parse(sets[i]);
        g_autoptr(GByteArray) encoded = gtid_set_encode(set);
        assert_set(gtid_set_decode(bytes_of(encoded->data, encoded->len)), sets[i]);
        assert_null(gtid_set_decode(bytes_of(encoded->data, encoded->len - 1)));
        gtid_set_free(set);
    }
}

TEST(test_a_set_agrees_with_a_bitmap)
{
    enum { ORIGINS = 3, NUMBERS = 60 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        bool added[ORIGINS][NUMBERS] = {0};
        struct gtid_set *set = gtid_set_new();
        for (int i = 0; i < 120; i++) {
            struct gtid gtid = {.origin.uuid = {(uint8_t)g_rand_int_range(random, 0, ORIGINS)},
                                .number = (uint64_t)g_rand_int_range(random, 1, NUMBERS)};
            gtid_set_add(set, &gtid);
            added[gtid.origin.uuid[0]][gtid.number] = true;
        }
        for (int origin = 0; origin < ORIGINS; origin++)
            for (uint64_t number = 1; number < NUMBERS; number++)
                assert_int_equal(gtid_set_has(set, &(struct gtid){.origin.uuid = {(uint8_t)origin}, .number = number}),
                                 added[origin][number]);
        g_autofree char *text = gtid_set_text(set);
        assert_set(gtid_set_parse(text), text); /* so no two ranges touch */
        gtid_set_free(set);
    }
}

TEST(test_a_tagged_gtid_event_is_read)
{
    struct binlog_event event = {
        .type = LOG_TAGGED_GTID,
        .body = BYTES("\x02\x68\x00\x00\x00\x02\xec\x3a\x04\x31\x03\x0c\xf6\x22\xc9\x03\xc9\x02\x72\x04\xf1\x03\x00\x00"
                      "\x00\x02\x04\x04\x06\x04"
                      "tg\x08\x04\x0a\x08\x0c\x7f\x29\xad\x6a\xfd\x10\x64\x06\x10\x79\x04\x12\x93\xd0\x09")};
    struct transaction_start start;
    assert_true(event_read_gtid(&event, &start));
    g_autofree char *text = gtid_text(&start.gtid);
    assert_string_equal(text, B ":tg:1");
    assert_int_equal(start.commit_us, 0x066410fd6aad29);
}

TEST(test_offsets_go_on_past_4_gb_and_without_positions)
{
    const uint64_t four_gb = (uint64_t)1 << 32;
    assert_int_equal(event_end_offset(&(struct binlog_event){.next_offset = 70, .raw.size = 100}, four_gb - 30),
                     four_gb + 70);
    assert_int_equal(event_end_offset(&(struct binlog_event){.next_offset = 500, .raw.size = 100}, 2 * four_gb + 70),
                     2 * four_gb + 500);
    assert_int_equal(event_end_offset(&(struct binlog_event){.next_offset = 0, .raw.size = 100}, 1000), 1100);
}

static struct position *at(const char *server, const char *file, uint64_t offset, const char *gtids)
{
    struct position *position = position_new(server, file, offset);
    position->gtids = gtids ? gtid_set_parse(gtids) : NULL;
    return position;
}

TEST(test_positions_compare_by_file_on_one_server_and_by_gtids_across)
{
    g_autoptr(Position) early = at("a", "bin.999999", 900, A ":1-5"), late = at("a", "bin.1000000", 4, A ":1-5");
    g_autoptr(Position) other = at("b", "bin.000001", 4, A ":1-6"), blind = at("b", "bin.2000000", 4, NULL);
    assert_true(position_covers(late, early));
    assert_false(position_covers(early, late));
    assert_true(position_shows(early, late));
    assert_true(position_covers(other, late));
    assert_false(position_covers(blind, early));
    assert_false(position_covers(early, blind));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sets_print_in_one_order),
        cmocka_unit_test(test_nonsense_is_no_set),
        cmocka_unit_test(test_encoding_round_trips),
        cmocka_unit_test(test_a_set_agrees_with_a_bitmap),
        cmocka_unit_test(test_a_tagged_gtid_event_is_read),
        cmocka_unit_test(test_offsets_go_on_past_4_gb_and_without_positions),
        cmocka_unit_test(test_positions_compare_by_file_on_one_server_and_by_gtids_across),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
