#include "control/appliance/appliance.h"

#include <errno.h>
#include <unistd.h>

#include "control/api/server.h"
#include "control/appliance/alterations.h"
#include "control/appliance/part_verbs.h"
#include "control/appliance/reviews.h"
#include "control/appliance/verbs.h"
#include "control/jobs/job_status.h"
#include "control/jobs/job_tables.h"
#include "control/monitor/overview.h"
#include "control/monitor/web.h"
#include "control/spread/leader.h"
#include "drivers/disk/folder_lock.h"
#include "drivers/system/clock.h"

struct appliance {
    struct registry registry;
    struct alterations alterations;
    struct reviews reviews;
    struct mailbox *reports;
    struct link_watch *link_watch;
    char *state_folder;
    int lock;
    struct verb_table verb_tables[7];
    struct switchboard switchboard;
    struct control_server *server;
    struct web *web;
    struct history history;
    int64_t started_wall;
    int64_t next_round_ns;
};

static json_t *take_overview(void *context)
{
    struct appliance *self = context;
    struct appliance_status status;
    registry_status(&self->registry, DETAIL_ALL, &status);
    json_t *view = overview_of(&status, &self->history, self->started_wall);
    switchboard_add_cluster(&self->switchboard, view);
    appliance_status_free(&status);
    return view;
}

static struct table_lists take_tables(void *context)
{
    struct table_lists lists = {0};
    VECTOR_EACH (job, ((struct appliance *)context)->registry.jobs)
        if (!job_is_part(*job))
            *VECTOR_PUSH(lists) = job_tables(*job);
    return lists;
}

static json_t *overview(void *context, const json_t *request, struct error *error)
{
    (void)request, (void)error;
    return take_overview(context);
}

static const struct verb overview_verbs[] = {{"overview", overview}, {0}};

static void keep_history(struct appliance *self, int64_t now_ns)
{
    if (!history_is_due(&self->history, now_ns))
        return;
    struct history_lags greatest = {-1, -1};
    VECTOR_EACH (job, self->registry.jobs) {
        if ((*job)->feed == NULL || (*job)->record.state != JOB_RUNNING)
            continue;
        struct feed_status status = job_status(*job, DETAIL_FEED);
        greatest.of_sources_ns = GREATER(greatest.of_sources_ns, status.lag_ns);
        greatest.of_sinks_ns = GREATER(greatest.of_sinks_ns, status.sink_lag_ns);
        feed_status_free(&status);
    }
    history_add(&self->history, self->registry.settings.cores, greatest, now_ns);
}

static bool load_jobs(struct appliance *self, const struct text_list *names, struct error *error)
{
    VECTOR_EACH (name, *names) {
        const char *suffix = strrchr(*name, '.');
        if (suffix == NULL || strcmp(suffix, JOB_FILE_SUFFIX) != 0)
            continue;
        struct job *job = job_load(&self->registry.settings, *name, error);
        if (job == NULL)
            return false;
        registry_add(&self->registry, job);
    }
    return true;
}

static bool open_state_folder(struct appliance *self, struct error *error)
{
    const char *given = self->registry.settings.state_folder;
    char *jobs_folder = text_format("%s/" JOBS_FOLDER, given);
    struct text_list names = {0};
    int result = folder_make_all(jobs_folder);
    if (result == 0 &&
        (self->registry.settings.state_folder = self->state_folder = realpath(given, NULL)) == NULL)
        result = -errno;
    if (result == 0)
        result = self->lock = folder_lock(jobs_folder);
    if (result >= 0)
        result = shared_disk.list_folder(&shared_disk, jobs_folder, &names);
    if (result == -EWOULDBLOCK)
        error_set(error, ERROR_FATAL,
                  "the state folder %s is in use by another appliance; stop that one, or choose another",
                  given);
    else if (result < 0)
        error_set(error, ERROR_FATAL,
                  "cannot use the state folder %s: %s; it must be a folder that this user can make or write",
                  given, strerror(-result));
    bool opened = result >= 0 && load_jobs(self, &names, error);
    text_list_free(&names);
    free(jobs_folder);
    return opened;
}

struct appliance *appliance_open(struct appliance_settings settings, struct error *error)
{
    struct appliance *self = NEW(struct appliance);
    *self = (struct appliance){
        .registry = {.settings = {.platform = &system_platform,
                                  .state_folder = settings.state_folder,
                                  .default_options = settings.default_options,
                                  .cores = settings.cores,
                                  .bell = settings.reports->bell,
                                  .links = settings.links,
                                  .cluster = settings.cluster,
                                  .open_leader = settings.state_folder != NULL ? leader_open : NULL,
                                  .switchboard = &self->switchboard,
                                  .on_feed_stopped = settings.on_feed_stopped,
                                  .observer = settings.observer},
                     .sources_max = settings.sources_max,
                     .reviewers = settings.links,
                     .switchboard = &self->switchboard},
        .switchboard = {.tables = self->verb_tables, .table_count = COUNT_OF(self->verb_tables)},
        .alterations.registry = &self->registry,
        .reviews.registry = &self->registry,
        .reports = settings.reports,
        .lock = -1,
        .started_wall = clock_wall_ns(),
        .verb_tables = {{feed_verbs, &self->registry},
                        {alteration_verbs, &self->alterations},
                        {core_verbs, &self->registry},
                        {overview_verbs, self},
                        {part_verbs, &self->registry},
                        {review_verbs, &self->reviews},
                        settings.more_verbs}};
    struct web_settings web = {settings.http,
                               settings.cores,
                               settings.reports->bell,
                               take_overview,
                               take_tables,
                               self,
                               settings.cluster != NULL ? &self->switchboard : NULL};
    settings.cores->admission.turns_max = settings.concurrent_catch_ups;
    self->link_watch = link_watch_create(error);
    if (settings.links != NULL)
        settings.links->watch = self->link_watch;
    if (self->link_watch != NULL && (settings.state_folder == NULL || open_state_folder(self, error)) &&
        (settings.control_socket == NULL ||
         (self->server = control_server_open(settings.control_socket, &self->switchboard, error)) != NULL) &&
        (settings.http.port == 0 || (self->web = web_open(web, error)) != NULL))
        return self;
    appliance_close(self);
    return NULL;
}

void appliance_close(struct appliance *self)
{
    if (self == NULL)
        return;
    web_close(self->web);
    control_server_close(self->server);
    alterations_free(&self->alterations);
    reviews_free(&self->reviews);
    registry_free(&self->registry);
    switchboard_free(&self->switchboard);
    link_watch_destroy(self->link_watch);
    if (self->lock >= 0)
        close(self->lock);
    free(self->state_folder);
    free(self);
}

struct registry *appliance_registry(struct appliance *self)
{
    return &self->registry;
}

struct link_watch *appliance_link_watch(struct appliance *self)
{
    return self->link_watch;
}

void appliance_admit(struct appliance *self, struct channel *channel)
{
    control_server_admit(self->server, channel, clock_steady_ns());
}

static unsigned take_reports(struct appliance *self, int64_t now_ns)
{
    unsigned count = 0;
    for (struct report *report; (report = (struct report *)mailbox_take(self->reports)) != NULL; count++) {
        VECTOR_EACH (job, self->registry.jobs)
            if ((*job)->feed != NULL && (*job)->feed->context.feed_number == report->feed)
                feed_take_report((*job)->feed, report, now_ns);
        report_free(report);
    }
    return count;
}

/* Returns whether nothing is left of it. */
static bool sweep_ephemeral(struct appliance *self, struct job *job)
{
    if (self->state_folder == NULL ||
        (self->server != NULL && control_server_keep_client(self->server, job->client)))
        return false;
    if (job->record.state != JOB_CANCELED) {
        job_set_state(job, JOB_CANCELED);
        job_release_slots(job, false);
        job_store_or_warn(job);
    }
    if (job->feed != NULL || job_is_releasing(job))
        return false;
    spool_folder_remove(job->folder);
    return true;
}

unsigned appliance_poll(struct appliance *self, int64_t now_ns)
{
    unsigned work = take_reports(self, now_ns);
    bool sources_await_turns = self->registry.settings.cores->admission.queue.count > 0;
    link_watch_look(self->link_watch, now_ns, sources_await_turns);
    if (self->server != NULL)
        work += control_server_poll(self->server, now_ns);
    work += reviews_poll(&self->reviews, now_ns);
    work += alterations_poll(&self->alterations, now_ns);
    for (size_t index = self->registry.jobs.count; index-- > 0;) {
        struct job *job = self->registry.jobs.items[index];
        if (self->registry.is_stopping)
            job_stop(job, false);
        if ((job->record.is_ephemeral && sweep_ephemeral(self, job)) ||
            (job->record.is_discarded && job->settings->cluster == NULL))
            registry_remove(&self->registry, job);
        else
            work += job_poll(job, now_ns);
    }
    if (now_ns >= self->next_round_ns)
        self->next_round_ns = rebalancer_poll(&self->registry.rebalancer, self->registry.settings.cores,
                                              registry_running_feeds(&self->registry), now_ns);
    keep_history(self, now_ns);
    if (self->web != NULL)
        web_poll(self->web, self->registry.is_stopping, now_ns);
    return work;
}

int64_t appliance_prepare_sleep(const struct appliance *self, int64_t now_ns, struct wait_set *set)
{
    int64_t links_sleep_ns = link_watch_prepare_sleep(self->link_watch, now_ns, set);
    int64_t alterations_sleep_ns = alterations_prepare_sleep(&self->alterations, set);
    int64_t sleep_ns = LESSER(self->next_round_ns - now_ns, LESSER(links_sleep_ns, alterations_sleep_ns));
    int64_t reviews_sleep_ns = reviews_prepare_sleep(&self->reviews, set);
    sleep_ns = LESSER(sleep_ns, reviews_sleep_ns);
    if (self->server != NULL)
        control_server_prepare_sleep(self->server, set);
    VECTOR_EACH (job, self->registry.jobs) {
        int64_t job_sleep_ns = job_prepare_sleep(*job, now_ns, set);
        sleep_ns = LESSER(sleep_ns, job_sleep_ns);
    }
    return sleep_ns;
}

void appliance_stop(struct appliance *self)
{
    self->registry.is_stopping = true;
}

bool appliance_has_stopped(const struct appliance *self)
{
    VECTOR_EACH (job, self->registry.jobs)
        if ((*job)->feed != NULL)
            return false;
    return self->registry.is_stopping;
}
