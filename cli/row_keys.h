/* The keys of one row as it is now, found as a lookup would find them. It prints each query that a join takes. */
#pragma once

#include "cdc/source/server.h"
#include "invalidator/lookup/form.h"
#include "invalidator/ops/batch.h"

/* `cells` are by the form's columns. Those that are absent are read from MySQL, if the others name a row there. */
struct batch *row_keys_find(const struct server *server, const struct row_form *form, struct cell *cells,
                            GError **error);
