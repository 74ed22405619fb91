/* MySQL or MariaDB as the source. */
#pragma once

#include "invalidator/source/source.h"

struct event_base;

struct source *mysql_source_new(struct event_base *loop, const struct settings *settings);
/* What it has started does not need it any more. */
void mysql_source_free(struct source *source);
typedef struct source MysqlSource;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MysqlSource, mysql_source_free)
