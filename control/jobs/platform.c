#include "control/jobs/platform.h"

#include <unistd.h>

#include "control/handover/cache.h"
#include "control/sinks/delivery_thread.h"
#include "control/sinks/folder/nesting.h"
#include "control/sinks/sinks.h"
#include "drivers/disk/folder_lock.h"
#include "drivers/disk/sequence.h"
#include "drivers/net/tls/secret_file.h"
#include "drivers/system/clock.h"

#define REMOVED_SPOOL ".removed" /* a feed's folder has its dots escaped */

static bool claim(struct sink_claim *claim, const char *folder, struct error *error)
{
    return nesting_check_folder(folder, error) && sink_claim(claim, folder, true, error);
}

static struct sink_folder open_folder(const char *root)
{
    return sink_folder_at(disk_open(NULL), root);
}

static void close_folder(struct sink_folder *folder)
{
    folder->disk->destroy(folder->disk);
}

/* It is renamed first, so that a crash leaves no part of it where a feed would look. */
static void remove_spool(const char *root)
{
    char *parent = text_format("%.*s", (int)(strrchr(root, '/') - root), root);
    char *aside = text_format("%s/" REMOVED_SPOOL, parent);
    spool_folder_remove(aside);
    struct sequence sequence;
    sequence_init(&sequence, system_platform.disk);
    sequence_rename(&sequence, text_copy(root), text_copy(aside));
    sequence_sync_folder(&sequence, parent);
    sequence_finish(&sequence, &(struct error){0});
    spool_folder_remove(aside);
    free(aside);
    /* A mount point cannot be renamed. Without its note, what is left of it is never taken for whole. */
    spool_folder_unlink((struct spool){system_platform.disk, root}, CACHE_NOTE_PATH, &(struct error){0});
    spool_folder_remove(root);
}

static void unlock_reader(int lock)
{
    close(lock);
}

const struct platform system_platform = {
    .wall_ns = clock_wall_ns,
    .disk = &shared_disk,
    .deliveries = &delivery_threads,
    .claim = claim,
    .is_claimed = sink_is_claimed,
    .release = sink_release,
    .open_folder = open_folder,
    .close_folder = close_folder,
    .remove_spool = remove_spool,
    .lock_reader = folder_lock,
    .unlock_reader = unlock_reader,
    .replace_secret = secret_file_replace,
    .label_sink = sink_label,
};
