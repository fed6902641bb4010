/* Chooses among a URL's hosts. */
#pragma once

#include "drivers/source/mysql/connection/server.h"

/* Connects to the first writable primary that has all of `needed`, or else to the first other server that
 * has. If a primary answers, and none has it, that is ERROR_GAP. A server of another cluster is `if_foreign`.
 * `needed` may be NULL. */
bool choose_server(struct sql_client *client, const struct gtid_set *needed, enum error_kind if_foreign);
/* Whether the URL leads to a writable primary other than this client's server. It sets no error. */
bool another_primary_exists(const struct sql_client *client);
