#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "dataplane/format/parquet/scalars.h"
#include "frontier/base/decimal.h"

#define MICROSECONDS 1000000
#define DAY (INT64_C(86400) * MICROSECONDS)

/* With zeros in front, up to `width` digits. */
static void print_number(struct buffer *text, const char *before, uint64_t number, size_t width)
{
    uint8_t digits[32];
    size_t length = (size_t)(decimal_put(digits, number) - digits);
    buffer_append_text(text, before);
    buffer_append(text, "000000", width - LESSER(length, width));
    buffer_append(text, digits, length);
}

static uint64_t magnitude_of(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

static void print_clock(struct buffer *text, const char *before, uint64_t clock)
{
    uint64_t seconds = clock / MICROSECONDS;
    print_number(text, before, seconds / 3600, 2);
    print_number(text, ":", seconds / 60 % 60, 2);
    print_number(text, ":", seconds % 60, 2);
    if (clock % MICROSECONDS == 0)
        return;
    print_number(text, ".", clock % MICROSECONDS, 6);
    while (text->data[text->length - 1] == '0')
        text->length--;
}

static void print_date(struct buffer *text, int64_t days)
{
    struct tm date = {0};
    gmtime_r(&(time_t){days * 86400}, &date);
    print_number(text, "", magnitude_of(date.tm_year + INT64_C(1900)), 4);
    print_number(text, "-", (uint64_t)date.tm_mon + 1, 2);
    print_number(text, "-", (uint64_t)date.tm_mday, 2);
}

static void print_decimal(struct buffer *text, __int128 unscaled, size_t scale)
{
    char digits[48];
    char *start = digits + sizeof digits;
    unsigned __int128 left = unscaled < 0 ? -(unsigned __int128)unscaled : (unsigned __int128)unscaled;
    for (size_t count = 0; left > 0 || count <= scale; count++, left /= 10) {
        if (count == scale && scale > 0)
            *--start = '.';
        *--start = (char)('0' + left % 10);
    }
    if (unscaled < 0)
        *--start = '-';
    buffer_append(text, start, (size_t)(digits + sizeof digits - start));
}

/* PostgreSQL prints no text that lies exactly halfway to the next value, although it would read back. */
static bool stands_for(const char *text, double real, bool is_single)
{
    if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) != real)
        return false;
    long double read = strtold(text, NULL);
    double toward = read > real ? INFINITY : -INFINITY;
    long double middle =
        ((long double)real + (is_single ? nextafterf((float)real, (float)toward) : nextafter(real, toward))) /
        2;
    if (read != middle)
        return true;
    char exact[64];
    snprintf(exact, sizeof exact, "%.40Le", middle);
    return strstr(exact, "00000000000000000000e") == NULL;
}

/* The fewest digits that read back. Just above a power of two, those may be the next after the nearest. */
static void print_real(struct buffer *text, double real, bool is_single)
{
    if (!isfinite(real)) {
        buffer_append_text(text, isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
        return;
    }
    int sure = is_single ? 6 : 15;
    int exponent;
    bool is_power = fabs(frexp(real, &exponent)) == 0.5;
    char digits[40];
    for (int count = (is_single ? isnormal((float)real) : isnormal(real)) ? sure : 1; count <= 17; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, real);
        if (stands_for(digits, real, is_single))
            break;
        snprintf(digits, sizeof digits, "%.*Lg", count, real * (1 + ldexpl(1, is_single ? -25 : -54)));
        if (is_power && stands_for(digits, real, is_single))
            break;
    }
    if (strchr(digits, 'e') == NULL && fabs(real) >= (is_single ? 1e6 : 1e15))
        snprintf(digits, sizeof digits, "%.*Le",
                 (int)strlen(digits) - 1 - (real < 0) - (strchr(digits, '.') != NULL), strtold(digits, NULL));
    buffer_append_text(text, digits);
}

void scalar_print(const struct parquet_field *field, struct slice value, struct buffer *text)
{
    int64_t number = value.length == 4 || value.length == 8 ? parquet_integer_load(value) : 0;
    if (field->type == PARQUET_BOOLEAN) {
        buffer_append_byte(text, value.data[0] ? 't' : 'f');
    } else if (field->type == PARQUET_INT || field->type == PARQUET_LONG) {
        print_number(text, number < 0 ? "-" : "", magnitude_of(number), 1);
    } else if (field->type == PARQUET_FLOAT || field->type == PARQUET_DOUBLE) {
        print_real(text, parquet_real_load(value), field->type == PARQUET_FLOAT);
    } else if (field->type == PARQUET_DECIMAL) {
        print_decimal(text, parquet_decimal_load(field, value), field->scale);
    } else if (field->type == PARQUET_UUID) {
        uint64_t low = load_be64(value.data + 8);
        buffer_printf(text, "%08x-%04x-%04x-%04" PRIx64 "-%012" PRIx64, load_be32(value.data),
                      load_be16(value.data + 4), load_be16(value.data + 6), low >> 48, low << 16 >> 16);
    } else if (field->type == PARQUET_DATE) {
        print_date(text, number);
    } else if (field->type == PARQUET_TIME) {
        print_clock(text, "", (uint64_t)number);
    } else {
        print_date(text, number / DAY - (number % DAY < 0));
        print_clock(text, " ", (uint64_t)((number % DAY + DAY) % DAY));
        buffer_append_text(text, field->type == PARQUET_TIMESTAMPTZ ? "+00" : "");
    }
}

/* A part has a plus if the one before it is negative. */
void interval_print(struct interval interval, struct buffer *text)
{
    static const char *const units[] = {"year", "mon", "day"};
    const int64_t parts[] = {interval.months / 12, interval.months % 12, interval.days};
    const char *before = "";
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        if (parts[index] == 0)
            continue;
        buffer_printf(text, "%.*s%" PRId64 " %s%s", parts[index] < 0 ? 1 : 2, before, parts[index],
                      units[index], parts[index] != 1 ? "s" : "");
        before = parts[index] < 0 ? " +" : " ";
    }
    if (interval.microseconds != 0 || before[0] == '\0')
        print_clock(text,
                    interval.microseconds >= 0 ? before
                    : before[0] == '\0'        ? "-"
                                               : " -",
                    magnitude_of(interval.microseconds));
}
