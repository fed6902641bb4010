#include "tools/top/panels.h"

#define LABEL_WIDTH 7
#define FIGURE_WIDTH 11
#define CONCERNS_SHOWN 5
#define BAR_WIDTH 12
#define CORE_WIDTH (LABEL_WIDTH + BAR_WIDTH + 12)

static void draw_verdict(struct screen *screen, const json_t *overview)
{
    const json_t *verdict = json_object_get(overview, "verdict");
    screen_add(screen, TONE_STRONG, "Tidemark %s  ", field_text(overview, "release"));
    screen_add(screen, tone_of_severity(verdict), "%s%s",
               field_is_true(overview, "healthy") ? "" : "Not healthy: ", field_text(verdict, "text"));
    struct timestamp now = {0};
    char text[TIMESTAMP_TEXT_SIZE];
    timestamp_parse(field_text(overview, "time"), &now);
    screen_add(screen, TONE_QUIET, "  %.19sZ", timestamp_format_iso(now.wall, text));
    screen_end_line(screen);
}

static void draw_concerns(struct screen *screen, const json_t *concerns)
{
    EACH_ELEMENT (concern, concerns) {
        const char *feed = field_text(concern, "feed");
        if (concern_index == CONCERNS_SHOWN) {
            screen_add(screen, TONE_QUIET, "  and %zu more", json_array_size(concerns) - CONCERNS_SHOWN);
            screen_end_line(screen);
            return;
        }
        screen_add(screen, tone_of_severity(concern), "  %s%s%s", feed, feed[0] != '\0' ? ": " : "",
                   field_text(concern, "text"));
        screen_end_line(screen);
    }
}

static const json_t *last_of(const json_t *samples)
{
    return json_array_get(samples, json_array_size(samples) - 1);
}

/* A column for each second, on two lines, from 0 to the greatest that is shown. */
static void draw_chart(struct screen *screen, enum tone tone, const json_t *samples, const char *label,
                       const char *figure, const char *note)
{
    size_t room = screen->width - LESSER(screen->width, LABEL_WIDTH + FIGURE_WIDTH + 2);
    size_t count = json_array_size(samples);
    size_t first = count - LESSER(count, room);
    double greatest = 1e-3;
    for (size_t index = first; index < count; index++)
        greatest = GREATER(greatest, json_number_value(json_array_get(samples, index)));
    for (int below = 1; below >= 0; below--) {
        screen_cell(screen, TONE_QUIET, LABEL_WIDTH, below > 0 ? label : "");
        screen_cell(screen, below > 0 ? TONE_STRONG : TONE_QUIET, -FIGURE_WIDTH, below > 0 ? figure : note);
        screen_add(screen, TONE_PLAIN, "  ");
        for (size_t index = first; index < count; index++)
            screen_level(screen, tone,
                         2 * json_number_value(json_array_get(samples, index)) / greatest - below);
        screen_end_line(screen);
    }
}

static void draw_history(struct screen *screen, const json_t *overview)
{
    const json_t *history = json_object_get(overview, "history");
    const json_t *rows = json_object_get(history, "rows_per_second");
    const json_t *lag = json_object_get(overview, "lag");
    char text[UNITS_TEXT_SIZE];
    uint64_t bytes = (uint64_t)json_integer_value(last_of(json_object_get(history, "bytes_per_second")));
    char *note = text_format("%s/s", format_size(bytes, text));
    draw_chart(screen, TONE_WATER, rows, "ROWS/S",
               format_count((uint64_t)field_number(overview, "rows_per_second"), text), note);
    free(note);
    draw_chart(screen, tone_of_severity(lag), json_object_get(history, "sink_lag_seconds"), "LAG",
               seconds_text(json_object_get(lag, "seconds"), text), "");
    if (tone_of_severity(lag) == TONE_GOOD)
        return;
    screen_cell(screen, TONE_PLAIN, LABEL_WIDTH, "");
    screen_add(screen, tone_of_severity(lag), "%s", field_text(lag, "text"));
    screen_end_line(screen);
}

static void draw_core(struct screen *screen, const json_t *core)
{
    double busy = field_number(core, "busy");
    double blocked = field_number(core, "blocked");
    screen_add(screen, TONE_QUIET, "CORE %-2.0f[", field_number(core, "core"));
    for (unsigned column = 0; column < BAR_WIDTH; column++) {
        double share = (column + 0.5) / BAR_WIDTH;
        screen_add(screen, share <= busy ? TONE_WATER : TONE_TROUBLED,
                   share <= busy             ? "|"
                   : share <= busy + blocked ? "d"
                                             : " ");
    }
    screen_add(screen, TONE_QUIET, "] ");
    if (field_is_true(core, "stalled"))
        screen_add(screen, TONE_LAGGING, "stalled  ");
    else if (field_is_true(core, "drained"))
        screen_add(screen, TONE_QUIET, "drained  ");
    else
        screen_add(screen, TONE_PLAIN, "%3.0f%%     ", 100 * busy);
}

void draw_summary(struct screen *screen, const json_t *overview)
{
    draw_verdict(screen, overview);
    draw_concerns(screen, json_object_get(overview, "concerns"));
    draw_history(screen, overview);
    EACH_ELEMENT (core, json_object_get(overview, "cores")) {
        if (screen->column > 0 && screen->column + CORE_WIDTH > screen->width)
            screen_end_line(screen);
        draw_core(screen, core);
    }
    screen_end_line(screen);
}
