/* The fewest decimal digits that read back as a floating-point number, without printf. */
#pragma once

#include <stdint.h>

#define SHORTEST_TEXT_MAX 48 /* with what may be written past the end */

/* digits * 10^exponent. The last digit is not 0. */
struct scientific {
    uint64_t digits;
    int exponent;
};

/* Of a finite number above zero. Among equally short ones, each gives the nearest. */
struct scientific shortest_of_double(double value);
struct scientific shortest_of_float(float value);

/* As 0.001, -0, 1.5e15, NaN or -Infinity. Each returns the end of its text. */
uint8_t *shortest_put_double(uint8_t *out, double value);
uint8_t *shortest_put_float(uint8_t *out, float value);
