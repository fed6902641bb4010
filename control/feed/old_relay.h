/* Makes up for what a relay leaves out that speaks version 1 of the link. */
#pragma once

#include "control/commit/ledger.h"
#include "dataplane/wire/message.h"

/* Turns its message into what a newer relay would have sent. The catalog is its source's. */
void old_relay_mend_message(struct message *message, const struct catalog *catalog);
