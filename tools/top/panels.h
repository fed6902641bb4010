/* An overview as the lines of a screen. */
#pragma once

#include "control/api/json_fields.h"
#include "frontier/base/units.h"
#include "tools/top/screen.h"

/* Health, throughput, lag and the cores. */
void draw_summary(struct screen *screen, const json_t *overview);
/* Each feed and its frontier, those in trouble first. */
void draw_feeds(struct screen *screen, const json_t *feeds);

/* "-" for what is no number. */
static inline const char *seconds_text(const json_t *seconds, char text[UNITS_TEXT_SIZE])
{
    return json_is_number(seconds)
               ? format_duration((int64_t)(json_number_value(seconds) * (double)SECOND), text)
               : "-";
}
