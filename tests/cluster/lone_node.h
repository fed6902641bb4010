/* One node's custody of one feed, which never runs. The test speaks for etcd and for the operator. */
#pragma once

#include <stdint.h>

#define LONE_NODE_NO_JOB (-1)

struct lone_node;

/* It borrows the path. */
struct lone_node *lone_node_create(const char *state_folder);
void lone_node_destroy(struct lone_node *self);
/* etcd has a record of that term and serial, and gives the feed to this node under the next term. */
void lone_node_hear_of_feed(struct lone_node *self, uint64_t term, uint64_t serial);
void lone_node_begin_change(struct lone_node *self);
void lone_node_end_change(struct lone_node *self);
/* What a request compares its change with. */
int64_t lone_node_shared_serial(const struct lone_node *self);
