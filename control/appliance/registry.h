/* An appliance's jobs, by name, and their placement on its cores. The verbs work on this. */
#pragma once

#include "control/api/switchboard.h"
#include "control/jobs/job.h"
#include "control/scheduler/rebalancer.h"

#define FEEDS_MAX 1024

struct registry {
    struct job_settings settings;
    uint32_t sources_max;          /* of all running feeds; 0 for any number */
    VECTOR(struct job *) jobs;     /* sorted by name */
    struct link_supply *reviewers; /* for `feed alter`; may be NULL */
    struct switchboard *switchboard;
    VECTOR(const struct job_record *) elsewhere; /* a cluster's, which other nodes have; borrowed */
    struct feed_list running;
    struct rebalancer rebalancer;
    bool is_stopping;
};

/* Once no feed runs. */
void registry_free(struct registry *self);
struct job *registry_find(const struct registry *self, const char *name);
/* The job that the request's `field` names, or NULL with an error. */
struct job *registry_require(const struct registry *self, const json_t *request, const char *field,
                             struct error *error);
/* Takes it over, in place of any that has its name. */
void registry_add(struct registry *self, struct job *job);
/* Destroys the job, whose feed does not run, and removes its file. */
void registry_remove(struct registry *self, struct job *job);
struct feed_list registry_running_feeds(struct registry *self);

/* Judged, and to be freed with appliance_status_free. */
void registry_status(struct registry *self, enum status_detail detail, struct appliance_status *status);
