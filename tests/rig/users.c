#include "tests/rig/users.h"

#define FLOOD_FIRST_ID 1000
#define FLOOD_KEY_BYTES 500

void users_create(struct stack *s, int count)
{
    g_autoptr(GString) rows = g_string_new("(1)");
    for (int id = 2; id <= count; id++)
        g_string_append_printf(rows, ", (%d)", id);
    sql(s, "CREATE TABLE shop.users (id INT PRIMARY KEY, version INT NOT NULL DEFAULT 0)");
    sql(s, "INSERT INTO shop.users (id) VALUES %s", rows->str);
}

void users_change(struct stack *s, int first, int last)
{
    sql(s, "UPDATE shop.users SET version = version + 1 WHERE id BETWEEN %d AND %d", first, last);
}

const char *const *users_keys(int first, int last)
{
    const char **keys = rig_keep(g_new0(const char *, last - first + 2));
    for (int id = first; id <= last; id++)
        keys[id - first] = text("user:%d", id);
    return keys;
}

void users_expect_invalidated(struct stack *s, int first, int last)
{
    keys_fill(s->redis, users_keys(first, last));
    users_change(s, first, last);
    keys_expect_gone(s->redis, users_keys(first, last));
}

void users_try_commands(struct stack *s)
{
    /* Enough keys to fall on every shard of a Cluster. */
    const char *const *changed = users_keys(1, 20);
    const char *const *unchanged = users_keys(21, 40);
    users_create(s, 40);
    start(s, USER_RULES);
    const char *before = database_position(s->mysql);
    keys_fill(s->redis, list_join(unchanged, LIST("user:login:abc")));
    users_expect_invalidated(s, 1, 20);
    settle(s);
    stop(s);

    keys_fill(s->redis, changed);
    expect_exit(unstale(s, "replay --from-position %s", before), 0);
    keys_expect_gone(s->redis, changed);
    keys_expect_present(s->redis, unchanged);

    expect_exit(unstale(s, "sweep"), 0);
    keys_expect_gone(s->redis, unchanged);
    keys_expect_present(s->redis, LIST("user:login:abc"));
}

static const char *flood_prefix(void)
{
    return rig_keep(g_strnfill(FLOOD_KEY_BYTES, 'k'));
}

void users_start_for_flood(struct stack *s)
{
    start_for_peak_memory(s, text("[{table: shop.users, delete: '%s:<id>'}]", flood_prefix()));
}

void users_flood(struct stack *s)
{
    for (int done = 0; done < FLOOD_ROWS; done += 10000)
        sql(s, "INSERT INTO shop.users (id) SELECT seq + %d FROM shop.seq_1_to_10000", FLOOD_FIRST_ID + done);
}

const char *users_flood_key(int n)
{
    return text("%s:%d", flood_prefix(), FLOOD_FIRST_ID + n);
}

void users_expect_flood_gone(struct stack *s)
{
    const char *first = users_flood_key(1), *last = users_flood_key(FLOOD_ROWS);
    eventually_within(4 * DEADLINE_SECONDS, !key_exists(s->redis, first) && !key_exists(s->redis, last),
                      "keys of the flood are still cached");
}

void users_expect_flood_not_in_memory(struct stack *s)
{
    long peak_kb = process_peak_kb(s->sidecar);
    print_message("measured: peak memory %ld MB\n", peak_kb / 1024);
    assert_in_range(peak_kb, 0, FLOOD_ROWS / 1024 * FLOOD_KEY_BYTES);
}

double report_time(const char *what, gint64 start)
{
    double seconds = (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC;
    print_message("measured: %s after %.2f s\n", what, seconds);
    return seconds;
}
