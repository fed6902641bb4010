/* A transaction on each of a scan's connections, taken without a lock on the server.
 *
 * They cannot share one snapshot, and MySQL does not tell a snapshot's place in the log. So they come with
 * two bounds. A row that the log does not change between those is the same in all of them. */
#pragma once

#include "drivers/source/mysql/connection/server.h"
#include "drivers/source/mysql/sql/names.h"

struct read_views {
    struct sql_client lanes[SCAN_LANES_MAX];
    unsigned lane_count;      /* 0 for no snapshot */
    struct gtid_set shown;    /* by all of them */
    struct gtid_set limit;    /* none shows anything that is logged after these, and after the next */
    struct log_offset offset; /* zeros if it is not needed */
    bool is_exact;            /* the bounds are one */
};

struct view_wish {
    unsigned lanes;
    const struct gtid_set *given; /* which it must show */
    bool wants_one_state;         /* in all lanes, even if that leaves only one */
    /* A table of which nothing may be logged between the bounds, or NULL. Writes to it may wait for a moment.
     */
    const struct table_name *quiet_table;
};

/* The lanes get the client's host and error. Close it either way. */
bool read_views_open(struct read_views *self, struct sql_client *client, struct view_wish wish);
void read_views_close(struct read_views *self);
