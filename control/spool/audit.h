/* What a spool's reader, a delivery or `feed tail`, may take next. The sources have released these rows, so
 * it takes nothing unless all is there: the checkpoint counts the files that were published, and the reader's
 * record those that it took. Manifests are not synced, and so only give names and sizes. */
#pragma once

#include "control/spool/record.h"
#include "drivers/disk/spool_folder.h"

/* Gives the files after the record's, in name order, and removes those before. A file that is gone or cut is
 * stored as the spool's loss. A `feed_id` of 0 stands for any feed. Free the files either way. */
bool spool_audit(struct spool spool, uint64_t feed_id, struct delivery_record *record,
                 struct spooled_files *files, struct error *error);
/* Of the feed whose checkpoint is there; 0 if none can be read. */
uint64_t spool_feed_id(struct spool spool);
/* Of that feed's files. False if it has not begun, and so can still have any. */
bool spool_format(struct spool spool, struct file_format *format);
/* As spool_audit, for a file that an audit gave. */
bool spool_audit_file(struct spool spool, const struct spooled_file *file, struct error *error);

/* Goes on after the spool's loss, once that is the feed's gap and a rescan is about to begin. Whole files of
 * rows stay to be delivered; no RESOLVED does, as it would vouch for what is lost. */
bool spool_write_off(struct spool spool, struct delivery_record *record, struct error *error);
