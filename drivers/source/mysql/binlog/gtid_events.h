/* The bodies of the events that carry GTIDs. Each marks its cursor as failed if the body is malformed. */
#pragma once

#include "drivers/source/mysql/binlog/cursor.h"
#include "drivers/source/mysql/binlog/event.h"

/* MySQL's. */
void parse_gtid(struct cursor *body, struct binlog_group *group);
void parse_tagged_gtid(struct cursor *body, struct binlog_group *group);
void parse_previous_gtids(struct cursor *body, struct binlog_gtid_ranges *ranges);

/* MariaDB's. The event's header has the server and the time. */
void parse_domain_gtid(struct cursor *body, struct binlog_group *group);
void parse_gtid_list(struct cursor *body, struct binlog_gtid_ranges *ranges);

/* Its two lengths take `length_size` bytes each. */
struct binlog_xa_id parse_xa_id(struct cursor *body, size_t length_size);
