/* The paths of published files, relative to the sink. Their order as text is the order to read them in.
 *
 *   [DAY/[HOUR/]]TIME-COMMIT-NODE-1-PLACE-TOPIC-SCHEMA.FORMAT[.COMPRESSION]
 *   [DAY/[HOUR/]]TIME.RESOLVED
 *
 * NODE is 1, except in the files of a spread feed's parts. Those appear in order only part by part. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/timestamp.h"
#include "frontier/schema/output.h"

#define FIRST_PART_NODE 2

enum partition_format {
    PARTITION_DAILY,
    PARTITION_HOURLY,
    PARTITION_FLAT,
};

struct file_name {
    struct timestamp time;
    bool is_resolved;
    /* Of a data file. Once parsed, the slices point into the path. */
    uint64_t commit;
    uint32_t node; /* of a part; otherwise 0 */
    uint64_t place;
    struct slice topic;
    uint64_t topic_id; /* only parsing sets it */
    uint64_t schema;
    struct slice suffix; /* the format's, with its dot */
    enum compression compression;
};

/* To be freed. A topic that would make the name too long is cut, and ends in ~ and its id. */
char *file_name_write(const struct file_name *name, enum partition_format folders);
/* Returns NULL, or what is wrong with the path. It takes any format's suffix. */
const char *file_name_parse(const char *path, struct file_name *name);
/* One of its faults. It ends where a list of suffixes can follow. */
extern const char file_name_wrong_form[];

/* The same for a whole topic and for its cut form. */
uint64_t topic_id_of(const char *topic);

/* These look at one part of a path and no more, so that a damaged name is not overlooked. */

bool is_published_path(const char *path);
bool is_resolved_path(const char *path);
/* Whether it is empty, DAY/ or DAY/HOUR/. */
bool is_partition_folder(const char *path);
/* 0 if the last part of the path does not start as a published file's does. */
int64_t file_name_wall(const char *path);
/* For a path that has a wall. 0 for a RESOLVED. */
uint64_t file_name_commit(const char *path);
/* Likewise. 0 unless a part has written it. */
uint32_t file_name_node(const char *path);
/* To be freed. It is as it stands in a data file's path: perhaps cut. */
char *file_name_topic(const char *path);
