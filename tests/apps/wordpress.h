/* What the cases for a single WordPress and for a network share. */
#pragma once

#include "tests/apps/app.h"

struct site {
    const char *tables; /* such as "wp_2_" */
    const char *keys;   /* such as "2:" */
    const char *path;   /* such as "/travel/" */
};

/* Each is one app_edit(). Publishing also checks that the feed stops answering 304. */
void wordpress_publish_post(struct app *app, struct site site);
void wordpress_delete_post(struct app *app, struct site site);
void wordpress_rename_term(struct app *app, struct site site);
void wordpress_move_post(struct app *app, struct site site);
void wordpress_approve_comment(struct app *app, struct site site);
void wordpress_change_role(struct app *app, struct site site);

/* Writes mariadb-dump's output to a file, and returns its path. */
const char *wordpress_dump(struct app *app);
/* Imports that over the present tables, while unstale runs. Every page must then be fresh. */
void wordpress_import(struct app *app, const char *dump);

/* Stores a plugin's transient and the lock of WordPress's cron, and returns their keys. */
const char *const *wordpress_add_transients(struct app *app, struct site site);
