/* The control core of `serve`: feeds as durable jobs, and the control socket. */
#pragma once

#include "control/api/verbs.h"
#include "control/appliance/registry.h"

struct appliance_settings {
    const char *state_folder;                /* NULL under `run`, whose one job is not stored */
    const char *control_socket;              /* NULL for none */
    struct endpoint http;                    /* its port is 0 for none */
    const struct text_list *default_options; /* NAME=VALUE, for every feed that does not set its own */
    uint32_t sources_max;                    /* of all running feeds; the cores' window allows for so many */
    uint32_t concurrent_catch_ups;           /* sources that may scan or catch up at once */
    struct cores *cores;
    struct mailbox *reports;
    struct link_supply *links;         /* NULL under `run`, whose job keeps the links that it starts with */
    const struct job_cluster *cluster; /* NULL outside one */
    struct verb_table more_verbs;
    void (*on_feed_stopped)(void *observer, const struct feed *feed); /* may be NULL */
    void *observer;
};

/* Locks the state folder, opens the socket, and resumes the feeds that were running. Borrows the settings'
 * pointers. */
struct appliance *appliance_open(struct appliance_settings settings, struct error *error);
/* Once it has stopped. */
void appliance_close(struct appliance *self);
struct registry *appliance_registry(struct appliance *self);
/* For links that do not come from the supply. */
struct link_watch *appliance_link_watch(struct appliance *self);
/* Serves another node as it does a client of the control socket. Takes over the channel. */
void appliance_admit(struct appliance *self, struct channel *channel);

/* One turn, which also takes the cores' reports. Returns the work done. */
unsigned appliance_poll(struct appliance *self, int64_t now_ns);
/* Adds what to sleep on, besides the reports' bell, and returns the longest sleep. */
int64_t appliance_prepare_sleep(const struct appliance *self, int64_t now_ns, struct wait_set *set);
/* Every feed commits what it has in hand. They resume at the next start. */
void appliance_stop(struct appliance *self);
bool appliance_has_stopped(const struct appliance *self);
