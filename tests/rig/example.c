#include "tests/rig/example.h"

void example_start(struct stack *s, const char *name)
{
    g_autoptr(GString) settings = g_string_new(file_read(source_path(text("examples/%s.yaml", name))));
    g_string_replace(settings, "${MYSQL_PASSWORD}", text(MYSQL_ACCOUNT_PASSWORD "\n  port: %d", s->mysql->port), 0);
    g_string_replace(settings, "127.0.0.1:6379", s->redis->address, 0);
    g_string_replace(settings, "127.0.0.1:6380/0", text("%s/2", s->redis->address), 0);
    g_string_replace(settings, "{file: ", text("{file: %s/", source_path("examples")), 0);
    g_string_append_printf(settings, "state_dir: %s\nsecond_delete: %s\nsweep_interval: %s\n", s->state_dir,
                           s->second_delete, s->sweep_interval);
    file_write(s->settings_path, settings->str);
    start_again(s);
}
