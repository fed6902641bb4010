/* The state of all a feed's parts, read from their heads and put together as one checkpoint. All of it
 * blocks. */
#pragma once

#include "control/handover/head.h"
#include "control/spool/record.h"
#include "control/spread/lineup.h"

struct gathered_part {
    struct store *store; /* its folder */
    struct head head;
    char *version;
    struct checkpoint checkpoint; /* without the sources that the whole has taken */
    struct delivery_record record;
};

struct gathering {
    struct store *sink;
    const struct lineup *lineup;
    VECTOR(struct gathered_part) parts;
    struct checkpoint whole; /* it has each of the lineup's sources */
    const char *place;       /* see struct delivery_record; as is the next */
    const char *delivered;   /* once all that the parts have left is published */
    bool has_begun;
    bool has_lost_files;
};

/* Borrows the sink and the lineup. With `seals`, each head is first replaced by one that no writer can
 * replace or take over. Free it either way. */
bool gathering_read(struct gathering *self, struct store *sink, const struct lineup *lineup, bool seals,
                    struct error *error);
void gathering_free(struct gathering *self);

/* Of sealed parts: publishes the files that their heads still have. One that is lost gives a gap. */
bool gathering_publish(struct gathering *self, struct error *error);
/* Appends the file of a source's catalog. It appends nothing if there is none, or it is lost. */
bool gathering_fetch_catalog(const struct gathering *self, uint32_t source, struct buffer *file,
                             struct error *error);
/* Once their successors have the feed. The sealed heads stay, to keep their writers out for good. */
void gathering_clear_away(struct gathering *self);
