/* Dates and times: from the forms in which MySQL stores them, to text. */
#pragma once

#include "drivers/source/mysql/values/column.h"

#define TIME_TEXT_MAX 40

/* Any part may be zero. */
struct moment {
    bool is_negative;
    uint32_t year, month, day;
    uint32_t hour, minute, second, microsecond;
};

size_t stored_time_size(const struct mysql_column *column);
/* Of a DATE, TIME, DATETIME or TIMESTAMP. It may write 8 bytes past the end. NULL if the bytes are not one.
 */
uint8_t *put_stored_time(uint8_t *out, const struct mysql_column *column, struct slice stored);

/* From the 64 bits in which JSON keeps them. False if a part is out of range. */
bool moment_unpack(int64_t packed, bool has_date, struct moment *moment);
uint8_t *put_date(uint8_t *out, const struct moment *moment);
/* With exactly `scale` digits after the second. */
uint8_t *put_clock(uint8_t *out, const struct moment *moment, unsigned scale);

/* Turns the server's text for a DATETIME or TIMESTAMP, from `start` to `end`, into a row's. Returns its end.
 */
uint8_t *finish_datetime(const uint8_t *start, uint8_t *end, enum mysql_kind kind);
