/* Tries whether a store can hold a head. Many take a request's condition and ignore it. */
#pragma once

#include "drivers/client/store/store.h"

enum fitness {
    FITNESS_UNKNOWN,   /* the error is transient */
    FITNESS_NO_WRITES, /* it refuses even a plain one there */
    FITNESS_LACKING,   /* the error says what */
    FITNESS_FIT,
};

enum fitness probe_store(struct store *store, uint64_t random, struct error *error);
