/* Starts and restarts the processes, as a person or systemd would, and judges how each run of the feed ends.
 */
#include <inttypes.h>

#include "tests/simulation/simulation.h"

void end_process(struct simulation *self)
{
    NARRATE("the process ends");
    if (self->machine.is_up)
        machine_kill(&self->machine);
    self->start_ns = a_little_later();
}

void crash(struct simulation *self, bool loses_power)
{
    NARRATE(loses_power ? "the power fails" : "the process is killed");
    world.tallies[loses_power ? FAULT_POWER_LOSS : FAULT_CRASH]++;
    end_process(self);
    if (loses_power)
        filesystem_lose_power(&self->filesystem);
    if (world.rates[FAULT_MACHINE_LOST] > 0 && one_in(2))
        replace_machine(self);
    maybe_meddle(self, 2);
    maybe_restore_sources(self);
}

bool all_have_begun(const struct simulation *self)
{
    for (unsigned shard = 0; shard < self->shard_count; shard++)
        if (!self->databases[shard].joinings[0].joined)
            return false;
    return true;
}

/* Soon, or just at a commit whose log is still held. */
static int64_t draw_end_time(const struct database *database)
{
    if (one_in(3))
        return database_clock(database) + draw_between(0, 200 * MILLISECOND);
    int64_t position = draw_between((int64_t)database->released, (int64_t)database_head(database));
    return database_at(database, (uint64_t)position)->commit_time + draw_between(0, 1);
}

/* A source that was dropped has lost its place in the log, and comes back with a rescan. */
static struct text_list choose_sources(struct simulation *self, bool may_drop)
{
    if (self->shard_count < self->scenario.shards && self->checker.shard_count > 0 && one_in(2)) {
        self->shard_count++;
    } else if (may_drop && self->shard_count > 1 && one_in(30)) {
        struct database *database = &self->databases[--self->shard_count];
        database->has_left = database->has_lost_slot = database->may_have_gap = database->is_inexact = true;
        world.tallies[SEEN_DROPPED_SOURCES]++;
    }
    struct text_list sources = {0};
    for (unsigned shard = 0; shard < self->shard_count; shard++)
        *VECTOR_PUSH(sources) = text_format("s%u", shard);
    return sources;
}

static struct job_spec choose_spec(struct simulation *self, bool is_free)
{
    const char *sink = self->scenario.delivers ? BUCKET_URI : SINK_ROOT;
    struct job_spec spec = {.name = text_copy("feed"),
                            .sink = text_copy(sink),
                            .sink_uri = text_copy(sink),
                            .sink_kind = self->scenario.is_kept    ? &keeping_bucket_sink
                                         : self->scenario.delivers ? &bucket_sink
                                                                   : &folder_sink};
    spec.options = scenario_draw_options(&self->scenario);
    spec.sources = choose_sources(self, is_free && !self->scenario.is_kept);
    if (self->is_last_run || (is_free && one_in(8)))
        spec.until = text_copy("now");
    if (is_free && all_have_begun(self) && one_in(6))
        add_option(&spec.options, "end_time=%" PRId64 ".0000000000",
                   draw_end_time(&self->databases[draw_below(self->shard_count)]));
    if (is_free && one_in(10))
        add_option(&spec.options, "max_row_size=%zu", 40 + self->scenario.value_length_most / 2);
    return spec;
}

/* The job's file is not simulated, so a new job is told what that would hold of the sources that have left.
 */
static struct job *create_job(struct simulation *self, struct job_spec spec)
{
    struct job_record record = {.spec = spec};
    for (unsigned shard = self->shard_count; shard < self->scenario.shards; shard++)
        if (self->databases[shard].has_left)
            *VECTOR_PUSH(record.slots) =
                (struct slot){.source = text_format("s%u", shard), .id = shard, .state = SLOT_RELEASED};
    return job_create(&self->machine.job_settings, record, SINK_ROOT);
}

/* A job that is paused is altered and resumed. One that has ended is made again. */
static void alter(struct simulation *self)
{
    struct machine *machine = &self->machine;
    bool is_free = self->stage == STAGE_FAULTS && self->scenario.initial_scan != INITIAL_SCAN_ONLY;
    self->is_last_run = self->stage == STAGE_FINISHING;
    struct job_spec spec = choose_spec(self, is_free);
    if (machine->job != NULL && !job_has_ended(machine->job)) {
        job_alter(machine->job, spec, false);
        job_set_state(machine->job, JOB_RUNNING);
        world.tallies[SEEN_ALTERED_JOBS]++;
    } else {
        if (machine->job != NULL)
            job_destroy(machine->job);
        machine->job = create_job(self, spec);
    }
    /* It does not always do at once as it is told. */
    bool rescans = (is_free && one_in(12)) || (self->owes_rescan && !one_in(4));
    self->owes_rescan = false;
    VECTOR_EACH (source, spec.sources)
        if (rescans || self->databases[source - spec.sources.items].has_left)
            job_owe_rescan(machine->job, *source);
    NARRATE("the feed starts: %u shards%s%s", self->shard_count, spec.until != NULL ? ", until now" : "",
            rescans ? ", rescan" : "");
    VECTOR_EACH (option, spec.options)
        NARRATE("    %s", *option);
}

/* Whether the error asks for a rescan, and may. */
static bool take_gap(struct simulation *self, const char *text)
{
    for (unsigned shard = 0; shard < self->shard_count; shard++)
        self->owes_rescan |= self->databases[shard].may_have_gap &&
                             (strstr(text, RESCAN_REMEDY) != NULL ||
                              (self->has_lost_spooled_files && strstr(text, "add --rescan") != NULL)) &&
                             (self->has_lost_catalogs || strstr(text, CATALOG_PREFIX) == NULL);
    return self->owes_rescan;
}

void start_feed(struct simulation *self)
{
    struct machine *machine = &self->machine;
    if (!machine->is_up)
        machine_boot(machine);
    if (world.rates[FAULT_CRASH] + world.rates[FAULT_POWER_LOSS] > 0 && one_in(5))
        doom(self, world.rates[FAULT_POWER_LOSS] > 0 && one_in(2));
    alter(self);
    self->start_ns = self->notices_gap_ns = self->hold_ends_ns = self->checker.end_time = NEVER;
    self->errors_at_start = machine->storage.errors;
    self->has_met_second_writer = false;
    self->removals_at_start = world.tallies[FAULT_STAGED_REMOVED];
    struct error error;
    if (!machine_open_feed(machine, &error)) {
        REQUIRE(take_gap(self, error.text) || machine->storage.dead || error.kind == ERROR_TRANSIENT ||
                    (self->scenario.is_kept && strstr(error.text, "the bucket does not answer") != NULL) ||
                    machine->storage.errors > self->errors_at_start,
                "the feed cannot be resumed: %s", error.text);
        if (machine->storage.dead)
            crash(self, self->death_is_power_loss);
        else
            end_process(self);
        return;
    }
    self->checker.shard_count = self->shard_count;
    self->checker.end_time = self->scenario.is_kept ? NEVER : machine->job->options.source.end_time;
    for (unsigned shard = 0; shard < self->shard_count; shard++)
        self->shards[shard].head_at_start = database_head(&self->databases[shard]);
}

static bool failure_has_a_cause(struct simulation *self)
{
    const struct machine *machine = &self->machine;
    const char *text = machine->feed->error.text;
    bool has_lost_sink = strstr(text, "has lost its sink") != NULL;
    world.tallies[SEEN_LOST_SINKS] += has_lost_sink;
    return take_gap(self, text) || (self->has_met_second_writer && has_lost_sink) ||
           (world.tallies[FAULT_STAGED_REMOVED] > self->removals_at_start &&
            strstr(text, "as were others") != NULL) ||
           (machine->storage.errors > self->errors_at_start &&
            strncmp(text, "cannot ", strlen("cannot ")) == 0) ||
           (machine->job->options.source.end_time != NEVER &&
            strstr(text, "before the feed's end") != NULL) ||
           (machine->job->options.source.max_row_bytes < VALUE_LENGTH_MAX &&
            strstr(text, "max_row_size") != NULL) ||
           (machine->feed->completed && strstr(text, "a source was not released") != NULL);
}

/* A source with a gap may be set aside, and need not stop the feed. */
static bool take_set_aside(struct simulation *self, const struct feed *feed)
{
    bool has_any = false;
    VECTOR_EACH (task, feed->tasks)
        if (task_is_set_aside(task)) {
            REQUIRE(take_gap(self, task->error.text), "a source is set aside: %s", task->error.text);
            has_any = true;
        }
    return has_any;
}

void watch_for_gaps(struct simulation *self)
{
    struct machine *machine = &self->machine;
    if (machine->feed == NULL || machine->feed->phase != FEED_RUNNING ||
        !take_set_aside(self, machine->feed)) {
        self->notices_gap_ns = NEVER;
    } else if (self->notices_gap_ns == NEVER) {
        NARRATE("a source is set aside");
        self->notices_gap_ns = world.now_ns + draw_between(0, SECOND);
    } else if (world.now_ns >= self->notices_gap_ns && machine->job->record.state == JOB_RUNNING) {
        world.tallies[SEEN_SOURCES_SET_ASIDE]++;
        machine_pause(machine);
    }
}

static void check_completion(struct simulation *self, const struct feed *feed)
{
    const struct feed_options *options = &self->machine.job->options;
    bool is_export = self->scenario.initial_scan == INITIAL_SCAN_ONLY;
    if (options->source.end_time != NEVER)
        return;
    REQUIRE(is_export || options->until_now, "the feed completes, though it has no end");
    REQUIRE(!is_export || self->checker.resolved != 0, "the export ends without a RESOLVED");
    bool is_last = is_export || (self->is_last_run && !take_set_aside(self, feed));
    VECTOR_EACH (task, feed->tasks)
        if (!task_is_set_aside(task))
            replica_require_caught_up(&self->checker.shards[task->id].replica,
                                      is_export ? 0 : self->shards[task->id].head_at_start, is_last);
    if (is_last)
        self->stage = STAGE_DONE;
    world.tallies[SEEN_EXPORTS] += is_export;
}

/* An operator's pause may come before the error, or before the end. */
static void check_job_state(struct simulation *self, const struct feed *feed)
{
    const struct job *job = self->machine.job;
    enum job_state state = job->record.state;
    bool has_failed = feed->error.kind != ERROR_NONE;
    REQUIRE(state == JOB_PAUSED || (state == JOB_RUNNING && self->scenario.is_kept && !has_failed) ||
                (state == JOB_FAILED && has_failed && job->options.on_error == ON_ERROR_FAIL) ||
                (state == JOB_SUCCEEDED && feed->completed && !has_failed),
            "the feed has stopped, and its job is %s", job_state_name(state));
    REQUIRE(state != JOB_SUCCEEDED || !self->scenario.delivers || bucket_is_complete(&self->bucket),
            "the job succeeds before all is delivered");
}

void judge_run(void *simulation, const struct feed *feed)
{
    struct simulation *self = simulation;
    struct machine *machine = &self->machine;
    if (machine->storage.dead)
        return;
    NARRATE("the feed has stopped: %s", feed->error.kind != ERROR_NONE ? feed->error.text : "no error");
    REQUIRE(feed->error.kind == ERROR_NONE || failure_has_a_cause(self), "the feed fails: %s",
            feed->error.text);
    check_job_state(self, feed);
    take_set_aside(self, feed);
    if (machine->job->record.state == JOB_SUCCEEDED)
        check_completion(self, feed);
    bool stopped_for_gap = feed->error.kind != ERROR_NONE && strstr(feed->error.text, "--rescan") != NULL;
    /* The stop's last commit has stored the gap, unless something else went wrong too. */
    if (self->owes_rescan && feed->final_commit_begun && feed->removals == 0 &&
        !self->has_met_second_writer && machine->storage.errors == self->errors_at_start)
        VECTOR_EACH (task, feed->tasks)
            self->databases[task->id].has_told_gap |=
                task_is_set_aside(task) ||
                (stopped_for_gap && strcmp(task->error.text, feed->error.text) == 0);
    for (unsigned core = 0; core < machine->cores.count; core++)
        REQUIRE(fake_disk_open_descriptors(&machine->simulated[core].disk) == 0, "core %u leaks a descriptor",
                core);
    VECTOR_EACH (task, feed->tasks)
        world.tallies[SEEN_MOVES] += task->routing.moves_made;
}

/* Half of the time the cores and the job stay, as under `serve`. */
void on_feed_closed(struct simulation *self)
{
    self->start_ns = a_little_later();
    if (one_in(2))
        end_process(self);
}
