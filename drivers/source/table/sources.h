/* The table of sources. Nothing else outside a driver's folder names that driver. */
#pragma once

#include "drivers/source/source.h"

/* NULL, with an error, if the scheme is unknown or the URL is malformed. The error never quotes the URL. */
const struct source_driver *source_driver_for(const char *url, struct error *error);
/* Refuses a driver that `verify` cannot compare with. */
bool source_check_comparable(const struct source_driver *driver, struct error *error);
/* Asks the driver whose catalog it is. False if none knows its tables' columns. */
bool source_recall_columns(const struct buffer *catalog, const char *topic, struct column_record *record);
void source_recall_rules(const struct buffer *catalog, struct column_rules *rules);
char *source_recall_topic(const struct buffer *catalog, const char *written);
/* "a://, b:// or c://", to be freed. */
char *source_schemes(void);

/* The driver's option that an assignment names, or NULL. */
const struct option_spec *source_option_find(const char *assignment);
void source_options_print_help(FILE *output);
