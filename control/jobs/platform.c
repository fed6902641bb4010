#include "control/jobs/platform.h"

#include <unistd.h>

#include "control/sinks/delivery_thread.h"
#include "control/sinks/folder/nesting.h"
#include "control/sinks/sinks.h"
#include "drivers/disk/folder_lock.h"
#include "drivers/net/tls/secret_file.h"
#include "drivers/system/clock.h"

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
    .remove_spool = spool_folder_remove,
    .lock_reader = folder_lock,
    .unlock_reader = unlock_reader,
    .replace_secret = secret_file_replace,
    .label_sink = sink_label,
};
