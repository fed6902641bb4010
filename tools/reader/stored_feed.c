#include "tools/reader/stored_feed.h"

#include <unistd.h>

#include "drivers/system/log.h"

static bool state_has(const char *root, const char *name)
{
    char *path = text_format("%s/" STATE_FOLDER "/%s", root, name);
    bool found = access(path, R_OK) == 0;
    free(path);
    return found;
}

static bool load_once(struct stored_feed *self, const struct sink_folder *sink, struct error *error)
{
    *self = (struct stored_feed){.exists = sink->root != NULL && state_has(sink->root, "checkpoint")};
    checkpoint_init(&self->checkpoint);
    if (self->exists && !folder_load_checkpoint(sink, &self->checkpoint, error))
        return false;
    VECTOR_EACH (source, self->checkpoint.sources)
        if (!folder_load_catalog(sink, source, VECTOR_PUSH(self->catalogs), error))
            return false;
    return true;
}

/* A running feed removes a catalog once a newer checkpoint names another. So a failure counts only if it
 * comes twice at one commit. */
bool stored_feed_load(struct stored_feed *self, const char *root, struct error *error)
{
    struct sink_folder sink = {.disk = disk_open_blocking(), .root = root};
    bool loaded = false;
    for (uint64_t failed_at = UINT64_MAX;
         !(loaded = load_once(self, &sink, error)) && self->checkpoint.commit != failed_at;) {
        failed_at = self->checkpoint.commit;
        error->kind = ERROR_NONE;
        stored_feed_free(self);
    }
    sink.disk->destroy(sink.disk);
    return loaded;
}

void stored_feed_free(struct stored_feed *self)
{
    VECTOR_EACH (catalog, self->catalogs)
        catalog_free(catalog);
    VECTOR_FREE(self->catalogs);
    checkpoint_free(&self->checkpoint);
}

const struct table_summary *catalog_find_table(const struct catalog *catalog, uint64_t topic_id)
{
    VECTOR_EACH (table, catalog->tables)
        if (topic_id_of(table->topic) == topic_id)
            return table;
    return NULL;
}

bool warn_of_gap(const struct source_checkpoint *source)
{
    if (source->gap != NULL)
        log_warning("%s%s has a gap, so its rows are as they were before that: %s",
                    source->name[0] != '\0' ? "source " : "the source", source->name, source->gap);
    return source->gap != NULL;
}

void warn_of_untaken_table(const char *source)
{
    log_warning("the feed no longer takes the table%s%s; its rows have not been kept up since it left",
                source[0] != '\0' ? " of source " : "", source);
}
