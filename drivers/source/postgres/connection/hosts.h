/* Reaching the primary among the hosts of a URL. libpq tries them in turn, but without blocking it cannot
 * give up on a silent one. So each host gets a connection and a deadline of its own, and a short head start
 * on the next. */
#pragma once

#include <libpq-fe.h>

#include "drivers/source/source.h"

struct dialing {
    const char *url;
    bool replication;
    size_t place; /* of the only host to try, from 1, or 0 for all; afterwards, of the one that was taken */
    struct source_host *host;
    struct error *error;
    /* Sets the error for a connection that has failed. */
    void (*explain)(struct dialing *self, PGconn *connection);
};

size_t hosts_count(const char *url);
/* The first primary that answers, or else a standby. NULL if there is neither; the error then has a line for
 * each host, and is fatal if all of them are. */
PGconn *hosts_dial(struct dialing *self);
bool connection_is_to_standby(const PGconn *connection);
