#include "tests/simulation/fake_platform.h"
#include "tests/simulation/simulation.h"

static void release_as_told(struct simulation *self)
{
    struct zombie *zombie = &self->handover.zombie;
    if (!keeper_read_progress(zombie->keeper, &zombie->progress))
        return;
    for (unsigned shard = 0; shard < zombie->progress.release_positions.count; shard++) {
        struct database *database = &self->databases[shard];
        database->released = GREATER(database->released, zombie->progress.release_positions.items[shard]);
        checker_on_released(&self->checker, shard);
    }
}

/* Its requests, and its readings of the clock, are its own until the next call. */
static void turn_to_zombie(struct simulation *self, bool is_stepping)
{
    struct zombie *zombie = &self->handover.zombie;
    zombie->is_stepping = is_stepping;
    self->bucket.store.sender = is_stepping ? &zombie->storage : &self->machine.storage;
    fake_platform_stop_clock(is_stepping ? &zombie->clock_ns : NULL);
}

static void bury_zombie(struct simulation *self)
{
    struct zombie *zombie = &self->handover.zombie;
    if (zombie->delivery == NULL)
        return;
    world.tallies[SEEN_FENCED_WRITERS] += zombie->keeper->tenure.is_lost;
    turn_to_zombie(self, true);
    delivery_close(zombie->delivery);
    turn_to_zombie(self, false);
    keeper_close(zombie->keeper);
    fake_disk_free(zombie->disk);
    free(zombie->disk);
    VECTOR_FREE(zombie->progress.release_positions);
    *zombie = (struct zombie){0};
}

static void step_zombie(struct simulation *self)
{
    struct zombie *zombie = &self->handover.zombie;
    NARRATE("the zombie wakes");
    turn_to_zombie(self, true);
    if (!delivery_has_ended(zombie->delivery))
        delivery_step(zombie->delivery);
    turn_to_zombie(self, false);
    NARRATE("the zombie sleeps");
    release_as_told(self);
    if (delivery_has_ended(zombie->delivery))
        bury_zombie(self);
}

void interleave(void *simulation)
{
    struct simulation *self = simulation;
    const struct zombie *zombie = &self->handover.zombie;
    if (one_in(self->scenario.lateness))
        object_store_catch_up(&self->bucket.store);
    if (zombie->delivery != NULL && !zombie->is_stepping && one_in(self->scenario.lateness))
        step_zombie(self);
}

static void forget_old_folder(struct simulation *self)
{
    bury_zombie(self);
    if (self->handover.old_folder.root != NULL)
        filesystem_free(&self->handover.old_folder);
    self->handover.old_folder = (struct filesystem){0};
}

static void swap_folders(struct simulation *self, bool may_return)
{
    struct filesystem next = {0};
    bury_zombie(self);
    if (may_return && self->handover.old_folder.root != NULL && one_in(3)) {
        NARRATE("an earlier machine returns");
        world.tallies[SEEN_RETURNED_MACHINES]++;
        next = self->handover.old_folder;
    } else {
        NARRATE("a new machine starts");
        forget_old_folder(self);
        filesystem_init(&next);
        make_sink(&next);
    }
    self->handover.old_folder = self->filesystem;
    self->filesystem = next;
    self->checker.staging_folder = filesystem_find(&self->filesystem, SINK_ROOT "/" STAGING_FOLDER);
}

void replace_machine(struct simulation *self)
{
    swap_folders(self, true);
}

void freeze_and_replace(struct simulation *self)
{
    struct machine *machine = &self->machine;
    struct job_spool *spool = &machine->job->spool;
    struct zombie zombie = {.delivery = spool->delivery,
                            .keeper = spool->keeping.keeper,
                            .disk = machine->blocking_disk,
                            .storage = machine->storage,
                            .clock_ns = thread_clock(&machine->control)};
    if (!spool->watch.has_started || machine->storage.dead)
        return;
    spool->delivery = machine->delivery = NULL;
    spool->keeping.keeper = NULL;
    /* What the rest of the process does as it is taken down must not reach the delivery. */
    feed_observe_commits(machine->feed, NULL);
    machine->blocking_disk = NULL;
    end_process(self);
    swap_folders(self, true);
    zombie.storage.filesystem = &self->handover.old_folder;
    zombie.storage.operations_left = 0;
    self->handover.zombie = zombie;
    zombie.disk->storage = &self->handover.zombie.storage;
}

void handover_finish(struct simulation *self)
{
    if (self->handover.zombie.delivery != NULL)
        step_zombie(self);
    while (self->bucket.store.late.count > 0)
        object_store_catch_up(&self->bucket.store);
    forget_old_folder(self);
}
