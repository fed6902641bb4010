#include "control/ledger.h"

#include <inttypes.h>

#include "control/names.h"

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
    *ledger = (struct ledger){.store = store, .run_id = store.random_id()};
    struct checkpoint *checkpoint = &ledger->checkpoint;
    checkpoint_init(checkpoint);
    script_init(&ledger->script, store.disk);
    bool loaded = store_load(&store, checkpoint, error);
    make_room_for_sources(ledger, 0);
    for (size_t index = 0; loaded && index < checkpoint->sources.count; index++)
        loaded =
            store_load_catalog(&store, &checkpoint->sources.items[index], &ledger->catalogs[index], error);
    if (checkpoint->commit == 0)
        checkpoint->feed_id = store.random_id();
    ledger->durable_commit = checkpoint->commit;
    ledger->stored_sources = checkpoint->sources.count;
    ledger->published_resolved = checkpoint->resolved;
    ledger->published_high_water = frontier_minimum(checkpoint->spans);
    return loaded && store_recover(&store, checkpoint, error);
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
    script_clear(&ledger->script);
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
    VECTOR_EACH (source, checkpoint->sources)
        if (!adopt_known_source(checkpoint, source, text_list_has(sources, source->name), options, error))
            return false;
    ledger->compression = options->sends_messages ? COMPRESSION_NONE : options->compression;
    return adopt_options(checkpoint, options, error) &&
           adopt_form(checkpoint, options_line_form(options, sources->count), error);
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
    if (wall <= checkpoint->resolved ||
        (checkpoint->resolved != 0 && wall - checkpoint->resolved < interval_ns))
        return;
    char *name = text_format("%016" PRIx64 "-resolved-%" PRIu64, ledger->run_id, checkpoint->commit);
    char *path = resolved_file_path(checkpoint, wall);
    struct committed_file *file = VECTOR_PUSH(checkpoint->files);
    *file = (struct committed_file){.staged_name = name, .final_path = path};
    store_script_resolved(&ledger->store, &ledger->script, file, wall);
    checkpoint_resolve(checkpoint, wall);
}

void ledger_begin_commit(struct ledger *ledger, int64_t resolved_interval_ns)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    checkpoint->commit++;
    ledger->high_water_in_commit = frontier_minimum(checkpoint->spans);
    name_files(ledger);
    add_resolved(ledger, resolved_interval_ns);
    uint64_t *replaced = memory_zeroed(checkpoint->sources.count, sizeof *replaced);
    VECTOR_EACH (source, checkpoint->sources)
        if (ledger->catalog_changed[source->id]) {
            ledger->catalog_changed[source->id] = false;
            replaced[source->id] = source->catalog_commit;
            store_script_catalog(&ledger->store, &ledger->script, source, checkpoint->commit,
                                 &ledger->catalogs[source->id]);
        }
    store_script_checkpoint(&ledger->store, &ledger->script, checkpoint);
    VECTOR_EACH (source, checkpoint->sources)
        if (replaced[source->id] != 0)
            store_script_old_catalog(&ledger->store, &ledger->script, source->id, replaced[source->id]);
    free(replaced);
    checkpoint_clear_files(checkpoint);
    ledger->changed = ledger->urgent = false;
    ledger->committing = true;
}

enum script_status ledger_poll(struct ledger *ledger, struct error *error)
{
    enum script_status status = script_poll(&ledger->script);
    if (status == SCRIPT_RUNNING)
        return status;
    if (status == SCRIPT_FAILED) {
        *error = ledger->script.error;
    } else {
        ledger->durable_commit = ledger->checkpoint.commit;
        ledger->published_resolved = ledger->checkpoint.resolved;
        ledger->published_high_water = ledger->high_water_in_commit;
        ledger->published.rows += ledger->in_commit.rows;
        ledger->published.bytes += ledger->in_commit.bytes;
        ledger->published.files += ledger->in_commit.files;
        ledger->published.commits++;
    }
    script_clear(&ledger->script);
    ledger->committing = false;
    return status;
}

bool ledger_commit_now(struct ledger *ledger, struct error *error)
{
    ledger_begin_commit(ledger, NEVER);
    ledger->committing = false;
    return script_finish(&ledger->script, error);
}
