#include "tests/simulation/fake_platform.h"

static struct machine *served;

static int64_t steady_ns(void)
{
    return thread_clock(&served->control);
}

static int64_t wall_ns(void)
{
    return database_clock(served->fleet->databases);
}

static void *start_delivery(struct delivery *delivery, struct error *error)
{
    (void)error;
    return served->delivery = delivery;
}

static void join_delivery(void *delivery)
{
    while (!delivery_has_ended(delivery))
        delivery_step(delivery);
    served->delivery = NULL;
}

/* No lock keeps a second writer out, so that the fence has to. */
static bool claim(struct sink_claim *claim, const char *folder, struct error *error)
{
    (void)error;
    *claim = (struct sink_claim){.root = text_copy(folder)};
    return true;
}

static bool is_claimed(const struct sink_claim *claim)
{
    return claim->lock >= 0;
}

static void release(struct sink_claim *claim)
{
    free(claim->root);
    *claim = (struct sink_claim){.lock = -1};
}

static struct sink_folder open_folder(const char *root)
{
    (void)root;
    return machine_sink_folder(served, &served->control_disk);
}

static void close_folder(struct sink_folder *folder)
{
    (void)folder;
}

const struct platform *fake_platform(struct machine *machine)
{
    static const struct delivery_runner runner = {steady_ns, draw, start_delivery, join_delivery};
    static struct platform platform = {.wall_ns = wall_ns,
                                       .deliveries = &runner,
                                       .claim = claim,
                                       .is_claimed = is_claimed,
                                       .release = release,
                                       .open_folder = open_folder,
                                       .close_folder = close_folder,
                                       .label_sink = text_copy};
    served = machine;
    platform.disk = &machine->blocking_disk.disk;
    return &platform;
}
