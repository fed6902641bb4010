#include "tests/simulation/fake_platform.h"

#include <errno.h>

static struct machine *served;
static const int64_t *stopped_clock;

void fake_platform_stop_clock(const int64_t *time_ns)
{
    stopped_clock = time_ns;
}

static int64_t steady_ns(void)
{
    return stopped_clock != NULL ? *stopped_clock : thread_clock(&served->control);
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
    if (served->delivery == delivery)
        served->delivery = NULL;
}

static void in_one_lane(size_t count, void (*work)(void *context, size_t number), void *context)
{
    for (size_t number = 0; number < count; number++)
        work(context, number);
}

/* No lock keeps a second writer out, so that the fence has to. */
static bool claim(struct sink_claim *claim, const char *folder, struct error *error)
{
    (void)error;
    if (served->scenario->nodes > 0 && !served->storage.dead) {
        char *staging = text_format("%s/" STAGING_FOLDER, folder);
        filesystem_make_all(served->storage.filesystem, staging);
        free(staging);
    }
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
    struct sink_folder folder = machine_sink_folder(served, &served->control_disk);
    folder.root = root;
    return folder;
}

static void close_folder(struct sink_folder *folder)
{
    (void)folder;
}

static void remove_tree(const char *path, bool leaves_some)
{
    struct filesystem *filesystem = served->storage.filesystem;
    const struct node *node = filesystem_find(filesystem, path);
    for (size_t index = node->entries.count; index-- > 0;) {
        char *inner = text_format("%s/%s", path, node->entries.items[index].name);
        remove_tree(inner, leaves_some);
        free(inner);
    }
    if (!leaves_some || one_in(2))
        filesystem_remove(filesystem, path);
}

/* A mount point is emptied in place, and a crash may leave any part of it but its note. */
static void remove_spool(const char *root)
{
    struct filesystem *filesystem = served->storage.filesystem;
    if (served->storage.dead || filesystem_find(filesystem, root) == NULL)
        return;
    bool leaves_some = served->may_leave_spool && one_in(3);
    world.tallies[SEEN_HALF_REMOVED_SPOOLS] += leaves_some;
    char *note = text_format("%s/" CACHE_NOTE_PATH, root);
    filesystem_remove(filesystem, note);
    free(note);
    remove_tree(root, leaves_some);
    char *parent = text_format("%.*s", (int)(strrchr(root, '/') - root), root);
    filesystem_sync_folder(filesystem, filesystem_find(filesystem, parent));
    free(parent);
}

static int replace_secret(const char *path, const char *text)
{
    struct filesystem *filesystem = served->storage.filesystem;
    if (served->storage.dead)
        return -EIO;
    char *folder = text_format("%.*s", (int)(strrchr(path, '/') - path), path);
    filesystem_make(filesystem, path, false);
    struct node *file = filesystem_find(filesystem, path);
    file_write(file, 0, slice_of(text, strlen(text)));
    file->dirty = false;
    filesystem_sync_folder(filesystem, filesystem_find(filesystem, folder));
    free(folder);
    return 0;
}

const struct platform *fake_platform(struct machine *machine)
{
    static struct delivery_runner runner = {steady_ns, draw, start_delivery, join_delivery, in_one_lane, 0};
    static struct platform platform = {.wall_ns = wall_ns,
                                       .deliveries = &runner,
                                       .claim = claim,
                                       .is_claimed = is_claimed,
                                       .release = release,
                                       .open_folder = open_folder,
                                       .close_folder = close_folder,
                                       .remove_spool = remove_spool,
                                       .replace_secret = replace_secret,
                                       .label_sink = text_copy};
    served = machine;
    platform.disk = &machine->blocking_disk->disk;
    runner.small_size = machine->scenario->small_size;
    return &platform;
}
