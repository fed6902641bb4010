#include "tests/simulation/cluster/host.h"

#include "tests/simulation/cluster/site.h"
#include "tests/simulation/fake_platform.h"

#define HOME "/state"
#define CLUSTER_ID 1

static const struct text_list no_options;

void host_wipe(struct host *self)
{
    if (self->filesystem.root != NULL)
        filesystem_free(&self->filesystem);
    filesystem_init(&self->filesystem);
    filesystem_make_all(&self->filesystem, HOME "/" JOBS_FOLDER);
    self->profile.folder = draw() >> 1;
    self->has_joined = self->brings_feed = false;
}

void host_init(struct host *self, struct site *site)
{
    const struct scenario *scenario = &site->scenario;
    struct machine *machine = &self->machine;
    self->site = site;
    self->start_ns = NEVER;
    network_init(&self->network, scenario);
    fleet_init(&self->fleet, scenario, &self->network, site->databases, &site->checker);
    self->fleet.admit = gate_admit;
    self->fleet.owner = self;
    machine->scenario = scenario;
    machine->network = &self->network;
    machine->fleet = &self->fleet;
    machine->storage = (struct storage){.filesystem = &self->filesystem,
                                        .checker = &site->checker,
                                        .latency_ns = scenario->disk_latency_ns,
                                        .is_cache = true};
    machine->job_settings = (struct job_settings){.state_folder = HOME,
                                                  .default_options = &no_options,
                                                  .cluster = &self->cluster,
                                                  .on_feed_stopped = operator_judge_run,
                                                  .observer = self};
    host_wipe(self);
}

void host_free(struct host *self)
{
    if (self->machine.is_up)
        host_kill(self);
    fleet_free(&self->fleet);
    network_free(&self->network);
    filesystem_free(&self->filesystem);
}

void host_enter(struct host *self)
{
    struct machine *machine = &self->machine;
    fake_platform(machine);
    self->site->bucket.store.sender = &machine->storage;
    self->site->entered = self;
    machine->control.steady_offset_ns += (world.now_ns - self->drifted_ns) * self->drift / 1000;
    self->drifted_ns = world.now_ns;
    for (unsigned core = 0; core < machine->cores.count; core++)
        machine->simulated[core].thread.steady_offset_ns = machine->control.steady_offset_ns;
}

static void load_job(struct host *self)
{
    struct error error;
    if (filesystem_find(&self->filesystem, HOME "/" JOBS_FOLDER "/" FEED_NAME JOB_FILE_SUFFIX) == NULL)
        return;
    struct job *job = job_load(&self->registry.settings, FEED_NAME JOB_FILE_SUFFIX, &error);
    REQUIRE(job != NULL, "node %s cannot load its job: %s", self->profile.name, error.text);
    registry_add(&self->registry, job);
}

void host_start(struct host *self)
{
    struct site *site = self->site;
    struct node_profile *profile = &self->profile;
    NARRATE("node %s starts on host %td", profile->name, self - site->hosts);
    machine_boot(&self->machine);
    self->start_ns = NEVER;
    self->frozen_until_ns = 0;
    self->started_ns = self->drifted_ns = world.now_ns;
    self->drift = one_in(3) ? draw_between(-400, 600) : 0;
    host_enter(self);
    struct host *twin = site_twin_of(site, self);
    self->has_met_twin = twin != NULL && twin->machine.is_up;
    if (self->has_met_twin)
        twin->has_met_twin = true;
    profile->address = profile->peer = profile->name;
    profile->instance = draw() >> 1;
    profile->cores = self->machine.cores.count;
    profile->sources_max = SHARDS_MAX;
    profile->lease_ns = site->scenario.lease_ns;
    self->cluster = (struct job_cluster){.id = CLUSTER_ID, .node = profile->name, .seal = &site->seal};
    self->registry = (struct registry){.settings = self->machine.job_settings};
    if (site->editions == 0 && one_in(6))
        operator_leave_feed(site, self);
    load_job(self);
    fake_client_init(&self->client, &site->etcd, profile->name, &self->machine.storage, profile->lease_ns);
    member_init(&self->member, (struct member_settings){.profile = profile,
                                                        .seal = &site->seal,
                                                        .etcd = &self->client.port,
                                                        .registry = &self->registry,
                                                        .has_joined = self->has_joined});
}

void host_kill(struct host *self)
{
    struct machine *machine = &self->machine;
    NARRATE("node %s ends on host %td", self->profile.name, self - self->site->hosts);
    host_enter(self);
    operator_on_host_gone(self->site, self);
    member_free(&self->member);
    fake_client_free(&self->client);
    machine->job = host_job(self);
    machine->feed = machine->job != NULL ? machine->job->feed : NULL;
    self->registry.jobs.count = 0;
    machine_kill(machine);
    registry_free(&self->registry);
    self->start_ns = one_in(2) ? a_little_later() : site_some_leases_later(self->site);
}

void host_stop(struct host *self)
{
    self->registry.is_stopping = true;
    self->machine.control.next_turn_ns = 0;
}

static bool reads_links(const struct job *job)
{
    return job != NULL &&
           (job->feed != NULL ? job->feed->phase != FEED_OPENED && job->feed->phase != FEED_STOPPED
                              : !job->is_held);
}

int64_t host_control_due(const struct host *self)
{
    const struct machine *machine = &self->machine;
    int64_t woken_ns = LESSER(mailbox_due(&machine->reports), mailbox_due(&self->client.news));
    woken_ns = LESSER(woken_ns, fake_disk_due(&machine->control_disk));
    if (reads_links(host_job(self)))
        VECTOR_EACH (connection, self->fleet.connections)
            if ((*connection)->is_taken)
                woken_ns = LESSER(woken_ns, connection_end_due(&(*connection)->control));
    return thread_due(&machine->control, woken_ns);
}

/* As appliance_poll. */
static unsigned poll_job(struct host *self, int64_t now_ns)
{
    struct job *job = host_job(self);
    unsigned work = 0;
    for (struct report *report; (report = (struct report *)mailbox_take(&self->machine.reports)) != NULL;
         work++) {
        if (job != NULL && job->feed != NULL && job->feed->context.feed_number == report->feed) {
            feed_take_report(job->feed, report, now_ns);
            REQUIRE(job->feed->refused_reports == 0, "a core's report is refused");
        }
        report_free(report);
    }
    if (job != NULL && self->registry.is_stopping)
        job_stop(job, false);
    return work + (job != NULL ? job_poll(job, now_ns) : 0);
}

/* Any other feed refuses a spool that is not whole, which may have been its only state. */
static bool is_kept_for_good(const struct site *site)
{
    const struct roster_feed *feed = roster_feed(&site->rules.roster, FEED_NAME);
    return feed != NULL && feed->record.is_kept && site->etcd.restores == 0 &&
           world.rates[FAULT_ETCD_RESTORED] + world.rates[FAULT_ETCD_EMPTIED] == 0;
}

/* As cluster_poll. */
static unsigned poll_member(struct host *self, int64_t now_ns)
{
    const struct job *job = host_job(self);
    if (self->registry.is_stopping && (job == NULL || job->feed == NULL))
        member_leave(&self->member, now_ns);
    self->machine.may_leave_spool = is_kept_for_good(self->site);
    unsigned work = member_poll(&self->member, now_ns);
    self->has_joined |= member_has_joined(&self->member);
    self->brings_feed &= !self->has_joined;
    if (self->member.error.kind == ERROR_NONE || self->registry.is_stopping)
        return work;
    REQUIRE(self->has_met_twin && strstr(self->member.error.text, "another process") != NULL,
            "node %s gives up: %s", self->profile.name, self->member.error.text);
    self->registry.is_stopping = true;
    return work + 1;
}

void host_turn_control(struct host *self)
{
    struct machine *machine = &self->machine;
    int64_t now_ns = thread_clock(&machine->control);
    unsigned work = poll_job(self, now_ns);
    work += poll_member(self, now_ns);
    const struct job *job = host_job(self);
    int64_t job_ns = job != NULL && work == 0 ? job_prepare_sleep(job, now_ns, &machine->wait_set) : NEVER;
    int64_t member_ns = member_sleep_ns(&self->member, now_ns);
    machine->wait_set.count = 0;
    thread_rest(&machine->control, machine->scenario, work > 0 ? 0 : LESSER(job_ns, member_ns));
}
