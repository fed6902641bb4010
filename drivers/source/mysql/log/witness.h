/* A transaction's time and digest, which are the same on every server that has it, and the proof that a log
 * still has the feed's newest. */
#pragma once

#include "drivers/source/mysql/log/dump.h"

/* `first` is the event after the GTID. */
int64_t transaction_time(const struct binlog_group *group, const struct binlog_event *first);
uint64_t transaction_digest(const struct binlog_gtid *gtid, int64_t time);

/* Ends in ERROR_GAP if the server's log has another transaction in the place of this one, or none. One that
 * has been purged proves nothing, and is no gap by itself. */
bool witness_prove(struct sql_client *client, const struct log_entry *entry, uint64_t digest);
/* For a place at which the feed has read nothing yet. Sets its last transaction if the log still has one. */
struct witness witness_choose(struct sql_client *client, struct log_place *place);
