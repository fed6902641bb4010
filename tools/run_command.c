/* tidemark run: one feed, from its sources to a folder, in one process. */
#include <unistd.h>

#include "control/sink_claim.h"
#include "control/units.h"
#include "drivers/dpdk/eal.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "drivers/system/signals.h"
#include "tools/embedded.h"
#include "tools/progress.h"

#define DEFAULT_CORES_MAX 4

struct run {
    struct source_host host; /* for the checks */
    struct source_flags sources;
    struct feed_options options;
    struct cores cores;
    struct mailbox reports;
    struct feed *feed;
    int signals;
    bool interrupted;
};

static bool parse_call(struct run *self, const struct arguments *arguments, struct error *error)
{
    if (!source_flags_parse(&self->sources, arguments, error) ||
        arguments_require(arguments, "sink", error) == NULL)
        return false;
    VECTOR_EACH (flag, arguments->flags)
        if ((strcmp(flag->name, "with") == 0 && !options_set(&self->options, flag->value, error)) ||
            (strcmp(flag->name, "until") == 0 && !options_set_until(&self->options, flag->value, error)))
            return false;
    arguments_values(arguments, "table", &self->options.source.tables);
    arguments_values(arguments, "exclude", &self->options.source.excluded);
    self->options.source.rescan = arguments_value(arguments, "rescan") != NULL;

    const char *cores_text = arguments_value(arguments, "cores");
    uint64_t cores = CLAMPED(available_cpus() / 2, 1, DEFAULT_CORES_MAX);
    if (cores_text != NULL && !parse_count(cores_text, 1, CORES_MAX, &cores))
        return error_set(error, ERROR_USAGE, "--cores cannot be \"%s\"; it takes a number from 1 to %d",
                         cores_text, CORES_MAX);
    self->cores.count = (uint32_t)cores;
    return options_finish(&self->options, error);
}

static bool is_uninterrupted(struct source_host *host)
{
    struct run *self = (struct run *)host;
    self->interrupted |= stop_signals_came(self->signals);
    return !self->interrupted;
}

/* Every new source is checked before any is changed. One that has run before is retried instead. */
static bool check_new_sources(struct run *self, struct error *error)
{
    self->host = (struct source_host){is_uninterrupted, foreground_host.notice};
    bool feed_has_run = self->feed->ledger.checkpoint.start != 0;
    for (size_t index = 0; index < self->feed->shard_count && !self->interrupted; index++) {
        const struct shard *shard = &self->feed->shards[index];
        struct source_start start = shard_source_start(shard);
        bool is_known = shard->id < self->feed->ledger.stored_sources;
        if (!shard_source(shard)->begun && !(feed_has_run && is_known) &&
            !self->sources.drivers.items[index]->check(self->sources.urls.items[index], &start, &self->host,
                                                       error) &&
            !self->interrupted)
            return source_flags_blame(&self->sources, index, error);
    }
    *error = (struct error){0};
    return true;
}

static unsigned take_reports(struct run *self, int64_t now_ns)
{
    unsigned count = 0;
    for (struct report *report; (report = (struct report *)mailbox_take(&self->reports)) != NULL; count++) {
        feed_take_report(self->feed, report, now_ns);
        report_free(report);
    }
    return count;
}

static void run_control_core(struct run *self, struct progress *progress)
{
    struct wait_set set = {0};
    feed_start(self->feed, clock_steady_ns());
    while (self->feed->phase != FEED_STOPPED) {
        int64_t now_ns = clock_steady_ns();
        if (stop_signals_came(self->signals))
            feed_stop(self->feed);
        doorbell_arm(self->reports.bell);
        unsigned work = take_reports(self, now_ns);
        work += feed_poll(self->feed, now_ns);
        progress_show(progress, self->feed, now_ns);
        if (work > 0)
            continue;
        wait_set_add(&set, self->signals, POLLIN);
        int64_t sleep_ns = feed_prepare_sleep(self->feed, now_ns, &set);
        doorbell_wait(self->reports.bell, &set, LESSER(sleep_ns, progress->next_ns - now_ns));
    }
    VECTOR_FREE(set);
}

static void run_feed(struct run *self, struct error *error)
{
    struct progress progress;
    progress_init(&progress, clock_steady_ns());
    struct embedded *embedded =
        embedded_start(&self->cores, &self->reports, self->feed, &self->sources, error);
    if (error->kind == ERROR_NONE) {
        run_control_core(self, &progress);
        progress_summarise(&progress, self->feed, clock_steady_ns());
        *error = self->feed->error;
    }
    feed_destroy(self->feed);
    self->feed = NULL;
    if (!embedded_stop(embedded)) {
        log_failure(error->text);
        _exit(error->kind == ERROR_NONE ? EXIT_OK : EXIT_FAILED);
    }
}

static bool run_in_sink(struct run *self, const char *root, struct error *error)
{
    struct disk *disk = disk_open(NULL);
    self->feed = feed_open((struct store){disk, root, random_id}, &self->options, &self->sources.names,
                           &self->cores, error);
    if (self->feed != NULL && check_new_sources(self, error) && !self->interrupted)
        run_feed(self, error);
    feed_destroy(self->feed);
    disk->destroy(disk);
    return error->kind == ERROR_NONE;
}

static bool run(const struct arguments *arguments, struct error *error)
{
    struct run self = {0};
    struct sink_claim sink = {.lock = -1};
    options_init(&self.options);
    bool succeeded = parse_call(&self, arguments, error) && (self.signals = stop_signals_catch(error)) >= 0 &&
                     (self.reports.bell = doorbell_create(error)) != NULL &&
                     sink_claim(&sink, arguments_value(arguments, "sink"), true, error) &&
                     run_in_sink(&self, sink.root, error);
    sink_release(&sink);
    doorbell_destroy(self.reports.bell);
    source_flags_free(&self.sources);
    options_free(&self.options);
    return succeeded;
}

static void print_options(FILE *output)
{
    fputs("\nOptions for --with:\n", output);
    options_print_help(output);
}

static const struct flag flags[] = {
    {"source", "[NAME=]URL", true,
     "postgres://, postgresql:// or gen://; once for each shard, with a name each"},
    {"sink", "FOLDER", false, "where the files go, and the feed's state; the same command again resumes"},
    {"table", "T", true, "take this table, named as SQL writes it (default: every table)"},
    {"exclude", "T", true, "leave this table out"},
    {"with", "OPTION=VALUE", true, "set an option; see below"},
    {"until", "now|TIME", false, "exit once all up to then is published; the feed stays resumable"},
    {"cores", "N", false, "aggregator cores (default: half of the CPUs, at most 4)"},
    {"rescan", NULL, false, "empty and scan every table again; the way on after a gap in a source's log"},
    {0},
};

const struct subcommand run_command = {
    .name = "run",
    .usage = "--source [NAME=]URL... --sink FOLDER [FLAG]...",
    .summary = "Feed the changes of one or more databases to a folder.",
    .flags = flags,
    .print_more_help = print_options,
    .run = run,
};
