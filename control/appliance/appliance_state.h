/* What the appliance's verbs work on. */
#pragma once

#include "control/jobs/job.h"
#include "control/monitor/history.h"
#include "control/scheduler/rebalancer.h"

#define FEEDS_MAX 1024

struct appliance {
    struct appliance_settings settings;
    struct appliance_settings given; /* whose observer is told after the appliance itself */
    char *state_folder;
    int lock;
    struct verb_table verb_tables[4];
    struct control_server *server;
    struct web *web;
    struct history history;
    int64_t started_wall;
    VECTOR(struct job *) jobs; /* sorted by name */
    struct feed_list running;
    struct rebalancer rebalancer;
    int64_t next_round_ns;
    bool is_stopping;
};

struct job *appliance_find_job(const struct appliance *self, const char *name);
/* The job that the request's `field` names, or NULL with an error. */
struct job *appliance_require_job(const struct appliance *self, const json_t *request, const char *field,
                                  struct error *error);
/* Takes it over, in place of any that has its name. */
void appliance_add_job(struct appliance *self, struct job *job);
struct feed_list appliance_running_feeds(struct appliance *self);
/* A new reference to the answer of `status`. */
json_t *appliance_status(struct appliance *self);

extern const struct verb feed_verbs[];
extern const struct verb core_verbs[];
