/* tidemark run: one feed, from its sources to its sink, in one process. */
#include <errno.h>
#include <unistd.h>

#include "control/appliance/appliance.h"
#include "control/cores/watchdog.h"
#include "drivers/disk/spool_folder.h"
#include "drivers/net/dpdk/eal.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "drivers/system/signals.h"
#include "drivers/system/supervisor.h"
#include "frontier/base/units.h"
#include "tools/operate/tail.h"
#include "tools/run/embedded.h"
#include "tools/run/kept_rules.h"
#include "tools/run/progress_line.h"
#include "tools/run/reader_check.h"
#include "tools/run/reviewers.h"
#include "tools/run/state_flag.h"
#include "tools/serve/config_values.h"

#define DEFAULT_CORES_MAX 4
#define FEED_NAME "default"
#define RELEASE_PATIENCE_NS (10 * SECOND)

struct run {
    struct source_host host; /* for the checks */
    struct source_flags sources;
    struct source_readers readers;
    struct cores cores;
    struct mailbox reports;
    struct endpoint http;
    struct appliance *appliance;
    struct job *job;
    struct progress_line progress;
    char *spool; /* under --sink - */
    struct tail *tail;
    struct error failure; /* of the feed's last run */
    int signals;
    bool interrupted;
    int64_t release_deadline_ns;
};

static bool parse_cores(struct run *self, const struct arguments *arguments, struct error *error)
{
    const char *text = arguments_value(arguments, "cores");
    uint64_t cores = CLAMPED(available_cpus() / 2, 1, DEFAULT_CORES_MAX);
    if (text != NULL && !parse_count(text, 1, CORES_MAX, &cores))
        return error_set(error, ERROR_USAGE, "--cores cannot be \"%s\"; it takes a number from 1 to %d", text,
                         CORES_MAX);
    self->cores.count = (uint32_t)cores;
    return true;
}

static bool parse_http(struct run *self, const struct arguments *arguments, struct error *error)
{
    const char *text = arguments_value(arguments, "http");
    return text == NULL || value_http_address(text, &self->http) ||
           error_set(error, ERROR_USAGE, "--http cannot be \"%s\"; it takes " HTTP_ADDRESS_FORM, text);
}

static bool parse_call(struct run *self, const struct arguments *arguments, struct job_spec *spec,
                       struct error *error)
{
    const char *until = arguments_value(arguments, "until");
    if (!source_flags_parse(&self->sources, arguments, error) ||
        arguments_require(arguments, "sink", error) == NULL || !parse_cores(self, arguments, error) ||
        !parse_http(self, arguments, error))
        return false;
    *spec = (struct job_spec){.name = text_copy(FEED_NAME),
                              .sources = text_list_copy(&self->sources.names),
                              .until = until != NULL ? text_copy(until) : NULL};
    if (!job_spec_set_sink(spec, arguments_value(arguments, "sink"), error) ||
        !state_flag_check(arguments, error))
        return false;
    arguments_values(arguments, "table", &spec->tables);
    arguments_values(arguments, "exclude", &spec->excluded);
    arguments_values(arguments, "exclude-column", &spec->column_rules.excluded);
    arguments_values(arguments, "hash-column", &spec->column_rules.hashed);
    arguments_values(arguments, "with", &spec->options);
    struct feed_options options;
    bool sound = job_spec_options(spec, NULL, &options, error) &&
                 options_check_cores(&options, self->cores.count, error) &&
                 source_flags_take_hash_key(&self->sources, arguments, error);
    self->cores.admission.turns_max = options.concurrent_catch_ups;
    options_free(&options);
    return sound;
}

static bool is_uninterrupted(struct source_host *host)
{
    struct run *self = (struct run *)host;
    if (stop_signals_came(self->signals)) {
        job_stop(self->job, self->interrupted);
        self->interrupted = true;
    }
    return !self->interrupted;
}

/* Every new source is checked before any is changed. One that the feed has run with is retried instead. */
static bool check_new_sources(struct run *self, struct error *error)
{
    const struct feed *feed = self->job->feed;
    self->host = (struct source_host){is_uninterrupted, foreground_host.notice};
    for (size_t index = 0; index < feed->tasks.count && !self->interrupted; index++) {
        const struct source_task *task = &feed->tasks.items[index];
        struct source_start start = task_source_start(task);
        bool has_run = feed->ledger.checkpoint.start != 0 && task->id < feed->ledger.stored_sources;
        if (!has_run &&
            !self->sources.drivers.items[index]->check(self->sources.urls.items[index], &start, &self->host,
                                                       error) &&
            !self->interrupted)
            return source_flags_blame(&self->sources, index, error);
    }
    *error = (struct error){0};
    return true;
}

static void on_feed_stopped(void *observer, const struct feed *feed)
{
    struct run *self = observer;
    self->failure = feed->error;
    progress_line_summarise(&self->progress, feed, clock_steady_ns());
    progress_line_init(&self->progress, clock_steady_ns(), self->progress.style);
    self->progress.rows_when_shown = cores_total(&self->cores, COUNTER_ROWS);
}

/* Nothing can resume a feed without a sink, so when it ends for any reason it releases its sources. */
static void end_passing_feed(struct run *self)
{
    struct job *job = self->job;
    if (tail_has_ended(self->tail) && !job_has_ended(job) && job->record.error.kind == ERROR_NONE)
        job_set_state(job, JOB_CANCELED);
    if (self->interrupted || job_has_ended(job) || job->record.error.kind != ERROR_NONE)
        job_release_slots(job, false);
}

/* A feed that an operator has paused waits to be resumed. */
static bool is_over(struct run *self, int64_t now_ns)
{
    struct job *job = self->job;
    if (self->tail != NULL)
        end_passing_feed(self);
    if (job->feed != NULL ||
        (!self->interrupted && !job_has_ended(job) && job->record.error.kind == ERROR_NONE))
        return false;
    if (self->release_deadline_ns == 0)
        self->release_deadline_ns = now_ns + RELEASE_PATIENCE_NS;
    return !job_is_releasing(job) || now_ns >= self->release_deadline_ns;
}

static void run_control_core(struct run *self)
{
    struct wait_set set = {0};
    struct watchdog watchdog = watchdog_start(&self->cores);
    for (int64_t now_ns; !is_over(self, now_ns = clock_steady_ns());) {
        if (!is_uninterrupted(&self->host))
            appliance_stop(self->appliance);
        watchdog_poll(&watchdog, now_ns);
        doorbell_arm(self->reports.bell);
        unsigned work = appliance_poll(self->appliance, now_ns);
        if (self->job->feed != NULL)
            progress_line_show(&self->progress, self->job->feed, job_spool_status(&self->job->spool), now_ns);
        if (work > 0 || is_over(self, now_ns))
            continue;
        wait_set_add(&set, self->signals, POLLIN);
        doorbell_wait(self->reports.bell, &set, appliance_prepare_sleep(self->appliance, now_ns, &set));
    }
    VECTOR_FREE(set);
}

static void conclude(const struct run *self, struct error *error)
{
    const struct job *job = self->job;
    *error = job->record.error.kind != ERROR_NONE ? job->record.error : self->failure;
    if (error->kind == ERROR_NONE && job_is_releasing(job))
        error_set(
            error, ERROR_FATAL,
            "a source could not be released, and keeps its slot; run: tidemark drop --sink %s --source URL",
            job->folder);
}

static bool run_feed(struct run *self, struct error *error)
{
    progress_line_init(&self->progress, clock_steady_ns(),
                       self->spool != NULL && isatty(STDOUT_FILENO) ? PROGRESS_QUIET
                       : log_is_terminal()                          ? PROGRESS_LIVE
                                                                    : PROGRESS_LOGGED);
    if (self->spool != NULL &&
        (self->tail = tail_start(self->spool, true, self->job->options.envelope, error)) == NULL)
        return false;
    struct embedded *embedded =
        embedded_start(&self->cores, &self->reports, appliance_link_watch(self->appliance), self->job->feed,
                       &self->sources, error);
    struct reviewers reviewers = reviewers_of(&self->sources);
    appliance_registry(self->appliance)->reviewers = &reviewers.supply;
    if (error->kind == ERROR_NONE) {
        supervisor_tell_ready();
        run_control_core(self);
        conclude(self, error);
    }
    bool holds_a_slot = job_is_releasing(self->job);
    appliance_close(self->appliance);
    self->appliance = NULL;
    if (self->tail != NULL)
        tail_finish(self->tail, self->interrupted ? TAIL_DRAIN_SOON : TAIL_DRAIN, self->signals, error);
    if (self->spool != NULL && !holds_a_slot)
        spool_folder_remove(self->spool);
    if (!reviewers_stop(&reviewers) || !embedded_stop(embedded)) {
        log_failure(error->kind != ERROR_NONE ? error->text : "");
        _exit(error->kind == ERROR_NONE ? EXIT_OK : EXIT_FAILED);
    }
    return error->kind == ERROR_NONE;
}

static bool make_spool(struct run *self, struct error *error)
{
    self->spool =
        text_format("%s/tidemark-spool-XXXXXX", getenv("TMPDIR") != NULL ? getenv("TMPDIR") : "/tmp");
    return mkdtemp(self->spool) != NULL ||
           error_set(
               error, ERROR_FATAL,
               "cannot make a spool for standard output: %s; set TMPDIR to a folder that this user can write",
               strerror(errno));
}

/* The control socket and the page answer meanwhile, and show no cores, as none is started yet. The job has no
 * feed afterwards if it was interrupted or canceled. */
static bool await_takeover(struct run *self, struct error *error)
{
    struct job *job = self->job;
    uint32_t cores = self->cores.count;
    self->cores.count = 0;
    struct wait_set set = {0};
    struct watchdog watchdog = watchdog_start(&self->cores);
    for (bool has_told = false; is_uninterrupted(&self->host);) {
        int64_t now_ns = clock_steady_ns();
        watchdog_poll(&watchdog, now_ns);
        doorbell_arm(self->reports.bell);
        unsigned work = appliance_poll(self->appliance, now_ns);
        if (job_can_finish_opening(job) || job_has_ended(job) || job->record.error.kind != ERROR_NONE)
            break;
        if (!has_told && (has_told = job_stands_by(job)))
            supervisor_tell_ready();
        if (work > 0)
            continue;
        wait_set_add(&set, self->signals, POLLIN);
        doorbell_wait(self->reports.bell, &set, appliance_prepare_sleep(self->appliance, now_ns, &set));
    }
    VECTOR_FREE(set);
    self->cores.count = cores;
    *error = job->record.error;
    return self->interrupted || !job_can_finish_opening(job) ? error->kind == ERROR_NONE
                                                             : job_finish_opening(job, error);
}

/* Takes over the spec. */
static bool open_job(struct run *self, const struct arguments *arguments, struct job_spec *spec,
                     struct error *error)
{
    self->appliance =
        appliance_open((struct appliance_settings){.control_socket = arguments_value(arguments, "control"),
                                                   .http = self->http,
                                                   .concurrent_catch_ups = self->cores.admission.turns_max,
                                                   .cores = &self->cores,
                                                   .reports = &self->reports,
                                                   .on_feed_stopped = on_feed_stopped,
                                                   .observer = self},
                       error);
    if (self->appliance == NULL || (!job_spec_has_sink(spec) && !make_spool(self, error)))
        return false;
    struct registry *registry = appliance_registry(self->appliance);
    self->readers = source_readers_of(&self->sources);
    registry->settings.readers = &self->readers.check;
    struct job_record record = {.spec = *spec};
    *spec = (struct job_spec){0};
    if (arguments_value(arguments, "rescan") != NULL)
        record.rescans = text_list_copy(&self->sources.names);
    self->job = job_create(&registry->settings, record,
                           self->spool != NULL ? self->spool : arguments_value(arguments, "state"));
    registry_add(registry, self->job);
    struct text_list tables = {0};
    arguments_values(arguments, "rescan-table", &tables);
    bool opened = job_open(self->job, error) && (self->job->feed != NULL || await_takeover(self, error)) &&
                  (tables.count == 0 || self->job->feed == NULL ||
                   job_owe_table_rescans(self->job, &(struct text_list){0}, &tables, error));
    text_list_free(&tables);
    return opened;
}

static bool run(const struct arguments *arguments, struct error *error)
{
    struct run self = {0};
    struct job_spec spec = {0};
    bool succeeded =
        parse_call(&self, arguments, &spec, error) && (self.signals = stop_signals_catch(error)) >= 0 &&
        (self.reports.bell = doorbell_create(error)) != NULL && open_job(&self, arguments, &spec, error) &&
        (self.job->feed == NULL ||
         (kept_rules_check(self.job->feed, &self.sources, arguments, error) &&
          check_new_sources(&self, error) && (self.interrupted || run_feed(&self, error))));
    appliance_close(self.appliance);
    if (self.spool != NULL)
        rmdir(self.spool);
    free(self.spool);
    job_spec_free(&spec);
    doorbell_destroy(self.reports.bell);
    source_flags_free(&self.sources);
    return succeeded;
}

static const struct flag flags[] = {
    {"source", "[NAME=]URL", true, SOURCE_SCHEMES "; once for each shard, with a name each"},
    {"sink", "SINK", false, "a folder, {forms}, where the same command resumes; - for standard output"},
    {"state", "FOLDER", false, "with {names}: for the feed's state, and files that are not delivered yet"},
    {"table", "T", true,
     "take this table, named as SQL writes it; * matches any text (default: every table)"},
    {"exclude", "T", true, "leave this table out"},
    EXCLUDE_COLUMN_FLAG,
    HASH_COLUMN_FLAG,
    HASH_KEY_FLAG,
    {"drop-column-rule", "T.COLUMN", true, "lift a rule that the feed has run with, and publish its columns"},
    {"with", "OPTION=VALUE", true, "set an option; see below"},
    {"until", "now|TIME", false, "exit once all up to then is published; the feed stays resumable"},
    {"cores", "N", false, "aggregator cores (default: half of the CPUs, at most 4)"},
    {"control", "SOCKET", false, "serve the control socket here, with the feed named " FEED_NAME},
    {"http", "[ADDRESS:]PORT", false,
     "serve the live page, /metrics and health here; a bare port is on loopback"},
    {"rescan", NULL, false, "empty and scan every table again; the way on after a gap in a source's log"},
    {"rescan-table", "T", true, "empty and scan this table again"},
    {0},
};

const struct subcommand run_command = {
    .name = "run",
    .usage = "--source [NAME=]URL... --sink SINK [FLAG]...",
    .summary = "Feed the changes of one or more databases to a folder, {names,} or standard output.",
    .flags = flags,
    .fill_in = sinks_fill_in,
    .print_more_help = job_spec_print_options,
    .run = run,
};
