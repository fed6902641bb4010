#include "control/feed/table_rescan.h"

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

const char *table_rescan_find(const struct catalog *catalog, const char *written)
{
    struct buffer first = {0};
    struct buffer second = {0};
    const char *rest = read_identifier(written, &first);
    bool has_schema = rest != NULL && *rest == '.';
    if (has_schema)
        rest = read_identifier(rest + 1, &second);
    char *topic = topic_of_table(has_schema ? buffer_text(&first) : "public",
                                 buffer_text(has_schema ? &second : &first));
    const char *found = rest != NULL && *rest == '\0' ? find_topic(catalog, topic) : NULL;
    free(topic);
    buffer_free(&first);
    buffer_free(&second);
    return found != NULL ? found : find_topic(catalog, written);
}
