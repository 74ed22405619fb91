#include "invalidator/sidecar/checkpoint.h"

#include <libdeflate.h>

enum { FORMAT_VERSION = 1 };

/* A flipped digit would still be JSON, and would skip changes. */
static json_int_t content_crc(const json_t *content)
{
    g_autofree char *text = json_dumps(content, JSON_COMPACT | JSON_SORT_KEYS);
    return libdeflate_crc32(0, text, strlen(text));
}

char *checkpoint_format(const struct position *position, json_t *targets)
{
    json_auto_t *json =
        json_pack("{si so so}", "version", FORMAT_VERSION, "position", position_to_json(position), "targets", targets);
    json_object_set_new(json, "crc32", json_integer(content_crc(json)));
    g_autofree char *text = json_dumps(json, JSON_INDENT(2));
    return g_strconcat(text, "\n", NULL);
}

bool checkpoint_parse(struct bytes text, struct position **position, json_t **targets, GError **error)
{
    json_auto_t *json = json_loadb((const char *)text.data, text.size, 0, NULL);
    json_int_t version = 0, crc = 0;
    if (json_unpack(json, "{sI sI}", "version", &version, "crc32", &crc) != 0)
        return fail(error, ERROR_DAMAGED, "it is not a checkpoint");
    json_object_del(json, "crc32");
    if (crc != content_crc(json))
        return fail(error, ERROR_DAMAGED, "its checksum is wrong");
    if (version != FORMAT_VERSION)
        return fail(error, ERROR_FAILED, "it is of format %lld, from a later release; upgrade unstale", version);
    if (!(*position = position_from_json(json_object_get(json, "position"))))
        return fail(error, ERROR_DAMAGED, "it has no position");
    *targets = json_incref(json_object_get(json, "targets"));
    return true;
}
