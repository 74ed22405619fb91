#include "cli/bounds.h"

#include "cdc/binlog/event.h"
#include "config/field.h"

static int group_number(const GMatchInfo *match, const char *name, int fallback)
{
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return text && text[0] ? (int)g_ascii_strtoll(text, NULL, 10) : fallback;
}

static bool group_starts(const GMatchInfo *match, const char *name, char letter)
{
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return text && g_ascii_tolower(text[0]) == letter;
}

static GDateTime *moment_read(const GMatchInfo *match, GDateTime *now)
{
    g_autofree char *zone_name = g_match_info_fetch_named(match, "zone");
    bool utc = zone_name && g_ascii_isalpha(zone_name[0]);
    g_autoptr(GTimeZone) zone = !zone_name || !zone_name[0] ? g_time_zone_ref(g_date_time_get_timezone(now))
                                                            : g_time_zone_new_identifier(utc ? "UTC" : zone_name);
    g_autoptr(GDateTime) there = zone ? g_date_time_to_timezone(now, zone) : NULL;
    g_autoptr(GDateTime) day = there ? g_date_time_add_days(there, -group_starts(match, "word", 'y')) : NULL;
    int hour = group_number(match, "hour", 0);
    if (group_starts(match, "half", 'a') || group_starts(match, "half", 'p'))
        hour = hour > 12 ? 24 : hour % 12 + 12 * group_starts(match, "half", 'p');
    return !day ? NULL
                : g_date_time_new(zone, group_number(match, "year", g_date_time_get_year(day)),
                                  group_number(match, "month", g_date_time_get_month(day)),
                                  group_number(match, "day", g_date_time_get_day_of_month(day)), hour,
                                  group_number(match, "minute", 0), group_number(match, "second", 0));
}

bool time_parse(const char *text, GDateTime *now, int64_t *time_s, GError **error)
{
    g_autofree char *trimmed = g_strstrip(g_utf8_make_valid(text, -1));
    g_autofree char *span =
        g_strndup(trimmed, strlen(trimmed) - (g_str_has_suffix(trimmed, " ago") ? strlen(" ago") : 0));
    int64_t ms = 0;
    if (g_str_equal(trimmed, "now") || duration_parse(span, &ms)) {
        *time_s = g_date_time_to_unix(now) - (ms + 999) / 1000;
        return true;
    }
    g_autoptr(GRegex) form =
        g_regex_new("^(?:(?<year>\\d{4})[-/.](?<month>\\d\\d?)[-/.](?<day>\\d\\d?)|(?<word>today|yesterday))?[ T,]*"
                    "(?:(?<hour>\\d\\d?):(?<minute>\\d\\d)(?::(?<second>\\d\\d)(?:[.,]\\d+)?)? *(?<half>[ap]m)?)? *"
                    "(?<zone>Z|UTC|GMT|[+-]\\d\\d(?::?\\d\\d)?)?$",
                    G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    bool matches =
        g_regex_match(form, trimmed, 0, &match) &&
        (group_number(match, "year", 0) || group_number(match, "hour", -1) >= 0 || strcasestr(trimmed, "day"));
    g_autoptr(GDateTime) moment = matches ? moment_read(match, now) : NULL;
    if (!moment)
        return fail(error, ERROR_SETTINGS,
                    "\"%s\" is not a time that can be read one way only; write it like 2h, 09:30 or '2027-01-31 "
                    "09:30', year first",
                    trimmed);
    *time_s = g_date_time_to_unix(moment);
    return true;
}

struct position *file_position_parse(const char *text, const char *server)
{
    g_autofree char *name = g_path_get_basename(text);
    char *colon = strrchr(name, ':');
    guint64 offset = FIRST_EVENT_OFFSET;
    if (colon && !g_ascii_string_to_unsigned(colon + 1, 10, 0, INT64_MAX, &offset, NULL))
        return NULL;
    if (colon)
        *colon = '\0';
    bool named = g_utf8_validate(name, -1, NULL) && g_regex_match_simple("^[^: ]+\\.\\d{6,}$", name, 0, 0);
    return named ? position_new(server, name, MAX(offset, FIRST_EVENT_OFFSET)) : NULL;
}

struct position *gtid_position_parse(const char *text, const char *server)
{
    g_autoptr(Position) position = position_new(server, NULL, 0);
    g_autoptr(GString) pasted = g_string_new(text);
    g_string_replace(pasted, "\\n", "", 0); /* as the mysql client prints the breaks in a set */
    position->gtids = gtid_set_parse(pasted->str);
    return position->gtids ? g_steal_pointer(&position) : NULL;
}
