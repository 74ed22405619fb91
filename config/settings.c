#include "config/settings.h"

#include "base/log.h"
#include "config/redis_url.h"

#include <unistd.h>

static const char *const MYSQL_TLS[] = {"auto", "verify", "unverified", "verify_ca", "off", NULL};
static const char *const REDIS_TLS[] = {"auto", "verify", "unverified", "verify_ca", NULL};
static const char *const ENCODINGS[] = {"raw", "jdk", NULL};
static const char *const LOG_LEVELS[] = {"debug", "info", "warning", "error", NULL};
static const char *const LOG_FORMATS[] = {"text", "json", NULL};

// clang-format off
#define LOGIN_FIELDS(type) \
    {"user", FIELD_TEXT, offsetof(type, login.user), NULL, NULL}, \
    {"password", FIELD_TEXT, offsetof(type, login.password), NULL, NULL}, \
    {"password_file", FIELD_PATH, offsetof(type, login.password_file), NULL, NULL}
#define TLS_FIELDS(type, modes) \
    {"tls", FIELD_CHOICE, offsetof(type, tls.mode), "auto", modes}, \
    {"tls_ca", FIELD_PATH, offsetof(type, tls.ca), NULL, NULL}, \
    {"tls_cert", FIELD_PATH, offsetof(type, tls.cert), NULL, NULL}, \
    {"tls_key", FIELD_PATH, offsetof(type, tls.key), NULL, NULL}
// clang-format on

const struct field TOP_FIELDS[] = {
    {"mysql", FIELD_NODE, offsetof(struct settings, mysql_node), NULL, NULL},
    {"redis", FIELD_NODE, offsetof(struct settings, redis_node), NULL, NULL},
    {"targets", FIELD_MAP, offsetof(struct settings, targets_node), NULL, NULL},
    {"kafka", FIELD_NODE, offsetof(struct settings, kafka_node), NULL, NULL},
    {"rules", FIELD_NODE, offsetof(struct settings, rules_node), NULL, NULL},
    {"state_dir", FIELD_PATH, offsetof(struct settings, state_dir), NULL, NULL},
    {"second_delete", FIELD_DURATION, offsetof(struct settings, second_delete_ms), "1s", NULL},
    {"sweep_interval", FIELD_DURATION, offsetof(struct settings, sweep_interval_ms), "1m", NULL},
    {"max_lag", FIELD_DURATION, offsetof(struct settings, max_lag_ms), "30s", NULL},
    {"audit_interval", FIELD_DURATION, offsetof(struct settings, audit_interval_ms), "off", NULL},
    {"sweep_rate", FIELD_RATE, offsetof(struct settings, sweep_rate), "10000", NULL},
    {"rate", FIELD_RATE, offsetof(struct settings, rate), "off", NULL},
    {"http", FIELD_ADDRESSES, offsetof(struct settings, http), "9713", NULL},
    {"retry_http", FIELD_ADDRESSES, offsetof(struct settings, retry_http), "9714", NULL},
    {"ha_group", FIELD_TEXT, offsetof(struct settings, ha_group), NULL, NULL},
    {"log_level", FIELD_CHOICE, offsetof(struct settings, log_level), "info", LOG_LEVELS},
    {"log_format", FIELD_CHOICE, offsetof(struct settings, log_json), "text", LOG_FORMATS},
    {0},
};

const struct field MYSQL_FIELDS[] = {
    {"host", FIELD_TEXT, offsetof(struct mysql_settings, host), "127.0.0.1", NULL},
    {"port", FIELD_PORT, offsetof(struct mysql_settings, port), "3306", NULL},
    {"socket", FIELD_PATH, offsetof(struct mysql_settings, socket), NULL, NULL},
    {"hosts", FIELD_ADDRESSES, offsetof(struct mysql_settings, hosts), "3306", NULL},
    {"replicas", FIELD_ADDRESSES, offsetof(struct mysql_settings, replicas), "3306", NULL},
    {"time_zone", FIELD_TEXT, offsetof(struct mysql_settings, time_zone), NULL, NULL},
    LOGIN_FIELDS(struct mysql_settings),
    TLS_FIELDS(struct mysql_settings, MYSQL_TLS),
    {0},
};

const struct field TARGET_FIELDS[] = {
    {"url", FIELD_TEXT, offsetof(struct target_settings, url), NULL, NULL},
    {"sentinel", FIELD_NODE, offsetof(struct target_settings, sentinel_node), NULL, NULL},
    {"backends", FIELD_ADDRESSES, offsetof(struct target_settings, backends), "6379", NULL},
    {"backend_db", FIELD_NUMBER, offsetof(struct target_settings, backend_db), "0", NULL},
    {"prefix", FIELD_TEXT, offsetof(struct target_settings, prefix), "", NULL},
    {"key_encoding", FIELD_CHOICE, offsetof(struct target_settings, key_encoding), "raw", ENCODINGS},
    {"protect", FIELD_TEXTS, offsetof(struct target_settings, protect), NULL, NULL},
    {"index_memory", FIELD_SIZE, offsetof(struct target_settings, index_memory), "64MB", NULL},
    LOGIN_FIELDS(struct target_settings),
    TLS_FIELDS(struct target_settings, REDIS_TLS),
    {0},
};

const struct field SENTINEL_FIELDS[] = {
    {"master", FIELD_TEXT, offsetof(struct sentinel_settings, master), NULL, NULL},
    {"nodes", FIELD_ADDRESSES, offsetof(struct sentinel_settings, nodes), "26379", NULL},
    LOGIN_FIELDS(struct sentinel_settings),
    {0},
};

const struct field KAFKA_FIELDS[] = {
    {"brokers", FIELD_ADDRESSES, offsetof(struct kafka_settings, brokers), "9092", NULL},
    {"topic", FIELD_TEXT, offsetof(struct kafka_settings, topic), "unstale.retry", NULL},
    {"dead_letter_topic", FIELD_TEXT, offsetof(struct kafka_settings, dead_letter_topic), NULL, NULL},
    {"group", FIELD_TEXT, offsetof(struct kafka_settings, group), NULL, NULL},
    {"properties", FIELD_MAP, offsetof(struct kafka_settings, properties), NULL, NULL},
    {0},
};

static void *keep(struct settings *s, void *block)
{
    g_ptr_array_add(s->reader.blocks, block);
    return block;
}

/* Such names become parts of Redis keys, Kafka names and metric labels. */
static bool name_check(const struct node *node, const char *name, GError **error)
{
    return g_regex_match_simple("^[A-Za-z0-9_.-]{1,200}$", name, G_REGEX_DOLLAR_ENDONLY, 0) ||
           node_fail(node, error, "\"%s\" is not a usable name; use letters, digits, _ . and -", name);
}

static char *first_line(const char *text)
{
    text += g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0;
    return g_strndup(text, strcspn(text, "\r\n"));
}

static bool login_finish(struct settings *s, const struct node *map, struct login *login, GError **error)
{
    const struct node *at = node_find(map, "password_file");
    if (!at)
        return true;
    if (login->password)
        return node_fail(at, error, "there is a password already; keep either that or password_file");
    const char *text = field_file(&s->reader, at, login->password_file, error);
    if (text)
        login->password = keep(s, first_line(text));
    return text;
}

char *login_password(const struct login *login)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = login->password_file ? file_read_small(login->password_file, &error) : NULL;
    if (error)
        log_warning("%s; using the password that it held when the settings were loaded", error->message);
    return text ? first_line(text->str) : g_strdup(login->password ? login->password : "");
}

static bool tls_check(const struct node *map, const struct tls_settings *tls, GError **error)
{
    const char *names[] = {"tls_ca", "tls_cert", "tls_key"}, *paths[] = {tls->ca, tls->cert, tls->key};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (paths[i] && access(paths[i], R_OK) != 0)
            return node_fail(node_find(map, names[i]), error, "cannot read %s: %s", paths[i], g_strerror(errno));
    /* Anyone can get a certificate from one of the system's CAs. */
    if (tls->mode == TLS_VERIFY_CA && !tls->ca)
        return node_fail(node_find(map, "tls"), error,
                         "verify_ca needs tls_ca, the CA that signed the server's certificate");
    return !tls->cert == !tls->key || node_fail(map, error, "tls_cert and tls_key go together; set both");
}

static bool mysql_read(struct settings *s, GError **error)
{
    const struct node *map = s->mysql_node;
    struct mysql_settings *mysql = &s->mysql;
    if (!fields_read(&s->reader, map, "mysql", MYSQL_FIELDS, mysql, error))
        return false;
    if (!mysql->login.user)
        return node_fail(map, error, "mysql needs a user; add \"user: unstale\"");
    if (!!node_find(map, "host") + !!mysql->socket + !!mysql->hosts->len > 1)
        return node_fail(map, error, "mysql takes only one of host, socket and hosts; remove the others");
    if (mysql->hosts->len && node_find(map, "port"))
        return node_fail(node_find(map, "port"), error, "port does not apply to hosts; write each as host:port");
    if (mysql->replicas->len > MAX_REPLICAS)
        return node_fail(node_find(map, "replicas"), error, "more than %d replicas", MAX_REPLICAS);
    if (!mysql->hosts->len) {
        struct address *address = address_parse(mysql->socket ? mysql->socket : mysql->host, (int)mysql->port);
        if (!address)
            return node_fail(node_find(map, "host"), error, "host takes a name or an IP address, such as 127.0.0.1");
        g_ptr_array_add(mysql->hosts, address);
    }
    if (mysql->time_zone && g_regex_match_simple("^[A-Za-z]+[-+]?[0:]*[1-9][0-9:]*$", mysql->time_zone, 0, 0))
        return node_fail(node_find(map, "time_zone"), error,
                         "\"%s\" would count hours west of UTC, as POSIX does; write '+08:00' for 8 hours east",
                         mysql->time_zone);
    g_autoptr(GTimeZone) zone = mysql->time_zone ? g_time_zone_new_identifier(mysql->time_zone) : NULL;
    if (mysql->time_zone && !zone)
        return node_fail(node_find(map, "time_zone"), error,
                         "unknown time zone \"%s\"; write it like '+08:00' or Europe/Berlin", mysql->time_zone);
    return login_finish(s, map, &mysql->login, error) && tls_check(map, &mysql->tls, error);
}

static bool sentinel_read(struct settings *s, struct target_settings *target, GError **error)
{
    const struct node *map = target->sentinel_node;
    struct sentinel_settings *sentinel = &target->sentinel;
    if (!fields_read(&s->reader, map, "sentinel", SENTINEL_FIELDS, sentinel, error))
        return false;
    if (map && (!sentinel->master || !sentinel->nodes->len))
        return node_fail(map, error, "sentinel needs master and nodes: {master: mymaster, nodes: ['s1:26379']}");
    return login_finish(s, map, &sentinel->login, error);
}

static bool target_read(struct settings *s, const struct node *map, const char *name, GError **error)
{
    struct target_settings *target = &s->targets[s->target_count++];
    target->name = name;
    if (!fields_read(&s->reader, map, name, TARGET_FIELDS, target, error) || !sentinel_read(s, target, error))
        return false;
    if (!target->url && !target->sentinel.master)
        return node_fail(map, error, "%s needs a url; add \"url: redis://127.0.0.1:6379/0\"", name);
    if (target->backends->len && target->sentinel.master)
        return node_fail(node_find(map, "backends"), error,
                         "backends are the servers behind a proxy, and do not go with sentinel");
    return keys_check(node_find(map, "protect"), error) && redis_url_read(target, map, s->reader.blocks, error) &&
           login_finish(s, map, &target->login, error) && tls_check(map, &target->tls, error);
}

static bool targets_read(struct settings *s, GError **error)
{
    size_t named = node_pairs(s->targets_node);
    if (named >= MAX_TARGETS)
        return node_fail(s->targets_node, error, "more than %d targets", MAX_TARGETS);
    s->targets = keep(s, g_new0(struct target_settings, named + 1));
    if (!target_read(s, s->redis_node, "redis", error))
        return false;
    for (size_t i = 0; i < named; i++) {
        const struct node *key = node_key(s->targets_node, i);
        if (g_str_equal(key->text, "redis"))
            return node_fail(key, error, "\"redis\" is the name of the default target; choose another");
        if (!pair_check(s->targets_node, i, "targets", "", error) || !name_check(key, key->text, error) ||
            !target_read(s, node_value(s->targets_node, i), key->text, error))
            return false;
    }
    return true;
}

static bool kafka_read(struct settings *s, const struct node *map, GError **error)
{
    struct kafka_settings *kafka = &s->kafka;
    if (!fields_read(&s->reader, map, "kafka", KAFKA_FIELDS, kafka, error))
        return false;
    if (!map)
        return true;
    if (!kafka->brokers->len)
        return node_fail(map, error, "kafka needs brokers; add \"brokers: ['127.0.0.1:9092']\"");
    if (!kafka->dead_letter_topic)
        kafka->dead_letter_topic = keep(s, g_strconcat(kafka->topic, ".dead", NULL));
    if (!kafka->group)
        kafka->group = kafka->topic;
    if (g_str_equal(kafka->topic, kafka->dead_letter_topic))
        return node_fail(map, error, "dead_letter_topic must differ from topic");
    kafka->property_values = g_ptr_array_new();
    g_ptr_array_add(s->reader.arrays, kafka->property_values);
    for (size_t i = 0; i < node_pairs(kafka->properties); i++) {
        if (!pair_check(kafka->properties, i, "properties", "", error))
            return false;
        const char *value =
            field_text(&s->reader, node_value(kafka->properties, i), node_key(kafka->properties, i)->text, error);
        if (!value)
            return false;
        g_ptr_array_add(kafka->property_values, (char *)value);
    }
    return name_check(map, kafka->topic, error) && name_check(map, kafka->dead_letter_topic, error);
}

static bool rules_read(struct settings *s, GError **error)
{
    size_t count = s->rules_node->kind == NODE_NULL ? 0 : node_count(s->rules_node);
    if (!count)
        return node_fail(s->rules_node, error, "rules is empty; add one: - {table: shop.users, delete: 'user:<id>'}");
    s->reader.verbatim = true;
    s->rules = keep(s, g_new0(struct rule_settings, count));
    for (; s->rule_count < count; s->rule_count++)
        if (!rule_settings_read(&s->reader, node_item(s->rules_node, s->rule_count), s->second_delete_ms,
                                &s->rules[s->rule_count], error))
            return false;
    return true;
}

/* One folder for each settings file. The units' files get the units' folders, so that `status` finds them too. */
static char *state_dir_default(const char *path)
{
    const char *given = g_getenv("STATE_DIRECTORY");
    if (given)
        return g_strndup(given, strcspn(given, ":"));
    g_autofree char *absolute = g_canonicalize_filename(path, NULL), *name = g_path_get_basename(absolute);
    g_autofree char *parent = g_path_get_dirname(absolute);
    char *extension = strrchr(name, '.');
    if (extension)
        *extension = '\0';
    g_autofree char *service = g_build_filename("/var/lib/unstale", name, NULL);
    if (g_str_equal(parent, "/etc/unstale") && (access(service, F_OK) == 0 || errno == EACCES))
        return g_steal_pointer(&service);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, absolute, -1);
    return g_strdup_printf("%s/unstale/%s-%.8s", g_get_user_state_dir(), name, hash);
}

static bool section_require(const struct settings *s, const char *name, GError **error)
{
    return node_find(s->root, name) ||
           node_fail(s->root, error, "there is no \"%s:\" section; `unstale init` writes a whole file", name);
}

static bool sections_read(struct settings *s, enum settings_scope scope, GError **error)
{
    if (s->root->kind == NODE_NULL)
        return node_fail(s->root, error, "the file is empty; it needs mysql, redis and rules");
    if (!fields_read(&s->reader, s->root, "the settings", TOP_FIELDS, s, error))
        return false;
    if (!s->state_dir)
        s->state_dir = keep(s, state_dir_default(s->path));
    if (s->sweep_interval_ms == OFF)
        return node_fail(node_find(s->root, "sweep_interval"), error,
                         "sweep_interval cannot be off; write 0s for no pause, or \"sweep: off\" in a rule");
    if (s->ha_group && !name_check(node_find(s->root, "ha_group"), s->ha_group, error))
        return false;
    if (scope == SETTINGS_STATE)
        return true;
    if (scope == SETTINGS_ALL && !(section_require(s, "mysql", error) && mysql_read(s, error)))
        return false;
    if (!section_require(s, "redis", error) || !targets_read(s, error) || !kafka_read(s, s->kafka_node, error))
        return false;
    if (scope == SETTINGS_WORKER)
        return section_require(s, "kafka", error) && (!s->rules_node || rules_read(s, error));
    return section_require(s, "rules", error) && rules_read(s, error);
}

struct settings *settings_parse(const char *path, struct bytes text, enum settings_scope scope, GError **error)
{
    g_autoptr(Settings) s = g_atomic_rc_box_new0(struct settings);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    s->path = g_strdup(path);
    s->nodes = node_pool_new();
    s->reader.directory = g_path_get_dirname(absolute);
    s->reader.blocks = g_ptr_array_new_with_free_func(g_free);
    s->reader.arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    s->root = node_parse(s->nodes, s->path, text, error);
    return s->root && sections_read(s, scope, error) ? g_steal_pointer(&s) : NULL;
}

struct settings *settings_load(const char *path, enum settings_scope scope, GError **error)
{
    g_autoptr(GString) text = file_read_small(path, error);
    return text ? settings_parse(path, bytes_of(text->str, text->len), scope, error) : NULL;
}

char *settings_state_dir(const char *path, GError **error)
{
    g_autoptr(GString) text = file_read_small(path, error);
    if (!text)
        return NULL;
    g_autoptr(Settings) s = settings_parse(path, bytes_of(text->str, text->len), SETTINGS_STATE, NULL);
    const char *line = g_str_has_prefix(text->str, "state_dir:") ? text->str : strstr(text->str, "\nstate_dir:");
    if (!s && line)
        s = settings_parse(path, bytes_of(line, 1 + strcspn(line + 1, "\n")), SETTINGS_STATE, error);
    return s ? g_strdup(s->state_dir) : line ? NULL : state_dir_default(path);
}

static void settings_clear(void *pointer)
{
    struct settings *s = pointer;
    for (size_t i = 0; i < s->target_count; i++)
        address_free(s->targets[i].address);
    g_ptr_array_unref(s->reader.arrays);
    g_ptr_array_unref(s->reader.blocks);
    g_ptr_array_unref(s->nodes);
    g_free(s->reader.directory);
    g_free(s->path);
}

struct settings *settings_ref(const struct settings *settings)
{
    return g_atomic_rc_box_acquire((void *)settings);
}

void settings_unref(struct settings *settings)
{
    if (settings)
        g_atomic_rc_box_release_full(settings, settings_clear);
}

int settings_find_target(const struct settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->target_count; i++)
        if (g_str_equal(settings->targets[i].name, name))
            return (int)i;
    return -1;
}
