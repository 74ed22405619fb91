/* TLS to a single Redis. The Sentinel and Cluster scenarios have their own cases. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

static const struct flavour with_tls = {.tls = true};

/* `check` fails and says why; `run` keeps trying and sends no command. */
static void expect_refused(struct stack *s, const char *reason)
{
    users_create(s, 1);
    write_settings(s, USER_RULES);
    expect_check_fails(s, reason);

    s->sidecar = unstale_start(s, "run");
    expect_log(s, reason);
    assert_int_equal(redis(s->redis, "DBSIZE")->integer, 0);
}

static void serve_another_hosts_certificate(struct stack *s)
{
    standalone_start(s, with_tls,
                     text("--tls-cert-file %s/stranger.pem --tls-key-file %s/stranger.key", certs(), certs()));
}

static void test_private_ca(struct stack *s)
{
    standalone_start(s, with_tls, "");
    users_try_commands(s);
}

static void test_host_name(struct stack *s)
{
    standalone_start(s, (struct flavour){.kind = "valkey", .tls = true}, "");
    s->redis_settings = text("url: 'rediss://localhost:%d', tls_ca: %s/ca.pem", s->redis->port, certs());
    users_try_commands(s);
}

static void test_chain_is_verified_by_default(struct stack *s)
{
    standalone_start(s, with_tls, "");
    s->redis_settings = text("url: 'rediss://%s'", s->redis->address);
    expect_refused(s, "certificate");
}

static void test_other_ca_is_refused(struct stack *s)
{
    standalone_start(s, with_tls, "");
    s->redis_settings = text("url: 'rediss://%s', tls_ca: %s/other-ca.pem", s->redis->address, certs());
    expect_refused(s, "certificate");
}

static void test_wrong_address_is_refused(struct stack *s)
{
    serve_another_hosts_certificate(s);
    expect_refused(s, "mismatch|host ?name");
}

static void test_wrong_host_name_is_refused(struct stack *s)
{
    serve_another_hosts_certificate(s);
    s->redis_settings = text("url: 'rediss://localhost:%d', tls_ca: %s/ca.pem", s->redis->port, certs());
    expect_refused(s, "mismatch|host ?name");
}

static void test_chain_alone_on_request(struct stack *s)
{
    serve_another_hosts_certificate(s);
    s->redis_settings = text("url: 'rediss://%s', tls: verify_ca, tls_ca: %s/ca.pem", s->redis->address, certs());
    users_try_commands(s);
    s->redis_settings = text("url: 'rediss://%s', tls: verify_ca, tls_ca: %s/other-ca.pem", s->redis->address, certs());
    write_settings(s, USER_RULES);
    expect_check_fails(s, "certificate");
}

static void test_unverified_on_request(struct stack *s)
{
    serve_another_hosts_certificate(s);
    s->redis_settings = text("url: 'rediss://%s', tls: unverified", s->redis->address);
    users_try_commands(s);
}

static void test_client_certificate(struct stack *s)
{
    standalone_start(s, with_tls, "--tls-auth-clients yes");
    s->redis_settings =
        text("%s, tls_cert: %s/client.pem, tls_key: %s/client.key", s->redis_settings, certs(), certs());
    users_try_commands(s);
}

static void test_missing_client_certificate(struct stack *s)
{
    standalone_start(s, with_tls, "--tls-auth-clients yes");
    /* Under TLS 1.3 the server's alert can be lost to its reset, so only the address is sure to be named. */
    expect_refused(s, s->redis->address);
}

static void test_large_batch_and_restart(struct stack *s)
{
    standalone_start(s, with_tls, "--appendonly yes");
    users_create(s, 50002);
    start(s, USER_RULES);
    keys_fill_range(s->redis, "user:", 1, 50002);
    users_change(s, 1, 50000);
    eventually(keys_count(s->redis, "user:*") == 2, "keys are left");
    await_mark(s, s->redis);

    server_stop(s->redis);
    users_change(s, 50001, 50001);
    server_restart(s->redis);
    expect_gone(s, "user:50001");
    expect_kept(s, "user:50002");
}

SCENARIOS(SCENARIO(test_private_ca, ON_MARIADB), SCENARIO(test_host_name, ON_MARIADB),
          SCENARIO(test_chain_is_verified_by_default, ON_MARIADB), SCENARIO(test_other_ca_is_refused, ON_MARIADB),
          SCENARIO(test_wrong_address_is_refused, ON_MARIADB), SCENARIO(test_wrong_host_name_is_refused, ON_MARIADB),
          SCENARIO(test_chain_alone_on_request, ON_MARIADB), SCENARIO(test_unverified_on_request, ON_MARIADB),
          SCENARIO(test_client_certificate, ON_MARIADB), SCENARIO(test_missing_client_certificate, ON_MARIADB),
          SCENARIO(test_large_batch_and_restart, ON_MARIADB))
