#include "control/jobs/job_loss.h"

#include "control/commit/names.h"
#include "control/spool/audit.h"
#include "control/spool/loss.h"

void loss_audit_for_tail(const struct platform *platform, const char *root)
{
    struct spool spool = {platform->disk, root};
    int lock = platform->lock_reader(root);
    if (lock < 0)
        return;
    struct error ignored;
    struct delivery_record record;
    struct spooled_files files = {0};
    if (delivery_record_load_tail(&record, spool, &ignored))
        spool_audit(spool, 0, &record, &files, &ignored);
    spooled_files_free(&files);
    delivery_record_free(&record);
    platform->unlock_reader(lock);
}

/* A `feed tail` that holds the lock is about to end, as it has met the loss. */
static enum loss_state write_off(const struct platform *platform, struct spool spool, bool is_for_tail,
                                 struct feed *feed)
{
    int lock = is_for_tail ? platform->lock_reader(spool.root) : -1;
    if (is_for_tail && lock < 0)
        return LOSS_PENDING;
    struct error error;
    struct delivery_record record;
    bool is_done = (is_for_tail ? delivery_record_load_tail : delivery_record_load)(&record, spool, &error) &&
                   spool_write_off(spool, &record, &error);
    delivery_record_free(&record);
    if (is_for_tail)
        platform->unlock_reader(lock);
    if (!is_done)
        feed_fail(feed, &error);
    return is_done ? LOSS_WRITTEN_OFF : LOSS_STANDS;
}

enum loss_state loss_settle(const struct platform *platform, const char *root, bool is_for_tail,
                            struct feed *feed)
{
    struct spool spool = {platform->disk, root};
    struct spool_loss loss;
    if (!spool_loss_load(&loss, spool))
        return LOSS_NONE;
    const char *slash = strrchr(loss.newest_path, '/');
    int64_t newest_wall = file_name_wall(slash != NULL ? slash + 1 : loss.newest_path);
    if (!feed_has_stored_loss(feed, newest_wall) && feed->error.kind == ERROR_NONE)
        feed_note_sink_behind(feed, newest_wall, loss.text);
    spool_loss_free(&loss);
    if (!feed_has_stored_loss(feed, newest_wall))
        return LOSS_PENDING;
    return feed_is_about_to_rescan(feed) ? write_off(platform, spool, is_for_tail, feed) : LOSS_STANDS;
}
