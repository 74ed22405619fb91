#include "tests/unit/unit.h"

#include "invalidator/target/redis/router.h"
#include "invalidator/target/redis/slots.h"

static redisReply error_reply(const char *text)
{
    return (redisReply){.type = REDIS_REPLY_ERROR, .str = (char *)text, .len = strlen(text)};
}

TEST(test_only_what_can_never_succeed_is_given_up)
{
    static const struct {
        const char *text;
        enum outcome outcome;
    } cases[] = {
        {"ASK 12 subscriptions-user_script.example:6379", OUTCOME_RETRY},
        {"BUSY Redis is busy running a script. You can only call SCRIPT KILL", OUTCOME_RETRY},
        {"OOM command not allowed when used memory > 'maxmemory'. script: 1f, on @user_script:1.", OUTCOME_RETRY},
        {"ERR upstream subscriptions is unavailable", OUTCOME_RETRY},
        {"NOPERM this user has no permissions to run the 'unlink' command", OUTCOME_DENIED},
        {"WRONGTYPE Operation against a key holding the wrong kind of value", OUTCOME_REJECTED},
        {"ERR user_script:1: Script attempted to access nonexistent global variable 'x'", OUTCOME_REJECTED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        redisReply reply = error_reply(cases[i].text);
        assert_string_equal(reply_outcome(&reply) == cases[i].outcome ? "" : cases[i].text, "");
    }
}

TEST(test_errors_are_logged_without_their_keys)
{
    redisReply denied = error_reply("NOPERM User u has no permissions to access the 'user:ann' key");
    redisReply unknown = error_reply("ERR unknown command 'UNLINK', with args beginning with: 'user:ann'");
    g_autofree char *first = reply_problem(&denied), *second = reply_problem(&unknown);
    assert_string_equal(first, "NOPERM User u has no permissions to access a key");
    assert_string_equal(second, "ERR unknown command 'UNLINK'");
}

TEST(test_slots_are_those_of_the_specification)
{
    assert_int_equal(key_slot(BYTES("123456789")), 0x31c3);
    assert_int_equal(key_slot(BYTES("a{123456789}{b}")), 0x31c3);
    assert_int_not_equal(key_slot(BYTES("{}{123456789}")), 0x31c3);
    g_autofree char *tagged = g_strdup_printf("mark:{%u}", slot_tag(5461));
    assert_int_equal(key_slot(bytes_of_string(tagged)), 5461);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_what_can_never_succeed_is_given_up),
        cmocka_unit_test(test_errors_are_logged_without_their_keys),
        cmocka_unit_test(test_slots_are_those_of_the_specification),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
