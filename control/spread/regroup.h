/* Makes the heads of new parts from a gathering of the old ones. A new feed is a gathering of none.
 *
 * Each new part names its files after the greatest RESOLVED that any old part has taken, and numbers its
 * commits from the greatest of theirs. So its files sort after all of theirs. None of its rows is older than
 * those names, since that RESOLVED was offered only once every part's head had got so far. */
#pragma once

#include "control/options/options.h"
#include "control/spread/gathering.h"

/* Gives a feed that has not begun these options, and checks them against any other. */
bool regroup_adopt(struct gathering *old, const struct feed_options *options, size_t sources,
                   int64_t now_wall, struct error *error);
/* Writes a head for each part of `next`, which nothing reads until that is the feed's lineup. */
bool regroup_into_parts(struct gathering *old, const struct lineup *next, const struct head_writer *writer,
                        struct error *error);
/* Fills a zeroed image, with which the sink's own head is that of an ordinary feed. Free it either way. */
bool regroup_into_one(struct gathering *old, struct image *image, struct error *error);
