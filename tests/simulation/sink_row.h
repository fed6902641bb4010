/* One line of a published file, read without any of the product's code. Simulated values have no escapes. */
#pragma once

#include "tests/simulation/database.h"

struct sink_image {
    struct row row; /* a body is known by its length and hash */
    bool present;
    bool has_body;
    char origin;
    uint32_t schema;
};

struct sink_row {
    struct timestamp time;
    unsigned shard;
    unsigned table;
    struct sink_image after;
    struct sink_image before;
    int key;        /* -1 for none */
    int moved_from; /* likewise */
    bool truncate;
    bool has_unchanged;
    long change; /* its index in the database's log, or -1 if it is a scan's */
};

/* Fills all but the table and the change. False if the line is not a row. */
bool sink_row_parse(struct sink_row *row, struct slice line);
