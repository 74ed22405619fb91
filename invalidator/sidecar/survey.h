#pragma once

/* The look at MySQL that comes before a stream: can it serve, do the rules fit it, and where is its present. */

#include "cdc/schema/load.h"
#include "invalidator/rules/ruleset.h"

#include <event2/event.h>

struct survey {
    struct position *present;
    struct catalog *catalog; /* read just after that; not shared yet */
    GPtrArray *all_tables;
    bool skips; /* it was refused because it keeps some changes out of its binlog */
};

/* Blocking. A server that cannot serve is ERROR_REFUSED, with all of its problems. */
bool survey_server(struct server *server, const struct ruleset *rules, struct survey *survey, GError **error);
void survey_clear(struct survey *survey);
typedef struct survey Survey;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)

/* The handler must stop the task, and may use the survey until it returns. */
typedef void survey_handler(void *data, struct survey *survey, const GError *error);

/* Which errors end a survey; after the others it tries again. */
enum survey_mode { SURVEY_ONCE, SURVEY_UNTIL_REFUSED, SURVEY_UNTIL_DONE };
/* On a thread. `read` may be NULL. */
struct task *survey_start(struct event_base *loop, const struct ruleset *rules, const struct position *read,
                          enum survey_mode mode, survey_handler *handler, void *data);
