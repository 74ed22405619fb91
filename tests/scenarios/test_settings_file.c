/* A mistake in the settings gets its place, its cause and exit status 2; a harmless oddity gets none. */
#include "tests/scenarios/shop.h"

#define SERVERS "mysql: {socket: no-such-socket, user: u}\nredis: {url: 'unix:///no-such-socket'}\n"
#define RULE_START SERVERS "rules:\n  - table: shop.users\n"
#define GOOD RULE_START "    delete: 'user:<id>'\n"

static void test_mistakes_that_need_no_server(struct stack *s)
{
    static const struct {
        const char *file;
        const char *error;
    } mistakes[] = {
        {GOOD "second_delte: 1s\n", "6:1: .*second_delte.*second_delete"},
        {RULE_START "    delet: 'user:<id>'\n", "5:5: .*delet.*delete"},
        {GOOD "    delete: 'other:<id>'\n", "6:5: .*delete"},
        {GOOD "redis: {url: 'unix:///other'}\n", "6:1: .*redis"},
        {GOOD "second_delete: 5\n", "6:16: .*(unit|[0-9]m?s)"},
        {GOOD "second_delete: 5 parsecs\n", "6:16: .*(unit|[0-9]m?s)"},
        {GOOD "sweep_interval: [1m]\n", "6:17: "},
        {GOOD "    events: [insert, upsert]\n", "6:22: .*upsert.*(update|insert)"},
        {RULE_START "    delete: 'user:<id'\n", "5:\\d+: .*>"},
        {RULE_START "    delete: 'user:<id|lowr>'\n", "5:\\d+: .*lowr.*lower"},
        {RULE_START "    delete: {key: a}\n", "5:\\d+: "},
        {RULE_START "    delete: '<name>'\n    sweep: {}\n", "6:\\d+: "},
        {RULE_START, "4:\\d+: .*delete"},
        {SERVERS "rules:\n  - {table: users, delete: 'user:<id>'}\n", "4:13: .*\\."},
        {SERVERS "rules:\n\t- table: shop.users\n", "4:1: "},
        {SERVERS, "\\d+:\\d+: .*rules"},
        {GOOD "state_dir: ${UNSTALE_TEST_UNSET}\n", "6:12: .*UNSTALE_TEST_UNSET"},
        {"mysql: {socket: x, user: u, tls: flase}\nredis: {url: 'unix:///x'}\nrules: [{table: a.b, delete: c}]\n",
         "1:34: .*verify"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
        file_write(s->settings_path, mistakes[i].file);
        for (const char *const *command = LIST("check --offline", "run"); *command; command++) {
            struct result result = expect_exit(unstale(s, "%s", *command), 2);
            expect_match(text("%s%s", result.out, result.err), text("unstale\\.yaml:%s", mistakes[i].error));
        }
    }
}

static void test_a_missing_file_is_named(struct stack *s)
{
    expect_match(expect_exit(unstale(s, "run"), 2).err, s->settings_path);
}

static void test_the_sample_is_valid(struct stack *s)
{
    s->settings_path = source_path("config/unstale.yaml");
    g_setenv("MYSQL_PASSWORD", "any", TRUE);
    expect_exit(unstale(s, "check --offline"), 0);
    g_unsetenv("MYSQL_PASSWORD");
}

static void expect_refused(struct stack *s, const char *rule, const char *error)
{
    write_settings(s, rule);
    expect_exit(unstale(s, "check --offline"), 0);
    expect_match(expect_exit(unstale(s, "run"), 2).err, text("unstale\\.yaml:\\d+:\\d+: .*%s", error));
}

static void test_mistakes_that_the_schema_shows(struct stack *s)
{
    shop_create(s);
    expect_refused(s, "[{table: shop.users, delete: 'e:<emial>'}]", "emial.*email");
    expect_refused(s, "[{table: shop.users, changed: nmae, delete: 'user:<id>'}]", "nmae.*name");
    expect_refused(s, "[{table: shop.usres, delete: 'user:<id>'}]", "usres");
    expect_refused(s, "[{table: shop.users, delete: 'user:{id}'}]", "<id>");
}

static void test_bom_crlf_anchors_and_comments(struct stack *s)
{
    shop_create(s);
    write_settings(s, "- &base {table: shop.users, delete: 'user:<id>'} # größe, 用户\n"
                      "- <<: *base\n"
                      "  table: shop.orders\n");
    g_auto(GStrv) lines = g_strsplit(file_read(s->settings_path), "\n", -1);
    file_write(s->settings_path, text("\xef\xbb\xbf# réglages\r\n%s", (char *)rig_keep(g_strjoinv("\r\n", lines))));
    start_again(s);
    expect_streaming(s);
    expect_exact(s, "DELETE FROM orders WHERE id = 1");
}

SCENARIOS(SCENARIO(test_mistakes_that_need_no_server, ON_NO_MYSQL), SCENARIO(test_a_missing_file_is_named, ON_NO_MYSQL),
          SCENARIO(test_the_sample_is_valid, ON_NO_MYSQL), SCENARIO(test_mistakes_that_the_schema_shows, ON_MARIADB),
          SCENARIO(test_bom_crlf_anchors_and_comments, ON_MARIADB))
