#include "invalidator/engine/parcel.h"

enum { MIN_PACKED_BYTES = 4 << 10, QUICK_LEVEL = 1 };

static void ops_replace(struct parcel *parcel, struct pile *pile, GString *ops)
{
    parcel->bytes += ops->allocated_len - pile->ops->allocated_len;
    text_free(pile->ops);
    pile->ops = ops;
    pile->packed = !pile->packed;
}

void parcel_pack(struct parcel *parcel, ZSTD_CCtx *packer)
{
    for (guint i = 0; i < parcel->piles->len; i++) {
        struct pile *pile = parcel->piles->pdata[i];
        if (pile->packed || pile->ops->len < MIN_PACKED_BYTES)
            continue;
        size_t room = pile->ops->len / 2;
        g_autofree char *packed = g_malloc(room);
        size_t size = ZSTD_compressCCtx(packer, packed, room, pile->ops->str, pile->ops->len, QUICK_LEVEL);
        if (!ZSTD_isError(size))
            ops_replace(parcel, pile, g_string_new_len(packed, (gssize)size));
    }
}

void parcel_unpack(struct parcel *parcel)
{
    for (guint i = 0; i < parcel->piles->len; i++) {
        struct pile *pile = parcel->piles->pdata[i];
        if (!pile->packed)
            continue;
        size_t size = ZSTD_getFrameContentSize(pile->ops->str, pile->ops->len);
        GString *ops = g_string_sized_new(size);
        ops->len = ZSTD_decompress(ops->str, size, pile->ops->str, pile->ops->len);
        g_assert(ops->len == size);
        ops_replace(parcel, pile, ops);
    }
}
