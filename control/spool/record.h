/* .tidemark/delivery in a spool: where its files go, and how far they have gone. It is written before the
 * feed's first checkpoint, so a folder with a checkpoint and no record is a sink of its own.
 * `feed tail` keeps how far it has read in the same form, as .tidemark/tail. */
#pragma once

#include "drivers/disk/spool_folder.h"
#include "frontier/schema/output.h"

struct delivery_record {
    char *sink;      /* what makes it this sink, whatever its other settings */
    char *place;     /* the endpoint, or the cluster's id */
    char *delivered; /* the path of the last file that is there; empty before the first */
    int64_t resolved;
    enum row_envelope envelope;
    struct text_list topics; /* in Kafka, without the prefix */
    int64_t files; /* what the checkpoint's published_files was at `delivered`; below 0 before it counted */
    bool is_of_cache; /* the sink holds the feed */
    uint32_t node;    /* see the checkpoint's */
    bool is_of_tail;
};

bool delivery_record_exists(struct spool spool);
/* Without the file it gives an empty record. Free it either way. */
bool delivery_record_load(struct delivery_record *record, struct spool spool, struct error *error);
bool delivery_record_load_tail(struct delivery_record *record, struct spool spool, struct error *error);
/* Loads the record of a feed that goes to `sink`, and refuses a folder that is not that feed's or empty.
 * `is_new` says that it has no checkpoint yet, and so is bound to no sink. `may_be_lost` begins a new record
 * where a checkpoint has none; the next audit then takes all that was delivered for a loss. */
bool delivery_record_adopt(struct delivery_record *record, struct spool spool, const char *sink,
                           bool may_be_lost, bool *is_new, struct error *error);
/* Durably. */
bool delivery_record_store(struct delivery_record *record, struct spool spool, struct error *error);
/* Its two steps, for a caller that keeps the bytes. */
struct buffer delivery_record_encode(struct delivery_record *record);
bool delivery_record_write(struct slice encoded, struct spool spool, struct error *error);
/* Fills a zeroed record, to be freed either way. The error is a clause to follow its name. */
bool delivery_record_decode(struct delivery_record *record, struct slice file, struct error *error);
/* These files, the oldest in the spool, have gone on. It is still to be stored. */
void delivery_record_advance(struct delivery_record *record, const char *last_path, size_t count);
void delivery_record_free(struct delivery_record *record);
