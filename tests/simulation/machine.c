#include "tests/simulation/machine.h"

#include <inttypes.h>

#include "tests/simulation/fake_platform.h"

#define CORE_SLEEP_NS SECOND
#define TAKEOVER_STEPS_MAX 20

static void start_core(struct machine *self, unsigned index)
{
    struct simulated_core *core = &self->simulated[index];
    struct fake_port *port = &self->network->ports[index];
    core->handle = (struct core_handle){.endpoint = fake_port_endpoint(port)};
    core->thread = self->control;
    core->descriptors_max = (unsigned)draw_scaled(2, 64);
    fake_disk_init(&core->disk, &self->storage);
    self->cores.handles[index] = &core->handle;
    core->aggregator = aggregator_create((struct aggregator_parts){.core = index,
                                                                   .handle = &core->handle,
                                                                   .control = &self->reports,
                                                                   .queue = fake_port_open(port),
                                                                   .disk = &core->disk.disk,
                                                                   .descriptors_max = core->descriptors_max});
}

void machine_boot(struct machine *self)
{
    self->is_up = true;
    self->storage.dead = false;
    self->storage.operations_left = 0;
    self->control = (struct thread){.steady_offset_ns = draw_scaled(SECOND, 1000000 * SECOND)};
    self->rebalancer = (struct rebalancer){0};
    self->cores = (struct cores){.count = 1 + draw_below(SIMULATED_CORES_MAX)};
    self->cores.window = self->network->window = scenario_draw_window(self->scenario);
    self->cores.admission.turns_max = draw_below(SHARDS_MAX);
    fake_disk_init(&self->control_disk, &self->storage);
    fake_disk_init(self->blocking_disk = NEW(struct fake_disk), &self->storage);
    self->sender = self->control;
    self->job_settings.platform = fake_platform(self);
    self->job_settings.cores = &self->cores;
    self->job_settings.links = &self->fleet->supply;
    for (unsigned core = 0; core < self->cores.count; core++)
        start_core(self, core);
    NARRATE("boot: %u cores, window %u", self->cores.count, self->cores.window);
}

/* The parts are taken down in order, to give their memory back, but behind a disk that no longer works. */
void machine_kill(struct machine *self)
{
    if (!self->storage.dead) {
        fake_disk_abandon(&self->control_disk);
        for (unsigned core = 0; core < self->cores.count; core++)
            fake_disk_abandon(&self->simulated[core].disk);
    }
    self->storage.dead = true;
    for (struct error error; self->feed != NULL && self->feed->ledger.committing;)
        ledger_poll(&self->feed->ledger, &error);
    if (self->job != NULL)
        job_destroy(self->job);
    self->job = NULL;
    self->feed = NULL;
    fleet_on_appliance_gone(self->fleet);
    for (struct simulated_core *core = self->simulated; core < self->simulated + self->cores.count; core++) {
        aggregator_destroy(core->aggregator);
        fake_disk_free(&core->disk);
    }
    for (struct letter *letter; (letter = mailbox_take(&self->reports)) != NULL;)
        report_free((struct report *)letter);
    fake_disk_free(&self->control_disk);
    if (self->blocking_disk != NULL)
        fake_disk_free(self->blocking_disk);
    free(self->blocking_disk);
    VECTOR_FREE(self->wait_set);
    self->is_up = false;
}

struct sink_folder machine_sink_folder(const struct machine *self, struct fake_disk *disk)
{
    return (struct sink_folder){.disk = &disk->disk,
                                .root = SINK_ROOT,
                                .random_id = draw,
                                .boot = self->storage.filesystem->power_losses};
}

/* The machine's clock leaps over each wait, so no writer is ever given the time to show that it lives. */
static bool take_over(struct machine *self, struct error *error)
{
    for (unsigned steps = 0; !job_can_finish_opening(self->job); steps++) {
        if (steps == TAKEOVER_STEPS_MAX || self->storage.dead)
            return error_set(error, ERROR_TRANSIENT, "the takeover does not get through");
        int64_t wait_ns = delivery_due(self->delivery) - thread_clock(&self->control);
        self->control.steady_offset_ns += GREATER(wait_ns, 0);
        delivery_step(self->delivery);
    }
    return job_finish_opening(self->job, error);
}

bool machine_open_feed(struct machine *self, struct error *error)
{
    self->storage.is_fenced = false;
    self->bad_reports = 0;
    self->control.next_turn_ns = 0;
    bool has_opened = job_open(self->job, error) && (self->job->feed != NULL || take_over(self, error));
    self->feed = self->job->feed;
    return has_opened;
}

void machine_pause(struct machine *self)
{
    job_set_state(self->job, JOB_PAUSED);
    self->control.next_turn_ns = 0;
}

int64_t machine_delivery_due(const struct machine *self)
{
    int64_t due_ns = self->delivery != NULL ? delivery_due(self->delivery) : NEVER;
    return due_ns == NEVER ? NEVER
                           : GREATER(due_ns - self->control.steady_offset_ns, self->sender.stalled_until_ns);
}

/* The doorbell wakes the control core only when the delivery is ready, has saved, or has ended. */
void machine_turn_delivery(struct machine *self)
{
    bool was_ready = delivery_is_ready(self->delivery);
    delivery_step(self->delivery);
    thread_rest(&self->sender, self->scenario, 0);
    if (self->scenario->is_kept || was_ready != delivery_is_ready(self->delivery) ||
        delivery_has_ended(self->delivery))
        self->control.next_turn_ns = 0;
}

void machine_turn_core(struct machine *self, unsigned index)
{
    struct simulated_core *core = &self->simulated[index];
    unsigned work = aggregator_poll(core->aggregator, thread_clock(&core->thread));
    thread_rest(&core->thread, self->scenario, work > 0 ? 0 : CORE_SLEEP_NS);
    REQUIRE(core_counter(&core->handle, COUNTER_DROPPED_BEYOND_CREDIT) == 0,
            "core %u was sent bytes beyond its credit", index);
    REQUIRE(fake_disk_open_descriptors(&core->disk) <= core->descriptors_max,
            "core %u holds more descriptors than it may", index);
}

/* A gap, as if an earlier report had been lost, or an overlap, as if this one had come before. */
static void give_bad_report(struct machine *self, struct report *report)
{
    struct feed *feed = self->feed;
    int64_t now_ns = thread_clock(&self->control);
    if (report->kind == REPORT_CUT && one_in(2))
        report->streams.items[0].from_offset++;
    else
        feed_take_report(feed, report, now_ns);
    feed_take_report(feed, report, now_ns);
    NARRATE("fault: a bad report from core %u", report->core);
    REQUIRE(feed->refused_reports == ++self->bad_reports && feed->phase == FEED_CLOSING,
            "a report that does not continue the checkpoint is accepted");
}

static unsigned take_reports(struct machine *self)
{
    unsigned count = 0;
    for (struct report *report; (report = (struct report *)mailbox_take(&self->reports)) != NULL; count++) {
        bool makes_progress = (report->kind == REPORT_CUT && report->streams.count > 0) ||
                              (report->kind == REPORT_CHUNK && report->chunk != 0);
        REQUIRE(report->kind != REPORT_STREAM_FAILED, "core %u gives up on a stream: %s", report->core,
                report->text);
        NARRATE("report %u from core %u: %zu files", report->kind, report->core, report->files.count);
        if (makes_progress && self->feed->phase == FEED_RUNNING && strikes(FAULT_BAD_REPORT))
            give_bad_report(self, report);
        else
            feed_take_report(self->feed, report, thread_clock(&self->control));
        REQUIRE(self->feed->refused_reports == self->bad_reports, "a core's report is refused");
        report_free(report);
    }
    return count;
}

void machine_turn_control(struct machine *self)
{
    int64_t now_ns = thread_clock(&self->control);
    unsigned work = take_reports(self);
    work += job_poll(self->job, now_ns);
    if ((self->feed = self->job->feed) == NULL) {
        REQUIRE(self->cores.admission.turns == 0, "a turn to catch up was not given back");
        return;
    }
    world.tallies[SEEN_FULL_SPOOLS] += self->scenario->delivers && self->feed->context.is_held;
    int64_t round_ns =
        rebalancer_poll(&self->rebalancer, &self->cores, (struct feed_list){&self->feed, 1}, now_ns);
    int64_t sleep_ns = work > 0 ? 0 : job_prepare_sleep(self->job, now_ns, &self->wait_set);
    self->wait_set.count = 0;
    thread_rest(&self->control, self->scenario, LESSER(sleep_ns, round_ns - now_ns));
}
