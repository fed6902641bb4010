#include "frontier/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define QUANTITY_MAX 4e18

struct unit {
    const char *name;
    double factor;
};

static const struct unit time_units[] = {{"ns", 1},   {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                                         {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {NULL, 0}};
static const struct unit size_units[] = {{"", 1},         {"B", 1},        {"KB", 1e3},
                                         {"MB", 1e6},     {"GB", 1e9},     {"KiB", 0x1p10},
                                         {"MiB", 0x1p20}, {"GiB", 0x1p30}, {NULL, 0}};

/* Reads a number and its unit, and adds them to `*total`. */
static bool read_quantity(const char **at, const struct unit *units, double *total)
{
    char number[32];
    size_t length = strspn(*at, "0123456789.");
    if (length == 0 || length >= sizeof number)
        return false;
    *(char *)mempcpy(number, *at, length) = '\0';
    char *end = NULL;
    double value = strtod(number, &end);
    const char *name = *at + length + strspn(*at + length, " ");
    for (*at = name; isalpha((unsigned char)**at);)
        ++*at;
    for (length = (size_t)(*at - name); units->name != NULL; units++)
        if (strlen(units->name) == length && strncasecmp(units->name, name, length) == 0)
            return *end == '\0' && (*total += value * units->factor + 0.25) < QUANTITY_MAX;
    return false;
}

bool parse_duration(const char *text, int64_t *duration_ns)
{
    double total = 0;
    if (strcmp(text, "0") != 0) {
        do
            if (!read_quantity(&text, time_units, &total))
                return false;
        while (*text != '\0');
    }
    *duration_ns = (int64_t)total;
    return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    double total = 0;
    if (!read_quantity(&text, size_units, &total) || *text != '\0')
        return false;
    *bytes = (uint64_t)total;
    return true;
}

bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count)
{
    char *end = NULL;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && *end == '\0' && errno == 0 && *count >= least && *count <= most;
}

char *format_duration(int64_t duration_ns, char text[UNITS_TEXT_SIZE])
{
    double seconds = (double)duration_ns / 1e9;
    if (seconds < 1)
        snprintf(text, UNITS_TEXT_SIZE, "%.0f ms", seconds * 1000);
    else if (seconds < 120)
        snprintf(text, UNITS_TEXT_SIZE, "%.1f s", seconds);
    else if (seconds < 7200)
        snprintf(text, UNITS_TEXT_SIZE, "%.0f min", seconds / 60);
    else
        snprintf(text, UNITS_TEXT_SIZE, "%.1f h", seconds / 3600);
    return text;
}

char *format_size(uint64_t bytes, char text[UNITS_TEXT_SIZE])
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t step = bytes == 0 ? 0 : (size_t)(63 - __builtin_clzll(bytes)) / 10;
    snprintf(text, UNITS_TEXT_SIZE, "%.*f %s", step > 0, (double)bytes / (double)(UINT64_C(1) << 10 * step),
             names[step]);
    return text;
}

char *format_count(uint64_t count, char text[UNITS_TEXT_SIZE])
{
    char digits[UNITS_TEXT_SIZE];
    int left = snprintf(digits, sizeof digits, "%" PRIu64, count);
    char *out = text;
    for (const char *digit = digits; *digit != '\0'; digit++) {
        *out++ = *digit;
        if (--left > 0 && left % 3 == 0)
            *out++ = ',';
    }
    *out = '\0';
    return text;
}
