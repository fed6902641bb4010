#include "control/commit/ledger.h"

#include <inttypes.h>

#include "control/commit/names.h"

static bool load_catalog(struct ledger *ledger, const struct source_checkpoint *source, struct error *error)
{
    struct ledger_catalog *entry = &ledger->catalogs.items[source->id];
    if (!source->begun || ledger->store->load_catalog(ledger->store, source, &entry->catalog, error))
        return true;
    if (error->kind != ERROR_TRANSIENT)
        return false;
    entry->loss = text_copy(error->text);
    error->kind = ERROR_NONE;
    return true;
}

static struct completeness find_completeness(const struct ledger *ledger)
{
    struct table_summaries *tables = memory_zeroed(ledger->catalogs.count, sizeof *tables);
    bool are_known = true;
    for (size_t source = 0; source < ledger->catalogs.count; source++) {
        const struct ledger_catalog *entry = &ledger->catalogs.items[source];
        tables[source] = entry->catalog.tables;
        are_known &= entry->loss == NULL || entry->catalog.driver.length > 0;
    }
    struct completeness complete =
        are_known ? completeness_find(&ledger->checkpoint, tables) : (struct completeness){0};
    free(tables);
    return complete;
}

bool ledger_open(struct ledger *ledger, struct state_store *store, struct error *error)
{
    *ledger = (struct ledger){.store = store, .run_id = store->random_id()};
    struct checkpoint *checkpoint = &ledger->checkpoint;
    checkpoint_init(checkpoint);
    bool loaded = store->load(store, checkpoint, error);
    VECTOR_EACH (source, checkpoint->sources) {
        (void)VECTOR_PUSH(ledger->catalogs);
        loaded = loaded && load_catalog(ledger, source, error);
    }
    if (checkpoint->commit == 0)
        checkpoint->feed_id = store->random_id();
    ledger->durable_commit = checkpoint->commit;
    ledger->stored_sources = checkpoint->sources.count;
    ledger->lifetime_rows = checkpoint->published_rows;
    ledger->lifetime_bytes = checkpoint->published_bytes;
    ledger->published_resolved = checkpoint->resolved;
    ledger->published_high_water = frontier_minimum(checkpoint->spans);
    if (loaded)
        ledger->published_complete = find_completeness(ledger);
    return loaded;
}

void ledger_carry_on(struct ledger *ledger, const struct ledger *old)
{
    ledger->published = old->published;
    ledger->observer = old->observer;
}

static void forget_summary(struct ledger *ledger)
{
    VECTOR_EACH (file, ledger->commit.files) {
        free(file->path);
        free(file->topic);
    }
    VECTOR_FREE(ledger->commit.files);
    completeness_free(&ledger->commit.complete);
}

void ledger_close(struct ledger *ledger)
{
    VECTOR_EACH (entry, ledger->catalogs) {
        catalog_free(&entry->catalog);
        free(entry->loss);
    }
    VECTOR_FREE(ledger->catalogs);
    VECTOR_EACH (accepted, ledger->files) {
        free(accepted->file.staged_name);
        free(accepted->file.topic);
    }
    VECTOR_FREE(ledger->files);
    VECTOR_EACH (layouts, ledger->layouts)
        source_layouts_free(layouts);
    VECTOR_FREE(ledger->layouts);
    forget_summary(ledger);
    completeness_free(&ledger->published_complete);
    checkpoint_free(&ledger->checkpoint);
}

struct source_checkpoint *ledger_source(const struct ledger *ledger, const char *name)
{
    VECTOR_EACH (source, ledger->checkpoint.sources)
        if (strcmp(source->name, name) == 0)
            return source;
    return NULL;
}

void ledger_add_source(struct ledger *ledger, const char *name)
{
    uint32_t id = (uint32_t)ledger->checkpoint.sources.count;
    *VECTOR_PUSH(ledger->checkpoint.sources) = (struct source_checkpoint){.id = id, .name = text_copy(name)};
    (void)VECTOR_PUSH(ledger->catalogs);
    ledger->changed = true;
}

void ledger_set_catalog(struct ledger *ledger, uint32_t source, struct catalog catalog)
{
    struct ledger_catalog *entry = &ledger->catalogs.items[source];
    catalog_free(&entry->catalog);
    entry->catalog = catalog;
    entry->has_changed = true;
}

void ledger_add_layouts(struct ledger *ledger, const struct source_checkpoint *source, struct slice layouts)
{
    struct source_layouts *added = VECTOR_PUSH(ledger->layouts);
    *added = (struct source_layouts){.source = text_copy(source->name), .wall = source->mark.clock};
    buffer_assign(&added->layouts, layouts);
}

char *ledger_staging_prefix(const struct ledger *ledger)
{
    return text_format("%s/%016" PRIx64, ledger->store->staging_folder, ledger->run_id);
}

void ledger_accept_files(struct ledger *ledger, struct report *report, struct time_bounds bounds)
{
    VECTOR_EACH (file, report->files)
        *VECTOR_PUSH(ledger->files) = (struct accepted_file){*file, bounds};
    ledger->changed |= report->files.count > 0;
    VECTOR_FREE(report->files);
}

uint64_t ledger_bytes_in_hand(const struct ledger *ledger)
{
    uint64_t bytes = ledger->committing ? ledger->in_commit.bytes : 0;
    VECTOR_EACH (accepted, ledger->files)
        bytes += accepted->file.bytes;
    return bytes;
}

uint64_t ledger_demand_commit(struct ledger *ledger)
{
    ledger->changed = ledger->urgent = true;
    return ledger->checkpoint.commit + 1;
}

/* Takes over the texts of both. */
static void add_file(struct ledger *ledger, struct committed_file file, struct summarised_file summary)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    INVARIANT(checkpoint->last_path == NULL || strcmp(checkpoint->last_path, file.final_path) < 0);
    free(checkpoint->last_path);
    checkpoint->last_path = text_copy(file.final_path);
    checkpoint->published_files++;
    *VECTOR_PUSH(checkpoint->files) = file;
    summary.path = text_copy(file.final_path);
    summary.bytes = file.bytes;
    summary.checksum = file.checksum;
    *VECTOR_PUSH(ledger->commit.files) = summary;
}

static void name_files(struct ledger *ledger)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    ledger->in_commit = (struct ledger_totals){.files = ledger->files.count};
    uint32_t place = 0;
    VECTOR_EACH (accepted, ledger->files) {
        const struct reported_file *file = &accepted->file;
        char *path = data_file_path(checkpoint, place++, file->topic, file->schema, ledger->compression);
        add_file(ledger, (struct committed_file){file->staged_name, path, file->bytes, file->checksum},
                 (struct summarised_file){.topic = file->topic,
                                          .schema = file->schema,
                                          .rows = file->rows,
                                          .bounds = accepted->bounds});
        ledger->in_commit.rows += file->rows;
        ledger->in_commit.bytes += file->bytes;
    }
    checkpoint->published_rows += ledger->in_commit.rows;
    checkpoint->published_bytes += ledger->in_commit.bytes;
    VECTOR_FREE(ledger->files);
}

static void add_layouts_files(struct ledger *ledger)
{
    const struct checkpoint *checkpoint = &ledger->checkpoint;
    VECTOR_EACH (layouts, ledger->layouts) {
        uint32_t place = (uint32_t)ledger->commit.files.count;
        struct committed_file file = {.staged_name =
                                          text_format("%016" PRIx64 "-layouts-%" PRIu64 "-%" PRIu32,
                                                      ledger->run_id, checkpoint->commit, place),
                                      .final_path = layouts_file_path(checkpoint, place)};
        ledger->store->add_file(ledger->store, &file, layouts_file_encode(layouts));
        add_file(ledger, file, (struct summarised_file){.bounds = {layouts->wall, layouts->wall}});
        source_layouts_free(layouts);
    }
    VECTOR_FREE(ledger->layouts);
}

/* 0 for none. */
static int64_t choose_resolved(const struct ledger *ledger, int64_t interval_ns)
{
    const struct checkpoint *checkpoint = &ledger->checkpoint;
    int64_t wall = ledger->resolvable_in_commit;
    if (interval_ns == NEVER || wall <= checkpoint->resolved)
        return 0;
    if (checkpoint->node != 0)
        return checkpoint_may_resolve(checkpoint, ledger->offered) ? ledger->offered : 0;
    return checkpoint->resolved == 0 || wall - checkpoint->resolved >= interval_ns ? wall : 0;
}

static void add_resolved(struct ledger *ledger, int64_t interval_ns)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    int64_t wall = choose_resolved(ledger, interval_ns);
    if (wall == 0)
        return;
    INVARIANT(wall <= ledger->high_water_in_commit.wall);
    struct committed_file file = {
        .staged_name = text_format("%016" PRIx64 "-resolved-%" PRIu64, ledger->run_id, checkpoint->commit),
        .final_path = resolved_file_path(checkpoint, wall)};
    ledger->store->add_file(ledger->store, &file, resolved_file_contents(wall));
    add_file(ledger, file, (struct summarised_file){.bounds = {wall, wall}});
    checkpoint_resolve(checkpoint, wall);
}

void ledger_begin_commit(struct ledger *ledger, int64_t resolved_interval_ns)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    INVARIANT(!ledger->committing && checkpoint->commit == ledger->durable_commit);
    forget_summary(ledger);
    ledger->commit.number = ++checkpoint->commit;
    ledger->high_water_in_commit = frontier_minimum(checkpoint->spans);
    ledger->resolvable_in_commit = checkpoint_resolvable(checkpoint);
    ledger->commit.earlier_high_water = ledger->published_high_water.wall;
    ledger->commit.high_water = ledger->high_water_in_commit.wall;
    name_files(ledger);
    add_layouts_files(ledger);
    add_resolved(ledger, resolved_interval_ns);
    ledger->commit.complete = find_completeness(ledger);
    checkpoint->complete = GREATER(checkpoint->complete, ledger->commit.complete.wall);
    VECTOR_EACH (source, checkpoint->sources) {
        struct ledger_catalog *entry = &ledger->catalogs.items[source->id];
        if (entry->has_changed)
            ledger->store->add_catalog(ledger->store, source, checkpoint->commit, &entry->catalog);
        entry->has_changed = false;
    }
    ledger->store->begin_commit(ledger->store, checkpoint);
    ledger->commit.must_be_safe = ledger->must_be_safe;
    ledger->changed = ledger->urgent = ledger->must_be_safe = false;
    ledger->committing = true;
}

enum commit_status ledger_poll(struct ledger *ledger, struct error *error)
{
    enum commit_status status = ledger->store->poll(ledger->store, error);
    ledger->committing = status == COMMIT_RUNNING;
    if (status != COMMIT_DONE)
        return status;
    INVARIANT(ledger->checkpoint.resolved >= ledger->published_resolved);
    ledger->durable_commit = ledger->checkpoint.commit;
    ledger->published_resolved = ledger->checkpoint.resolved;
    ledger->published_resolvable = ledger->resolvable_in_commit;
    ledger->published_high_water = ledger->high_water_in_commit;
    completeness_free(&ledger->published_complete);
    ledger->published_complete = completeness_copy(&ledger->commit.complete);
    ledger->published.rows += ledger->in_commit.rows;
    ledger->published.bytes += ledger->in_commit.bytes;
    ledger->published.files += ledger->in_commit.files;
    ledger->published.commits++;
    ledger->lifetime_rows = ledger->checkpoint.published_rows;
    ledger->lifetime_bytes = ledger->checkpoint.published_bytes;
    if (ledger->observer != NULL)
        ledger->observer->on_commit(ledger->observer, &ledger->commit);
    return status;
}

bool ledger_commit_now(struct ledger *ledger, struct error *error)
{
    ledger_begin_commit(ledger, NEVER);
    enum commit_status status = COMMIT_RUNNING;
    while ((status = ledger_poll(ledger, error)) == COMMIT_RUNNING)
        ledger->store->wait(ledger->store);
    if (status == COMMIT_FAILED)
        error->kind = ERROR_FATAL;
    return status == COMMIT_DONE;
}
