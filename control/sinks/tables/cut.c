#include "control/sinks/tables/cut.h"

#include <inttypes.h>
#include <jansson.h>

#include "control/sinks/tables/names.h"
#include "frontier/base/timestamp.h"

void cut_add(struct cut *self, const char *topic, int64_t snapshot_id, const char *default_schema)
{
    *VECTOR_PUSH(self->tables) = (struct cut_entry){
        text_copy(topic), snapshot_id, default_schema != NULL ? text_copy(default_schema) : NULL};
}

static bool decode(struct cut *self, json_t *json)
{
    const char *feed = NULL;
    const char *resolved = NULL;
    json_t *tables = NULL;
    struct timestamp time;
    if (json_unpack(json, "{ss ss so}", "feed", &feed, "resolved", &resolved, "tables", &tables) != 0 ||
        !timestamp_parse(resolved, &time))
        return false;
    self->feed_id = strtoull(feed, NULL, 16);
    self->wall = time.wall;
    for (size_t index = 0; index < json_array_size(tables); index++) {
        const char *topic = NULL;
        const char *snapshot = NULL;
        if (json_unpack(json_array_get(tables, index), "{ss ss}", "topic", &topic, "snapshot", &snapshot) !=
            0)
            return false;
        const char *schema = json_string_value(json_object_get(json_array_get(tables, index), "schema"));
        cut_add(self, topic, strtoll(snapshot, NULL, 10), strchr(topic, '.') == NULL ? schema : NULL);
    }
    return true;
}

bool cut_load(struct cut *self, struct store *sink, struct error *error)
{
    *self = (struct cut){0};
    struct buffer bytes = {0};
    bool exists = false;
    bool is_read = store_get(sink, CUT_PATH, &bytes, &exists, error);
    json_t *json = is_read && exists ? json_loadb(buffer_text(&bytes), bytes.length, 0, NULL) : NULL;
    if (is_read && exists && !decode(self, json))
        is_read =
            error_set(error, ERROR_FATAL,
                      "%s/" CUT_PATH " is damaged; remove it, and its feed writes it again", store_uri(sink));
    json_decref(json);
    buffer_free(&bytes);
    return is_read;
}

/* An id is a string, as many parsers would round such a number. */
static json_t *encode_entry(const struct cut_entry *entry)
{
    struct iceberg_name name = table_name_of_topic(entry->topic, entry->default_schema);
    json_t *json = json_pack("{so so so so}", "topic", json_string_nocheck(entry->topic), "schema",
                             json_string_nocheck(name.schema), "table", json_string_nocheck(name.table),
                             "snapshot", json_sprintf("%" PRId64, entry->snapshot_id));
    free(name.schema);
    free(name.table);
    return json;
}

bool cut_store(const struct cut *self, struct store *sink, struct error *error)
{
    char time[TIMESTAMP_TEXT_SIZE];
    json_t *tables = json_array();
    VECTOR_EACH (entry, self->tables)
        json_array_append_new(tables, encode_entry(entry));
    json_t *json = json_pack("{so ss so}", "feed", json_sprintf("%016" PRIx64, self->feed_id), "resolved",
                             timestamp_format(timestamp_at(self->wall, 0), time), "tables", tables);
    char *text = json_dumps(json, JSON_COMPACT);
    bool is_stored = text != NULL ? store_replace(sink, CUT_PATH, slice_of(text, strlen(text)), error)
                                  : error_set(error, ERROR_FATAL, "a table's name is not UTF-8; rename it");
    free(text);
    json_decref(json);
    return is_stored;
}

void cut_free(struct cut *self)
{
    VECTOR_EACH (entry, self->tables) {
        free(entry->topic);
        free(entry->default_schema);
    }
    VECTOR_FREE(self->tables);
}
