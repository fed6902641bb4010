/* The rounds of a delivery, and the host that they are to its destination. A round audits the spool, connects
 * if need be, and sends what is there. */
#pragma once

#include "control/sinks/delivery_board.h"

struct delivery_rounds;

/* As delivery_open. It borrows the board. */
struct delivery_rounds *delivery_rounds_open(const struct delivery_settings *settings,
                                             struct delivery_board *board, struct error *error);
/* It takes NULL. */
void delivery_rounds_close(struct delivery_rounds *self);

/* For any thread, as their namesakes in delivery.h. */

void delivery_rounds_keep_record(struct delivery_rounds *self);
bool delivery_rounds_have_connected(const struct delivery_rounds *self);
void delivery_rounds_read_metrics(const struct delivery_rounds *self, uint64_t metrics[SINK_METRICS_MAX]);

/* Before the first. */
void delivery_rounds_start(struct delivery_rounds *self, uint64_t feed_id);

/* For the steps. */

/* `*is_last` says whether it was to be the last. After a failure it is disconnected. */
bool delivery_rounds_run(struct delivery_rounds *self, bool *is_last, struct error *error);
bool delivery_rounds_are_connected(const struct delivery_rounds *self);
void delivery_rounds_disconnect(struct delivery_rounds *self);
