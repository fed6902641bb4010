#include "drivers/source/generator/orders.h"

#include <stdio.h>
#include <time.h>

#include "frontier/base/decimal.h"
#include "frontier/schema/row.h"

#define PHRASES 256
#define COLUMNS 7
#define SECONDS_LENGTH 19
#define VALUE_HEADER_SIZE 5

enum builtin_type {
    INT8 = 20,
    INT4 = 23,
    TEXT = 25,
    TIMESTAMPTZ = 1184,
    NUMERIC = 1700
};

struct phrase {
    char text[63];
    uint8_t length;
};

struct orders {
    uint64_t seed;
    struct phrase addresses[PHRASES];
    struct phrase notes[PHRASES];
    char seconds[PHRASES][32];
};

static const char *const words[] = {"harbour", "lane",  "parcel", "north", "gate",   "fragile",
                                    "mill",    "leave", "beside", "door",  "second", "floor",
                                    "ring",    "twice", "quay",   "before"};
static const char *const escapes[] = {"\"rear\"", "c\\o", "line\nbreak", "caf\xc3\xa9"};

static void compose(struct phrase *phrase, uint64_t random, int length_at_least)
{
    int length = 0;
    if (random % 16 == 0)
        length = snprintf(phrase->text, sizeof phrase->text, " %s", escapes[random / 16 % COUNT_OF(escapes)]);
    while (length < length_at_least) {
        random = scramble(random + 1);
        length += snprintf(phrase->text + length, sizeof phrase->text - (size_t)length, " %s",
                           words[random % COUNT_OF(words)]);
    }
    phrase->length = (uint8_t)length;
}

struct orders *orders_create(uint64_t seed)
{
    struct orders *orders = NEW(struct orders);
    orders->seed = scramble(seed + 1);
    for (uint64_t index = 0; index < PHRASES; index++) {
        uint64_t random = scramble(orders->seed + index);
        compose(&orders->addresses[index], random, 16 + (int)(random >> 60));
        compose(&orders->notes[index], scramble(random), 12 + (int)(random >> 59));
        time_t when = (time_t)(1700000000 + random % 30000000);
        struct tm calendar;
        strftime(orders->seconds[index], sizeof orders->seconds[index], "%Y-%m-%d %H:%M:%S",
                 gmtime_r(&when, &calendar));
    }
    return orders;
}

void orders_destroy(struct orders *orders)
{
    free(orders);
}

void orders_describe(struct layout *layout)
{
    static const struct column columns[COLUMNS] = {
        {"id", "n", INT8, .type = {.kind = TYPE_INTEGER, .precision = 64}},
        {"customer_id", "n", INT4, .type = {.kind = TYPE_INTEGER, .precision = 32}},
        {"quantity", "n", INT4, .type = {.kind = TYPE_INTEGER, .precision = 32}},
        {"amount", "n", NUMERIC, .type = {.kind = TYPE_DECIMAL, .precision = 12, .scale = 2}},
        {"address", "t", TEXT, .type = {.kind = TYPE_STRING}},
        {"note", "t", TEXT, .type = {.kind = TYPE_STRING}},
        {"placed_at", "z", TIMESTAMPTZ, .type = {.kind = TYPE_TIMESTAMPTZ, .precision = 6}},
    };
    for (uint32_t index = 0; index < COLUMNS; index++) {
        const struct column *column = &columns[index];
        column_describe(layout_add_column(layout, column->name, column->shape, column->source_type),
                        index + 1, index == 0, column->type);
    }
    *VECTOR_PUSH(layout->key) = 0;
}

/* Fills in the header before the text from `start` to `end`, and returns where the next text starts. */
static uint8_t *finish_value(uint8_t *start, uint8_t *end)
{
    start[-VALUE_HEADER_SIZE] = VALUE_TEXT;
    store_be32(start - 4, (uint32_t)(end - start));
    return end + VALUE_HEADER_SIZE;
}

static uint8_t *put_phrase(uint8_t *out, uint32_t number, const struct phrase *phrase)
{
    out = decimal_put_small(out, number);
    memcpy(out, phrase, sizeof *phrase);
    return out + phrase->length;
}

static uint8_t *put_amount(uint8_t *out, uint32_t cents)
{
    out = decimal_put_small(out, cents / 100);
    *out++ = '.';
    return decimal_put_fixed(out, cents % 100, 2);
}

/* The microseconds are odd, because PostgreSQL would trim a trailing zero. */
static uint8_t *put_time(uint8_t *out, const char seconds[32], uint32_t microseconds)
{
    memcpy(out, seconds, 32);
    out[SECONDS_LENGTH] = '.';
    out = decimal_put_fixed(out + SECONDS_LENGTH + 1, microseconds | 1, 6);
    memcpy(out, "+00", 4);
    return out + 3;
}

size_t orders_write(const struct orders *orders, uint64_t number, uint8_t tuple[ORDER_TUPLE_MAX])
{
    uint64_t first = scramble(orders->seed ^ number);
    uint64_t second = scramble(first);
    store_be16(tuple, COLUMNS);
    uint8_t *at = tuple + 2 + VALUE_HEADER_SIZE;
    at = finish_value(at, decimal_put(at, number + 1));
    at = finish_value(at, decimal_put_small(at, 1 + (first & 0xfffff)));
    at = finish_value(at, decimal_put_small(at, 1 + (first >> 20 & 0x1f)));
    at = finish_value(at, put_amount(at, first >> 25 & 0x7ffff));
    at = finish_value(at, put_phrase(at, 1 + (first >> 44 & 0x1ff), &orders->addresses[first >> 56]));
    at = finish_value(at, put_phrase(at, second & 0xfff, &orders->notes[second >> 12 & 0xff]));
    at = finish_value(at,
                      put_time(at, orders->seconds[second >> 20 & 0xff], (uint32_t)(second >> 32) % 1000000));
    return (size_t)(at - VALUE_HEADER_SIZE - tuple);
}
