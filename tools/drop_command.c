/* tidemark drop: releases what a feed holds in its sources. The published files stay. */
#include "control/ledger.h"
#include "control/sink_claim.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "tools/source_flags.h"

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
    ledger_begin_commit(ledger, NEVER);
    if (!script_finish(&ledger->script, error))
        return false;
    log_info("released %s%s; the files in %s stay", source->name[0] != '\0' ? "source " : "the source",
             source->name, ledger->store.root);
    return true;
}

static bool drop_in_sink(const char *root, const struct source_flags *sources, struct error *error)
{
    struct disk *disk = disk_open_blocking();
    struct ledger ledger;
    bool dropped = ledger_open(&ledger, (struct store){disk, root, random_id}, error);
    for (size_t index = 0; dropped && index < sources->names.count; index++)
        dropped = drop_source(&ledger, sources, index, error);
    ledger_close(&ledger);
    disk->destroy(disk);
    return dropped;
}

static bool drop(const struct arguments *arguments, struct error *error)
{
    struct source_flags sources;
    struct sink_claim sink = {.lock = -1};
    bool dropped = source_flags_parse(&sources, arguments, error) &&
                   arguments_require(arguments, "sink", error) != NULL &&
                   sink_claim(&sink, arguments_value(arguments, "sink"), false, error) &&
                   drop_in_sink(sink.root, &sources, error);
    sink_release(&sink);
    source_flags_free(&sources);
    return dropped;
}

static const struct flag flags[] = {
    {"sink", "FOLDER", false, "the feed's folder"},
    {"source", "[NAME=]URL", true, "a source to release, as it was given to run"},
    {0},
};

const struct subcommand drop_command = {
    .name = "drop",
    .usage = "--sink FOLDER --source [NAME=]URL...",
    .summary = "Release the slot and publication that a feed holds in its sources.",
    .flags = flags,
    .run = drop,
};
