#include "tools/top/screen.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>

#define LEVELS 8

struct glyph {
    char bytes[16];
    unsigned width;
};

static bool turns_text(wchar_t character)
{
    return (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

/* Takes the next character, and spells it out if this locale cannot print it. */
static struct glyph take_glyph(const char **text)
{
    struct glyph glyph = {0};
    wchar_t character = 0;
    size_t length = mbrtowc(&character, *text, strnlen(*text, MB_CUR_MAX), &(mbstate_t){0});
    if (length > MB_CUR_MAX) {
        length = 1;
        character = (uint8_t) * *text;
    } else if (wcwidth(character) >= 0 && !turns_text(character)) {
        memcpy(glyph.bytes, *text, length);
        glyph.width = (unsigned)wcwidth(character);
    }
    if (glyph.bytes[0] == '\0')
        glyph.width = (unsigned)snprintf(glyph.bytes, sizeof glyph.bytes,
                                         character < 256 ? "\\x%02x" : "\\u%04x", (unsigned)character);
    *text += length;
    return glyph;
}

static unsigned width_of(const char *text)
{
    unsigned width = 0;
    while (*text != '\0')
        width += take_glyph(&text).width;
    return width;
}

static void set_tone(struct screen *self, enum tone tone)
{
    static const char *const codes[] = {
        [TONE_PLAIN] = "",    [TONE_STRONG] = ";1",    [TONE_QUIET] = ";2",     [TONE_GOOD] = ";32",
        [TONE_WATER] = ";36", [TONE_SCANNING] = ";35", [TONE_TROUBLED] = ";33", [TONE_LAGGING] = ";1;31",
    };
    if (self->has_colours && tone != self->tone)
        buffer_printf(&self->line, "\033[0%sm", codes[tone]);
    self->tone = tone;
}

/* Up to the column `end`. */
static void put(struct screen *self, const char *text, unsigned end)
{
    while (*text != '\0') {
        struct glyph glyph = take_glyph(&text);
        if (self->column + glyph.width > LESSER(end, self->width))
            return;
        buffer_append_text(&self->line, glyph.bytes);
        self->column += glyph.width;
    }
}

static void pad(struct screen *self, unsigned end)
{
    for (; self->column < LESSER(end, self->width); self->column++)
        buffer_append_byte(&self->line, ' ');
}

void screen_add(struct screen *self, enum tone tone, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    set_tone(self, tone);
    put(self, text, self->width);
    free(text);
}

void screen_cell(struct screen *self, enum tone tone, int width, const char *text)
{
    unsigned end = self->column + (unsigned)abs(width);
    unsigned needed = width_of(text);
    bool is_cut = self->column + needed > end;
    set_tone(self, tone);
    if (width < 0 && !is_cut)
        pad(self, end - needed);
    put(self, text, end - is_cut);
    put(self, is_cut ? "~" : "", end);
    pad(self, end);
}

void screen_level(struct screen *self, enum tone tone, double share)
{
    static const char *const blocks[LEVELS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[LEVELS + 1] = {" ", "_", "_", ".", ":", ":", "#", "#", "#"};
    size_t level = (size_t)ceil(CLAMPED(share, 0.0, 1.0) * LEVELS);
    set_tone(self, tone);
    put(self, (self->has_blocks ? blocks : plain)[level], self->width);
}

void screen_end_line(struct screen *self)
{
    set_tone(self, TONE_PLAIN);
    while (self->line.length > 0 && self->line.data[self->line.length - 1] == ' ')
        self->line.length--;
    text_list_add(&self->lines, buffer_text(&self->line));
    self->line.length = self->column = 0;
}

void screen_free(struct screen *self)
{
    text_list_free(&self->lines);
    buffer_free(&self->line);
}
