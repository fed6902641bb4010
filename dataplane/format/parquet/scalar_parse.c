#include "dataplane/format/parquet/scalars.h"

#define MICROSECONDS INT64_C(1000000)
#define DAY (86400 * MICROSECONDS)
/* Years 1 to 9999, beyond which readers fail. */
#define FIRST_DAY INT64_C(-719162)
#define LAST_DAY INT64_C(2932896)
#define LONG_DIGITS 19

struct scanner {
    const uint8_t *at;
    const uint8_t *end;
};

static inline bool take(struct scanner *self, const char *word)
{
    size_t length = strlen(word);
    bool found = (size_t)(self->end - self->at) >= length && memcmp(self->at, word, length) == 0;
    self->at += found ? length : 0;
    return found;
}

static inline bool is_all(struct slice text, const char *word)
{
    return slice_equal(text, slice_of(word, strlen(word)));
}

/* Adds digits to the end of a number, which may wrap around. Returns how many there were. */
static inline size_t take_digits(struct scanner *self, uint64_t *number)
{
    const uint8_t *start = self->at;
    uint64_t value = *number;
    for (; self->at < self->end && (uint8_t)(*self->at - '0') <= 9; self->at++)
        value = value * 10 + (*self->at - '0');
    *number = value;
    return (size_t)(self->at - start);
}

static inline bool take_integer(struct scanner *self, int64_t *number)
{
    bool is_negative = take(self, "-");
    uint64_t magnitude = 0;
    size_t digits = take_digits(self, &magnitude);
    *number = (int64_t)(is_negative ? -magnitude : magnitude);
    return digits > 0 && digits <= LONG_DIGITS && magnitude <= (uint64_t)INT64_MAX + is_negative;
}

/* A separator and two digits. */
static inline bool take_pair(struct scanner *self, char separator, unsigned least, unsigned most,
                             unsigned *number)
{
    if (self->end - self->at < 3)
        return false;
    unsigned ones = self->at[2] - (unsigned)'0';
    *number = (self->at[1] - (unsigned)'0') * 10 + ones;
    self->at += 3;
    return self->at[-3] == (uint8_t)separator && ones <= 9 && *number >= least && *number <= most;
}

static const uint64_t powers[] = {1,
                                  10,
                                  100,
                                  1000,
                                  10000,
                                  100000,
                                  1000000,
                                  10000000,
                                  100000000,
                                  1000000000,
                                  10000000000,
                                  100000000000,
                                  1000000000000,
                                  10000000000000,
                                  100000000000000,
                                  1000000000000000,
                                  10000000000000000,
                                  100000000000000000,
                                  1000000000000000000};

/* 4:05:06.7, in microseconds. */
static inline bool take_clock(struct scanner *self, uint64_t *clock)
{
    uint64_t hours = 0;
    uint64_t fraction = 0;
    unsigned minutes, seconds;
    size_t digits = take_digits(self, &hours);
    if (digits == 0 || digits > 10 || hours > UINT32_MAX || !take_pair(self, ':', 0, 59, &minutes) ||
        !take_pair(self, ':', 0, 59, &seconds) ||
        (digits = take(self, ".") ? take_digits(self, &fraction) : 0) > 6)
        return false;
    *clock = ((hours * 60 + minutes) * 60 + seconds) * MICROSECONDS + fraction * powers[6 - digits];
    return true;
}

static bool is_in_month(uint64_t year, unsigned month, unsigned day)
{
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return day <= (month == 2 ? 28U + is_leap : 30 + (month + month / 8) % 2);
}

/* In days since 1970. Years are counted from March, so that a leap day comes last. */
static inline bool take_date(struct scanner *self, int64_t *days)
{
    uint64_t year = 0;
    unsigned month, day;
    size_t digits = take_digits(self, &year);
    if (digits < 4 || digits > 7 || year == 0 || !take_pair(self, '-', 1, 12, &month) ||
        !take_pair(self, '-', 1, 31, &day))
        return false;
    /* Before Christ other years are leap years, but all those dates get one stand-in. */
    if (UNLIKELY(day > 28) && !is_in_month(year, month, day) && self->end[-1] != 'C')
        return false;
    year -= month <= 2;
    uint64_t since_march = (153 * (month > 2 ? month - 3 : month + 9) + 2) / 5 + day - 1;
    *days = (int64_t)(year * 365 + year / 4 - year / 100 + year / 400 + since_march) - 719468;
    return true;
}

/* A date or a timestamp. */
static enum fit parse_moment(enum parquet_type type, struct slice text, int64_t *moment)
{
    struct scanner scanner = {text.data, text.data + text.length};
    int64_t unit = type == PARQUET_DATE ? 1 : DAY;
    int64_t days = 0;
    uint64_t clock = 0;
    bool is_read =
        take_date(&scanner, &days) &&
        (type == PARQUET_DATE || (take(&scanner, " ") && take_clock(&scanner, &clock) && clock < DAY)) &&
        (type != PARQUET_TIMESTAMPTZ || take(&scanner, "+00"));
    bool is_early = is_read ? take(&scanner, " BC") : is_all(text, "-infinity");
    if (is_read ? scanner.at != scanner.end : !is_early && !is_all(text, "infinity"))
        return FIT_NONE;
    if (LIKELY(is_read && !is_early && days <= LAST_DAY)) {
        *moment = days * unit + (int64_t)clock;
        return FIT_EXACT;
    }
    *moment = is_early ? FIRST_DAY * unit : (LAST_DAY + 1) * unit - 1;
    return FIT_STAND_IN;
}

static enum fit parse_wide_decimal(const struct parquet_field *field, struct slice text, uint8_t *out)
{
    unsigned __int128 unscaled = 0;
    bool is_negative = text.length > 0 && text.data[0] == '-';
    size_t digits = 0;
    int decimals = -1;
    for (size_t index = is_negative; index < text.length || GREATER(decimals, 0) < field->scale; index++) {
        uint8_t byte = index < text.length ? text.data[index] : decimals < 0 ? '.' : '0';
        if (byte == '.' && decimals < 0) {
            decimals = 0;
        } else if (byte != '0' || decimals < field->scale) {
            decimals += decimals >= 0;
            digits += digits > 0 || byte != '0';
            if (byte < '0' || byte > '9' || digits > field->precision || decimals > field->scale)
                return FIT_NONE;
            unscaled = unscaled * 10 + (byte - '0');
        }
    }
    parquet_decimal_store(field, (__int128)(is_negative ? -unscaled : unscaled), out);
    return text.length > is_negative ? FIT_EXACT : FIT_NONE;
}

/* Digits with or without a point, and at most 18 of them. */
static inline bool parse_short_number(struct slice text, uint64_t *digits, size_t *decimals)
{
    struct scanner scanner = {text.data, text.data + text.length};
    take(&scanner, "-");
    *digits = 0;
    size_t whole = take_digits(&scanner, digits);
    *decimals = take(&scanner, ".") ? take_digits(&scanner, digits) : 0;
    return scanner.at == scanner.end && whole > 0 && whole + *decimals < COUNT_OF(powers);
}

static enum fit parse_decimal(const struct parquet_field *field, struct slice text, uint8_t *out)
{
    uint64_t digits;
    size_t decimals;
    if (field->precision >= COUNT_OF(powers) || !parse_short_number(text, &digits, &decimals) ||
        decimals != field->scale || digits >= powers[field->precision])
        return parse_wide_decimal(field, text, out);
    store_le64(out, text.data[0] == '-' ? -digits : digits);
    return FIT_EXACT;
}

/* Where both numbers are exact in the type, their quotient is rightly rounded. */
static enum fit parse_real(bool is_single, struct slice text, uint8_t *out)
{
    uint64_t digits;
    size_t decimals;
    double real;
    bool is_whole = text.length > 0;
    if (parse_short_number(text, &digits, &decimals) &&
        (is_single ? digits < 1U << 24 && decimals <= 10 : digits < UINT64_C(1) << 53)) {
        real =
            is_single ? (float)digits / (float)powers[decimals] : (double)digits / (double)powers[decimals];
        real = text.data[0] == '-' ? -real : real;
    } else {
        char *copy = memcpy(memory_zeroed(text.length + 1, 1), text.data, text.length);
        char *end;
        real = is_single ? strtof(copy, &end) : strtod(copy, &end);
        is_whole &= end == copy + text.length;
        free(copy);
    }
    parquet_real_store(real, is_single ? 4 : 8, out);
    return is_whole ? FIT_EXACT : FIT_NONE;
}

static enum fit parse_uuid(struct slice text, uint8_t *out)
{
    static const uint8_t places[16] = {0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34};
    unsigned all = 0;
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        unsigned high = hex_digit(text.data[places[index]]);
        unsigned low = hex_digit(text.data[places[index] + 1]);
        out[index] = (uint8_t)(high << 4 | low);
        all |= high | low;
    }
    return text.length == 36 && all < 16 ? FIT_EXACT : FIT_NONE;
}

enum fit scalar_parse(const struct parquet_field *field, struct slice text, uint8_t *out)
{
    struct scanner scanner = {text.data, text.data + text.length};
    int64_t number = 0;
    uint64_t clock = 0;
    enum fit fit = FIT_NONE;
    switch (field->type) {
    case PARQUET_BOOLEAN:
        number = is_all(text, "t");
        fit = number || is_all(text, "f") ? FIT_EXACT : FIT_NONE;
        break;
    case PARQUET_INT:
    case PARQUET_LONG:
        if (take_integer(&scanner, &number) && scanner.at == scanner.end &&
            (field->type == PARQUET_LONG || number == (int32_t)number))
            fit = FIT_EXACT;
        break;
    case PARQUET_FLOAT:
    case PARQUET_DOUBLE:
        return parse_real(field->type == PARQUET_FLOAT, text, out);
    case PARQUET_DECIMAL:
        return parse_decimal(field, text, out);
    case PARQUET_UUID:
        return parse_uuid(text, out);
    case PARQUET_TIME:
        if (take_clock(&scanner, &clock) && scanner.at == scanner.end)
            fit = clock < DAY ? FIT_EXACT : FIT_STAND_IN;
        number = (int64_t)LESSER(clock, DAY - 1);
        break;
    default:
        fit = parse_moment(field->type, text, &number);
    }
    store_le64(out, (uint64_t)number);
    return fit;
}

/* 1 year 2 mons -3 days +04:05:06.7 */
bool interval_parse(struct slice text, struct interval *interval)
{
    struct scanner scanner = {text.data, text.data + text.length};
    *interval = (struct interval){0};
    do {
        take(&scanner, "+");
        struct scanner part = scanner;
        int64_t number;
        uint64_t clock;
        bool is_negative = take(&part, "-");
        if (take_clock(&part, &clock)) {
            interval->microseconds = (int64_t)(is_negative ? -clock : clock);
            return part.at == part.end && clock <= (uint64_t)INT64_MAX + is_negative;
        }
        if (!take_integer(&scanner, &number) || number != (int32_t)number)
            return false;
        if (take(&scanner, " day"))
            interval->days = number;
        else if (take(&scanner, " year"))
            interval->months = 12 * number;
        else if (take(&scanner, " mon"))
            interval->months += number;
        else
            return false;
        take(&scanner, "s");
    } while (interval->months == (int32_t)interval->months && take(&scanner, " "));
    return scanner.at == scanner.end && interval->months == (int32_t)interval->months;
}
