#include "control/commit/ledger.h"

#include <inttypes.h>

#include "control/commit/folder/fence.h"
#include "control/commit/folder/recovery.h"
#include "control/commit/names.h"

static void make_room_for_sources(struct ledger *ledger, size_t known)
{
    size_t count = ledger->checkpoint.sources.count;
    ledger->catalogs = memory_resize(ledger->catalogs, count * sizeof *ledger->catalogs);
    ledger->catalog_changed = memory_resize(ledger->catalog_changed, count);
    for (size_t index = known; index < count; index++) {
        ledger->catalogs[index] = (struct catalog){0};
        ledger->catalog_changed[index] = false;
    }
}

bool ledger_open(struct ledger *ledger, struct store store, struct error *error)
{
    *ledger = (struct ledger){.store = store, .run_id = store.random_id(), .owns_fence = store.writer == 0};
    struct checkpoint *checkpoint = &ledger->checkpoint;
    checkpoint_init(checkpoint);
    bool loaded = ledger->owns_fence ? fence_take(&ledger->store, error) : fence_check(&store, error);
    committer_init(&ledger->committer, ledger->store);
    loaded = loaded && recover(&ledger->committer, checkpoint, error);
    make_room_for_sources(ledger, 0);
    VECTOR_EACH (source, checkpoint->sources)
        loaded = loaded &&
                 committer_load_catalog(&ledger->committer, source, &ledger->catalogs[source->id], error);
    if (checkpoint->commit == 0)
        checkpoint->feed_id = store.random_id();
    ledger->durable_commit = checkpoint->commit;
    ledger->stored_sources = checkpoint->sources.count;
    ledger->published_resolved = checkpoint->resolved;
    ledger->published_high_water = frontier_minimum(checkpoint->spans);
    return loaded;
}

static void forget_files(struct ledger *ledger)
{
    VECTOR_EACH (file, ledger->files) {
        free(file->staged_name);
        free(file->topic);
    }
    VECTOR_FREE(ledger->files);
}

void ledger_close(struct ledger *ledger)
{
    for (size_t index = 0; index < ledger->checkpoint.sources.count; index++)
        catalog_free(&ledger->catalogs[index]);
    free(ledger->catalogs);
    free(ledger->catalog_changed);
    forget_files(ledger);
    committer_free(&ledger->committer);
    if (ledger->owns_fence)
        fence_release(&ledger->store);
    checkpoint_free(&ledger->checkpoint);
}

struct source_checkpoint *ledger_source(const struct ledger *ledger, const char *name)
{
    VECTOR_EACH (source, ledger->checkpoint.sources)
        if (strcmp(source->name, name) == 0)
            return source;
    return NULL;
}

static bool adopt_options(struct checkpoint *checkpoint, const struct feed_options *options,
                          struct error *error)
{
    bool is_export = options->source.initial_scan == INITIAL_SCAN_ONLY;
    struct timestamp cursor = options->source.cursor;
    if (checkpoint->start == 0) {
        checkpoint->partition_format = options->partition_format;
        checkpoint->is_export = is_export;
        checkpoint->cursor = cursor;
    }
    if (checkpoint->partition_format != options->partition_format)
        return error_set(error, ERROR_FATAL,
                         "another partition_format would put this sink's files out of order; give --with "
                         "partition_format=%s, or use an empty folder",
                         partition_format_name(checkpoint->partition_format));
    if (checkpoint->is_export != is_export)
        return error_set(error, ERROR_FATAL,
                         "this sink holds %s; %s initial_scan=only, or use an empty folder",
                         is_export ? "a feed, not an export" : "an export", is_export ? "leave out" : "give");
    if (cursor.wall != 0 && !timestamp_equal(cursor, checkpoint->cursor))
        return error_set(
            error, ERROR_FATAL,
            "this sink's feed resumes from its own checkpoint, not from a new cursor; leave the cursor "
            "out, or use an empty folder");
    return true;
}

/* Readers parse all of a sink's files in one way. A column of sources stays when only one is left. */
static bool adopt_form(struct checkpoint *checkpoint, struct line_form form, struct error *error)
{
    if (checkpoint->start == 0)
        checkpoint->form = form;
    struct line_form stored = checkpoint->form;
    if (!line_form_equal(stored, form))
        return error_set(error, ERROR_FATAL,
                         "this sink's files have another form, and its readers would misread a mixture; give "
                         "--with %s, or use an empty folder",
                         line_form_options(stored));
    return stored.has_source_column || !form.has_source_column ||
           error_set(error, ERROR_FATAL,
                     "this CSV export began with one source, so its rows do not name theirs; export all of "
                     "the sources to an empty folder");
}

static bool adopt_known_source(struct checkpoint *checkpoint, struct source_checkpoint *source, bool wanted,
                               const struct feed_options *options, struct error *error)
{
    source->dropped |= !wanted && text_list_has(&options->dropped_sources, source->name);
    const char *shown = source->name[0] != '\0' ? source->name : "without a name";
    if (!wanted && source->begun && !source->dropped)
        return error_set(
            error, ERROR_FATAL,
            "this sink's feed has a source %s, and no --source names it; give it again, or release it "
            "with `tidemark drop`",
            shown);
    if (wanted && source->begun && source->dropped && !options_rescan(options, source->name))
        return error_set(
            error, ERROR_FATAL,
            "the source %s was dropped from this feed, so changes since then are gone; add --rescan to "
            "go on from a fresh scan, or use an empty folder",
            shown);
    if (!wanted) {
        /* Its rows may be ahead of its mark, and a rescan must be stamped above them all. */
        struct timestamp newest = frontier_greatest_in(checkpoint->spans, source_span(source->id));
        source->mark.clock = GREATER(source->mark.clock, newest.wall);
        frontier_forget(checkpoint->spans, source_span(source->id));
    }
    /* A source without spans holds back every RESOLVED, as a hole that starts before all time. */
    if (frontier_least_in(checkpoint->spans, source_span(source->id)).wall == NEVER) {
        source->scanning = wanted;
        source->hole_start = 0;
    }
    return true;
}

static bool adopt_lost_catalog(struct ledger *ledger, struct source_checkpoint *source,
                               const struct feed_options *options, struct error *error)
{
    if (!source->begun || source->gap != NULL || ledger->committer.catalogs.items[source->id].name != NULL)
        return true;
    char *name = catalog_file_name(source);
    error_set(error, ERROR_FATAL,
              "%s/" STATE_FOLDER "/%s is missing; restore the whole sink from a backup, or " RESCAN_REMEDY,
              ledger->store.root, name);
    free(name);
    if (!options_rescan(options, source->name))
        return false;
    checkpoint_note_gap(source, error->text);
    error->kind = ERROR_NONE;
    return ledger->changed = true;
}

/* A backup looks just like a sink that was moved. A database that keeps the feed's position can tell them
 * apart, and for any other the operator has to. */
static bool adopt_copy(struct ledger *ledger, const struct feed_options *options, struct error *error)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    const struct store *store = &ledger->store;
    bool was_moved = store_do(store, DISK_EXAMINE, store_path(store, STATE_FOLDER "/" MOVED_NAME)) == 0;
    VECTOR_EACH (source, checkpoint->sources) {
        if (!checkpoint->is_copy || was_moved || !source->keeps_no_position || source->dropped ||
            checkpoint->behind_wall != 0)
            continue;
        error_set(
            error, ERROR_FATAL,
            "%s is a copy, and its source%s%s cannot tell whether the feed has gone further since; if it "
            "is from a backup, " RESCAN_REMEDY ", and if it was only moved, run: touch %s/" STATE_FOLDER
            "/" MOVED_NAME,
            store->root, source->name[0] != '\0' ? " " : "", source->name, store->root);
        if (!options_rescan(options, source->name))
            return false;
        checkpoint_note_loss(checkpoint, "the sink was restored from a backup; " RESCAN_REMEDY);
        checkpoint->behind_wall = 1;
        error->kind = ERROR_NONE;
    }
    bool was_copy = checkpoint->is_copy;
    checkpoint->is_copy = false;
    if (was_copy && !ledger_commit_now(ledger, error))
        return false;
    if (was_moved)
        store_do(store, DISK_REMOVE, store_path(store, STATE_FOLDER "/" MOVED_NAME));
    return true;
}

bool ledger_adopt(struct ledger *ledger, const struct feed_options *options, const struct text_list *sources,
                  struct error *error)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    size_t known = checkpoint->sources.count;
    if (checkpoint->commit == 0 && options->sink_label != NULL)
        checkpoint->feed_id = feed_id_prefix(options->sink_label) | (uint32_t)checkpoint->feed_id;
    VECTOR_EACH (name, *sources)
        if (ledger_source(ledger, *name) == NULL) {
            uint32_t id = (uint32_t)checkpoint->sources.count;
            *VECTOR_PUSH(checkpoint->sources) =
                (struct source_checkpoint){.id = id, .name = text_copy(*name)};
            ledger->changed = true;
        }
    make_room_for_sources(ledger, known);
    if (checkpoint->sources.count > SOURCES_MAX)
        return error_set(error, ERROR_FATAL, "a feed takes at most %d sources; divide them among feeds",
                         SOURCES_MAX);
    VECTOR_EACH (source, checkpoint->sources) {
        bool wanted = text_list_has(sources, source->name);
        if (!adopt_known_source(checkpoint, source, wanted, options, error) ||
            (wanted && !adopt_lost_catalog(ledger, source, options, error)))
            return false;
    }
    ledger->compression = options->sends_messages ? COMPRESSION_NONE : options->compression;
    return adopt_options(checkpoint, options, error) &&
           adopt_form(checkpoint, options_line_form(options, sources->count), error) &&
           adopt_copy(ledger, options, error);
}

void ledger_accept_files(struct ledger *ledger, struct report *report)
{
    VECTOR_EACH (file, report->files)
        *VECTOR_PUSH(ledger->files) = *file;
    ledger->changed |= report->files.count > 0;
    VECTOR_FREE(report->files);
}

uint64_t ledger_demand_commit(struct ledger *ledger)
{
    ledger->changed = ledger->urgent = true;
    return ledger->checkpoint.commit + 1;
}

static void name_files(struct ledger *ledger)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    ledger->in_commit = (struct ledger_totals){.files = ledger->files.count};
    uint32_t place = 0;
    VECTOR_EACH (file, ledger->files) {
        char *path = data_file_path(checkpoint, place++, file->topic, file->schema, ledger->compression);
        *VECTOR_PUSH(checkpoint->files) =
            (struct committed_file){text_copy(file->staged_name), path, file->bytes, file->checksum};
        ledger->in_commit.rows += file->rows;
        ledger->in_commit.bytes += file->bytes;
    }
    forget_files(ledger);
}

static void add_resolved(struct ledger *ledger, int64_t interval_ns)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    int64_t wall = checkpoint_resolvable(checkpoint);
    if (interval_ns == NEVER || wall <= checkpoint->resolved ||
        (checkpoint->resolved != 0 && wall - checkpoint->resolved < interval_ns))
        return;
    char *name = text_format("%016" PRIx64 "-resolved-%" PRIu64, ledger->run_id, checkpoint->commit);
    char *path = resolved_file_path(checkpoint, wall);
    struct committed_file *file = VECTOR_PUSH(checkpoint->files);
    *file = (struct committed_file){.staged_name = name, .final_path = path};
    commit_add_resolved(&ledger->committer, file, wall);
    checkpoint_resolve(checkpoint, wall);
}

void ledger_begin_commit(struct ledger *ledger, int64_t resolved_interval_ns)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    checkpoint->commit++;
    ledger->high_water_in_commit = frontier_minimum(checkpoint->spans);
    name_files(ledger);
    add_resolved(ledger, resolved_interval_ns);
    if (checkpoint->files.count > 0) {
        const char *last = checkpoint->files.items[checkpoint->files.count - 1].final_path;
        INVARIANT(checkpoint->last_path == NULL ||
                  strcmp(checkpoint->last_path, checkpoint->files.items[0].final_path) < 0);
        free(checkpoint->last_path);
        checkpoint->last_path = text_copy(last);
        checkpoint->published_files += checkpoint->files.count;
    }
    VECTOR_EACH (source, checkpoint->sources) {
        if (ledger->catalog_changed[source->id])
            commit_add_catalog(&ledger->committer, source, checkpoint->commit, &ledger->catalogs[source->id]);
        ledger->catalog_changed[source->id] = false;
    }
    commit_begin(&ledger->committer, checkpoint);
    ledger->changed = ledger->urgent = false;
    ledger->committing = true;
}

enum sequence_status ledger_poll(struct ledger *ledger, struct error *error)
{
    enum sequence_status status = commit_poll(&ledger->committer, error);
    if (status == SEQUENCE_RUNNING)
        return status;
    if (status == SEQUENCE_DONE) {
        ledger->durable_commit = ledger->checkpoint.commit;
        ledger->published_resolved = ledger->checkpoint.resolved;
        ledger->published_high_water = ledger->high_water_in_commit;
        ledger->published.rows += ledger->in_commit.rows;
        ledger->published.bytes += ledger->in_commit.bytes;
        ledger->published.files += ledger->in_commit.files;
        ledger->published.commits++;
    }
    ledger->committing = false;
    return status;
}

bool ledger_commit_now(struct ledger *ledger, struct error *error)
{
    ledger_begin_commit(ledger, NEVER);
    enum sequence_status status = SEQUENCE_RUNNING;
    while ((status = ledger_poll(ledger, error)) == SEQUENCE_RUNNING)
        disk_wait(ledger->store.disk);
    if (status == SEQUENCE_FAILED)
        error->kind = ERROR_FATAL;
    return status == SEQUENCE_DONE;
}
