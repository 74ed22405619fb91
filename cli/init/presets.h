/* Rules for applications whose keys are known: the files of examples/, fitted to one installation. */
#pragma once

#include "cli/audit/audit.h"
#include "cli/init/servers.h"

struct preset {
    const char *name, *title;
    const char *text;
    const char *database, *table_prefix; /* as the text has them */
    const char *const *tables;           /* that show it is installed, without that prefix */
    bool prefixes_keys;                  /* with the table prefix */
    const char *known_key;               /* one that is nearly always there, behind the key prefix */
    /* Appends rules for the installation's own tables; or NULL. */
    void (*rules_add)(const struct audit *audit, const char *db, const char *key_prefix, GString *rules);
};

/* NULL, and a suggestion in *error, if there is none of that name. */
const struct preset *preset_named(const char *name, GError **error);
/* The one that fits what an audit has seen, or NULL. */
const struct preset *preset_recognise(const struct audit *audit);
bool preset_write(const struct preset *preset, const struct audit *audit, const struct server_sections *servers,
                  GString *out, GError **error);
