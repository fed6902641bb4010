#include "tools/reader/table_files.h"

#include "control/commit/completeness.h"
#include "tools/reader/manifest.h"
#include "tools/reader/row_output.h"

struct survey {
    struct table_files *found;
    const struct checkpoint *checkpoint;
    uint64_t topic_id;
    int64_t wanted;
    struct sorter *paths;
    struct sorter *entries;
    const struct manifest_entry *entry; /* the next */
    char *missing;                      /* the newest of the table's so far */
    uint64_t accounted;                 /* files that the checkpoint counts, and that a name is known for */
    int64_t first_resolved;
    int64_t newest_resolved;
};

static void replace_text(char **text, const char *with)
{
    free(*text);
    *text = with != NULL ? text_copy(with) : NULL;
}

static void count_file(struct survey *self, const char *path)
{
    const char *last = self->checkpoint->last_path;
    self->accounted += last != NULL && strcmp(path, last) <= 0;
}

static void skip_entries_for(struct survey *self, const char *path)
{
    while (self->entry != NULL && strcmp(self->entry->path, path) == 0)
        self->entry = sorter_next(self->entries);
}

/* NULL stands for the end. */
static void pass_entries_before(struct survey *self, const char *limit)
{
    while (self->entry != NULL && (limit == NULL || strcmp(self->entry->path, limit) < 0)) {
        char *path = text_copy(self->entry->path);
        struct file_name name;
        format_parse_path(path, &name);
        count_file(self, path);
        if (!name.is_resolved && name.topic_id == self->topic_id)
            replace_text(&self->missing, path);
        skip_entries_for(self, path);
        free(path);
    }
}

static void note_resolved(struct survey *self, int64_t wall)
{
    struct table_files *found = self->found;
    self->first_resolved = self->first_resolved != 0 ? self->first_resolved : wall;
    self->newest_resolved = wall;
    if (found->next_resolved >= self->wanted)
        return;
    found->next_resolved = wall;
    found->last_resolved = wall <= self->wanted ? wall : found->last_resolved;
    replace_text(&found->missing, self->missing);
}

static void note_listed(struct survey *self, const char *path, const struct file_name *name)
{
    pass_entries_before(self, path);
    skip_entries_for(self, path);
    count_file(self, path);
    if (name->is_resolved) {
        note_resolved(self, name->time.wall);
    } else if (name->topic_id == self->topic_id) {
        self->found->format = format_of_file(name);
        memcpy(sorter_add(self->paths, strlen(path) + 1), path, strlen(path) + 1);
    }
}

static void note_own_completeness(struct survey *self, const struct stored_feed *feed)
{
    const struct checkpoint *checkpoint = &feed->checkpoint;
    VECTOR(struct table_summaries) tables = {0};
    const struct table_summary *table = NULL;
    VECTOR_EACH (catalog, feed->catalogs) {
        *VECTOR_PUSH(tables) = catalog->tables;
        table = table != NULL ? table : catalog_find_table(catalog, self->topic_id);
    }
    int64_t high_water = table != NULL ? frontier_minimum(checkpoint->spans).wall : 0;
    bool is_held_back = checkpoint->holes.count > 0;
    VECTOR_EACH (source, checkpoint->sources)
        is_held_back |= source->scanning;
    if (table != NULL && is_held_back) {
        struct completeness complete = completeness_find(checkpoint, tables.items);
        int64_t wall = completeness_of(&complete, table->topic);
        self->found->is_being_scanned = wall < high_water;
        bool is_published =
            checkpoint->last_path != NULL && strcmp(self->found->listing.path, checkpoint->last_path) >= 0;
        if (wall > self->newest_resolved && is_published)
            note_resolved(self, wall);
        completeness_free(&complete);
    }
    VECTOR_FREE(tables);
}

static bool check_time(const struct survey *self, const struct sink_place *sink, struct error *error)
{
    char wanted[TIMESTAMP_TEXT_SIZE];
    char resolved[TIMESTAMP_TEXT_SIZE];
    if (self->newest_resolved == 0)
        return error_set(error, ERROR_FATAL,
                         "%s has no RESOLVED file, so the table is not complete; let the feed finish its "
                         "initial scan (`tidemark run --until now`)",
                         sink->name);
    if (self->wanted != NEVER && self->wanted > self->newest_resolved)
        return error_set(
            error, ERROR_FATAL,
            "the table is not complete at %s, but only up to %s; let the feed catch up, or leave "
            "out --as-of",
            wall_format(self->wanted, wanted), wall_format(self->newest_resolved, resolved));
    return self->wanted >= self->first_resolved ||
           error_set(
               error, ERROR_FATAL,
               "%s is before the end of the initial scan, or has expired; the oldest time that the sink "
               "has is %s",
               wall_format(self->wanted, wanted), wall_format(self->first_resolved, resolved));
}

bool table_files_find(struct table_files *self, const struct sink_place *sink, const struct stored_feed *feed,
                      uint64_t topic_id, int64_t wall, struct error *error)
{
    *self = (struct table_files){.listing = {.sink = sink, .error = error}};
    struct survey survey = {.found = self,
                            .checkpoint = &feed->checkpoint,
                            .topic_id = topic_id,
                            .wanted = wall,
                            .paths = listing_new_paths(error),
                            .entries = manifest_load(sink->state, &feed->checkpoint, error)};
    survey.entry = sorter_next(survey.entries);
    for (listing_refresh(&self->listing); listing_next(&self->listing);)
        note_listed(&survey, self->listing.path, &self->listing.name);
    pass_entries_before(&survey, NULL);
    note_own_completeness(&survey, feed);
    if (self->listing.path[0] == '\0' && !has_failed(error))
        sink_place_expect_feed(sink, error);
    /* Manifests are pruned with their files, oldest first. */
    if (self->missing == NULL && survey.accounted < feed->checkpoint.published_files)
        self->missing = text_copy("");
    self->wall = LESSER(wall, survey.newest_resolved);
    self->is_latest = self->wall == survey.newest_resolved;
    listing_begin_again(&self->listing, survey.paths);
    sorter_free(survey.entries);
    free(survey.missing);
    return !has_failed(error) && check_time(&survey, sink, error);
}

void table_files_free(struct table_files *self)
{
    listing_free(&self->listing);
    free(self->missing);
}

void table_files_note_missing(struct table_files *self, const char *path)
{
    if (self->missing == NULL || strcmp(self->missing, path) < 0)
        replace_text(&self->missing, path);
}

bool table_files_refuse_missing(const struct table_files *self, struct error *error)
{
    char time[TIMESTAMP_TEXT_SIZE];
    return error_set(error, ERROR_FATAL,
                     "the table's rows at %s have expired: %s%s deleted, and no truncate has come since; "
                     "restore the files, or rescan the table",
                     wall_format(self->wall, time), self->missing,
                     self->missing[0] != '\0' ? " was" : "some of the sink's files were");
}
