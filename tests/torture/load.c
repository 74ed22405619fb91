#include "tests/torture/load.h"

#include <mysqld_error.h>

#include "tests/torture/client.h"
#include "tests/torture/tables.h"

/* The promise covers readers that store within second_delete of their read. Redis enforces it here, because a
 * command may sit for long in the socket of a frozen node. */
#define STORE_LIMIT_US (SECOND_DELETE_MS * 1000 * 9 / 10)
#define STORE_SCRIPT                                                                                                   \
    "local now = redis.call('TIME') "                                                                                  \
    "if now[1] * 1e6 + now[2] > tonumber(ARGV[2]) then return 0 end "                                                  \
    "redis.call('SET', KEYS[1], ARGV[1]) return 1"
/* A post's member is added before its key is stored. If a rollback of Redis took the member in between, no sidecar
 * could find the key. So the member comes with a receipt, and the key is stored only if the receipt is still there. */
#define RECEIPT "receipt:{%d}"
#define TAG_SCRIPT "redis.call('SADD', KEYS[1], ARGV[1]) redis.call('SET', KEYS[2], ARGV[2]) return 1"
#define STORE_TAGGED_SCRIPT "if redis.call('GET', KEYS[2]) ~= ARGV[2] then return 0 end " STORE_SCRIPT

enum { THREAD_COUNT = 14, XA_ROWS = 10, READ_BATCH = 12 };

struct thread {
    struct load *load;
    void (*step)(struct thread *thread);
    GThread *handle;
    GRand *random;
    struct client client;
    struct load_counts counts;
    int cursor; /* rows of its table that it has passed */
    int round;  /* the last in which it had its turn */
};

/* Rows that a reader has read and not yet stored. */
struct reading {
    enum table_id table;
    long long deadline_us;
    int ids[READ_BATCH];
    long long values[READ_BATCH]; /* -1 for one that is not to be stored */
};

/* The numbers are atomic. */
struct load {
    struct world *world;
    struct thread threads[THREAD_COUNT];
    int running, stopping, busy;
    int round;
    int allowed_rows;
    int latest_user;
    struct canary canary; /* belongs to the watcher's thread */
};

static int pick(struct thread *thread, int least, int most)
{
    return g_rand_int_range(thread->random, least, most + 1);
}

static void pause_ms(struct thread *thread, int least, int most)
{
    g_usleep((gulong)pick(thread, least, most) * 1000);
}

static int source(const struct thread *thread)
{
    return g_atomic_int_get(&thread->load->world->source);
}

#define write_sql(thread, ...) client_sql(&(thread)->client, source(thread), __VA_ARGS__)

/* A row never has the same version twice, even after it was deleted. */
static long long new_version(void)
{
    return g_get_monotonic_time();
}

/* Changes the next rows of a table, going round it. Returns how many. */
static int update_next(struct thread *thread, enum table_id table, int count)
{
    int first = thread->cursor % tables[table].rows + 1;
    count = MIN(count, tables[table].rows + 1 - first);
    thread->cursor = first - 1 + count;
    gint64 changed = write_sql(thread, "UPDATE %s SET version = %lld WHERE id BETWEEN %d AND %d", tables[table].name,
                               new_version(), first, thread->cursor);
    return (int)MAX(changed, 0);
}

/* Whole rows come and go too, and the cache remembers "no such row". */
static void write_single_rows(struct thread *thread)
{
    int id = thread->cursor % tables[USERS].rows + 1;
    thread->cursor = id;
    gint64 changed = pick(thread, 1, 10) == 1 ? write_sql(thread, "DELETE FROM users WHERE id = %d", id)
                                              : write_sql(thread,
                                                          "INSERT INTO users VALUES (%d, %lld, 0) "
                                                          "ON DUPLICATE KEY UPDATE version = version + 1",
                                                          id, new_version());
    thread->counts.row_changes += changed > 0;
    g_atomic_int_set(&thread->load->latest_user, id);
    pause_ms(thread, 1, 5);
}

static void write_large_transactions(struct thread *thread)
{
    pause_ms(thread, 5, 25);
    if (g_atomic_int_get(&thread->load->allowed_rows) <= 0)
        return;
    write_sql(thread, "SET binlog_row_image = %s", pick(thread, 1, 4) == 1 ? "MINIMAL" : "FULL");
    int changed = update_next(thread, STOCK, pick(thread, 1, 60) == 1 ? 30000 : pick(thread, 10, 1500));
    thread->counts.row_changes += changed;
    g_atomic_int_add(&thread->load->allowed_rows, -changed);
}

/* Reads the rows after `first` whose keys are missing, or all of them if `expired`. */
static struct reading read_begin(struct thread *thread, enum table_id table, int first, bool expired)
{
    const struct table *t = &tables[table];
    struct client *client = &thread->client;
    int database = pick(thread, 0, 1);
    struct reading reading = {.table = table, .deadline_us = g_get_real_time() + STORE_LIMIT_US};
    for (int i = 0; i < READ_BATCH; i++) {
        int id = reading.ids[i] = (first + i + t->rows) % t->rows + 1;
        bool missed = expired || client_redis(client, "EXISTS %s%d%s", t->prefix, id, t->suffix) == 0;
        reading.values[i] =
            missed ? client_sql(client, database, "SELECT %s FROM %s WHERE id = %d", t->value, t->name, id) : -1;
        if (table == POSTS && reading.values[i] >= 0)
            client_redis(client, "EVAL %s 2 " POST_TAG " " RECEIPT " %s%d%s %lld", TAG_SCRIPT, id, id, t->prefix, id,
                         t->suffix, reading.deadline_us);
    }
    return reading;
}

static void read_finish(struct thread *thread, const struct reading *reading)
{
    const struct table *t = &tables[reading->table];
    /* The stall in which a change and its first delete overtake the reader. */
    pause_ms(thread, 0, SECOND_DELETE_MS / 3);
    for (int i = 0; i < READ_BATCH && g_get_real_time() < reading->deadline_us; i++) {
        int id = reading->ids[i];
        long long value = reading->values[i];
        if (value >= 0 && reading->table == POSTS)
            thread->counts.fills +=
                client_redis(&thread->client, "EVAL %s 2 %s%d%s " RECEIPT " %lld %lld", STORE_TAGGED_SCRIPT, t->prefix,
                             id, t->suffix, id, value, reading->deadline_us) == 1;
        else if (value >= 0)
            thread->counts.fills += client_redis(&thread->client, "EVAL %s 1 %s%d%s %lld %lld", STORE_SCRIPT, t->prefix,
                                                 id, t->suffix, value, reading->deadline_us) == 1;
    }
}

static void read_rows(struct thread *thread, enum table_id table, int first, bool expired)
{
    struct reading reading = read_begin(thread, table, first, expired);
    read_finish(thread, &reading);
}

/* Just behind the writer it fills what was deleted. Just ahead it acts as if the keys had expired; behind, that would
 * overwrite the evidence of a missed delete. */
static void read_users(struct thread *thread)
{
    int latest = g_atomic_int_get(&thread->load->latest_user);
    bool ahead = g_rand_boolean(thread->random);
    read_rows(thread, USERS, ahead ? latest + pick(thread, 2, 10) : latest - pick(thread, READ_BATCH, 60), ahead);
}

static void read_anywhere(struct thread *thread)
{
    enum table_id table = (enum table_id)pick(thread, 0, TABLE_COUNT - 1);
    read_rows(thread, table, pick(thread, 0, tables[table].rows), false);
}

/* The rows are logged at PREPARE. The old values are cached again after both deletes that this could cause. */
static void write_xa(struct thread *thread)
{
    long long xid = new_version();
    if (write_sql(thread, "XA START '%lld'", xid) < 0 || update_next(thread, ACCOUNTS, XA_ROWS) == 0 ||
        write_sql(thread, "XA END '%lld'", xid) < 0)
        return;
    write_sql(thread, "XA PREPARE '%lld'", xid);
    pause_ms(thread, 0, 2 * SECOND_DELETE_MS);
    read_rows(thread, ACCOUNTS, thread->cursor - XA_ROWS, false);

    bool commit = pick(thread, 1, 8) > 1;
    /* Left prepared, it would hold its locks for ever. */
    while (write_sql(thread, "XA %s '%lld'", commit ? "COMMIT" : "ROLLBACK", xid) < 0)
        if (thread->client.error == ER_XAER_NOTA)
            return;
    thread->counts.xa_commits += commit;
    thread->counts.row_changes += commit ? XA_ROWS : 0;
}

/* Moves the cursor past the next READ_BATCH rows, and returns the id of the first. */
static int next_batch(struct thread *thread, enum table_id table)
{
    int first = thread->cursor + READ_BATCH > tables[table].rows ? 1 : thread->cursor + 1;
    thread->cursor = first + READ_BATCH - 1;
    return first;
}

/* Takes what a statement returned, and tells whether it changed any row. */
static bool count_changes(struct thread *thread, gint64 changed)
{
    thread->counts.row_changes += MAX(changed, 0);
    return changed > 0;
}

/* Caches a batch that was just written, mostly after its second delete but often before unstale's next snapshot. Then
 * only the rows that unstale remembers from the log can lead it to the keys. */
static void cache_recent_rows(struct thread *thread, enum table_id table, int first)
{
    pause_ms(thread, SECOND_DELETE_MS, SECOND_DELETE_MS * 3 / 2);
    read_rows(thread, table, first - 1, false);
}

/* Items are added to a new cart, or moved to it if they exist, a moment before it is deleted. */
static void write_cascades(struct thread *thread)
{
    int first = next_batch(thread, ITEMS);
    long long cart = new_version();
    write_sql(thread, "INSERT INTO carts VALUES (%lld)", cart);
    if (write_sql(thread,
                  "INSERT INTO items SELECT n, %lld, %lld FROM seq WHERE n BETWEEN %d AND %d "
                  "ON DUPLICATE KEY UPDATE parent = %lld",
                  cart, cart, first, thread->cursor, cart) > 0)
        count_changes(thread, READ_BATCH);
    cache_recent_rows(thread, ITEMS, first);
    thread->counts.lookup_causes += count_changes(thread, write_sql(thread, "DELETE FROM carts WHERE id = %lld", cart));
}

/* Of a batch, one row goes, four take their neighbour's id, one is added and the rest stay. Then all of them change. */
static void write_minimal_images(struct thread *thread)
{
    int first = next_batch(thread, COUPONS);
    write_sql(thread, "SET binlog_row_image = MINIMAL");
    count_changes(thread, write_sql(thread, "DELETE FROM coupons WHERE id = %d", first));
    count_changes(thread, write_sql(thread, "UPDATE coupons SET id = id - 1 WHERE id BETWEEN %d AND %d ORDER BY id",
                                    first + 1, first + 4));
    count_changes(thread,
                  write_sql(thread, "INSERT INTO coupons (id, version) VALUES (%d, %lld)", first + 4, new_version()));
    cache_recent_rows(thread, COUPONS, first);
    thread->counts.lookup_causes +=
        count_changes(thread, write_sql(thread, "UPDATE coupons SET version = %lld + id WHERE id BETWEEN %d AND %d",
                                        new_version(), first, thread->cursor));
}

/* A brand changes, and some products move at once to another, perhaps before unstale has looked up the first's. */
static void write_brands(struct thread *thread)
{
    int first = next_batch(thread, PRODUCTS);
    struct reading reading = read_begin(thread, PRODUCTS, first - 1, true);
    thread->counts.lookup_causes += count_changes(
        thread,
        write_sql(thread, "UPDATE brands SET version = %lld WHERE id = (SELECT parent FROM products WHERE id = %d)",
                  new_version(), first));
    count_changes(thread, write_sql(thread, "UPDATE products SET parent = %d WHERE id BETWEEN %d AND %d",
                                    pick(thread, 0, tables[PRODUCTS].rows / ROWS_A_PARENT), first, first + 2));
    read_finish(thread, &reading);
    /* Past this brand's other products, since changing it again would hide a miss. */
    thread->cursor += ROWS_A_PARENT;
    pause_ms(thread, 0, 100);
}

/* One reader is overtaken by the change. Another fills earlier rows, at about the time of their second delete. */
static void overtake_reader(struct thread *thread, enum table_id table)
{
    struct reading reading = read_begin(thread, table, thread->cursor, g_rand_boolean(thread->random));
    count_changes(thread, update_next(thread, table, READ_BATCH));
    read_finish(thread, &reading);
    read_rows(thread, table, thread->cursor - pick(thread, 2, 5) * READ_BATCH, false);
}

static void write_pages(struct thread *thread)
{
    overtake_reader(thread, PAGES);
}

static void write_posts(struct thread *thread)
{
    overtake_reader(thread, POSTS);
}

static void watch_lag(struct thread *thread)
{
    canary_change(&thread->load->canary, &thread->client);
    canary_watch(&thread->load->canary, &thread->client);
}

/* The reorder keeps the number and types of the columns, so only their names tell the two layouts apart. */
static void reorder_profiles(struct thread *thread)
{
    thread->counts.row_changes += update_next(thread, PROFILES, 50);
    pause_ms(thread, 0, 100);
    const char *place = thread->round % 2 ? "FIRST" : "AFTER id";
    thread->counts.sweep_causes +=
        write_sql(thread, "ALTER TABLE profiles MODIFY version BIGINT NOT NULL %s", place) >= 0;
    pause_ms(thread, 0, 3 * SECOND_DELETE_MS);
    thread->counts.row_changes += update_next(thread, PROFILES, 50);
}

static void update_profiles_as_statement(struct thread *thread)
{
    write_sql(thread, "SET binlog_format = STATEMENT");
    int changed = update_next(thread, PROFILES, 50);
    write_sql(thread, "SET binlog_format = ROW");
    thread->counts.row_changes += changed;
    thread->counts.sweep_causes += changed > 0;
}

static void refill(struct thread *thread, enum table_id table)
{
    gint64 added = write_sql(thread, "INSERT IGNORE INTO %s SELECT n, %lld, n DIV %d FROM seq WHERE n <= %d",
                             tables[table].name, new_version(), ROWS_A_PARENT, tables[table].rows);
    thread->counts.row_changes += MAX(added, 0);
}

/* Once a round: a second sweep, or the inserts that refill a table, would hide a missed sweep. */
static void write_unlogged_rows(struct thread *thread)
{
    int round = g_atomic_int_get(&thread->load->round);
    if (thread->round == round) {
        pause_ms(thread, 10, 10);
        return;
    }
    thread->round = round;
    pause_ms(thread, 0, 800);
    if (round % 2) {
        thread->counts.sweep_causes += write_sql(thread, "TRUNCATE notes") >= 0;
        write_sql(thread, "INSERT IGNORE INTO carts SELECT n - 1 FROM seq WHERE n <= %d",
                  tables[ITEMS].rows / ROWS_A_PARENT + 1);
        refill(thread, ITEMS);
    } else {
        thread->counts.lookup_causes +=
            write_sql(thread, "DELETE FROM carts WHERE id %% 7 = %d", pick(thread, 0, 6)) > 0;
        refill(thread, NOTES);
    }
    if (round % 3)
        reorder_profiles(thread);
    else
        update_profiles_as_statement(thread);
}

static gpointer run_thread(gpointer data)
{
    struct thread *thread = data;
    struct load *load = thread->load;
    while (!g_atomic_int_get(&load->stopping)) {
        /* Busy before looking, so that load_pause() cannot miss a step that is about to begin. */
        g_atomic_int_inc(&load->busy);
        bool running = g_atomic_int_get(&load->running);
        if (running)
            thread->step(thread);
        g_atomic_int_add(&load->busy, -1);
        /* The last canary is watched through a pause too, since that is when a slow recovery shows. */
        if (!running && thread->step == watch_lag)
            canary_watch(&load->canary, &thread->client);
        else if (!running)
            g_usleep(10000);
    }
    client_close(&thread->client);
    mysql_thread_end();
    return NULL;
}

struct load *load_start(struct world *world, guint32 seed)
{
    static void (*const steps[THREAD_COUNT])(struct thread *) = {write_single_rows, write_large_transactions,
                                                                 write_xa,          write_unlogged_rows,
                                                                 write_cascades,    write_minimal_images,
                                                                 write_brands,      write_pages,
                                                                 write_posts,       watch_lag,
                                                                 read_users,        read_users,
                                                                 read_users,        read_anywhere};
    struct load *load = rig_keep(g_new0(struct load, 1));
    load->world = world;
    for (guint32 i = 0; i < THREAD_COUNT; i++) {
        struct thread *thread = &load->threads[i];
        *thread = (struct thread){
            .load = load, .step = steps[i], .random = g_rand_new_with_seed(seed + i), .client.world = world};
        thread->handle = g_thread_new("load", run_thread, thread);
    }
    return load;
}

void load_begin_round(struct load *load)
{
    g_atomic_int_inc(&load->round);
    load_resume(load);
}

void load_allow_rows(struct load *load, int rows)
{
    g_atomic_int_add(&load->allowed_rows, rows);
}

void load_await_rows(struct load *load)
{
    eventually_within(4 * DEADLINE_SECONDS, g_atomic_int_get(&load->allowed_rows) <= 0, "the writers make no progress");
}

void load_pause(struct load *load)
{
    g_atomic_int_set(&load->running, false);
    eventually(g_atomic_int_get(&load->busy) == 0, "the load does not pause");
}

void load_resume(struct load *load)
{
    g_atomic_int_set(&load->running, true);
}

struct load_counts load_counts(const struct load *load)
{
    struct load_counts sum = {0};
    for (const struct thread *thread = load->threads; thread < load->threads + THREAD_COUNT; thread++) {
        sum.row_changes += thread->counts.row_changes;
        sum.xa_commits += thread->counts.xa_commits;
        sum.sweep_causes += thread->counts.sweep_causes;
        sum.lookup_causes += thread->counts.lookup_causes;
        sum.fills += thread->counts.fills;
    }
    return sum;
}

struct lag_findings load_take_lag_findings(struct load *load)
{
    return canary_take_findings(&load->canary);
}

void load_stop(struct load *load)
{
    g_atomic_int_set(&load->stopping, true);
    for (struct thread *thread = load->threads; thread < load->threads + THREAD_COUNT; thread++) {
        g_thread_join(thread->handle);
        g_rand_free(thread->random);
    }
}
