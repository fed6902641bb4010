/* What a delivery's steps and the control core tell each other: the files that wait, the status, and when to
 * stop. Any thread may use it, and only the calls that wait ever block. */
#pragma once

#include "control/commit/commit_summary.h"
#include "control/handover/trail.h"
#include "control/sinks/delivery_settings.h"

struct delivery_board;

/* A pause of the steps. It is cut short by a stop, and once someone has begun to wait for the delivery. */
struct back_off {
    int64_t until_ns;
    bool was_finishing;
};

/* What a round is to deliver. */
struct round_aim {
    bool is_last;
    bool must_be_safe;  /* a source waits for its commit */
    int64_t high_water; /* once its files are sent; 0 until a commit has told of one */
    struct completeness complete;
};

struct delivery_board *board_create(const struct delivery_settings *settings);
void board_destroy(struct delivery_board *self);
/* For whatever blocks on the delivery's behalf. */
const atomic_bool *board_must_stop(const struct delivery_board *self);
/* Before the first step. `defers` is as in the status. */
void board_start_from(struct delivery_board *self, const struct delivery_record *record, bool defers);

/* For the control core. These do what delivery.h says of their namesakes. */

void board_expect_topics(struct delivery_board *self, struct text_list topics);
void board_add_commit(struct delivery_board *self, const struct commit_summary *summary);
void board_add_listing(struct delivery_board *self, const struct spooled_files *files);
void board_finish(struct delivery_board *self);
void board_stop(struct delivery_board *self);
bool board_is_ready(const struct delivery_board *self);
bool board_is_stalled(struct delivery_board *self, int64_t now_ns);
uint64_t board_read_status(struct delivery_board *self, struct delivery_status *status);
void board_read_completeness(struct delivery_board *self, struct completeness *complete);

/* For the steps: their work. */

/* The keeper's round begins with it. The caller frees the aim's completeness. */
struct round_aim board_begin_round(struct delivery_board *self);
/* As backlog_describe. */
void board_describe(struct delivery_board *self, struct spooled_files *files, bool only_known);
struct text_list board_take_topics(struct delivery_board *self);

/* How it went. */

void board_set_ready(struct delivery_board *self, bool is_ready);
void board_note_movement(struct delivery_board *self);
void board_note_success(struct delivery_board *self);
/* These files are in the sink. */
void board_note_delivered(struct delivery_board *self, const struct spooled_file *files, size_t count);
void board_note_resolved(struct delivery_board *self, int64_t resolved);
/* All up to this path have left the spool. */
void board_note_removed(struct delivery_board *self, const char *path);
void board_note_reached(struct delivery_board *self, int64_t high_water, const struct completeness *complete);
void board_report_tables(struct delivery_board *self, struct table_report report);
/* Another writer has the feed. */
void board_note_wait(struct delivery_board *self, const struct error *cause);
/* Counts a retry, and shows its cause. */
void board_note_trouble(struct delivery_board *self, const struct error *trouble);
/* Counts the failure, and says for how long to back off. An error that is not transient stops the delivery.
 */
struct back_off board_note_failure(struct delivery_board *self, unsigned *failures,
                                   const struct error *error);
/* Stops the delivery. The first such error stays. */
void board_fail(struct delivery_board *self, const struct error *error);
/* Likewise, but the loss replaces any error. */
void board_note_loss(struct delivery_board *self, const struct error *loss);

/* When they are due: at the end of the back-off, or without one (NULL) once there is work. */

void board_set_pace(struct delivery_board *self, struct round_pace pace);
int64_t board_due(struct delivery_board *self, const struct back_off *back_off);
/* Blocks until then. Returns whether the delivery is to finish. */
bool board_wait(struct delivery_board *self, const struct back_off *back_off);
