#pragma once

/* The events of a binlog file, which may be compressed with gzip. The path "-" is standard input. */

#include "base/cursor.h"
#include "base/error.h"

struct binlog_file;

struct binlog_file *binlog_file_open(const char *path, GError **error);
void binlog_file_close(struct binlog_file *file);
/* The event lasts until the next call; it is empty at the end. */
bool binlog_file_next(struct binlog_file *file, struct bytes *raw, GError **error);

/* The name that the server had for it. */
char *binlog_file_name(const char *path);
