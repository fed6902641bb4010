/* The appliance's process: the real control core and aggregators, each with a simulated disk and port. */
#pragma once

#include "control/commit/folder/folder_store.h"
#include "control/jobs/job.h"
#include "control/scheduler/rebalancer.h"
#include "tests/simulation/fake_disk.h"
#include "tests/simulation/fleet.h"

struct simulated_core {
    struct core_handle handle;
    struct thread thread;
    struct fake_disk disk;
    struct aggregator *aggregator;
    unsigned descriptors_max;
};

struct machine {
    struct simulated_core simulated[SIMULATED_CORES_MAX];
    const struct scenario *scenario;
    struct network *network;
    struct fleet *fleet;
    struct storage storage;
    bool is_up;
    bool may_leave_spool; /* half removed */

    struct cores cores;
    struct mailbox reports;
    struct thread control;
    struct fake_disk control_disk;
    struct rebalancer rebalancer;
    struct wait_set wait_set;
    struct fake_disk *blocking_disk;  /* which a frozen delivery takes with it */
    struct job_settings job_settings; /* its owner sets the observer */
    struct job *job;                  /* NULL until the operator has made one */
    struct feed *feed;                /* the job's; NULL between two runs */
    struct delivery *delivery;        /* while its thread runs */
    struct thread sender;
    uint64_t bad_reports;
};

void machine_boot(struct machine *self);
/* As by SIGKILL, or an exit. */
void machine_kill(struct machine *self);

struct sink_folder machine_sink_folder(const struct machine *self, struct fake_disk *disk);
/* Recovers the job's feed, which its next turn starts. */
bool machine_open_feed(struct machine *self, struct error *error);
/* The next turn stops the feed. */
void machine_pause(struct machine *self);

int64_t machine_delivery_due(const struct machine *self);
void machine_turn_delivery(struct machine *self);
void machine_turn_core(struct machine *self, unsigned index);
void machine_turn_control(struct machine *self);

static inline int64_t mailbox_due(const struct mailbox *mailbox)
{
    return mailbox->posted != NULL || mailbox->taken != NULL ? 0 : NEVER;
}

static inline int64_t machine_core_due(const struct machine *self, unsigned index)
{
    const struct simulated_core *core = &self->simulated[index];
    int64_t disk_ns = fake_disk_due(&core->disk);
    int64_t port_ns = fake_port_due(&self->network->ports[index]);
    return thread_due(&core->thread, mailbox_due(&core->handle.commands) == 0 ? 0 : LESSER(disk_ns, port_ns));
}
