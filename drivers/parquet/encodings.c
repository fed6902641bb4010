#include "drivers/parquet/encodings.h"

#include "drivers/parquet/bits.h"

#define GROUP 8
#define GROUPS_MAX 63 /* so that a header is one byte */
#define RUN_MIN 16

#define BLOCK 128
#define MINIBLOCKS 4
#define MINIBLOCK (BLOCK / MINIBLOCKS)

void hybrid_encode_run(uint16_t value, size_t count, unsigned width, struct buffer *out)
{
    uint8_t *at = varint_put(buffer_reserve(out, VARINT_SIZE_MAX + 2), count << 1);
    store_le16(at, value);
    out->length = (size_t)(at - out->data) + (width + 7) / 8;
}

static void encode_groups(const uint16_t *values, size_t count, unsigned width, struct buffer *out)
{
    size_t groups = (count + GROUP - 1) / GROUP;
    uint8_t *start = buffer_reserve(out, 1 + groups * width);
    *start = (uint8_t)(groups << 1 | 1);
    struct bit_packer packer = {.out = start + 1};
    for (size_t index = 0; index < groups * GROUP; index++)
        bits_put(&packer, index < count ? values[index] : 0, width);
    out->length += 1 + groups * width;
}

static bool starts_run(const uint16_t *at, const uint16_t *end)
{
    return end - at >= RUN_MIN && memcmp(at, at + 1, (RUN_MIN - 1) * sizeof *at) == 0;
}

void hybrid_encode(const uint16_t *values, size_t count, unsigned width, struct buffer *out)
{
    const uint16_t *end = values + count;
    for (const uint16_t *at = values, *start = at; at < end; start = at) {
        if (starts_run(at, end)) {
            while (starts_run(at, end))
                at += RUN_MIN - 1;
            while (at < end && *at == *start)
                at++;
            hybrid_encode_run(*start, (size_t)(at - start), width, out);
            continue;
        }
        do
            at += LESSER(GROUP, end - at);
        while (at < end && at - start < (ptrdiff_t)GROUPS_MAX * GROUP && !starts_run(at, end));
        encode_groups(start, (size_t)(at - start), width, out);
    }
}

bool hybrid_decode(struct slice bytes, unsigned width, unsigned most, uint16_t *values, size_t count)
{
    uint16_t greatest = 0;
    while (count > 0) {
        uint64_t header;
        if (width > 16 || !varint_take(&bytes, &header) || header > UINT32_MAX || header < 2)
            return false;
        bool is_packed = header & 1;
        size_t size = is_packed ? header / 2 * width : (width + 7) / 8;
        size_t taken = LESSER(count, is_packed ? header / 2 * GROUP : header / 2);
        if (size > bytes.length)
            return false;
        for (size_t index = 0, step = is_packed ? width : 0; index < taken; index++) {
            values[index] = (uint16_t)bits_get(bytes.data, index * step, width);
            greatest = GREATER(greatest, values[index]);
        }
        bytes = slice_after(bytes, size);
        values += taken;
        count -= taken;
    }
    return greatest <= most;
}

/* Differences wrap around at the integers' own width. */
static inline int64_t integer_of(uint64_t bits, size_t width)
{
    return width == 4 ? (int32_t)(uint32_t)bits : (int64_t)bits;
}

static inline uint64_t load_integer(const uint8_t *at, size_t width)
{
    return width == 4 ? load_le32(at) : load_le64(at);
}

static uint8_t *encode_miniblock(const int64_t *deltas, int64_t least, uint8_t *width_out, uint8_t *out)
{
    uint64_t all = 0;
    for (size_t index = 0; index < MINIBLOCK; index++)
        all |= (uint64_t)deltas[index] - (uint64_t)least;
    unsigned width = bit_width(all);
    *width_out = (uint8_t)width;
    struct bit_packer packer = {.out = out};
    for (size_t index = 0; width > 0 && index < MINIBLOCK; index++) {
        uint64_t value = (uint64_t)deltas[index] - (uint64_t)least;
        if (LIKELY(width <= 56)) {
            bits_put(&packer, value, width);
        } else {
            bits_put(&packer, (uint32_t)value, 32);
            bits_put(&packer, value >> 32, width - 32);
        }
    }
    return packer.out;
}

/* Of the `count` values that follow the one at `plain`. */
static inline __attribute__((always_inline)) uint8_t *encode_block(const uint8_t *plain, size_t count,
                                                                   size_t width, uint8_t *out)
{
    int64_t deltas[BLOCK];
    int64_t least = INT64_MAX;
    for (size_t index = 0; index < count; index++, plain += width) {
        deltas[index] = integer_of(load_integer(plain + width, width) - load_integer(plain, width), width);
        least = LESSER(least, deltas[index]);
    }
    for (size_t index = count; index < BLOCK; index++)
        deltas[index] = least;
    uint8_t *widths = varint_put(out, zigzag(least));
    out = widths + MINIBLOCKS;
    for (size_t part = 0; part < MINIBLOCKS; part++)
        out = encode_miniblock(deltas + part * MINIBLOCK, least, widths + part, out);
    return out;
}

void delta_encode(struct slice plain, size_t width, struct buffer *out)
{
    size_t count = plain.length / width;
    uint8_t *at = buffer_reserve(out, (count / BLOCK + 2) * (BLOCK * width + VARINT_SIZE_MAX + MINIBLOCKS));
    at = varint_put(varint_put(varint_put(at, BLOCK), MINIBLOCKS), count);
    at = varint_put(at, zigzag(integer_of(load_integer(plain.data, width), width)));
    for (size_t done = 0; done + 1 < count; done += BLOCK) {
        size_t taken = LESSER(BLOCK, count - 1 - done);
        at = width == 4 ? encode_block(plain.data + done * 4, taken, 4, at)
                        : encode_block(plain.data + done * 8, taken, 8, at);
    }
    out->length = (size_t)(at - out->data);
}

static inline uint8_t *put_integer(uint8_t *out, uint64_t value, size_t width)
{
    if (width == 4)
        store_le32(out, (uint32_t)value);
    else
        store_le64(out, value);
    return out + width;
}

static inline uint64_t unpack(const uint8_t *packed, size_t index, unsigned bits)
{
    if (LIKELY(bits <= 56))
        return bits_get(packed, index * bits, bits);
    return bits_get(packed, index * bits, 32) | bits_get(packed, index * bits + 32, bits - 32) << 32;
}

bool delta_decode(struct slice bytes, size_t width, uint8_t *plain, size_t count)
{
    uint64_t block, miniblocks, stated, value, least;
    if (!varint_take(&bytes, &block) || !varint_take(&bytes, &miniblocks) || !varint_take(&bytes, &stated) ||
        !varint_take(&bytes, &value) || block != BLOCK || miniblocks != MINIBLOCKS || stated != count)
        return false;
    value = (uint64_t)unzigzag(value);
    plain = put_integer(plain, value, width);
    for (size_t left = count - 1; left > 0;) {
        if (!varint_take(&bytes, &least) || bytes.length < MINIBLOCKS)
            return false;
        const uint8_t *widths = bytes.data;
        bytes = slice_after(bytes, MINIBLOCKS);
        for (size_t part = 0; part < MINIBLOCKS && left > 0; part++) {
            unsigned bits = widths[part];
            size_t taken = LESSER(left, MINIBLOCK);
            if (bits > 64 || (size_t)bits * MINIBLOCK / 8 > bytes.length)
                return false;
            for (size_t index = 0; index < taken; index++)
                plain = put_integer(
                    plain, value += (uint64_t)unzigzag(least) + unpack(bytes.data, index, bits), width);
            bytes = slice_after(bytes, (size_t)bits * MINIBLOCK / 8);
            left -= taken;
        }
    }
    return true;
}
