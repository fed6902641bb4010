/* A consumer that remembers only the last name that it read, and deletes files and folders behind it.
 * It must come across every published file once, in order and unchanged. */
#pragma once

#include "tests/simulation/checker.h"

struct reader {
    struct filesystem *filesystem;
    const struct checker *checker;
    size_t files_read;
    bool deletes;
};

void reader_poll(struct reader *self);
