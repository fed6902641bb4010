/* Opens libmariadb's connections, and makes their waits ones that can be given up. */
#pragma once

#include <mysql.h>
#include <stdatomic.h>

#include "drivers/source/mysql/connection/url.h"
#include "drivers/source/source.h"

/* How a thread waits inside the library, whose hook for that takes no argument of ours. */
struct library_wait {
    struct source_host *host;
    int64_t patience_ns;          /* with a silent server */
    const atomic_bool *is_silent; /* as another connection has found; may be NULL */
    bool has_timed_out;
};

/* It holds for this thread's calls of the library until the next is set. */
void library_wait_set(struct library_wait *wait);

/* NULL on failure. `label` names the server in errors. */
MYSQL *mysql_log_in(const struct mysql_url *url, const struct mysql_host *address, const char *label,
                    struct source_host *host, struct error *error);
