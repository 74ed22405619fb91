/* Reads Redis's replies. Each function accepts NULL, which stands for no reply. */
#pragma once

#include "invalidator/target/target.h"

#include <hiredis/hiredis.h>

bool reply_is_error(const redisReply *reply, const char *code);
/* Whether it is what the SCAN commands give: a cursor and a list. */
bool reply_is_page(const redisReply *reply);
/* A string's or a status's bytes, which a NUL follows; empty for anything else. */
struct bytes reply_bytes(const redisReply *reply);
/* An error's text, less the keys and arguments that Redis repeats in some. */
char *reply_problem(const redisReply *reply);
enum outcome reply_outcome(const redisReply *reply);
/* The value of a "name:value" line of INFO, or "". */
char *info_field(const redisReply *info, const char *name);
