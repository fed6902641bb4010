/* tidemark drop: releases what a feed holds in its sources. The published files stay. */
#include <errno.h>
#include <unistd.h>

#include "control/commit/folder/folder_store.h"
#include "control/commit/folder/sink_claim.h"
#include "control/commit/ledger.h"
#include "control/sinks/delivery_thread.h"
#include "control/sinks/sinks.h"
#include "control/spool/audit.h"
#include "drivers/disk/spool_folder.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "tools/run/drop_holds.h"
#include "tools/run/drop_takeover.h"
#include "tools/run/state_flag.h"

#define DELIVERY_POLL_NS (20 * MILLISECOND)

static bool refuse_empty(const char *folder, struct error *error)
{
    return error_set(error, ERROR_FATAL, "%s holds no feed; give the folder that was given to `tidemark run`",
                     folder);
}

/* A URL without a name stands for the feed's only source, whatever that is called. */
static struct source_checkpoint *find_source(const struct checkpoint *checkpoint, const char *name)
{
    VECTOR_EACH (source, checkpoint->sources)
        if (strcmp(source->name, name) == 0 || (name[0] == '\0' && checkpoint->sources.count == 1))
            return source;
    return NULL;
}

static bool refuse_name(const struct checkpoint *checkpoint, const char *name, struct error *error)
{
    struct buffer names = {0};
    VECTOR_EACH (known, checkpoint->sources)
        buffer_printf(&names, " --source %s%sURL", known->name, known->name[0] != '\0' ? "=" : "");
    error_set(error, ERROR_FATAL, "the feed has no source named \"%s\"; give one of:%s", name,
              buffer_text(&names));
    buffer_free(&names);
    return false;
}

static bool drop_source(struct ledger *ledger, const char *root, const struct source_flags *sources,
                        size_t index, struct error *error)
{
    struct source_checkpoint *source = find_source(&ledger->checkpoint, sources->names.items[index]);
    if (source == NULL)
        return refuse_name(&ledger->checkpoint, sources->names.items[index], error);
    const struct source_driver *driver = sources->drivers.items[index];
    const char *url = sources->urls.items[index];
    struct source_start start = {
        .feed_id = ledger->checkpoint.feed_id,
        .source_id = source->id,
        .settings = sources->settings,
        .catalog = ledger->catalogs.items[source->id].catalog.driver,
    };
    /* Without the catalog, only the hold itself shows that the URL is right. */
    bool is_blind =
        source->begun && !source->dropped && start.catalog.length == 0 && driver->list_holds != NULL;
    struct hold_search search = {
        .feed_id = start.feed_id,
        .source_id = start.source_id,
        .settings = sources->settings,
        .preface = "the feed holds nothing in this source; check that it is the URL that was given to run"};
    if (!(is_blind ? drop_hold(driver, url, &search, error)
                   : driver->drop(url, &start, &foreground_host, error)))
        return source_flags_blame(sources, index, error);
    source->dropped = true;
    if (!ledger_commit_now(ledger, error))
        return false;
    log_info("released %s%s; the files in %s stay", source->name[0] != '\0' ? "source " : "the source",
             source->name, delivery_record_exists(spool_at(root)) ? "the sink" : root);
    return true;
}

static const struct sink_kind *kind_of(const char *uri, const struct ledger *ledger)
{
    return sink_kind_delivering(sink_kind_of(uri), &ledger->checkpoint.format);
}

static bool deliver(const char *uri, struct spool spool, const struct ledger *ledger, struct keeper *keeper,
                    struct error *error)
{
    struct delivery_settings settings = {.kind = kind_of(uri, ledger),
                                         .uri = uri,
                                         .spool = spool,
                                         .label = "",
                                         .format = ledger->checkpoint.format,
                                         .runner = &delivery_threads,
                                         .keeper = keeper};
    struct delivery_record record;
    bool is_loaded = delivery_record_load(&record, settings.spool, error);
    settings.envelope = record.envelope;
    delivery_record_free(&record);
    struct delivery *delivery = is_loaded ? delivery_open(settings, error) : NULL;
    if (delivery == NULL)
        return false;
    if (keeper != NULL)
        keeper_attach(keeper, ledger->store);
    delivery_start(delivery, ledger->checkpoint.feed_id);
    delivery_finish(delivery);
    while (!delivery_has_ended(delivery) && !delivery_is_stalled(delivery, clock_steady_ns()))
        clock_sleep_ns(DELIVERY_POLL_NS);
    struct delivery_status status = {0};
    delivery_read_status(delivery, &status);
    delivery_close(delivery);
    const struct table_status *table = table_statuses_find_trouble(&status.tables);
    if (table != NULL && status.error.kind == ERROR_NONE)
        error_set(&status.error, ERROR_FATAL, "%s", table->trouble);
    table_statuses_free(&status.tables);
    bool is_kept = keeper == NULL || keeper->progress.commit == ledger->durable_commit;
    return (status.error.kind != ERROR_FATAL && is_kept &&
            spool_folder_measure(spool).files + status.owed_files == 0) ||
           error_set(error, ERROR_FATAL, "%s",
                     status.error.kind != ERROR_NONE ? status.error.text : "the sink does not answer");
}

/* A spool without files may also be one whose files were deleted. */
static bool audit(struct spool spool, struct error *error)
{
    struct delivery_record record;
    struct spooled_files files = {0};
    bool is_whole =
        delivery_record_load(&record, spool, error) && spool_audit(spool, 0, &record, &files, error);
    spooled_files_free(&files);
    delivery_record_free(&record);
    return is_whole;
}

/* It comes after the sources, whose disks must not fill because a sink is gone. */
static bool empty_spool(const char *uri, struct spool spool, const struct ledger *ledger,
                        const struct dropped_feed *feed, struct error *error)
{
    bool is_remote = sink_is_remote(kind_of(uri, ledger));
    bool has_record = delivery_record_exists(spool);
    if (!has_record && !is_remote)
        return true;
    if (!has_record)
        return error_set(error, ERROR_FATAL,
                         "the sources are released, but %s has no " STATE_FOLDER "/" DELIVERY_NAME
                         ", so files may not have been delivered; restore it and run this again",
                         spool.root);
    if (feed->keeper != NULL)
        return deliver(uri, spool, ledger, feed->keeper, error) ||
               error_set(error, ERROR_FATAL,
                         "the sources are released, but the sink lacks the end of the feed: %s; then run "
                         "this again",
                         error->text);
    if (spool_folder_measure(spool).files == 0 && kind_of(uri, ledger) != &tables_sink)
        return audit(spool, error) ||
               error_set(error, ERROR_FATAL, "the sources are released, but %s", error->text);
    if (!is_remote) {
        log_warning("%s has files that are not delivered; the same command with the feed's --sink, and that "
                    "folder as --state, delivers them",
                    spool.root);
        return true;
    }
    /* Only the feed's writer may publish what its sink holds. */
    bool may_deliver = !feed->is_out_of_reach || error_set(error, ERROR_FATAL, "%s", feed->cause.text);
    return (may_deliver && deliver(uri, spool, ledger, NULL, error)) ||
           error_set(
               error, ERROR_FATAL,
               "the sources are released, but %s has files that are not delivered: %s; then run this again",
               spool.root, error->text);
}

/* `error` says why the state is of no use. The checkpoint, if there is one, has as much as could be read. */
static bool drop_without_state(const char *uri, const struct checkpoint *checkpoint,
                               const struct source_flags *sources, struct error *error)
{
    char *label = sink_label(uri);
    char *cause = text_copy(error->text);
    bool dropped = true;
    for (size_t index = 0; dropped && index < sources->names.count; index++) {
        const struct source_checkpoint *source =
            checkpoint != NULL ? find_source(checkpoint, sources->names.items[index]) : NULL;
        struct hold_search search = {.sink = label,
                                     .feed_id = source != NULL ? checkpoint->feed_id : 0,
                                     .source_id = source != NULL ? source->id : 0,
                                     .preface = cause,
                                     .settings = sources->settings};
        *error = (struct error){0};
        dropped = drop_hold(sources->drivers.items[index], sources->urls.items[index], &search, error) ||
                  source_flags_blame(sources, index, error);
    }
    free(cause);
    free(label);
    return dropped;
}

static bool drop_with_broken_state(const char *uri, const struct sink_folder *sink,
                                   const struct source_flags *sources, struct error *error)
{
    struct error ignored;
    struct checkpoint checkpoint;
    checkpoint_init(&checkpoint);
    bool is_whole = folder_load_checkpoint(sink, &checkpoint, &ignored);
    bool dropped = drop_without_state(uri, is_whole ? &checkpoint : NULL, sources, error);
    checkpoint_free(&checkpoint);
    return dropped;
}

static bool refuse_lost(const char *folder, const struct dropped_feed *feed, struct error *error)
{
    if (feed->is_out_of_reach)
        log_warning("the sink cannot say what the feed has left to deliver: %s", feed->cause.text);
    return refuse_empty(folder, error);
}

/* `shown` is what was given for the folder. */
static bool drop_in_sink(const char *uri, const char *root, const char *shown,
                         const struct source_flags *sources, struct error *error)
{
    struct dropped_feed feed = {0};
    if (!drop_take_over(&feed, uri, root, sources, error))
        return false;
    struct disk *disk = disk_open_blocking();
    struct sink_folder sink = sink_folder_at(disk, root);
    struct state_store *store = folder_store_open(sink);
    struct ledger ledger;
    bool has_state = ledger_open(&ledger, store, error) &&
                     (ledger.checkpoint.sources.count > 0 || refuse_lost(shown, &feed, error));
    bool dropped = has_state || drop_with_broken_state(uri, &sink, sources, error);
    for (size_t index = 0; has_state && dropped && index < sources->names.count; index++)
        dropped = drop_source(&ledger, root, sources, index, error);
    dropped = dropped && (!has_state || empty_spool(uri, spool_at(root), &ledger, &feed, error));
    keeper_close(feed.keeper);
    ledger_close(&ledger);
    store->close(store);
    disk->destroy(disk);
    return dropped;
}

static bool has_state_folder(const char *folder)
{
    char *state = text_format("%s/" STATE_FOLDER, folder);
    bool is_missing = access(state, F_OK) != 0 && errno == ENOENT;
    free(state);
    return !is_missing;
}

static bool claim_and_drop(const char *uri, const char *folder, const char *shown,
                           const struct source_flags *sources, struct error *error)
{
    struct sink_claim sink;
    bool dropped =
        sink_claim(&sink, folder, true, error) && drop_in_sink(uri, sink.root, shown, sources, error);
    sink_release(&sink);
    return dropped;
}

static bool drop_in_passing_folder(const char *uri, const char *shown, const struct source_flags *sources,
                                   struct error *error)
{
    char *folder =
        text_format("%s/tidemark-drop-XXXXXX", getenv("TMPDIR") != NULL ? getenv("TMPDIR") : "/tmp");
    bool is_made =
        mkdtemp(folder) != NULL ||
        error_set(error, ERROR_FATAL,
                  "cannot make a folder for the feed's state: %s; set TMPDIR to one that this user can write",
                  strerror(errno));
    bool dropped = is_made && claim_and_drop(uri, folder, shown, sources, error);
    if (is_made)
        spool_folder_remove(folder);
    free(folder);
    return dropped;
}

static bool drop_by_sink(const struct arguments *arguments, const struct source_flags *sources,
                         struct error *error)
{
    const char *uri = arguments_require(arguments, "sink", error);
    if (uri == NULL)
        return false;
    const char *state = arguments_value(arguments, "state");
    bool may_be_in_sink = sink_kind_of(uri)->open_store != NULL;
    if (may_be_in_sink && state == NULL) {
        char *shown = sink_label(uri);
        bool dropped = sink_check(uri, error) && drop_in_passing_folder(uri, shown, sources, error);
        free(shown);
        return dropped;
    }
    if (!state_flag_check(arguments, error))
        return false;
    const char *folder = sink_folder_of(state != NULL ? state : uri, error);
    if (folder == NULL)
        return false;
    if (has_state_folder(folder))
        return claim_and_drop(uri, folder, folder, sources, error);
    if (may_be_in_sink)
        return drop_in_passing_folder(uri, folder, sources, error);
    refuse_empty(folder, error);
    return drop_without_state(uri, NULL, sources, error);
}

static bool drop_by_name(const char *slot, const struct source_flags *sources, struct error *error)
{
    if (sources->names.count > 1)
        return error_set(error, ERROR_USAGE, "a slot is in one database; give --slot with one --source");
    return drop_hold(sources->drivers.items[0], sources->urls.items[0],
                     &(struct hold_search){.name = slot, .settings = sources->settings}, error);
}

static bool drop(const struct arguments *arguments, struct error *error)
{
    struct source_flags sources;
    const char *slot = arguments_value(arguments, "slot");
    bool dropped =
        source_flags_parse(&sources, arguments, error) &&
        source_flags_take_options(&sources, arguments, error) &&
        (slot != NULL ? drop_by_name(slot, &sources, error) : drop_by_sink(arguments, &sources, error));
    source_flags_free(&sources);
    return dropped;
}

static const struct flag flags[] = {
    {"sink", "SINK", false, "the feed's folder, or its {names} sink"},
    {"state", "FOLDER", false,
     "with {names}: the feed's state, unless the bucket has it; what is spooled is delivered"},
    {"source", "[NAME=]URL", true, "a source to release, as it was given to run"},
    {"slot", "NAME", false, "in place of --sink: the slot of a feed whose state is lost"},
    {"with", "slot_name=NAME", true, "as it was given to run, if the feed's state is lost"},
    {0},
};

const struct subcommand drop_command = {
    .name = "drop",
    .usage = "(--sink SINK [--state FOLDER] | --slot NAME) --source [NAME=]URL...",
    .summary = "Release the slot and publication that a feed holds in its sources.",
    .flags = flags,
    .fill_in = sinks_fill_in,
    .run = drop,
};
