#include "control/commit/adoption.h"

#include "dataplane/format/choice.h"

bool adopt_options(struct checkpoint *checkpoint, const struct feed_options *options, struct error *error)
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

static bool adopt_known_source(struct checkpoint *checkpoint, struct source_checkpoint *source, bool wanted,
                               const struct feed_options *options, struct error *error)
{
    source->dropped |=
        !wanted && (checkpoint->node != 0 || text_list_has(&options->dropped_sources, source->name));
    const char *shown = source->name[0] != '\0' ? source->name : "without a name";
    if (!wanted && source->begun && !source->dropped)
        return error_set(
            error, ERROR_FATAL,
            "this sink's feed has a source %s, and no --source names it; give it again, with `tidemark "
            "feed alter --add-source` on an appliance, or release it with `tidemark drop`",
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
        table_holes_free(&source->table_holes);
    }
    return true;
}

static bool adopt_lost_catalog(struct ledger *ledger, struct source_checkpoint *source,
                               const struct feed_options *options, struct error *error)
{
    const char *loss = ledger->catalogs.items[source->id].loss;
    if (loss == NULL || source->gap != NULL)
        return true;
    char *reason = text_format("%s; restore the whole sink from a backup, or " RESCAN_REMEDY, loss);
    bool rescans = options_rescan(options, source->name) || error_set(error, ERROR_FATAL, "%s", reason);
    checkpoint_note_gap(source, reason);
    ledger->changed = true;
    free(reason);
    return rescans;
}

/* A backup looks just like a sink that was moved. A database that keeps the feed's position can tell them
 * apart, and for any other the operator has to. */
static bool adopt_copy(struct ledger *ledger, const struct feed_options *options, struct error *error)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    if (!checkpoint->is_copy)
        return true;
    VECTOR_EACH (source, checkpoint->sources) {
        if (!source->keeps_no_position || source->dropped || checkpoint->behind_wall != 0)
            continue;
        if (!options_rescan(options, source->name))
            return error_set(
                error, ERROR_FATAL,
                "%s is a copy, and its source%s%s cannot tell whether the feed has gone further since; "
                "if it is from a backup, " RESCAN_REMEDY " in every source, and if it was only moved, %s",
                ledger->store->location, source->name[0] != '\0' ? " " : "", source->name,
                ledger->store->move_remedy);
        checkpoint_note_loss(checkpoint, "the sink was restored from a backup; " RESCAN_REMEDY);
        checkpoint->behind_wall = 1;
    }
    checkpoint->is_copy = false;
    return ledger->changed = true;
}

/* A source has the same id in whichever part it is, since its slot is named after that. */
static bool place_sources(struct ledger *ledger, const struct source_ids *ids, const struct text_list *names,
                          struct error *error)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    if ((ids->count > 0) != (checkpoint->node != 0))
        return error_set(error, ERROR_FATAL, "%s",
                         ids->count > 0
                             ? "the bucket has lost the state of one of the feed's parts; restore its "
                               ".tidemark/parts and resume the feed, or cancel the feed"
                             : "this is the state of one part of a spread feed; give an empty state folder");
    for (size_t index = 0; index < ids->count; index++) {
        while (checkpoint->sources.count <= ids->items[index])
            ledger_add_source(ledger, SOURCE_ELSEWHERE);
        struct source_checkpoint *source = &checkpoint->sources.items[ids->items[index]];
        if (strcmp(source->name, names->items[index]) == 0)
            continue;
        if (strcmp(source->name, SOURCE_ELSEWHERE) != 0)
            return error_set(
                error, ERROR_FATAL,
                "the bucket has the source %s in the place of %s, so only some of its .tidemark was "
                "restored; restore all of it, or cancel the feed",
                source->name, names->items[index]);
        free(source->name);
        source->name = text_copy(names->items[index]);
        ledger->changed = true;
    }
    return true;
}

bool adopt_feed(struct ledger *ledger, const struct feed_options *options, const struct text_list *sources,
                struct error *error)
{
    struct checkpoint *checkpoint = &ledger->checkpoint;
    if (checkpoint->commit == 0 && options->sink_label != NULL)
        checkpoint->feed_id = feed_id_prefix(options->sink_label) | (uint32_t)checkpoint->feed_id;
    if (!place_sources(ledger, &options->source_ids, sources, error))
        return false;
    VECTOR_EACH (name, *sources)
        if (ledger_source(ledger, *name) == NULL)
            ledger_add_source(ledger, *name);
    if (checkpoint->sources.count > SOURCES_MAX)
        return error_set(error, ERROR_FATAL, "a feed takes at most %d sources; divide them among feeds",
                         SOURCES_MAX);
    VECTOR_EACH (source, checkpoint->sources) {
        bool wanted = text_list_has(sources, source->name);
        if (!adopt_known_source(checkpoint, source, wanted, options, error) ||
            (wanted && !adopt_lost_catalog(ledger, source, options, error)))
            return false;
    }
    bool has_no_suffix = options->sends_messages || format_of(&options->file_format)->compresses_itself;
    ledger->compression = has_no_suffix ? COMPRESSION_NONE : options->compression;
    return adopt_options(checkpoint, options, error) &&
           format_adopt(&checkpoint->format, options->file_format, checkpoint->start == 0, sources->count,
                        error) &&
           adopt_copy(ledger, options, error);
}
