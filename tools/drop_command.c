/* tidemark drop: releases what a feed holds in its sources. The published files stay. */
#include "control/delivery/delivery.h"
#include "control/delivery/record.h"
#include "control/ledger.h"
#include "control/sink_claim.h"
#include "drivers/remote/uri.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "drivers/system/spool_folder.h"
#include "tools/source_flags.h"
#include "tools/state_flag.h"

#define DELIVERY_POLL_NS (20 * MILLISECOND)

/* A URL without a name stands for the feed's only source, whatever that is called. */
static struct source_checkpoint *find_source(const struct ledger *ledger, const char *name,
                                             struct error *error)
{
    const struct checkpoint *checkpoint = &ledger->checkpoint;
    struct source_checkpoint *source = name[0] == '\0' && checkpoint->sources.count == 1
                                           ? checkpoint->sources.items
                                           : ledger_source(ledger, name);
    if (source != NULL)
        return source;
    struct buffer names = {0};
    VECTOR_EACH (known, checkpoint->sources)
        buffer_printf(&names, " --source %s%sURL", known->name, known->name[0] != '\0' ? "=" : "");
    if (checkpoint->sources.count == 0)
        error_set(error, ERROR_FATAL, "%s holds no feed; give the folder that was given to `tidemark run`",
                  ledger->store.root);
    else
        error_set(error, ERROR_FATAL, "the feed has no source named \"%s\"; give one of:%s", name,
                  buffer_text(&names));
    buffer_free(&names);
    return NULL;
}

static bool drop_source(struct ledger *ledger, const struct source_flags *sources, size_t index,
                        struct error *error)
{
    struct source_checkpoint *source = find_source(ledger, sources->names.items[index], error);
    if (source == NULL)
        return false;
    struct source_start start = {
        .feed_id = ledger->checkpoint.feed_id,
        .source_id = source->id,
        .catalog = ledger->catalogs[source->id].driver,
    };
    if (!sources->drivers.items[index]->drop(sources->urls.items[index], &start, &foreground_host, error))
        return source_flags_blame(sources, index, error);
    source->dropped = true;
    if (!ledger_commit_now(ledger, error))
        return false;
    log_info("released %s%s; the files in %s stay", source->name[0] != '\0' ? "source " : "the source",
             source->name, delivery_record_exists(ledger->store.root) ? "the sink" : ledger->store.root);
    return true;
}

static bool deliver(const char *uri, const struct ledger *ledger, struct error *error)
{
    struct delivery_settings settings = {.uri = uri, .spool = ledger->store.root, .label = ""};
    struct delivery_record record;
    bool is_loaded = delivery_record_load(&record, settings.spool, error);
    settings.envelope = record.envelope;
    delivery_record_free(&record);
    struct delivery *delivery = is_loaded ? delivery_open(settings, error) : NULL;
    if (delivery == NULL)
        return false;
    delivery_start(delivery, ledger->checkpoint.feed_id);
    delivery_finish(delivery);
    while (!delivery_has_ended(delivery) && !delivery_is_stalled(delivery, clock_steady_ns()))
        clock_sleep_ns(DELIVERY_POLL_NS);
    struct delivery_status status = {0};
    delivery_read_status(delivery, &status);
    delivery_close(delivery);
    return spool_folder_measure(settings.spool).files == 0 ||
           error_set(error, ERROR_FATAL, "%s",
                     status.error.kind != ERROR_NONE ? status.error.text : "the sink does not answer");
}

/* It comes after the sources, whose disks must not fill because a sink is gone. */
static bool empty_spool(const char *uri, const struct ledger *ledger, struct error *error)
{
    const char *spool = ledger->store.root;
    if (!delivery_record_exists(spool) || spool_folder_measure(spool).files == 0)
        return true;
    if (remote_kind_of(uri) == REMOTE_NONE) {
        log_warning("%s has files that are not delivered; the same command with the feed's --sink, and that "
                    "folder as --state, delivers them",
                    spool);
        return true;
    }
    return deliver(uri, ledger, error) ||
           error_set(
               error, ERROR_FATAL,
               "the sources are released, but %s has files that are not delivered: %s; then run this again",
               spool, error->text);
}

static bool drop_in_sink(const char *uri, const char *root, const struct source_flags *sources,
                         struct error *error)
{
    struct disk *disk = disk_open_blocking();
    struct ledger ledger;
    bool dropped = ledger_open(&ledger, store_at(disk, root), error);
    for (size_t index = 0; dropped && index < sources->names.count; index++)
        dropped = drop_source(&ledger, sources, index, error);
    dropped = dropped && empty_spool(uri, &ledger, error);
    ledger_close(&ledger);
    disk->destroy(disk);
    return dropped;
}

static bool drop(const struct arguments *arguments, struct error *error)
{
    struct source_flags sources;
    struct sink_claim sink = {.lock = -1};
    const char *uri = arguments_value(arguments, "sink");
    const char *state = arguments_value(arguments, "state");
    bool dropped = source_flags_parse(&sources, arguments, error) &&
                   arguments_require(arguments, "sink", error) != NULL &&
                   state_flag_check(arguments, error) &&
                   sink_claim(&sink, state != NULL ? state : uri, false, error) &&
                   drop_in_sink(uri, sink.root, &sources, error);
    sink_release(&sink);
    source_flags_free(&sources);
    return dropped;
}

static const struct flag flags[] = {
    {"sink", "SINK", false, "the feed's folder, or its S3 or Kafka sink"},
    {"state", "FOLDER", false,
     "with S3 or Kafka: the feed's state; what is still spooled there is delivered"},
    {"source", "[NAME=]URL", true, "a source to release, as it was given to run"},
    {0},
};

const struct subcommand drop_command = {
    .name = "drop",
    .usage = "--sink SINK [--state FOLDER] --source [NAME=]URL...",
    .summary = "Release the slot and publication that a feed holds in its sources.",
    .flags = flags,
    .run = drop,
};
