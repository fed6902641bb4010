#include "dataplane/format/json/text.h"

#include "frontier/base/utf8.h"

static uint8_t *put_non_ascii(uint8_t *out, const uint8_t **text, const uint8_t *end)
{
    size_t length = utf8_sequence_length(*text, end);
    if (length == 0) {
        uint8_t byte = *(*text)++;
        *out++ = 0xc0 | byte >> 6;
        *out++ = 0x80 | (byte & 0x3f);
    }
    while (length-- > 0)
        *out++ = *(*text)++;
    return out;
}

uint8_t *text_escape_character(uint8_t *out, const uint8_t **text, const uint8_t *end)
{
    static const char short_escapes[0x80] = {
        ['"'] = '"', ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    if (**text >= 0x80)
        return put_non_ascii(out, text, end);
    uint8_t byte = *(*text)++;
    if (short_escapes[byte] != 0) {
        *out++ = '\\';
        *out++ = (uint8_t)short_escapes[byte];
    } else if (byte < ' ') {
        out = mempcpy(out, "\\u00", 4);
        *out++ = (uint8_t)('0' + (byte >> 4));
        *out++ = (uint8_t) "0123456789abcdef"[byte & 0xf];
    } else {
        *out++ = byte;
    }
    return out;
}

uint8_t *text_embed_character(uint8_t *out, const uint8_t **text, const uint8_t *end)
{
    if (**text >= 0x80)
        return put_non_ascii(out, text, end);
    uint8_t byte = *(*text)++;
    *out++ = byte == '\n' || byte == '\r' ? ' ' : byte;
    return out;
}

static uint8_t *escape(uint8_t *out, const uint8_t *text, size_t length)
{
    for (const uint8_t *end = text + length; text < end;)
        out = text_escape_character(out, &text, end);
    return out;
}

static uint8_t *embed(uint8_t *out, const uint8_t *text, size_t length)
{
    for (const uint8_t *end = text + length; text < end;)
        out = text_embed_character(out, &text, end);
    return out;
}

static bool skip_digits(const uint8_t **at, const uint8_t *end)
{
    const uint8_t *start = *at;
    while (*at < end && **at >= '0' && **at <= '9')
        ++*at;
    return *at > start;
}

static bool skip_either(const uint8_t **at, const uint8_t *end, uint8_t one, uint8_t other)
{
    bool found = *at < end && (**at == one || **at == other);
    *at += found;
    return found;
}

static bool is_json_number(const uint8_t *at, const uint8_t *end)
{
    skip_either(&at, end, '-', '-');
    if (!skip_either(&at, end, '0', '0') && !skip_digits(&at, end))
        return false;
    if (skip_either(&at, end, '.', '.') && !skip_digits(&at, end))
        return false;
    if (skip_either(&at, end, 'e', 'E') && (skip_either(&at, end, '+', '-'), !skip_digits(&at, end)))
        return false;
    return at == end;
}

static uint8_t *number(uint8_t *out, const uint8_t *text, size_t length)
{
    if (is_json_number(text, text + length))
        return mempcpy(out, text, length);
    *out++ = '"';
    out = escape(out, text, length);
    *out++ = '"';
    return out;
}

const struct text_routines text_scalar = {"scalar", escape, embed, number};

const struct text_routines *text_fastest(void)
{
    return text_avx2() != NULL ? text_avx2() : &text_scalar;
}
