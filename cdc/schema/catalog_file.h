#pragma once

/*
 * The stored form of a catalog: lines of JSON, in sections. A section has a header and then a line for each table. The
 * first has every table, and each later one has only what changed, so DDL appends a few lines. Version 1 has one
 * section.
 */

#include "cdc/schema/catalog.h"

#include <stdio.h>

/* Writes the section that turns `written`, which has the same fold_case, into `catalog`; or with NULL, a first one. */
bool catalog_write(const struct catalog *catalog, const struct catalog *written, FILE *file);
/* NULL for what is not a catalog. A later section that the file ends in was cut off by a crash, and is left out. */
struct catalog *catalog_read(FILE *file);
