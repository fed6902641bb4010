/* Reaching the right server among the hosts of a URL. libpq tries them in turn, but without blocking it
 * cannot give up on a silent one. So each address of each host gets a connection and a deadline of its own,
 * and a short head start on the next. */
#pragma once

#include <libpq-fe.h>

#include "drivers/source/source.h"

#define ADDRESS_SIZE 64

/* Which of a URL's servers is wanted. Once one is taken, this leads only to that one. */
struct server_choice {
    const char *url;
    size_t place;               /* of the only host to try, from 1, or 0 for all */
    char address[ADDRESS_SIZE]; /* of that host, if its name has several */
    bool prefers_standby;
    bool seeks_slot;       /* before any preference, the server that has the feed's slot */
    bool awaits_all;       /* while none has it, one that does not answer is a failure */
    const char *slot_name; /* NULL for that of the options */
};

enum rank {
    RANK_LAST_RESORT = 1,
    RANK_PREFERRED,
    RANK_FORMER_HOME, /* a standby with the slot that it had as the primary */
    RANK_WANTED,      /* no other is waited for */
};

struct dialing {
    struct server_choice to;
    bool replication;
    struct source_host *host;
    struct error *error;
    /* Sets the error for a connection that has failed. */
    void (*explain)(struct dialing *self, PGconn *connection);
    enum rank (*rank)(struct dialing *self, PGconn *connection);
};

/* What a URL's target_session_attrs says. */
enum standby_wish {
    STANDBY_UNASKED,
    STANDBY_PREFERRED,
    STANDBY_REQUIRED,
};

size_t hosts_count(const char *url);
enum standby_wish hosts_standby_wish(const char *url);
/* The first of the best rank. NULL if none answers; the error then has a line for each, and is fatal if every
 * host has refused. */
PGconn *hosts_dial(struct dialing *self);
bool connection_is_to_standby(const PGconn *connection);
