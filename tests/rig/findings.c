#include "tests/rig/findings.h"

#include <unistd.h>

struct result init_try(struct stack *s, const char *database, const char *redis_login, const char *options)
{
    g_setenv("MYSQL_PASSWORD", MYSQL_ACCOUNT_PASSWORD, TRUE);
    return unstale(s, "init --host 127.0.0.1 --port %d --user " MYSQL_ACCOUNT " --database %s --redis redis://%s%s %s",
                   s->mysql->port, database, redis_login, s->redis->address, options);
}

const char *init_settings(struct stack *s, const char *database, const char *options)
{
    unlink(s->settings_path);
    expect_exit(init_try(s, database, "", options), 0);
    const char *file = file_read(s->settings_path);
    file_write(s->settings_path, text("%sstate_dir: %s\nsecond_delete: %s\nsweep_interval: %s\n", file, s->state_dir,
                                      s->second_delete, s->sweep_interval));
    return file;
}

static json_t *findings_parse(struct result result)
{
    json_t *findings = json_loads(result.out, 0, NULL);
    if (!findings)
        rig_fail("audit printed no JSON:\n%s%s", result.out, result.err);
    return rig_keep(findings);
}

json_t *audit_json(struct stack *s, const char *options, int status)
{
    return findings_parse(expect_exit(unstale(s, "audit --json --keys %s", options), status));
}

json_t *audit_finish(struct process *audit)
{
    return findings_parse(process_finish(audit));
}

const char *family_text(json_t *family, const char *field)
{
    json_t *value = json_object_get(family, field);
    return json_is_string(value) ? json_string_value(value) : rig_keep(json_dumps(value, JSON_ENCODE_ANY));
}

long family_number(json_t *family, const char *field)
{
    assert_true(json_is_integer(json_object_get(family, field)));
    return (long)json_integer_value(json_object_get(family, field));
}

json_t *audit_family(json_t *findings, const char *shape)
{
    json_t *families = json_object_get(findings, "families");
    for (size_t i = 0; i < json_array_size(families); i++)
        if (g_str_equal(family_text(json_array_get(families, i), "shape"), shape))
            return json_array_get(families, i);
    rig_fail("the audit has no family %s: %s", shape, family_text(findings, "families"));
}

long audit_total(json_t *findings, const char *field)
{
    json_t *families = json_object_get(findings, "families");
    long total = 0;
    for (size_t i = 0; i < json_array_size(families); i++)
        total += family_number(json_array_get(families, i), field);
    return total;
}

const char *audit_stale_keys(json_t *findings)
{
    json_t *families = json_object_get(findings, "families");
    g_autoptr(GList) keys = NULL;
    for (size_t i = 0; i < json_array_size(families); i++) {
        json_t *own = json_object_get(json_array_get(families, i), "stale_keys");
        for (size_t j = 0; j < json_array_size(own); j++)
            keys = g_list_prepend(keys, (char *)json_string_value(json_array_get(own, j)));
    }
    GString *all = g_string_new(NULL);
    for (const GList *key = keys = g_list_sort(keys, (GCompareFunc)strcmp); key; key = key->next)
        g_string_append_printf(all, "%s ", (char *)key->data);
    return rig_keep(g_string_free(all, FALSE));
}
