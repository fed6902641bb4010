/* The generator's rows: each is a function of the seed and its number, in the form PostgreSQL would send. */
#pragma once

#include "frontier/schema/layout.h"

#define ORDER_TUPLE_MAX 320

struct orders *orders_create(uint64_t seed);
void orders_destroy(struct orders *orders);
void orders_describe(struct layout *layout);
/* Writes row `number` as a tuple, and returns its length. */
size_t orders_write(const struct orders *orders, uint64_t number, uint8_t tuple[ORDER_TUPLE_MAX]);

/* A well-mixed function of its argument (SplitMix64's finaliser). */
static inline uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}
