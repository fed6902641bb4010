/* Makes and changes the feed through the node that has it, as referral.c lets a person, and judges the end.
 */
#include "tests/simulation/cluster/site.h"

#define ANSWER_PATIENCE_NS (5 * SECOND)
#define RUN_PATIENCE_NS (20 * SECOND)
#define END_PATIENCE_NS (90 * SECOND)
#define QUIET_NS (2 * SECOND)

static struct job_spec draw_spec(struct site *site)
{
    struct job_spec spec = {.name = text_copy(FEED_NAME), .options = scenario_draw_options(&site->scenario)};
    INVARIANT(job_spec_set_sink(&spec, BUCKET_URI, &(struct error){0}));
    for (unsigned shard = 0; shard < site->scenario.shards; shard++)
        *VECTOR_PUSH(spec.sources) = text_format("s%u", shard);
    add_option(&spec.options, EDITION_OPTION "%u", EDITION_BASE + ++site->editions);
    return spec;
}

static bool takes_changes(const struct host *host)
{
    return host_is_awake(host) && member_is_ready(&host->member) && !host->registry.is_stopping;
}

/* One that believes the feed to be its own, or NULL. */
static struct host *find_owner(struct site *site)
{
    for (unsigned first = draw_below(HOSTS), index = 0; index < HOSTS; index++) {
        struct host *host = &site->hosts[(first + index) % HOSTS];
        const struct job *job = host_job(host);
        if (takes_changes(host) && job != NULL && !job->is_stopping && !job->is_held)
            return host;
    }
    return NULL;
}

static void begin_request(struct site *site, struct host *host)
{
    struct job *job = host_job(host);
    struct intent intent = intent_of(&job->record);
    NARRATE("the operator asks node %s for edition %u, %s", host->profile.name, intent.edition,
            job_state_name(intent.state));
    job_store_or_warn(job);
    *VECTOR_PUSH(site->rules.intents) = intent;
    text_list_add(&host->member.custody.busy, FEED_NAME);
    site->request = (struct request){host, job->record.serial, world.now_ns + ANSWER_PATIENCE_NS};
    host->machine.control.next_turn_ns = 0;
}

static void end_request(struct site *site)
{
    text_list_remove(&site->request.host->member.custody.busy, FEED_NAME);
    site->request.host = NULL;
}

void operator_await_answer(struct site *site, struct host *host)
{
    const struct job *job = host_job(host);
    if (site->request.host != host || (job != NULL && job->shared_serial < site->request.serial))
        return;
    NARRATE("the change is %s", job != NULL ? "acknowledged" : "refused");
    world.tallies[SEEN_ACKNOWLEDGED_CHANGES] += job != NULL;
    end_request(site);
    if (job != NULL)
        rules_acknowledge(site);
}

void operator_on_host_gone(struct site *site, const struct host *host)
{
    if (site->request.host == host)
        end_request(site);
}

bool operator_change(struct site *site)
{
    struct host *host = find_owner(site);
    if (host == NULL)
        return false;
    if (site->request.host != NULL)
        end_request(site);
    host_enter(host);
    struct job *job = host_job(host);
    if (site->stage == SITE_FAULTS && one_in(2))
        job_alter(job, draw_spec(site), false);
    else
        job_set_state(job, job->record.state == JOB_RUNNING ? JOB_PAUSED : JOB_RUNNING);
    begin_request(site, host);
    return true;
}

void operator_leave_feed(struct site *site, struct host *host)
{
    struct job_record record = {.spec = draw_spec(site), .state = one_in(2) ? JOB_PAUSED : JOB_RUNNING};
    INVARIANT(job_file_store(&host->registry.settings, &record, &(struct error){0}));
    *VECTOR_PUSH(site->rules.intents) = intent_of(&record);
    host->brings_feed = true;
    job_record_free(&record);
}

static void create_feed(struct site *site)
{
    SITE_EACH_HOST (other, site)
        if (other->brings_feed)
            return;
    struct host *host = &site->hosts[draw_below(HOSTS)];
    if (!takes_changes(host) || host_job(host) != NULL ||
        roster_feed(&host->member.roster, FEED_NAME) != NULL)
        return;
    struct error error;
    host_enter(host);
    struct job *job =
        job_create(&host->registry.settings, (struct job_record){.spec = draw_spec(site)}, NULL);
    REQUIRE(job_open(job, &error) || host->machine.storage.dead, "the feed cannot be made: %s", error.text);
    registry_add(&host->registry, job);
    begin_request(site, host);
}

/* The node that runs the feed as etcd says, if no other has a job. */
static struct host *find_only_runner(struct site *site)
{
    const struct roster_feed *feed = roster_feed(&site->rules.roster, FEED_NAME);
    struct host *runner = NULL;
    SITE_EACH_HOST (host, site) {
        const struct job *job = host_job(host);
        if (job == NULL)
            continue;
        if (runner != NULL || feed == NULL || feed->owner.next != NULL || !takes_changes(host) ||
            strcmp(feed->owner.node, host->profile.name) != 0 || job->feed == NULL ||
            job->feed->phase != FEED_RUNNING)
            return NULL;
        runner = host;
    }
    return runner;
}

static void ask_for_end(struct host *runner)
{
    host_enter(runner);
    struct job_spec spec = job_spec_copy(&host_job(runner)->record.spec);
    spec.until = text_copy("now");
    job_alter(host_job(runner), spec, false);
    runner->machine.control.next_turn_ns = 0;
}

static void await_rest(struct site *site)
{
    int64_t calm_ns = world.now_ns - site->scenario.calm_from_ns;
    struct host *runner = find_only_runner(site);
    if (runner != NULL && site->settled_ns == NEVER)
        site->settled_ns = world.now_ns;
    REQUIRE(site->settled_ns != NEVER || calm_ns < RUN_PATIENCE_NS,
            "the feed does not run on exactly one node once the faults stop");
    bool is_drained = checker_is_drained(&site->checker);
    bool is_quiet =
        runner != NULL && world.now_ns - GREATER(site->etcd.written_ns, site->settled_ns) >= QUIET_NS;
    REQUIRE(calm_ns < END_PATIENCE_NS, "once the faults stop, %s",
            is_drained ? "the cluster does not come to rest" : "the feed does not drain");
    if (!is_drained || !is_quiet)
        return;
    NARRATE("drained");
    site->stage = SITE_FINISHING;
    ask_for_end(runner);
}

static void await_end(struct site *site)
{
    REQUIRE(world.now_ns < site->scenario.calm_from_ns + 2 * END_PATIENCE_NS, "the feed does not complete");
    struct host *runner = find_only_runner(site);
    /* No record holds `until`, which is of `run`, so a move loses it. */
    if (runner != NULL && host_job(runner)->record.spec.until == NULL)
        ask_for_end(runner);
}

void operator_look(struct site *site)
{
    site->next_look_ns = world.now_ns + draw_between(50 * MILLISECOND, 250 * MILLISECOND);
    if (site->request.host != NULL && world.now_ns >= site->request.deadline_ns)
        end_request(site);
    if (site->stage == SITE_FINISHING)
        await_end(site);
    if (site->stage == SITE_SETTLING)
        await_rest(site);
    const struct roster_feed *feed = roster_feed(&site->rules.roster, FEED_NAME);
    if (site->request.host != NULL || site->stage >= SITE_FINISHING)
        return;
    if (feed == NULL) {
        create_feed(site);
        return;
    }
    const struct error *error = &feed->record.error;
    /* A new feed takes a bucket that does not answer for a mistyped one. */
    REQUIRE(error->kind == ERROR_NONE ||
                (!feed->record.is_kept && strstr(error->text, "the bucket does not answer") != NULL),
            "the feed fails: %s", error->text);
    /* A paused feed too must let etcd fall quiet. */
    bool is_due =
        site->stage == SITE_SETTLING ? world.now_ns - site->etcd.written_ns >= QUIET_NS : one_in(12);
    if (feed->record.state != JOB_RUNNING && is_due)
        operator_change(site);
}

void operator_judge_run(void *observer, const struct feed *feed)
{
    struct host *host = observer;
    struct site *site = host->site;
    NARRATE("the feed has stopped on node %s: %s", host->profile.name,
            feed->error.kind != ERROR_NONE ? feed->error.text : "no error");
    if (host->machine.storage.dead || host_job(host)->record.state != JOB_SUCCEEDED)
        return;
    REQUIRE(site->stage == SITE_FINISHING, "the feed completes, though it has no end");
    for (unsigned shard = 0; shard < site->scenario.shards; shard++)
        replica_require_caught_up(&site->checker.shards[shard].replica,
                                  database_head(&site->databases[shard]), true);
    site->stage = SITE_DONE;
}
