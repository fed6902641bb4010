/* Lines of coloured text, cut to a width. No text can steer the terminal. */
#pragma once

#include "frontier/base/bytes.h"

enum tone {
    TONE_PLAIN,
    TONE_STRONG,
    TONE_QUIET,
    TONE_GOOD,
    TONE_WATER,
    TONE_SCANNING,
    TONE_TROUBLED,
    TONE_LAGGING,
};

struct screen {
    unsigned width;
    bool has_colours;
    bool has_blocks; /* else only ASCII is drawn */
    struct text_list lines;
    struct buffer line; /* in hand */
    unsigned column;
    enum tone tone;
};

void screen_add(struct screen *self, enum tone tone, const char *format, ...) PRINTF_LIKE(3);
/* Takes exactly so many columns. Text stands at the left, or at the right if `width` is negative. */
void screen_cell(struct screen *self, enum tone tone, int width, const char *text);
/* One column, filled from below by a share from 0 to 1. */
void screen_level(struct screen *self, enum tone tone, double share);
void screen_end_line(struct screen *self);
void screen_free(struct screen *self);
