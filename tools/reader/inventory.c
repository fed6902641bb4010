#include "tools/reader/inventory.h"

#include <inttypes.h>
#include <search.h>
#include <sys/stat.h>

#include "tools/reader/manifest.h"

/* Cores write side by side, so within a commit and the next, files are not named in the order of their ages.
 * A job that deletes by age leaves holes there. */
#define RAGGED_COMMITS 2

struct topic {
    uint64_t id;
    char *newest; /* the last of its files that was there */
};

struct inventory {
    struct audit *audit;
    struct stored_feed feed;
    struct sorter *entries;
    const struct manifest_entry *entry; /* the next */
    void *topic_tree;
    const char *first_staged; /* the final path of a committed file that was yet to be published, or NULL */
    bool is_past_checkpoint;
    /* Of the data files so far, whether they are there or only in a manifest: */
    uint64_t commit;
    uint32_t node;
    uint64_t next_place;
    bool start_is_gone;
    uint64_t commits; /* from the first file that is there on */
};

static int compare_topics(const void *a, const void *b)
{
    return ORDER_OF(((const struct topic *)a)->id, ((const struct topic *)b)->id);
}

static void free_topic(void *topic)
{
    free(((struct topic *)topic)->newest);
    free(topic);
}

static struct topic *find_topic(const struct inventory *self, uint64_t id)
{
    struct topic **found = tfind(&(struct topic){.id = id}, &self->topic_tree, compare_topics);
    return found != NULL ? *found : NULL;
}

static void note_newest(struct inventory *self, uint64_t id, const char *path)
{
    struct topic *topic = find_topic(self, id);
    if (topic == NULL) {
        topic = NEW(struct topic);
        topic->id = id;
        INVARIANT(tsearch(topic, &self->topic_tree, compare_topics) != NULL);
    }
    free(topic->newest);
    topic->newest = text_copy(path);
}

static mode_t type_of(const struct inventory *self, const char *path)
{
    return sink_place_file_type(self->audit->sink, path);
}

/* It looks again, since a reader may have deleted both files meanwhile. */
static bool has_older_file(const struct inventory *self, uint64_t topic_id)
{
    const struct topic *topic = find_topic(self, topic_id);
    return topic != NULL && type_of(self, topic->newest) != 0;
}

/* Without the state, a table whose files are all gone is not known of. */
static bool every_table_has_older_file(const struct inventory *self)
{
    VECTOR_EACH (catalog, self->feed.catalogs)
        VECTOR_EACH (table, catalog->tables)
            if (!has_older_file(self, topic_id_of(table->topic)))
                return false;
    return self->feed.exists && self->topic_tree != NULL;
}

static bool is_at_pruned_edge(const struct inventory *self)
{
    return self->start_is_gone && self->commits <= RAGGED_COMMITS;
}

static void count_absent(struct inventory *self, uint64_t files)
{
    self->start_is_gone |= self->commits == 0;
    self->audit->absent_files += files;
}

/* A commit numbers its data files from 0. */
static void check_place(struct inventory *self, const char *path, const struct file_name *name)
{
    if (name->is_resolved)
        return;
    if (name->commit != self->commit || name->node != self->node) {
        self->node = name->node;
        self->commit = name->commit;
        self->next_place = 0;
        self->commits += self->commits > 0;
    }
    uint64_t expected = self->next_place;
    self->next_place = name->place + 1;
    if (name->place < expected)
        audit_violation(self->audit, "%s: another file has the same SESSION and FILEID", path);
    else if (name->place > expected && !is_at_pruned_edge(self) && every_table_has_older_file(self))
        audit_violation(
            self->audit,
            "%s: the file before it in its commit is missing, though every table has an older one", path);
    else if (name->place > expected)
        count_absent(self, name->place - expected);
}

static void note_missing(struct inventory *self, const char *path, const struct file_name *name)
{
    struct audit *audit = self->audit;
    if (name->is_resolved) {
        audit->absent_files++;
        return;
    }
    if (!table_filter_takes(&audit->filter, name->topic, name->topic_id))
        self->start_is_gone |= self->commits == 0;
    else if (!is_at_pruned_edge(self) && has_older_file(self, name->topic_id))
        audit_violation(
            audit, "%s: it was published and is missing, though an older file of its table is there", path);
    else
        count_absent(self, 1);
}

static bool entry_is_for(const struct inventory *self, const char *path)
{
    return self->entry != NULL && strcmp(self->entry->path, path) == 0;
}

static void skip_entries_for(struct inventory *self, const char *path)
{
    while (entry_is_for(self, path))
        self->entry = sorter_next(self->entries);
}

static bool is_newer_than_checkpoint(const struct inventory *self, const struct file_name *name)
{
    const struct checkpoint *checkpoint = &self->feed.checkpoint;
    return self->feed.exists &&
           (name->is_resolved ? name->time.wall > checkpoint->resolved : name->commit > checkpoint->commit);
}

/* A commit is in the manifest before all of its files are in place, and a crash can leave it so. */
static bool may_be_staged(const struct inventory *self, const char *path, const struct file_name *name)
{
    return is_newer_than_checkpoint(self, name) ||
           (self->first_staged != NULL && strcmp(path, self->first_staged) >= 0);
}

/* A file that the listing lacks may have been published since. NULL stands for the end. */
static void pass_entries_before(struct inventory *self, const char *limit)
{
    while (self->entry != NULL && (limit == NULL || strcmp(self->entry->path, limit) < 0)) {
        char *path = text_copy(self->entry->path);
        struct file_name name;
        format_parse_path(path, &name);
        skip_entries_for(self, path);
        if (!may_be_staged(self, path, &name) && type_of(self, path) == 0) {
            check_place(self, path, &name);
            note_missing(self, path, &name);
        }
        free(path);
    }
}

static void check_against_checkpoint(struct inventory *self, const char *path, const struct file_name *name)
{
    if (self->is_past_checkpoint || !is_newer_than_checkpoint(self, name))
        return;
    self->is_past_checkpoint = true;
    audit_violation(
        self->audit,
        "%s: it is newer than the sink's checkpoint, so the state was put back from a backup, or the "
        "file is another feed's",
        path);
}

/* A name can have lines that differ if the state was restored. Any of them will do. */
static void check_contents(struct inventory *self, const char *path)
{
    struct audit *audit = self->audit;
    uint64_t bytes = 0;
    uint64_t checksum = 0;
    if (!entry_is_for(self, path) ||
        !manifest_measure(sink_place_open_file(audit->sink, path, audit->error), &bytes, &checksum)) {
        audit->unlisted_files++;
        return;
    }
    uint64_t published_bytes = self->entry->bytes;
    for (; entry_is_for(self, path); self->entry = sorter_next(self->entries))
        if (self->entry->bytes == bytes && self->entry->checksum == checksum)
            return;
    if (bytes != published_bytes)
        audit_violation(audit, "%s: it has %" PRIu64 " bytes, but was published with %" PRIu64, path, bytes,
                        published_bytes);
    else
        audit_violation(audit, "%s: its contents are not those that were published", path);
}

static const char *find_first_staged(const struct inventory *self)
{
    VECTOR_EACH (file, self->feed.checkpoint.files) {
        char *path = text_format(STAGING_FOLDER "/%s", file->staged_name);
        bool is_staged = type_of(self, path) != 0;
        free(path);
        if (is_staged)
            return file->final_path;
    }
    return NULL;
}

struct inventory *inventory_open(struct audit *audit)
{
    struct inventory *self = NEW(struct inventory);
    self->audit = audit;
    if (!has_failed(audit->error))
        stored_feed_load(&self->feed, audit->sink->state, audit->error);
    else
        checkpoint_init(&self->feed.checkpoint);
    self->first_staged = audit->sink->is_remote ? NULL : find_first_staged(self);
    self->entries = manifest_load(audit->sink->state, &self->feed.checkpoint, audit->error);
    self->entry = sorter_next(self->entries);
    return self;
}

bool inventory_admit(struct inventory *self, const struct listing *listing, bool is_wanted)
{
    const char *path = listing->path;
    const struct file_name *name = &listing->name;
    pass_entries_before(self, path);
    check_place(self, path, name);
    check_against_checkpoint(self, path, name);
    mode_t type = type_of(self, path);
    if (type == 0)
        note_missing(self, path, name);
    else if (type != S_IFREG)
        audit_violation(self->audit, "%s: it is %s, not the file that was published", path,
                        describe_file_type(type));
    else if (is_wanted)
        check_contents(self, path);
    skip_entries_for(self, path);
    if (type != 0 && !name->is_resolved) {
        note_newest(self, name->topic_id, path);
        self->commits = GREATER(self->commits, 1);
    }
    return is_wanted && type == S_IFREG;
}

void inventory_close(struct inventory *self)
{
    /* A bucket's newest files may still be in the spool. */
    if (!has_failed(self->audit->error) && !self->audit->sink->is_remote)
        pass_entries_before(self, NULL);
    sorter_free(self->entries);
    tdestroy(self->topic_tree, free_topic);
    stored_feed_free(&self->feed);
    free(self);
}
