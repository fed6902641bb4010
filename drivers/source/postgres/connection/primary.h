/* The primary of a standby that is the source. It takes the few writes that a feed makes. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

#define PRIMARY_REMEDY \
    "name both servers, as in postgres://STANDBY,PRIMARY/DATABASE?target_session_attrs=standby"

/* Where to look for it. Any thread may use this. */
struct primary_route {
    const char *url;    /* the source's, if that has other hosts */
    char *upstream_url; /* the same, with the host that the standby streams from; NULL if that is not known */
    uint64_t system_identifier;
};

void primary_route_find(struct primary_route *route, struct database *standby);
void primary_route_free(struct primary_route *route);
/* Close it either way. Its error is always transient. */
bool primary_open(struct database *primary, const struct primary_route *route, struct source_host *host,
                  struct error *error);
/* Whether it can be reached. If not, `cause` says why, and the standby has no error. */
bool primary_check(struct database *standby, struct error *cause);

/* Runs statements that write: on the database itself, or else on its primary, and then waits until the
 * standby has replayed them. An error is the database's either way. */
bool database_write(struct database *database, const char *format, ...) PRINTF_LIKE(2);
