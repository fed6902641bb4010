#include "control/appliance/registry.h"

#include "control/api/json_fields.h"
#include "control/jobs/job_status.h"
#include "control/status/verdict.h"
#include "drivers/system/clock.h"

void registry_free(struct registry *self)
{
    VECTOR_EACH (job, self->jobs)
        job_destroy(*job);
    VECTOR_FREE(self->jobs);
    VECTOR_FREE(self->elsewhere);
    VECTOR_FREE(self->running);
}

struct job *registry_find(const struct registry *self, const char *name)
{
    VECTOR_EACH (job, self->jobs)
        if (strcmp((*job)->record.spec.name, name) == 0)
            return *job;
    return NULL;
}

struct job *registry_require(const struct registry *self, const json_t *request, const char *field,
                             struct error *error)
{
    const char *name = json_require_text(request, field, error);
    struct job *job = name != NULL ? registry_find(self, name) : NULL;
    job = job != NULL && !job_is_part(job) ? job : NULL;
    if (name != NULL && job == NULL)
        error_set(error, ERROR_FATAL, "there is no feed %.80s; `tidemark feed list` shows the feeds", name);
    return job;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct job *const *)a)->record.spec.name, (*(struct job *const *)b)->record.spec.name);
}

void registry_add(struct registry *self, struct job *job)
{
    VECTOR_EACH (old, self->jobs)
        if (by_name(old, &job) == 0) {
            job_replace(job, *old);
            *old = job;
            return;
        }
    *VECTOR_PUSH(self->jobs) = job;
    VECTOR_SORT(self->jobs, by_name);
}

void registry_remove(struct registry *self, struct job *job)
{
    for (size_t index = self->jobs.count; index-- > 0;)
        if (self->jobs.items[index] == job)
            VECTOR_REMOVE(self->jobs, index);
    job_file_remove(job->settings, job->record.spec.name);
    job_destroy(job);
}

struct feed_list registry_running_feeds(struct registry *self)
{
    self->running.count = 0;
    VECTOR_EACH (job, self->jobs)
        if ((*job)->feed != NULL && (*job)->feed->phase == FEED_RUNNING)
            *VECTOR_PUSH(self->running) = (*job)->feed;
    return self->running;
}

static void count_ranges(const struct source_task *task, uint64_t ranges[CORES_MAX])
{
    VECTOR_EACH (table, task->context->ledger->catalogs.items[task->id].catalog.tables)
        for (struct span rest = table_span(task->id, table->id, table->keyed);
             rest.start < rest.end && task->routing.routes.count > 0;) {
            const struct placed_span *route = placement_find(&task->routing.routes, rest.start);
            uint64_t end = LESSER(route->span.end, rest.end);
            ranges[route->core] += end - rest.start;
            rest.start = end;
        }
}

static void add_cores(struct registry *self, struct appliance_status *status)
{
    const struct cores *cores = self->settings.cores;
    struct feed_list feeds = registry_running_feeds(self);
    uint64_t ranges[CORES_MAX] = {0};
    VECTOR_EACH (feed, feeds)
        VECTOR_EACH (task, (*feed)->tasks)
            if (task->state == TASK_RUNNING)
                count_ranges(task, ranges);
    uint64_t stalled = cores_stalled(cores, clock_steady_ns());
    for (uint32_t core = 0; core < cores->count; core++) {
        struct core_status *entry = VECTOR_PUSH(status->cores);
        *entry = (struct core_status){.is_drained = core_set_has(cores->drained, core),
                                      .is_stalled = core_set_has(stalled, core),
                                      .load = self->rebalancer.loads.busy[core],
                                      .ranges = ranges[core]};
        struct named_count counter;
        while ((counter.name = core_count_at(cores->handles[core], entry->counters.count, &counter.count)) !=
               NULL)
            *VECTOR_PUSH(entry->counters) = counter;
    }
}

void registry_status(struct registry *self, enum status_detail detail, struct appliance_status *status)
{
    *status = (struct appliance_status){.is_stopping = self->is_stopping};
    VECTOR_EACH (job, self->jobs)
        if (!job_is_part(*job))
            *VECTOR_PUSH(status->feeds) = job_status(*job, detail);
    add_cores(self, status);
    if (self->settings.links != NULL)
        status->relays = self->settings.links->describe(self->settings.links);
    appliance_status_judge(status);
}
