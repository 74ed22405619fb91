#pragma once

/*
 * A definition read today also holds backwards, as far as the table's last DDL. This finds that DDL by reading ahead
 * in the log, so that old rows get exact keys without any history of schemas.
 */

#include "cdc/schema/catalog.h"
#include "cdc/source/locale.h"

struct lookahead;

struct lookahead *lookahead_new(const struct mysql_settings *settings, struct server *server, struct locale *locale);
void lookahead_free(struct lookahead *lookahead);
/* Whether the table's definition holds for the transaction that starts at `at`, which must never move back. */
bool lookahead_holds(struct lookahead *lookahead, const struct catalog *catalog, const struct table *table,
                     const struct position *at, bool *holds, GError **error);
