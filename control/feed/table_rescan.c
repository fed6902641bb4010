#include "control/feed/table_rescan.h"

#include "drivers/source/table/sources.h"

static const char *find_topic(const struct catalog *catalog, const char *topic)
{
    VECTOR_EACH (table, catalog->tables)
        if (strcmp(table->topic, topic) == 0)
            return table->topic;
    return NULL;
}

/* A scan begins with a tick. Tables that have left the feed will not get one. */
void table_rescan_note_catalog(struct table_rescan *self, const struct catalog *catalog, bool ticks,
                               uint64_t commit)
{
    if (!table_rescan_is_owed(self))
        return;
    VECTOR_EACH (topic, self->topics)
        if (!ticks && find_topic(catalog, *topic) != NULL)
            return;
    self->commit = commit;
}

/* Returns what follows it, or NULL if its quote is not closed. */
static const char *read_identifier(const char *at, struct buffer *name)
{
    if (*at != '"') {
        for (; *at != '\0' && *at != '.'; at++)
            buffer_append_byte(name, (uint8_t)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at));
        return at;
    }
    for (at++; *at != '\0'; at++) {
        if (*at == '"' && *++at != '"')
            return at;
        buffer_append_byte(name, (uint8_t)*at);
    }
    return NULL;
}

/* NULL if it is not a name in SQL. */
static char *topic_of_sql_name(const char *written)
{
    struct buffer first = {0};
    struct buffer second = {0};
    const char *rest = read_identifier(written, &first);
    bool has_schema = rest != NULL && *rest == '.';
    if (has_schema)
        rest = read_identifier(rest + 1, &second);
    char *topic = rest == NULL || *rest != '\0' ? NULL
                                                : topic_of_table(has_schema ? buffer_text(&first) : "public",
                                                                 buffer_text(has_schema ? &second : &first));
    buffer_free(&first);
    buffer_free(&second);
    return topic;
}

static const char *find_reason(const struct catalog *catalog, const char *topic)
{
    VECTOR_EACH (table, catalog->set_aside)
        if (strcmp(table->topic, topic) == 0)
            return table->reason;
    return NULL;
}

static const char *find_written(const struct catalog *catalog, const char *written,
                                const char *(*find)(const struct catalog *, const char *topic))
{
    char *topic = source_recall_topic(&catalog->driver, written);
    if (topic == NULL)
        topic = topic_of_sql_name(written);
    const char *found = topic != NULL ? find(catalog, topic) : NULL;
    free(topic);
    return found != NULL ? found : find(catalog, written);
}

const char *table_rescan_find(const struct catalog *catalog, const char *written)
{
    return find_written(catalog, written, find_topic);
}

const char *table_rescan_find_obstacle(const struct catalog *catalog, const char *written)
{
    return find_written(catalog, written, find_reason);
}
