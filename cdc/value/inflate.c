#include "cdc/value/inflate.h"

#include "base/text.h"

#include <libdeflate.h>

enum { MAX_DEFLATE_RATIO = 1032 };

/* A byte 1000 RSSS, the plain size in SSS big-endian bytes, then zlib data, or raw deflate data if R. */
bool inflate_event(struct bytes packed, GString *out)
{
    struct cursor c = cursor_over(packed);
    uint8_t header = cursor_byte(&c);
    uint64_t size = cursor_be(&c, header & 7);
    struct bytes data = cursor_rest(&c);
    if (c.bad || header >> 4 != 8 || size > MAX_INFLATED_BYTES || size > data.size * MAX_DEFLATE_RATIO)
        return false;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    enum libdeflate_result result = (header & 8 ? libdeflate_deflate_decompress : libdeflate_zlib_decompress)(
        inflater, data.data, data.size, text_grow(out, size), size, NULL);
    libdeflate_free_decompressor(inflater);
    return result == LIBDEFLATE_SUCCESS;
}

bool inflate_column(struct bytes packed, GString *out)
{
    if (packed.size && packed.data[0])
        return inflate_event(packed, out);
    if (packed.size)
        text_add(out, bytes_of(packed.data + 1, packed.size - 1));
    return true;
}
