/* The order of a round whose rows go to the sink ahead of its commit's save. See control/handover/trail.h. */
#pragma once

#include "control/sinks/delivery_board.h"

struct delivery_ahead;

/* For a keeper whose head is apart. It borrows the host and the board, and gives the host its fence. */
struct delivery_ahead *delivery_ahead_open(const struct delivery_settings *settings,
                                           struct destination_host *host, struct delivery_board *board);
/* It takes NULL. */
void delivery_ahead_close(struct delivery_ahead *self);

void delivery_ahead_begin_round(struct delivery_ahead *self, bool must_be_safe);
/* To a destination that is connected. */
bool delivery_ahead_send(struct delivery_ahead *self, struct destination *destination,
                         const struct spooled_files *files, bool is_last, struct error *error);
/* Bytes have got through. */
void delivery_ahead_note_progress(struct delivery_ahead *self);
/* After a good one. It tells the board when the next may be. */
void delivery_ahead_end_round(struct delivery_ahead *self);
