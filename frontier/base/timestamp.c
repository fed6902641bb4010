#include "frontier/base/timestamp.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

char *timestamp_format(struct timestamp time, char text[TIMESTAMP_TEXT_SIZE])
{
    snprintf(text, TIMESTAMP_TEXT_SIZE, "%" PRId64 ".%010" PRIu64, time.wall, time.logical);
    return text;
}

static struct tm calendar_of(int64_t wall)
{
    time_t seconds = wall / SECOND;
    struct tm calendar;
    gmtime_r(&seconds, &calendar);
    return calendar;
}

char *timestamp_format_name(struct timestamp time, char text[TIMESTAMP_TEXT_SIZE])
{
    struct tm calendar = calendar_of(time.wall);
    size_t length = strftime(text, TIMESTAMP_TEXT_SIZE, "%Y%m%d%H%M%S", &calendar);
    snprintf(text + length, TIMESTAMP_TEXT_SIZE - length, "%09" PRId64 "%010" PRIu64, time.wall % SECOND,
             time.logical);
    return text;
}

char *timestamp_format_iso(int64_t wall, char text[TIMESTAMP_TEXT_SIZE])
{
    struct tm calendar = calendar_of(wall);
    size_t length = strftime(text, TIMESTAMP_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &calendar);
    snprintf(text + length, TIMESTAMP_TEXT_SIZE - length, ".%03dZ", (int)(wall % SECOND / MILLISECOND));
    return text;
}

/* Reads up to `most` digits, and returns how many there were. */
static int read_digits(const char **at, int most, uint64_t *value)
{
    int count = 0;
    for (*value = 0; count < most && isdigit((unsigned char)**at); count++)
        *value = *value * 10 + (uint64_t)(*(*at)++ - '0');
    return count;
}

static bool parse_decimal(const char *at, struct timestamp *time)
{
    uint64_t wall = 0;
    time->logical = 0;
    if (read_digits(&at, 19, &wall) == 0 || wall >= NEVER)
        return false;
    time->wall = (int64_t)wall;
    if (*at == '.' && (at++, read_digits(&at, 10, &time->logical) == 0))
        return false;
    return *at == '\0';
}

static bool parse_zone(const char *at, int64_t *offset_seconds)
{
    uint64_t hours = 0;
    uint64_t minutes = 0;
    *offset_seconds = 0;
    if (*at == '\0' || strcmp(at, "Z") == 0 || strcmp(at, "z") == 0)
        return true;
    char sign = *at++;
    if ((sign != '+' && sign != '-') || read_digits(&at, 2, &hours) != 2)
        return false;
    if (*at != '\0' && (at += *at == ':', read_digits(&at, 2, &minutes) != 2))
        return false;
    *offset_seconds = (sign == '-' ? -60 : 60) * (int64_t)(hours * 60 + minutes);
    return *at == '\0' && hours < 24 && minutes < 60;
}

static bool parse_calendar(const char *text, struct timestamp *time)
{
    struct tm calendar = {0};
    const char *at = strptime(text, "%Y-%m-%d", &calendar);
    if (at != NULL && (*at == 'T' || *at == 't' || *at == ' '))
        at = strptime(at + 1, "%H:%M:%S", &calendar);
    if (at == NULL)
        return false;
    uint64_t nanoseconds = 0;
    if (*at == '.') {
        at++;
        for (int digits = read_digits(&at, 9, &nanoseconds); digits < 9; digits++)
            nanoseconds *= 10;
    }
    int day = calendar.tm_mday;
    int64_t seconds = timegm(&calendar);
    int64_t offset_seconds = 0;
    if (calendar.tm_mday != day || !parse_zone(at, &offset_seconds))
        return false;
    seconds -= offset_seconds;
    if (seconds < 0 || seconds >= NEVER / SECOND)
        return false;
    *time = timestamp_at(seconds * SECOND + (int64_t)nanoseconds, 0);
    return true;
}

bool timestamp_parse(const char *text, struct timestamp *time)
{
    return parse_decimal(text, time) || parse_calendar(text, time);
}
