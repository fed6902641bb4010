/* What others do to a feed's databases and to its sink: restores, clean-up jobs and a second process. */
#include <inttypes.h>

#include "tests/simulation/simulation.h"

#define STATE_PATH SINK_ROOT "/" STATE_FOLDER
#define STAGING_PATH SINK_ROOT "/" STAGING_FOLDER

static void allow_gaps(struct simulation *self)
{
    for (unsigned shard = 0; shard < self->scenario.shards; shard++)
        self->databases[shard].may_have_gap |= !self->scenario.is_kept;
}

void restore_source(struct simulation *self, unsigned shard)
{
    struct database *database = &self->databases[shard];
    uint64_t head = database_head(database);
    uint64_t position = head - (uint64_t)draw_scaled(1, (int64_t)head + 1) + 1;
    uint64_t near_the_feed = database->released + draw_below(3);
    if (one_in(2))
        position = LESSER(near_the_feed, head);
    NARRATE("shard %u goes back from %" PRIu64 " to %" PRIu64, shard, head, position);
    checker_on_restored(&self->checker, shard, database_state_at(database, position)->last_version);
    database_restore(database, position);
    database->down_until_ns = world.now_ns + draw_scaled(100 * MICROSECOND, 50 * MILLISECOND);
    for (unsigned writes = one_in(4) ? 0 : (unsigned)LESSER(head - position, 8) + 1; writes > 0; writes--)
        database_transact(database);
    /* Idle time is enough to overtake the feed. */
    for (bool overtakes = !one_in(4); overtakes && database_head(database) <= head;)
        database_heartbeat(database);
}

static void back_up(const struct node *folder, const char *path, struct backup *backup)
{
    VECTOR_EACH (entry, folder->entries) {
        struct backed_up_file *file = VECTOR_PUSH(backup->files);
        *file = (struct backed_up_file){text_format("%s/%s", path, entry->name), entry->node->is_folder, {0}};
        buffer_assign(&file->contents, buffer_slice(&entry->node->contents));
        if (entry->node->is_folder)
            back_up(entry->node, file->path, backup);
    }
}

void backup_free(struct backup *backup)
{
    VECTOR_EACH (file, backup->files) {
        free(file->path);
        buffer_free(&file->contents);
    }
    VECTOR_FREE(backup->files);
}

static void take_backup(struct simulation *self)
{
    struct backup *backup = &self->backup;
    back_up(filesystem_find(&self->filesystem, SINK_ROOT), SINK_ROOT, backup);
    for (unsigned shard = 0; shard < self->shard_count; shard++)
        backup->heads[shard] = database_head(&self->databases[shard]);
    backup->resolved = self->machine.feed->ledger.checkpoint.resolved;
}

static void put_back(struct simulation *self, const char *root)
{
    struct filesystem *filesystem = &self->filesystem;
    struct backup present = {0};
    back_up(filesystem_find(filesystem, root), root, &present);
    VECTOR_EACH (file, present.files)
        if (!file->is_folder)
            filesystem_remove(filesystem, file->path);
    backup_free(&present);
    VECTOR_EACH (file, self->backup.files) {
        if (strncmp(file->path, root, strlen(root)) != 0)
            continue;
        filesystem_make(filesystem, file->path, file->is_folder);
        struct node *node = filesystem_find(filesystem, file->path);
        if (file->contents.length > 0)
            file_write(node, 0, buffer_slice(&file->contents));
        node->dirty = false;
    }
    filesystem_sync_all(filesystem);
}

/* Nothing can show the restore of a sink whose sources have not been told of anything since its backup. */
static bool has_left_a_trace(const struct simulation *self)
{
    for (unsigned shard = 0; shard < self->shard_count; shard++)
        if (self->databases[shard].released <= self->backup.heads[shard] && !self->scenario.keeps_no_position)
            return false;
    return true;
}

/* New rows can come after the lost ones only by the sources' clocks. */
static bool clocks_are_past_the_sink(const struct simulation *self)
{
    for (unsigned shard = 0; shard < self->shard_count; shard++)
        if (database_clock(&self->databases[shard]) <= self->checker.newest_wall)
            return false;
    return true;
}

static bool is_plain(const struct simulation *self)
{
    for (unsigned shard = 0; shard < self->scenario.shards; shard++)
        if (self->databases[shard].may_have_gap)
            return false;
    return self->shard_count == self->scenario.shards && self->checker.resolved != 0 &&
           self->checker.shard_count == self->shard_count && all_have_begun(self);
}

/* The first strike takes the backup. */
bool restore_sink(struct simulation *self)
{
    if (!is_plain(self))
        return false;
    if (self->backup.files.count == 0) {
        take_backup(self);
        return false;
    }
    /* The state alone is found out by the files beside it, unless the reader has taken them. */
    bool is_state_alone =
        !self->reader.deletes && one_in(2) && self->checker.resolved > self->backup.resolved;
    if (!clocks_are_past_the_sink(self) || (!is_state_alone && !has_left_a_trace(self)))
        return false;
    NARRATE("the sink%s is restored", is_state_alone ? "'s state" : "");
    crash(self, false);
    reader_poll(&self->reader);
    put_back(self, is_state_alone ? STATE_PATH : SINK_ROOT);
    allow_gaps(self);
    for (unsigned shard = 0; shard < self->shard_count; shard++)
        self->databases[shard].is_inexact = true;
    self->checker.sink_was_restored = true;
    world.rates[FAULT_CLOCK_JUMP] = 0;
    return true;
}

static bool is_marker(const char *name)
{
    return strncmp(name, MARKER_PREFIX, strlen(MARKER_PREFIX)) == 0;
}

/* A file that goes alone, just as its turn comes, looks like one that a reader took if the process dies in
 * that very moment. So where that could be, the job takes all. */
static bool may_pick_files(const struct simulation *self, const char *marker)
{
    bool may_die = world.rates[FAULT_CRASH] + world.rates[FAULT_POWER_LOSS] + world.rates[FAULT_DISK_FAILED] +
                       world.rates[FAULT_DISK_FULL] + world.rates[FAULT_SECOND_WRITER] +
                       world.rates[FAULT_SINK_RESTORED] >
                   0;
    return marker == NULL || !may_die ||
           (self->machine.feed == NULL && strcmp(strrchr(marker, '-'), "-0") == 0);
}

bool remove_staged_files(struct simulation *self)
{
    struct text_list names = {0};
    char *marker = NULL;
    VECTOR_EACH (entry, filesystem_find(&self->filesystem, STAGING_PATH)->entries) {
        text_list_add(&names, entry->name);
        /* The marker goes first, or a power loss could bring it back alone. */
        if (is_marker(entry->name)) {
            marker = names.items[names.count - 1];
            names.items[names.count - 1] = names.items[0];
            names.items[0] = marker;
        }
    }
    checker_on_clean_up(&self->checker);
    bool takes_all = one_in(2) || !may_pick_files(self, marker);
    if (marker != NULL)
        allow_gaps(self);
    size_t removed = 0;
    VECTOR_EACH (name, names) {
        char *path = text_format(STAGING_PATH "/%s", *name);
        if (takes_all || one_in(2)) {
            NARRATE("a clean-up job removes %s", path);
            removed += filesystem_remove(&self->filesystem, path) == 0;
        }
        free(path);
    }
    text_list_free(&names);
    return removed > 0;
}

/* A running feed writes them again, unless it dies first. */
bool remove_catalogs(struct simulation *self)
{
    struct backup present = {0};
    size_t removed = 0;
    back_up(filesystem_find(&self->filesystem, STATE_PATH), STATE_PATH, &present);
    VECTOR_EACH (file, present.files)
        if (strstr(file->path, "/" CATALOG_PREFIX) != NULL && strstr(file->path, "/writer-") == NULL)
            removed += filesystem_remove(&self->filesystem, file->path) == 0;
    backup_free(&present);
    if (removed > 0) {
        allow_gaps(self);
        self->has_lost_catalogs = true;
    }
    return removed > 0;
}

static bool remove_cached_file(struct simulation *self)
{
    struct backup present = {0};
    back_up(filesystem_find(&self->filesystem, SINK_ROOT), SINK_ROOT, &present);
    INVARIANT(present.files.items != NULL); /* it has the state's folder */
    const char *path = present.files.items[draw_below(present.files.count)].path;
    bool is_removed =
        is_published_path(path + strlen(SINK_ROOT "/")) && filesystem_remove(&self->filesystem, path) == 0;
    if (is_removed)
        NARRATE("a clean-up job removes %s", path);
    backup_free(&present);
    return is_removed;
}

bool remove_spooled_file(struct simulation *self)
{
    if (self->scenario.is_kept)
        return remove_cached_file(self);
    size_t first = GREATER(self->bucket.files_taken, self->bucket.files_excused);
    if (first >= self->checker.files.count)
        return false;
    const char *path = self->checker.files.items[first + draw_below(self->checker.files.count - first)].path;
    if (filesystem_remove(&self->filesystem, path) != 0)
        return false;
    NARRATE("a clean-up job removes %s", path);
    allow_gaps(self);
    self->has_lost_spooled_files = true;
    return true;
}

/* One that the lock has not kept out. It recovers the sink and commits, unless it dies on the way. */
void start_second_writer(struct simulation *self)
{
    struct storage storage = self->machine.storage;
    storage.is_fenced = false;
    storage.operations_left = one_in(4) ? (unsigned)draw_scaled(1, 100) : 0;
    struct fake_disk disk;
    struct ledger ledger;
    struct error error;
    fake_disk_init(&disk, &storage);
    struct state_store *store = folder_store_open(machine_sink_folder(&self->machine, &disk));
    bool has_opened = ledger_open(&ledger, store, &error);
    if (has_opened && ledger.checkpoint.commit > 0)
        ledger_commit_now(&ledger, &error);
    ledger_close(&ledger);
    store->close(store);
    fake_disk_free(&disk);
    self->machine.storage.is_fenced |= has_opened;
    self->has_met_second_writer = true;
    /* The first may go on publishing what the second has taken over. */
    if (!has_opened)
        allow_gaps(self);
}
