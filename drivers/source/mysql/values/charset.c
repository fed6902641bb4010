#include "drivers/source/mysql/values/charset.h"

#include "frontier/base/utf8.h"

#define HIGH_BITS UINT64_C(0x8080808080808080)

struct letter {
    uint32_t point;
    size_t length;
};

static inline uint8_t *put_point(uint8_t *out, uint32_t point)
{
    if (point < 0x80 || point > UNICODE_LAST) {
        *out = point < 0x80 ? (uint8_t)point : '?';
        return out + 1;
    }
    unsigned more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *out++ = (uint8_t)(0xff80 >> more | point >> 6 * more);
    while (more-- > 0)
        *out++ = 0x80 | (point >> 6 * more & 0x3f);
    return out;
}

static struct letter unicode_letter(enum encoding encoding, const uint8_t *at, size_t left)
{
    if (left < (encoding == ENCODING_UTF32 ? 4U : 2U))
        return (struct letter){NO_CHARACTER, left};
    if (encoding == ENCODING_UTF32)
        return (struct letter){load_be32(at), 4};
    uint32_t high = encoding == ENCODING_UTF16LE ? load_le16(at) : load_be16(at);
    if (encoding == ENCODING_UCS2 || high >> 10 != 0x36 || left < 4)
        return (struct letter){high, 2};
    uint32_t low = encoding == ENCODING_UTF16LE ? load_le16(at + 2) : load_be16(at + 2);
    if (low >> 10 != 0x37)
        return (struct letter){NO_CHARACTER, 2};
    return (struct letter){0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)), 4};
}

static struct letter gb_letter(const struct charset *charset, const uint8_t *at)
{
    uint32_t digits[] = {at[0] - 0x81U, at[1] - 0x30U, at[2] - 0x81U, at[3] - 0x30U};
    if (digits[0] >= 126 || digits[1] >= 10 || digits[2] >= 126 || digits[3] >= 10)
        return (struct letter){NO_CHARACTER, 1};
    uint32_t number = ((digits[0] * 10 + digits[1]) * 126 + digits[2]) * 10 + digits[3];
    return (struct letter){number < GB_MAPPED        ? charset->quads[number]
                           : number < GB_FIRST_ABOVE ? NO_CHARACTER
                                                     : number - GB_FIRST_ABOVE + 0x10000,
                           4};
}

static inline struct letter table_letter(const struct charset *charset, const uint8_t *at, size_t left)
{
    if (charset->pairs == NULL || *at < 0x80 || left < 2)
        return (struct letter){charset->singles[*at], 1};
    if (charset->pairs[load_be16(at)] != NO_CHARACTER)
        return (struct letter){charset->pairs[load_be16(at)], 2};
    if (charset->triples != NULL && *at == EUC_THIRD_SET && left >= 3 &&
        charset->triples[load_be16(at + 1)] != NO_CHARACTER)
        return (struct letter){charset->triples[load_be16(at + 1)], 3};
    if (charset->quads != NULL && left >= 4)
        return gb_letter(charset, at);
    return (struct letter){charset->singles[*at], 1};
}

static inline struct letter first_letter(const struct charset *charset, struct slice text)
{
    return charset->encoding == ENCODING_TABLES ? table_letter(charset, text.data, text.length)
                                                : unicode_letter(charset->encoding, text.data, text.length);
}

uint8_t *charset_put(const struct charset *charset, uint8_t *out, struct slice text)
{
    if (charset_is_utf8(charset))
        return text.length > 0 ? mempcpy(out, text.data, text.length) : out;
    while (text.length > 0) {
        if (charset->keeps_ascii && text.length >= 8 && (load_le64(text.data) & HIGH_BITS) == 0) {
            out = mempcpy(out, text.data, 8);
            text = slice_after(text, 8);
            continue;
        }
        struct letter letter = first_letter(charset, text);
        out = put_point(out, letter.point & ~IS_ALIAS);
        text = slice_after(text, letter.length);
    }
    return out;
}

void charset_append(const struct charset *charset, struct slice text, struct buffer *utf8)
{
    uint8_t *start = buffer_reserve(utf8, CHARSET_EXPANSION_MAX * text.length);
    utf8->length += (size_t)(charset_put(charset, start, text) - start);
}

bool charset_converts_exactly(const struct charset *charset, struct slice text)
{
    if (charset_is_utf8(charset))
        return utf8_is_valid(text);
    while (text.length > 0) {
        struct letter letter = first_letter(charset, text);
        bool is_surrogate = letter.point >> 11 == 0xd800 >> 11;
        if (letter.point > UNICODE_LAST || is_surrogate)
            return false;
        text = slice_after(text, letter.length);
    }
    return true;
}
