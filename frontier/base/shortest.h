/* The fewest decimal digits that read back as a floating-point number, without printf. */
#pragma once

#include <stdint.h>

/* digits * 10^exponent. The last digit is not 0. */
struct scientific {
    uint64_t digits;
    int exponent;
};

/* Of a finite number above zero. Among equally short ones, each gives the nearest. */
struct scientific shortest_of_double(double value);
struct scientific shortest_of_float(float value);
