#include "control/jobs/job_loss.h"

#include <unistd.h>

#include "control/commit/names.h"
#include "control/sinks/spool_audit.h"
#include "control/sinks/spool_loss.h"
#include "drivers/disk/folder_lock.h"

/* Under `run` the reader is a thread that is about to take the lock, and the spool is new. */
void job_audit_for_tail(const struct job *self)
{
    int lock =
        self->settings->state_folder != NULL && self->rescans.count > 0 ? folder_lock(self->folder) : -1;
    if (lock < 0)
        return;
    struct error ignored;
    struct delivery_record record;
    struct spooled_files files = {0};
    if (delivery_record_load_tail(&record, self->folder, &ignored))
        spool_audit(self->folder, 0, &record, &files, &ignored);
    spooled_files_free(&files);
    delivery_record_free(&record);
    close(lock);
}

/* A `feed tail` that holds the lock is about to end, as it has met the loss. */
static enum loss_state write_off(const struct job *self)
{
    bool is_remote = job_spec_is_remote(&self->spec);
    int lock = is_remote ? -1 : folder_lock(self->folder);
    if (!is_remote && lock < 0)
        return LOSS_PENDING;
    struct error *error = &self->feed->error;
    struct delivery_record record;
    bool is_done =
        (is_remote ? delivery_record_load : delivery_record_load_tail)(&record, self->folder, error) &&
        spool_write_off(self->folder, &record, error);
    delivery_record_free(&record);
    if (lock >= 0)
        close(lock);
    return is_done ? LOSS_WRITTEN_OFF : LOSS_STANDS;
}

enum loss_state job_settle_loss(struct job *self)
{
    struct feed *feed = self->feed;
    struct spool_loss loss;
    if (!spool_loss_load(&loss, self->folder))
        return LOSS_NONE;
    const char *slash = strrchr(loss.newest_path, '/');
    int64_t newest_wall = file_name_wall(slash != NULL ? slash + 1 : loss.newest_path);
    if (!feed_has_stored_loss(feed, newest_wall) && feed->error.kind == ERROR_NONE)
        feed_note_sink_behind(feed, newest_wall, loss.text);
    spool_loss_free(&loss);
    if (!feed_has_stored_loss(feed, newest_wall))
        return LOSS_PENDING;
    return feed_is_about_to_rescan(feed) ? write_off(self) : LOSS_STANDS;
}
