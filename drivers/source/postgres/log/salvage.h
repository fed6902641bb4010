/* Gets past a change that the server cannot turn into text, at which its stream ends for good.
 *
 * The log can be left out only by whole transactions. But asked for binary values, the server calls no output
 * function, and so shows which tables the rest of that transaction has. The table of the change gets a
 * trouble, and the others there get a gap, so each is emptied and scanned. No other table misses anything. */
#pragma once

#include "drivers/source/postgres/log/log_reader.h"
#include "drivers/source/postgres/log/relations.h"

/* After the stream has failed in the transaction that `relations` is at, of which `messages_taken` were read.
 * Gives the position after it, and clears the error; or 0 if the log cannot be read that way either. */
uint64_t salvage_transaction(struct log_reader *log, struct relations *relations,
                             struct stored_catalog *stored, uint64_t messages_taken);
