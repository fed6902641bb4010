/* An overview as the lines of a screen. */
#pragma once

#include "control/api/json_fields.h"
#include "frontier/base/units.h"
#include "tools/client/order.h"
#include "tools/top/screen.h"

/* Health, the worst concerns, throughput, lag and the cores. */
void draw_summary(struct screen *screen, const json_t *overview);
/* Each feed and its frontier, those in trouble first. */
void draw_feeds(struct screen *screen, const json_t *feeds);

/* Keys, their relays, and refusals. Nothing under `run`. */
void draw_relays(struct screen *screen, const json_t *relays);

/* By the object's "severity". */
static inline enum tone tone_of_severity(const json_t *judged)
{
    const char *severity = field_text(judged, "severity");
    return strcmp(severity, "ok") == 0       ? TONE_GOOD
           : strcmp(severity, "notice") == 0 ? TONE_TROUBLED
                                             : TONE_LAGGING;
}

/* "-" for what is no number. */
static inline const char *seconds_text(const json_t *seconds, char text[UNITS_TEXT_SIZE])
{
    return json_is_number(seconds)
               ? format_duration((int64_t)(json_number_value(seconds) * (double)SECOND), text)
               : "-";
}
