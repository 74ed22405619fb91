/* Several destinations, and what happens without Kafka when one of them is down. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

static void test_each_has_its_own_db_prefix_and_credentials(struct stack *s)
{
    struct server *pages = server_start("redis-8", "--user pages on '>p@ss' '~*' +@all");
    struct server *feeds = server_start("valkey", "--requirepass other");
    feeds->password = "other";
    s->more_settings = text("targets:\n"
                            "  pages: {url: 'redis://pages:p%%40ss@%s/3', prefix: 'page:'}\n"
                            "  feeds: {url: 'unix://%s?db=5', password: other, prefix: 'f*:'}\n",
                            pages->address, feeds->socket);
    users_create(s, 2);
    start(s, "[{table: shop.users, target: [pages, feeds], delete: 'user:<id>'},"
             " {table: shop.users, delete: 'name:<id>'}]");
    cache_fill(s, "name:1", "user:1");
    keys_fill(pages, LIST("page:user:1"));
    redis(pages, "SELECT 3");
    keys_fill(pages, LIST("page:user:1", "page:user:2", "user:1", "page:name:1"));
    redis(feeds, "SELECT 5");
    keys_fill(feeds, LIST("f*:user:1", "f*:user:2", "foreign:user:2"));

    users_change(s, 1, 1);
    expect_gone(s, "name:1");
    keys_expect_gone(pages, LIST("page:user:1"));
    keys_expect_gone(feeds, LIST("f*:user:1"));
    settle(s);
    keys_expect_present(pages, LIST("page:user:2"));

    sql(s, "TRUNCATE users");
    keys_expect_gone(pages, LIST("page:user:2"));
    keys_expect_gone(feeds, LIST("f*:user:2"));
    expect_kept(s, "user:1");
    keys_expect_present(feeds, LIST("foreign:user:2"));
    keys_expect_present(pages, LIST("user:1", "page:name:1"));
    redis(pages, "SELECT 0");
    keys_expect_present(pages, LIST("page:user:1"));
}

static void test_dead_target_delays_no_other(struct stack *s)
{
    struct server *pages = server_start("redis", NULL);
    struct proxy *link = proxy_start(pages);
    s->more_settings = text("targets: {pages: {url: 'redis://127.0.0.1:%d'}}\n", proxy_port(link));
    users_create(s, 3);
    start(s, "[{table: shop.users, target: [redis, pages], delete: 'user:<id>'}]");
    keys_fill(pages, users_keys(1, 3));
    await_mark(s, pages);

    proxy_silence(link);
    users_expect_invalidated(s, 1, 1);
    proxy_cut(link);
    users_expect_invalidated(s, 2, 2);
    await_owed(s);
    expect_match(status_text(s, "targets"), "false");

    /* Only one target missed removals, so making up for them must not cost the other its fresh keys. */
    eventually(status_number(s, "second_deletes_pending") == 0, "second deletes stay pending");
    cache_fill(s, "user:1");
    proxy_resume(link);
    keys_expect_gone(pages, users_keys(1, 2));
    expect_kept(s, "user:1");
    keys_expect_present(pages, LIST("user:3"));
}

static void test_owed_range_survives_a_crash(struct stack *s)
{
    struct proxy *link = stack_proxy_redis(s);
    users_create(s, 2);
    start(s, USER_RULES);
    cache_fill(s, "user:1", "user:2");
    await_mark(s, s->redis);
    proxy_cut(link);
    users_change(s, 1, 1);
    await_owed(s);
    crash(s);

    proxy_resume(link);
    start_again(s);
    expect_gone(s, "user:1");
    expect_kept(s, "user:2");
    eventually(status_number(s, "owed_ranges") == 0, "the range stays owed");
}

static void flood_during_an_outage(struct stack *s)
{
    struct proxy *link = stack_proxy_redis(s);
    users_create(s, 1);
    users_start_for_flood(s);
    cache_fill(s, users_flood_key(1), users_flood_key(FLOOD_ROWS), users_flood_key(FLOOD_ROWS + 1));
    await_mark(s, s->redis);
    proxy_cut(link);
    users_flood(s);
    await_owed(s);

    proxy_resume(link);
    users_expect_flood_gone(s);
    expect_kept(s, users_flood_key(FLOOD_ROWS + 1));
    users_expect_flood_not_in_memory(s);
}

static void test_binlog_is_the_queue_without_kafka(struct stack *s)
{
    flood_during_an_outage(s);
}

static void test_binlog_is_the_queue_when_kafka_is_down(struct stack *s)
{
    s->more_settings = text("kafka: {brokers: ['127.0.0.1:%d']}\n", port_reserve());
    flood_during_an_outage(s);
}

static void test_renamed_target_keeps_what_it_is_owed(struct stack *s)
{
    struct server *pages = server_start("redis", NULL);
    struct proxy *link = proxy_start(pages);
    const char *url = text("{url: 'redis://127.0.0.1:%d'}", proxy_port(link));
    s->more_settings = text("targets: {pages: %s}\n", url);
    users_create(s, 2);
    start(s, "[{table: shop.users, target: pages, delete: 'user:<id>'}]");
    keys_fill(pages, users_keys(1, 2));
    await_mark(s, pages);
    proxy_cut(link);
    users_change(s, 1, 1);
    await_owed(s);
    stop(s);

    proxy_resume(link);
    s->more_settings = text("targets: {html: %s}\n", url);
    start(s, "[{table: shop.users, target: html, delete: 'user:<id>'}]");
    keys_expect_gone(pages, LIST("user:1"));
    settle(s);
    keys_expect_present(pages, LIST("user:2"));
}

SCENARIOS(SCENARIO(test_each_has_its_own_db_prefix_and_credentials, ON_MARIADB),
          SCENARIO(test_dead_target_delays_no_other, ON_MARIADB),
          SCENARIO(test_owed_range_survives_a_crash, ON_MARIADB),
          SCENARIO(test_binlog_is_the_queue_without_kafka, ON_MARIADB),
          SCENARIO(test_binlog_is_the_queue_when_kafka_is_down, ON_MARIADB),
          SCENARIO(test_renamed_target_keeps_what_it_is_owed, ON_MARIADB))
