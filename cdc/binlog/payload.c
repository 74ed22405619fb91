#include "cdc/binlog/payload.h"

#include "base/text.h"
#include "cdc/value/inflate.h"

#include <zstd.h>

enum { WINDOW_BYTES = 128 << 10 };

struct payload {
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer input;
    GString *window;
    size_t consumed; /* of the window */
    bool stored, frame_open, bad;
};

struct payload *payload_new(void)
{
    struct payload *payload = g_new0(struct payload, 1);
    payload->zstd = ZSTD_createDCtx();
    payload->window = g_string_new(NULL);
    return payload;
}

void payload_free(struct payload *payload)
{
    ZSTD_freeDCtx(payload->zstd);
    g_string_free(payload->window, TRUE);
    g_free(payload);
}

/* (field, length, value) as packed integers until field 0, then the data. Field 2 is the method. */
void payload_open(struct payload *payload, struct bytes body)
{
    enum { METHOD_ZSTD = 0, METHOD_NONE = 255 };
    struct cursor c = cursor_over(body);
    uint64_t method = METHOD_ZSTD, field = 0;
    while ((field = cursor_packed(&c)) != 0) {
        struct cursor value = cursor_over(cursor_take(&c, cursor_packed(&c)));
        if (field == 2)
            method = cursor_packed(&value);
    }
    struct bytes data = cursor_rest(&c);
    ZSTD_DCtx_reset(payload->zstd, ZSTD_reset_session_only);
    payload->input = (ZSTD_inBuffer){data.data, data.size, 0};
    payload->window->len = payload->consumed = 0;
    payload->frame_open = false;
    payload->stored = method == METHOD_NONE;
    payload->bad = c.bad || !(payload->stored || method == METHOD_ZSTD);
}

/* Returns whether more bytes came. */
static bool window_fill(struct payload *payload)
{
    GString *window = payload->window;
    ZSTD_inBuffer *input = &payload->input;
    if (input->pos == input->size && !payload->frame_open)
        return false;
    g_string_erase(window, 0, (gssize)payload->consumed);
    payload->consumed = 0;
    size_t before = input->pos;
    ZSTD_outBuffer output = {text_grow(window, WINDOW_BYTES), WINDOW_BYTES, 0};
    if (payload->stored) {
        output.pos = MIN(output.size, input->size - input->pos);
        memcpy(output.dst, (const char *)input->src + input->pos, output.pos);
        input->pos += output.pos;
    } else {
        size_t result = ZSTD_decompressStream(payload->zstd, &output, input);
        payload->frame_open = result != 0;
        payload->bad = ZSTD_isError(result);
    }
    window->len -= output.size - output.pos;
    return output.pos || input->pos > before;
}

bool payload_next(struct payload *payload, struct binlog_event *event)
{
    while (!payload->bad) {
        struct bytes left = text_from(payload->window, payload->consumed);
        size_t size = event_peek_size(left);
        if (size <= left.size) {
            payload->consumed += size;
            payload->bad = !event_parse(bytes_of(left.data, size), event) || event->role == ROLE_PAYLOAD;
            return !payload->bad;
        }
        payload->bad = size > MAX_INFLATED_BYTES;
        if (!payload->bad && !window_fill(payload))
            break;
    }
    return false;
}

bool payload_is_whole(const struct payload *payload)
{
    return !payload->bad && !payload->frame_open && payload->consumed == payload->window->len;
}
