/* What the table says of a sink, as an operator writes it. */
#pragma once

#include "control/sinks/sink.h"

/* The sink of a feed that is read through `feed tail` or standard output. */
#define NO_SINK "-"

extern const struct sink_kind folder_sink;
extern const struct sink_kind tail_sink;
/* No sink is written as this one. It delivers a format that makes tables, for any kind that takes them. */
extern const struct sink_kind tables_sink;

/* Whatever has no known scheme and is not NO_SINK is taken for a folder. */
const struct sink_kind *sink_kind_of(const char *sink);

/* The kind that empties the spool of a feed with this sink and format, if it has one. */
const struct sink_kind *sink_kind_delivering(const struct sink_kind *kind, const struct file_format *format);

/* It has a destination, to which a delivery sends the spool. */
static inline bool sink_is_remote(const struct sink_kind *kind)
{
    return kind->open != NULL;
}

/* Whether it is meant as one, even if mistyped. A folder of such a name would show the sink's secrets. */
bool sink_is_uri(const char *text);
bool sink_check(const char *sink, struct error *error);
/* Of a remote sink. Free it either way. */
bool sink_parse_uri(const struct sink_kind *kind, const char *sink, struct remote_uri *uri,
                    struct error *error);
/* The folder that a sink names: a path, or file:// and a path. NULL, with an error, for any other. */
const char *sink_folder_of(const char *sink, struct error *error);
/* A copy that may be shown. */
char *sink_redact(const char *sink);
/* Follows links as far as the path exists. To be freed. */
char *sink_absolute_path(const char *path);
/* Of two paths from one root, with no slash at either end. */
enum overlap overlap_of_paths(const char *one, const char *other);
/* How a database names the feed of this sink: HOST:/absolute/path, or the URI without its settings.
 * The folder need not exist. To be freed. */
char *sink_label(const char *sink);

#define SINKS_TEXT_SIZE 512

/* A copy to be freed, with these words replaced by a list of the remote sinks:
 *   {names}    S3 or Kafka           {forms}       s3://BUCKET/PREFIX or kafka://BROKERS
 *   {names,}   S3, Kafka             {places}      a bucket or to Kafka
 *   {a name}   an S3 or a Kafka      {the place}   the bucket or Kafka
 *   {brokers}  Kafka                 {owners}      a bucket's or a topic's
 * {brokers} has only those that send messages. */
char *sinks_fill_in(const char *text);
/* The same for an argument of an error, which needs no freeing. */
const char *sinks_fill_buffer(const char *text, char filled[SINKS_TEXT_SIZE]);
#define WITH_SINKS(text) sinks_fill_buffer(text, (char[SINKS_TEXT_SIZE]){0})

void sinks_print_options(FILE *output);
