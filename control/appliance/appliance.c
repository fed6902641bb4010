#include <errno.h>
#include <unistd.h>

#include "control/api/json_fields.h"
#include "control/api/server.h"
#include "control/monitor/overview.h"
#include "control/monitor/tally.h"
#include "control/monitor/web.h"
#include "drivers/disk/folder_lock.h"
#include "drivers/system/clock.h"
#include "drivers/system/spool_folder.h"

struct job *appliance_find_job(const struct appliance *self, const char *name)
{
    VECTOR_EACH (job, self->jobs)
        if (strcmp((*job)->spec.name, name) == 0)
            return *job;
    return NULL;
}

struct job *appliance_require_job(const struct appliance *self, const json_t *request, const char *field,
                                  struct error *error)
{
    const char *name = json_require_text(request, field, error);
    struct job *job = name != NULL ? appliance_find_job(self, name) : NULL;
    if (name != NULL && job == NULL)
        error_set(error, ERROR_FATAL, "there is no feed %.80s; `tidemark feed list` shows the feeds", name);
    return job;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct job *const *)a)->spec.name, (*(struct job *const *)b)->spec.name);
}

void appliance_add_job(struct appliance *self, struct job *job)
{
    VECTOR_EACH (old, self->jobs)
        if (by_name(old, &job) == 0) {
            job->tally = (*old)->tally;
            job_destroy(*old);
            *old = job;
            return;
        }
    job->tally = tally_create();
    *VECTOR_PUSH(self->jobs) = job;
    VECTOR_SORT(self->jobs, by_name);
}

static void forget_job(struct job *job)
{
    tally_destroy(job->tally);
    job_destroy(job);
}

static void on_feed_stopped(void *observer, const struct feed *feed)
{
    const struct appliance *self = observer;
    VECTOR_EACH (job, self->jobs)
        if ((*job)->feed == feed)
            tally_end_run((*job)->tally, feed);
    if (self->given.on_feed_stopped != NULL)
        self->given.on_feed_stopped(self->given.observer, feed);
}

struct feed_list appliance_running_feeds(struct appliance *self)
{
    self->running.count = 0;
    VECTOR_EACH (job, self->jobs)
        if ((*job)->feed != NULL && (*job)->feed->phase == FEED_RUNNING)
            *VECTOR_PUSH(self->running) = (*job)->feed;
    return self->running;
}

static bool load_jobs(struct appliance *self, const struct text_list *names, struct error *error)
{
    VECTOR_EACH (name, *names) {
        const char *suffix = strrchr(*name, '.');
        if (suffix == NULL || strcmp(suffix, JOB_FILE_SUFFIX) != 0)
            continue;
        struct job *job = job_load(&self->settings, *name, error);
        if (job == NULL)
            return false;
        appliance_add_job(self, job);
    }
    return true;
}

static bool open_state_folder(struct appliance *self, struct error *error)
{
    const char *given = self->settings.state_folder;
    char *jobs_folder = text_format("%s/" JOBS_FOLDER, given);
    struct disk *disk = disk_open_blocking();
    struct text_list names = {0};
    int result = folder_make_all(jobs_folder);
    if (result == 0 && (self->settings.state_folder = self->state_folder = realpath(given, NULL)) == NULL)
        result = -errno;
    if (result == 0)
        result = self->lock = folder_lock(jobs_folder);
    if (result >= 0)
        result = disk->list_folder(disk, jobs_folder, &names);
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
    disk->destroy(disk);
    free(jobs_folder);
    return opened;
}

struct appliance *appliance_open(struct appliance_settings settings, struct error *error)
{
    struct appliance *self = NEW(struct appliance);
    *self = (struct appliance){
        .settings = settings,
        .given = settings,
        .lock = -1,
        .started_wall = clock_wall_ns(),
        .verb_tables = {{feed_verbs, self}, {core_verbs, self}, {overview_verbs, self}, settings.more_verbs}};
    self->settings.on_feed_stopped = on_feed_stopped;
    self->settings.observer = self;
    settings.cores->admission.turns_max = settings.concurrent_catch_ups;
    if ((settings.state_folder == NULL || open_state_folder(self, error)) &&
        (settings.control_socket == NULL ||
         (self->server = control_server_open(settings.control_socket, self->verb_tables,
                                             COUNT_OF(self->verb_tables), error)) != NULL) &&
        (settings.http.port == 0 || (self->web = web_open(self, error)) != NULL))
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
    VECTOR_EACH (job, self->jobs)
        forget_job(*job);
    VECTOR_FREE(self->jobs);
    VECTOR_FREE(self->running);
    if (self->lock >= 0)
        close(self->lock);
    free(self->state_folder);
    free(self);
}

static unsigned take_reports(struct appliance *self, int64_t now_ns)
{
    unsigned count = 0;
    for (struct report *report; (report = (struct report *)mailbox_take(self->settings.reports)) != NULL;
         count++) {
        VECTOR_EACH (job, self->jobs)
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
    if (job->state != JOB_CANCELED) {
        job->state = JOB_CANCELED;
        job_let_go(job, true);
        job_store_or_warn(job);
    }
    if (job->feed != NULL || job_is_releasing(job))
        return false;
    spool_folder_remove(job->folder);
    job_remove_file(job);
    return true;
}

unsigned appliance_poll(struct appliance *self, int64_t now_ns)
{
    unsigned work = take_reports(self, now_ns);
    if (self->server != NULL)
        work += control_server_poll(self->server, now_ns);
    for (size_t index = self->jobs.count; index-- > 0;) {
        struct job *job = self->jobs.items[index];
        job->is_stopping = self->is_stopping;
        if (job->is_ephemeral && sweep_ephemeral(self, job)) {
            forget_job(job);
            VECTOR_REMOVE(self->jobs, index);
        } else {
            work += job_poll(job, now_ns);
            tally_follow(job->tally, job);
        }
    }
    if (now_ns >= self->next_round_ns)
        self->next_round_ns =
            rebalancer_poll(&self->rebalancer, self->settings.cores, appliance_running_feeds(self), now_ns);
    overview_keep_history(self, now_ns);
    if (self->web != NULL)
        web_poll(self->web, now_ns);
    return work;
}

int64_t appliance_prepare_sleep(const struct appliance *self, int64_t now_ns, struct wait_set *set)
{
    int64_t sleep_ns = self->next_round_ns - now_ns;
    if (self->server != NULL)
        control_server_prepare_sleep(self->server, set);
    VECTOR_EACH (job, self->jobs) {
        int64_t job_sleep_ns = job_prepare_sleep(*job, now_ns, set);
        sleep_ns = LESSER(sleep_ns, job_sleep_ns);
    }
    return sleep_ns;
}

void appliance_stop(struct appliance *self)
{
    self->is_stopping = true;
}

bool appliance_has_stopped(const struct appliance *self)
{
    VECTOR_EACH (job, self->jobs)
        if ((*job)->feed != NULL)
            return false;
    return self->is_stopping;
}
