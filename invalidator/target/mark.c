#include "invalidator/target/mark.h"

enum { FORMAT_VERSION = 1 };

char *mark_format(const struct position *position)
{
    json_auto_t *json = json_pack("{si so}", "version", FORMAT_VERSION, "position", position_to_json(position));
    return json_dumps(json, JSON_COMPACT);
}

struct position *mark_parse(struct bytes text)
{
    json_auto_t *json = json_loadb((const char *)text.data, text.size, 0, NULL);
    return json_integer_value(json_object_get(json, "version")) == FORMAT_VERSION
               ? position_from_json(json_object_get(json, "position"))
               : NULL;
}
