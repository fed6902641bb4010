#include "drivers/source/mysql/values/times.h"

#include "drivers/source/mysql/binlog/cursor.h"
#include "frontier/base/decimal.h"

#define MICROSECONDS 1000000
#define DAY_SECONDS 86400
#define HOURS_MAX 838
#define FRACTION_BITS 24
#define DATETIME_LENGTH (sizeof "2030-01-31 12:00:00" - 1)

/* The microseconds in the last of so many digits after the second. */
static const uint32_t units[] = {1000000, 100000, 10000, 1000, 100, 10, 1};

size_t stored_time_size(const struct mysql_column *column)
{
    static const uint8_t old_time_sizes[] = {3, 4, 4, 5, 5, 5, 6};
    static const uint8_t old_datetime_sizes[] = {8, 6, 6, 7, 7, 7, 8};
    size_t fraction = (column->scale + 1U) / 2;
    if (column->kind == KIND_TIME)
        return column->has_old_format ? old_time_sizes[column->scale] : 3 + fraction;
    if (column->kind == KIND_DATETIME)
        return column->has_old_format ? old_datetime_sizes[column->scale] : 5 + fraction;
    return column->kind == KIND_TIMESTAMP ? 4 + fraction : 3;
}

static bool is_in_range(const struct moment *moment, bool has_date)
{
    return moment->year <= 9999 && moment->month <= 12 && moment->day <= 31 &&
           moment->hour <= (has_date ? 23 : HOURS_MAX) && moment->minute < 60 && moment->second < 60 &&
           moment->microsecond < MICROSECONDS && !(has_date && moment->is_negative);
}

static inline void unpack(int64_t packed, bool has_date, struct moment *moment)
{
    uint64_t size = packed < 0 ? -(uint64_t)packed : (uint64_t)packed;
    uint64_t whole = size >> FRACTION_BITS;
    uint32_t months = has_date ? (uint32_t)(whole >> 22) : 0;
    *moment = (struct moment){.is_negative = packed < 0,
                              .year = months / 13,
                              .month = months % 13,
                              .day = has_date ? whole >> 17 & 31 : 0,
                              .hour = (uint32_t)(has_date ? whole >> 12 & 31 : whole >> 12),
                              .minute = whole >> 6 & 63,
                              .second = whole & 63,
                              .microsecond = size & ((1U << FRACTION_BITS) - 1)};
}

bool moment_unpack(int64_t packed, bool has_date, struct moment *moment)
{
    unpack(packed, has_date, moment);
    return is_in_range(moment, has_date);
}

/* A big-endian number with an offset. Its last bytes count hundredths, ten-thousandths or millionths. */
static void read_packed(struct slice stored, const struct mysql_column *column, struct moment *moment)
{
    unsigned fraction_size = (column->scale + 1U) / 2;
    uint64_t value = big_endian(stored) - (UINT64_C(1) << (8 * stored_time_size(column) - 1));
    bool is_negative = (int64_t)value < 0;
    uint64_t size = is_negative ? -value : value;
    unpack((int64_t)(size >> 8 * fraction_size << FRACTION_BITS), column->kind == KIND_DATETIME, moment);
    moment->microsecond =
        (uint32_t)(size & ((1U << 8 * fraction_size) - 1)) * units[2 * (size_t)fraction_size];
    moment->is_negative = is_negative;
}

static void set_clock(struct moment *moment, uint32_t seconds)
{
    moment->hour = seconds / 3600;
    moment->minute = seconds / 60 % 60;
    moment->second = seconds % 60;
}

/* Years are counted from March, so that a leap day comes last, and in eras of 400. */
static void set_date(struct moment *moment, uint32_t days_since_1970)
{
    uint32_t quarter_days = 4 * (days_since_1970 + 719468) + 3;
    uint32_t in_century = quarter_days % 146097 | 3;
    uint32_t since_march = in_century % 1461 / 4;
    uint32_t month = (5 * since_march + 2) / 153;
    moment->year = quarter_days / 146097 * 100 + in_century / 1461 + (month >= 10);
    moment->month = month < 10 ? month + 3 : month - 9;
    moment->day = since_march - (153 * month + 2) / 5 + 1;
}

/* Zero stands for the zero date, and not for 1970. */
static void read_timestamp(struct slice stored, const struct mysql_column *column, struct moment *moment)
{
    bool is_old = column->has_old_format;
    uint32_t seconds = is_old && column->scale == 0 ? load_le32(stored.data) : load_be32(stored.data);
    moment->microsecond = (uint32_t)big_endian(slice_after(stored, 4)) *
                          units[is_old ? column->scale : (column->scale + 1U) & 6];
    if (seconds == 0 && moment->microsecond == 0)
        return;
    set_date(moment, seconds / DAY_SECONDS);
    set_clock(moment, seconds % DAY_SECONDS);
}

/* Before MySQL 5.6: the digits of YYYYMMDDhhmmss or hhhmmss, as one number. */
static void read_digits(struct slice stored, struct moment *moment)
{
    uint64_t digits = little_endian(stored);
    bool has_date = stored.length == 8;
    moment->is_negative = !has_date && digits >> 23 != 0;
    digits = moment->is_negative ? (UINT64_C(1) << 24) - digits : digits;
    moment->second = digits % 100;
    moment->minute = digits / 100 % 100;
    moment->hour = (uint32_t)(has_date ? digits / 10000 % 100 : digits / 10000);
    if (has_date) {
        moment->day = digits / 1000000 % 100;
        moment->month = digits / 100000000 % 100;
        moment->year = (uint32_t)(digits / 10000000000);
    }
}

/* MariaDB 5.3: a count of the last digit's units, in years of 13 months of 32 days, or from the least TIME.
 */
static void read_count(struct slice stored, const struct mysql_column *column, struct moment *moment)
{
    uint64_t count = big_endian(stored) * units[column->scale];
    if (column->kind == KIND_TIME) {
        const uint64_t zero = (HOURS_MAX + 1) * UINT64_C(3600) * MICROSECONDS;
        moment->is_negative = count < zero;
        count = moment->is_negative ? zero - count : count - zero;
        set_clock(moment, (uint32_t)(count / MICROSECONDS));
    } else {
        uint64_t days = count / MICROSECONDS / DAY_SECONDS;
        set_clock(moment, count / MICROSECONDS % DAY_SECONDS);
        moment->day = days % 32;
        moment->month = days / 32 % 13;
        moment->year = (uint32_t)(days / 32 / 13);
    }
    moment->microsecond = count % MICROSECONDS;
}

uint8_t *put_date(uint8_t *out, const struct moment *moment)
{
    uint64_t digits = decimal_eight_digits((moment->year * 100 + moment->month) * 100 + moment->day);
    store_le32(out, (uint32_t)digits);
    store_le16(out + 5, (uint16_t)(digits >> 32));
    store_le16(out + 8, (uint16_t)(digits >> 48));
    out[4] = out[7] = '-';
    return out + 10;
}

uint8_t *put_clock(uint8_t *out, const struct moment *moment, unsigned scale)
{
    uint64_t digits = decimal_eight_digits((moment->hour * 100 + moment->minute) * 100 + moment->second);
    *out = '-';
    out += moment->is_negative;
    *out = (uint8_t)(digits >> 8);
    out += moment->hour >= 100;
    store_le16(out, (uint16_t)(digits >> 16));
    store_le16(out + 3, (uint16_t)(digits >> 32));
    store_le16(out + 6, (uint16_t)(digits >> 48));
    out[2] = out[5] = ':';
    if (scale == 0)
        return out + 8;
    out[8] = '.';
    decimal_put_fixed(out + 9, moment->microsecond, 6);
    return out + 9 + scale;
}

uint8_t *finish_datetime(const uint8_t *start, uint8_t *end, enum mysql_kind kind)
{
    const uint8_t *point = start + DATETIME_LENGTH;
    while (end > point && (end[-1] == '0' || end[-1] == '.'))
        end--;
    return kind == KIND_TIMESTAMP && end >= point && start[0] != '0' ? mempcpy(end, "+00", 3) : end;
}

uint8_t *put_stored_time(uint8_t *out, const struct mysql_column *column, struct slice stored)
{
    struct moment moment = {0};
    if (column->kind == KIND_DATE) {
        uint32_t bits = (uint32_t)little_endian(stored);
        moment = (struct moment){.year = bits >> 9, .month = bits >> 5 & 15, .day = bits & 31};
    } else if (column->kind == KIND_TIMESTAMP) {
        read_timestamp(stored, column, &moment);
    } else if (LIKELY(!column->has_old_format)) {
        read_packed(stored, column, &moment);
    } else if (column->scale == 0) {
        read_digits(stored, &moment);
    } else {
        read_count(stored, column, &moment);
    }
    if (UNLIKELY(!is_in_range(&moment, column->kind != KIND_TIME)))
        return NULL;
    if (column->kind == KIND_TIME)
        return put_clock(out, &moment, column->scale);
    uint8_t *end = put_date(out, &moment);
    if (column->kind == KIND_DATE)
        return end;
    *end++ = ' ';
    return finish_datetime(out, put_clock(end, &moment, column->scale), column->kind);
}
