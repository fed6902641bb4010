#include <math.h>

#include "tools/top/panels.h"

#define FRONTIER_ROWS 4
#define MARGIN 10
#define COLUMN_WIDTH_MAX 12
#define SOURCES_LISTED 5
#define NAME_WIDTH_MAX 40
#define FIGURES_WIDTH 56

static enum tone tone_of(const json_t *source)
{
    bool is_up = field_is_true(source, "up");
    bool is_scanning = is_up && field_is_true(source, "scanning");
    return is_scanning                                      ? TONE_SCANNING
           : field_is_true(source, "lagging")               ? TONE_LAGGING
           : is_up && !field_is_true(source, "clock_ahead") ? TONE_WATER
                                                            : TONE_TROUBLED;
}

/* Where there are more sources than columns, a column shows the worst of its neighbours. */
static const json_t *source_of_column(const json_t *sources, size_t column, size_t columns)
{
    size_t count = json_array_size(sources);
    const json_t *worst = json_array_get(sources, column * count / columns);
    for (size_t index = column * count / columns; index < (column + 1) * count / columns; index++) {
        const json_t *source = json_array_get(sources, index);
        worst = field_number(source, "rank") < field_number(worst, "rank") ? source : worst;
    }
    return worst;
}

/* As on the live page: each source is filled up to its high-water, with now at the top, on a log scale. */
static void draw_frontier(struct screen *screen, const json_t *feed)
{
    const json_t *sources = json_object_get(feed, "sources");
    double threshold = GREATER(field_number(feed, "lagging_threshold_seconds"), 0.1);
    double deepest = GREATER(threshold, field_number(feed, "lag_seconds"));
    size_t room = GREATER(screen->width, MARGIN + 1) - MARGIN;
    size_t columns = LESSER(json_array_size(sources), room);
    size_t pitch = LESSER(room / GREATER(columns, 1), COLUMN_WIDTH_MAX);
    char text[UNITS_TEXT_SIZE];
    format_duration((int64_t)(deepest * (double)SECOND), text);
    for (int below = FRONTIER_ROWS - 1; below >= 0; below--) {
        screen_cell(screen, TONE_QUIET, -(MARGIN - 1),
                    below == FRONTIER_ROWS - 1 ? "now"
                    : below == 0               ? text
                                               : "");
        screen_add(screen, TONE_PLAIN, " ");
        for (size_t place = 0; place < columns * pitch; place++) {
            const json_t *source = source_of_column(sources, place / pitch, columns);
            double depth =
                log1p(10 * field_number(source, "lag_seconds") / threshold) / log1p(10 * deepest / threshold);
            depth = field_text(source, "high_water")[0] != '\0' ? depth : 1;
            double share = FRONTIER_ROWS * (1 - depth) - below;
            if (pitch > 2 && place % pitch == pitch - 1)
                screen_add(screen, TONE_PLAIN, " ");
            else if (share <= 0 && tone_of(source) != TONE_WATER)
                screen_add(screen, tone_of(source), tone_of(source) == TONE_SCANNING ? "s" : "!");
            else
                screen_level(screen, tone_of(source), share);
        }
        screen_end_line(screen);
    }
}

static void draw_row(struct screen *screen, enum tone tone, const char *const cells[5])
{
    int name_width = CLAMPED((int)screen->width - FIGURES_WIDTH, 8, NAME_WIDTH_MAX);
    const int widths[] = {name_width, 20, -9, -10, -10};
    screen_add(screen, TONE_PLAIN, " ");
    for (size_t index = 0; index < COUNT_OF(widths); index++) {
        screen_add(screen, TONE_PLAIN, " ");
        screen_cell(screen, tone, widths[index], cells[index]);
    }
    screen_end_line(screen);
}

static void draw_source(struct screen *screen, const json_t *source)
{
    char texts[3][UNITS_TEXT_SIZE];
    const char *name = field_text(source, "name");
    char *activity =
        tone_of(source) == TONE_SCANNING && strcmp(field_text(source, "activity"), "scanning") == 0
            ? text_format("scanning %.0f%%", field_number(source, "scan_percent"))
            : text_copy(field_text(source, "activity"));
    draw_row(screen, tone_of(source) == TONE_WATER ? TONE_PLAIN : tone_of(source),
             (const char *[]){name[0] != '\0' ? name : "-", activity,
                              field_is_true(source, "clock_ahead")
                                  ? "ahead"
                                  : seconds_text(json_object_get(source, "lag_seconds"), texts[0]),
                              format_count((uint64_t)field_number(source, "rows_per_second"), texts[1]),
                              format_size((uint64_t)field_number(source, "retained_log_bytes"), texts[2])});
    free(activity);
}

static void draw_slowest_sources(struct screen *screen, const json_t *sources)
{
    struct json_list sorted = worst_first(sources);
    char *heading = text_format(sorted.count > SOURCES_LISTED ? "SLOWEST OF %zu" : "SOURCE", sorted.count);
    draw_row(screen, TONE_QUIET, (const char *[]){heading, "ACTIVITY", "LAG", "ROWS/S", "LOG KEPT"});
    free(heading);
    for (size_t index = 0; index < LESSER(sorted.count, SOURCES_LISTED); index++)
        draw_source(screen, sorted.items[index]);
    VECTOR_FREE(sorted);
}

static void draw_tables(struct screen *screen, const json_t *tables)
{
    char text[UNITS_TEXT_SIZE];
    EACH_ELEMENT (table, tables) {
        screen_add(screen, TONE_QUIET, table_index == 0 ? "  BUSIEST TABLES  " : ", ");
        screen_add(screen, TONE_PLAIN, "%s %s/s", field_text(table, "name"),
                   format_count((uint64_t)field_number(table, "rows_per_second"), text));
    }
    screen_end_line(screen);
}

static void draw_progress(struct screen *screen, const json_t *feed)
{
    char time[TIMESTAMP_TEXT_SIZE];
    char size[UNITS_TEXT_SIZE];
    struct timestamp complete;
    if (timestamp_parse(field_text(feed, "sink_complete"), &complete))
        screen_add(screen, TONE_QUIET, "  complete up to %s", timestamp_format_iso(complete.wall, time));
    if (json_is_number(json_object_get(feed, "held_log_bytes")))
        screen_add(screen, TONE_QUIET, "  log held %s",
                   format_size((uint64_t)field_number(feed, "held_log_bytes"), size));
    if (screen->column > 0)
        screen_end_line(screen);
}

static void draw_feed(struct screen *screen, const json_t *feed)
{
    char texts[3][UNITS_TEXT_SIZE];
    const json_t *delivery = json_object_get(feed, "delivery");
    screen_end_line(screen);
    screen_add(screen, TONE_STRONG, "%s  ", field_text(feed, "name"));
    screen_add(screen, tone_of_severity(feed), "%s", field_text(feed, "condition"));
    uint64_t rows = (uint64_t)field_number(feed, "published_rows");
    screen_add(screen, TONE_PLAIN, "  lag %s  published %s row%s, %s",
               seconds_text(json_object_get(feed, "sink_lag_seconds"), texts[0]),
               format_count(rows, texts[1]), plural(rows),
               format_size((uint64_t)field_number(feed, "published_bytes"), texts[2]));
    if (json_is_object(delivery))
        screen_add(screen, TONE_PLAIN, "  to deliver %s",
                   format_size((uint64_t)field_number(delivery, "spooled_bytes"), texts[0]));
    screen_end_line(screen);
    draw_progress(screen, feed);
    if (field_text(feed, "error")[0] != '\0') {
        screen_add(screen, TONE_TROUBLED, "  %s", field_text(feed, "error"));
        screen_end_line(screen);
    }
    if (field_number(feed, "tables_set_aside") > 0) {
        screen_add(screen, TONE_TROUBLED, "  tables set aside: %.0f; `tidemark status` has the remedies",
                   field_number(feed, "tables_set_aside"));
        screen_end_line(screen);
    }
    if (json_object_get(feed, "busiest_tables") == NULL)
        return;
    draw_frontier(screen, feed);
    draw_slowest_sources(screen, json_object_get(feed, "sources"));
    draw_tables(screen, json_object_get(feed, "busiest_tables"));
}

void draw_feeds(struct screen *screen, const json_t *feeds)
{
    struct json_list sorted = worst_first(feeds);
    VECTOR_EACH (feed, sorted)
        draw_feed(screen, *feed);
    VECTOR_FREE(sorted);
    if (json_array_size(feeds) > 0)
        return;
    screen_end_line(screen);
    screen_add(screen, TONE_PLAIN, "There is no feed yet; `tidemark feed create` makes one.");
    screen_end_line(screen);
}
