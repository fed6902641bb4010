#include "control/sinks/tables/names.h"

#include "frontier/base/percent.h"

static char *unescape(const char *part, size_t length)
{
    char *escaped = text_format("%.*s", (int)length, part);
    struct buffer plain = {0};
    char *name = text_copy(percent_decode(escaped, &plain) ? buffer_text(&plain) : escaped);
    buffer_free(&plain);
    free(escaped);
    return name;
}

struct iceberg_name table_name_of_topic(const char *topic, const char *default_schema)
{
    const char *dot = strchr(topic, '.');
    const char *table = dot != NULL ? dot + 1 : topic;
    return (struct iceberg_name){dot != NULL ? unescape(topic, (size_t)(dot - topic))
                                             : text_copy(default_schema != NULL ? default_schema : "public"),
                                 unescape(table, strlen(table))};
}
