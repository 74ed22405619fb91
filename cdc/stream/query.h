#pragma once

#include "cdc/binlog/event.h"
#include "cdc/source/locale.h"
#include "cdc/sql/statement.h"

/* Recognises a logged statement, in its client's character set and SQL mode. One that cannot be read is opaque. */
struct statement *query_recognise(const struct query *query, struct locale *locale, GError **error);
