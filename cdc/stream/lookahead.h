#pragma once

/*
 * The server shows only today's schema. That also holds for an earlier place in the log if no DDL lies between, which
 * this finds out by reading ahead. So old rows get exact keys without any history of schemas.
 * In all calls, `at` is the start of the transaction in question, and must never move back.
 */

#include "cdc/schema/catalog.h"
#include "cdc/source/locale.h"

struct lookahead;

struct lookahead *lookahead_new(const struct mysql_settings *settings, struct server *server, struct locale *locale);
void lookahead_free(struct lookahead *lookahead);
/* Whether no later transaction changed the table's columns before this definition was read. */
bool lookahead_holds(struct lookahead *lookahead, const struct catalog *catalog, const struct table *table,
                     const struct position *at, bool *holds, GError **error);
/* Reads ahead at least to `until`, for the two questions below. */
bool lookahead_read(struct lookahead *lookahead, const struct catalog *catalog, const struct position *at,
                    const struct position *until, GError **error);
/* Whether a later transaction drops or replaces any trigger, view or routine. */
bool lookahead_removes_code(const struct lookahead *lookahead, const struct position *at);
/* Whether a later transaction has one of these effects on the table or its database. Only EFFECT_COLUMNS,
 * EFFECT_VACATE, EFFECT_LINK and EFFECT_PARTITION are known. */
bool lookahead_finds(const struct lookahead *lookahead, const struct catalog *catalog, const char *db, const char *name,
                     const struct position *at, unsigned effects);
