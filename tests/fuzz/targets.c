#include "tests/fuzz/targets.h"

#include "cdc/schema/catalog_file.h"
#include "cdc/schema/compare.h"
#include "cdc/source/grants.h"
#include "cdc/sql/statement.h"
#include "cdc/stream/stream.h"
#include "cdc/value/json.h"
#include "cdc/value/json_text.h"
#include "invalidator/engine/ledger.h"
#include "invalidator/ops/describe.h"
#include "invalidator/rules/evidence.h"
#include "invalidator/rules/planner.h"
#include "invalidator/rules/sweep_matcher.h"
#include "invalidator/sidecar/checkpoint.h"
#include "invalidator/target/mark.h"
#include "invalidator/target/redis/slots.h"
#include "retry/message.h"

#include <sys/mman.h>
#include <unistd.h>

static struct ruleset *rules_parse(const char *rules)
{
    g_autofree char *text =
        g_strconcat("mysql: {user: u}\nredis: {url: 'redis://127.0.0.1', protect: 'safe:*'}\nrules:\n", rules, NULL);
    g_autoptr(Settings) settings = settings_parse("fuzz.yaml", bytes_of_string(text), SETTINGS_ALL, NULL);
    return settings ? ruleset_new(settings, NULL) : NULL;
}

static const struct ruleset *fixed_rules(void)
{
    static struct ruleset *rules;
    return rules
               ? rules
               : (rules = rules_parse("- {table: '*.*', delete: 'k:<id>', script: {lua: 'return 1', keys: 'k:<id>'}}"));
}

static struct catalog *empty_catalog(void)
{
    g_autoptr(Position) nowhere = position_new("", "", 0);
    return catalog_new(false, "UTC", nowhere);
}

static void *on_bind(void *data, const struct catalog *catalog G_GNUC_UNUSED, const struct table *table G_GNUC_UNUSED,
                     struct layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        layout->columns[i].printed = true;
    return data;
}

static void on_unbind(void *binding G_GNUC_UNUSED)
{
}

static void on_rows(void *text, void *binding G_GNUC_UNUSED, struct rows *rows)
{
    while (rows_next(rows)) {
        for (size_t i = 0; i < rows->layout->count; i++) {
            g_string_truncate(text, 0);
            if (rows->logged_event != EVENT_INSERT)
                value_print((struct value){&rows->layout->columns[i], &rows->before[i], &rows->before[i]}, text);
            if (rows->logged_event != EVENT_DELETE)
                value_print((struct value){&rows->layout->columns[i], &rows->after[i], &rows->before[i]}, text);
        }
    }
}

static void on_table(void *data G_GNUC_UNUSED, const struct catalog *catalog G_GNUC_UNUSED,
                     const struct table *table G_GNUC_UNUSED, bool cascades G_GNUC_UNUSED)
{
}

static void on_catalog(void *data G_GNUC_UNUSED, const struct catalog *catalog G_GNUC_UNUSED)
{
}

static void on_everything(void *data G_GNUC_UNUSED, const struct catalog *catalog G_GNUC_UNUSED,
                          const char *db G_GNUC_UNUSED)
{
}

static bool on_boundary(void *data G_GNUC_UNUSED)
{
    return true;
}

/* A whole binlog file, with every column of every row printed. */
static bool events_run(struct bytes input)
{
    int fd = memfd_create("binlog", 0);
    g_assert(write(fd, input.data, input.size) == (ssize_t)input.size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(Catalog) catalog = empty_catalog();
    g_autoptr(Position) done = position_new("", "", 0);
    struct log_range range = {&fixed_rules()->settings->mysql, .files = (char *[]){path, NULL}};
    struct change_sink sink = {ruleset_filter(fixed_rules()),
                               text,
                               on_bind,
                               on_unbind,
                               on_rows,
                               on_table,
                               on_everything,
                               on_catalog,
                               on_boundary};
    bool read = stream_run(&range, &(struct progress){.done = done}, catalog, &sink, NULL);
    json_decref(position_to_json(done));
    close(fd);
    return read;
}

/* A path, a newline, the document's size in one byte, the document, and diffs. */
static bool json_run(struct bytes input)
{
    const uint8_t *end = memchr(input.data, '\n', input.size);
    struct cursor c = cursor_over(input);
    g_autoptr(GPtrArray) path = json_path_parse(cursor_take(&c, end ? (uint64_t)(end - input.data) : 0));
    cursor_byte(&c);
    struct bytes document = cursor_take(&c, cursor_byte(&c)), diffs = cursor_rest(&c);
    struct cell before = {document.data, (uint32_t)document.size, CELL_VALUE},
                after = {diffs.data, (uint32_t)diffs.size, CELL_DIFF};
    g_autoptr(GString) text = g_string_new(NULL);
    if (path)
        json_text_extract(document, path, text);
    json_value_print((struct value){&(struct column){0}, &after, &before}, path, text);
    return json_value_print((struct value){&(struct column){0}, &before, &before}, path, text) == VALUE_KNOWN;
}

static bool gtids_run(struct bytes input)
{
    g_autofree char *text = g_strndup((const char *)input.data, input.size);
    struct gtid_set *sets[] = {gtid_set_parse(text), gtid_set_decode(input)};
    bool accepted = sets[0] || sets[1];
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++) {
        g_autofree char *printed = sets[i] ? gtid_set_text(sets[i]) : g_strdup("");
        struct gtid_set *again = gtid_set_parse(printed);
        g_assert(again && (!sets[i] || (gtid_set_covers(again, sets[i]) && gtid_set_covers(sets[i], again))));
        gtid_set_free(again);
        gtid_set_free(sets[i]);
    }
    return accepted;
}

static bool statement_run(struct bytes input)
{
    g_autoptr(Statement) statement =
        statement_parse(input, "d", input.size % 2 ? MODE_ANSI_QUOTES | MODE_NO_BACKSLASH_ESCAPES : 0);
    bool named = g_hash_table_size(statement->mentions);
    statement_add_body(statement, input, "d", 0, input.size % 3);
    return named;
}

static void sweeps_try(const struct ruleset *rules, struct bytes sweeps, struct bytes key)
{
    g_autoptr(GString) ops = g_string_new(NULL), text = g_string_new(NULL);
    size_t open = SIZE_MAX;
    struct sweep_matcher *matcher = sweep_matcher_new(sweeps);
    sweep_matcher_apply(matcher, rules->keyspaces, key, ops, &open);
    text_add(ops, text_from(matcher->final, 0));
    sweep_matcher_free(matcher);
    struct op op;
    for (struct cursor c = cursor_over(text_from(ops, 0)); op_next(&c, &op); op_describe(op, text))
        g_assert(op_is_valid(op));
}

/* A template, a newline, and the value of every column. */
static bool template_run(struct bytes input)
{
    g_autofree char *text = g_strndup((const char *)input.data, input.size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 2);
    json_auto_t *string = lines[0] ? json_string(lines[0]) : NULL;
    g_autofree char *quoted = string ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
    g_autofree char *rule = g_strdup_printf(
        "- {table: d.t, let: {l: 'x<v>'}, delete: &t %s, delete_matching: *t, hdel: {key: *t, field: *t}, "
        "publish: {channel: c, message: *t}}",
        quoted ? quoted : "[");
    g_autoptr(Ruleset) rules = rules_parse(rule);
    if (!rules)
        return false;
    struct bytes value = bytes_of_string(lines[1] ? lines[1] : "");
    struct column column = {"v", TYPE_VARCHAR, .charset = charset_by_name("binary")};
    struct layout layout = {1, .columns = &column, .named = true};
    struct cell cell = {value.data, (uint32_t)value.size, CELL_VALUE};
    g_autoptr(Catalog) catalog = empty_catalog();
    struct table *table = table_new("d", "t");
    struct collector *collector = collector_new(rules, MAX_BATCH_OPS);
    struct planner planner;
    planner_init(&planner, rules, SELECT_ALL, collector);
    struct plan *plan = plan_new(&planner, catalog, table, &layout);
    planner_add_row(&planner, plan, &(struct rows){EVENT_INSERT, &cell, &cell, .layout = &layout});
    planner_add_table(&planner, catalog, table, true);
    g_autoptr(Batch) batch = collector_take(collector);
    for (guint i = 0; i < batch->lists->len; i++)
        if (((struct op_list *)batch->lists->pdata[i])->kind == LIST_SWEEPS)
            sweeps_try(rules, text_from(((struct op_list *)batch->lists->pdata[i])->ops, 0), value);
    plan_free(plan);
    planner_clear(&planner);
    collector_free(collector);
    table_unref(table);
    return true;
}

/* Inputs that could name a file to read are passed over. */
static bool settings_run(struct bytes input)
{
    if (memmem(input.data, input.size, "file", strlen("file")))
        return false;
    g_autoptr(GError) error = NULL;
    g_autoptr(Settings) settings = settings_parse("fuzz.yaml", input, SETTINGS_ALL, &error);
    g_autoptr(Ruleset) rules = settings ? ruleset_new(settings, &error) : NULL;
    g_assert(rules ? !error : error_is(error, ERROR_SETTINGS) && g_str_has_prefix(error->message, "fuzz.yaml:"));
    return rules;
}

static void on_owed(void *data G_GNUC_UNUSED, struct reread_range *owed G_GNUC_UNUSED)
{
}

/* The checksum would stop nearly every input, so the parts behind it are also tried by themselves. */
static bool checkpoint_run(struct bytes input)
{
    g_autoptr(Position) position = NULL;
    json_auto_t *targets = NULL, *json = json_loadb((const char *)input.data, input.size, 0, NULL);
    struct ledger ledger;
    ledger_init(&ledger, on_owed, NULL);
    ledger_from_json(&ledger, 0, json_object_get(json_object_get(json_object_get(json, "targets"), "redis"), "owed"),
                     NULL);
    json_decref(ledger_to_json(&ledger, 0));
    ledger_clear(&ledger);
    return checkpoint_parse(input, &position, &targets, NULL);
}

static bool schema_run(struct bytes input)
{
    FILE *file = input.size ? fmemopen((void *)input.data, input.size, "r") : NULL;
    g_autoptr(Catalog) catalog = file ? catalog_read(file) : NULL;
    if (catalog)
        batch_free(batch_of_everything(fixed_rules(), catalog, SELECT_ALL));
    if (file)
        fclose(file);
    return catalog;
}

static char **lines_of(struct bytes input, int count)
{
    g_autofree char *text = g_strndup(input.size ? (const char *)input.data : "", input.size);
    return g_strsplit(text, "\n", count);
}

/* The columns that CREATE TABLE or ALTER TABLE declares must make a sweep. */
static bool columns_run(struct bytes input)
{
    g_autoptr(Statement) statement = statement_parse(input, "d", 0);
    for (guint i = 0; i < statement->declared->len; i++) {
        const struct declared_column *column = statement->declared->pdata[i];
        g_autoptr(Catalog) catalog = empty_catalog();
        struct table *table = table_new("d", "t");
        g_array_append_vals(table->former,
                            &(struct column_spec){"id", column->type, .charset = column->text ? "utf8mb4" : NULL}, 1);
        catalog_put(catalog, table);
        catalog_seal(catalog);
        batch_free(batch_of_everything(fixed_rules(), catalog, SELECT_ALL));
    }
    return statement->declared->len;
}

/* The line serves both as the type of its one column and as the values of its LIST partitions. */
static struct table *table_of_line(const char *line)
{
    struct table *table = table_new("d", "t");
    g_array_append_vals(table->columns, &(struct column_spec){"id", line, .collation = ""}, 1);
    table->access = table_access_new();
    table->access->listed_values = g_string_new(line);
    return table;
}

/* Two lines: a table before and after an ALTER. */
static bool alter_run(struct bytes input)
{
    g_auto(GStrv) lines = lines_of(input, 2);
    if (g_strv_length(lines) < 2)
        return false;
    g_autoptr(Table) before = table_of_line(lines[0]), after = table_of_line(lines[1]);
    bool retyped = table_retypes(after, before), listed = table_keeps_listed_values(before, after);
    return table_keeps_values(before, after) || listed || !retyped;
}

/* A sweep's regex, as a Kafka message brings it, a newline, and a value from a key. */
static bool evidence_run(struct bytes input)
{
    g_auto(GStrv) lines = lines_of(input, 2);
    struct evidence *evidence = g_strv_length(lines) == 2 ? evidence_parse(bytes_of_string(lines[0])) : NULL;
    bool accepted = evidence;
    g_clear_pointer(&evidence, evidence_free);
    return value_looks(bytes_of_string(lines[0] && lines[1] ? lines[1] : "")) && accepted;
}

/* The lines of SHOW GRANTS. */
static bool grants_run(struct bytes input)
{
    g_auto(GStrv) lines = lines_of(input, -1);
    g_autoptr(GPtrArray) grants = g_ptr_array_new();
    for (char **line = lines; *line; line++)
        g_ptr_array_add(grants, *line);
    return grants_allow(grants, "SELECT", "shop");
}

/* The reply to CLUSTER NODES, or a redirect. */
static bool cluster_run(struct bytes input)
{
    g_autofree char *text = g_strndup(input.size ? (const char *)input.data : "", input.size);
    g_autoptr(GPtrArray) members = members_parse(text, "asked");
    unsigned first = 0, last = 0;
    for (guint i = 0; i < members->len; i++)
        for (char **range = ((struct member *)members->pdata[i])->slots; *range; range++)
            g_assert(!slot_range_parse(*range, &first, &last) || (first <= last && last < SLOT_COUNT));
    struct address *address = redirect_parse(text, "asked", &first);
    bool accepted = members->len || address;
    g_assert(!address || first < SLOT_COUNT);
    g_clear_pointer(&address, address_free);
    return accepted;
}

static bool mark_run(struct bytes input)
{
    g_autoptr(Position) position = mark_parse(input);
    g_autofree char *text = position ? mark_format(position) : NULL;
    g_autoptr(Position) again = text ? mark_parse(bytes_of_string(text)) : NULL;
    g_assert(!position || position_equal(position, again));
    return position;
}

static bool message_run(struct bytes input)
{
    struct message message;
    bool parsed = message_parse(input, fixed_rules(), &message, NULL);
    if (parsed) {
        sweeps_try(fixed_rules(), text_from(message.sweeps, 0), bytes_of_string("k:1"));
        g_ptr_array_unref(messages_format("redis", text_from(message.ops, 0)));
    }
    message_clear(&message);
    return parsed;
}

const struct fuzz_target FUZZ_TARGETS[] = {{"events", events_run},         {"json", json_run},
                                           {"gtids", gtids_run},           {"statement", statement_run},
                                           {"template", template_run},     {"settings", settings_run},
                                           {"checkpoint", checkpoint_run}, {"schema", schema_run},
                                           {"columns", columns_run},       {"alter", alter_run},
                                           {"evidence", evidence_run},     {"grants", grants_run},
                                           {"cluster", cluster_run},       {"mark", mark_run},
                                           {"message", message_run},       {0}};
