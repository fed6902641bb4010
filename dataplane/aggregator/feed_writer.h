/* One feed on one core: its file writers, and its reports on their way to the control core.
 *
 * Progress is reported only at a cut, where every open file of the streams is sealed. So a report says
 * exactly what its files hold, and no idle span can get ahead of a file that is still open. */
#pragma once

#include "dataplane/aggregator/mail.h"
#include "dataplane/format/format.h"
#include "dataplane/staging/staging.h"

struct waiting_report {
    struct report *report;
    struct sealed_files sealed;
    size_t durable; /* how many of those are known to be */
};

struct feed_writer {
    uint32_t id;
    uint32_t core;
    struct mailbox *control;
    struct output_settings output;
    const struct format *format;
    struct staging staging;
    struct sealed_files sealed; /* the streams' files since the last cut */
    struct file_writer **files; /* by topic and schema, open-addressed; all sources share them */
    size_t file_capacity;
    size_t file_count;
    VECTOR(struct waiting_report) waiting;
    bool cut_wanted;
    bool cut_asked_for;
    bool failure_reported;
    bool closing;
};

struct feed_writer *feed_writer_create(const struct command *open, uint32_t core, struct flusher *flusher,
                                       struct mailbox *control);
void feed_writer_set_output(struct feed_writer *self, struct output_settings output);
/* Discards all that is not reported. Its streams must be gone. */
void feed_writer_close(struct feed_writer *self);
/* Once closing, and once the disk is done with its files: reports that, frees it, and returns true. */
bool feed_writer_finish_closing(struct feed_writer *self);

struct file_writer *feed_writer_file(struct feed_writer *self, const char *topic, uint64_t schema);

struct report *feed_writer_new_report(const struct feed_writer *self, enum report_kind kind);
/* Seals the list's open files and takes them all out of it. The report goes once they are durable. */
void feed_writer_queue(struct feed_writer *self, struct report *report, struct sealed_files *sealed);
/* Whether sealed files wait, and publishing them would cost little or is overdue. */
bool feed_writer_should_cut(const struct feed_writer *self);
/* Returns the reports that it posted. */
unsigned feed_writer_post(struct feed_writer *self);
