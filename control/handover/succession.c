#include "control/handover/succession.h"

#include <inttypes.h>

#include "control/commit/names.h"
#include "control/handover/restore.h"
#include "dataplane/format/format.h"
#include "drivers/system/log.h"

static bool write_head(struct keeper *keeper, struct image *image, enum writer_state state,
                       struct error *error)
{
    struct tenure *tenure = &keeper->tenure;
    bool is_written = tenure_write(tenure, image, state, error) == TENURE_WRITTEN;
    if (!is_written && tenure->is_lost)
        tenure_yield(tenure, error);
    return is_written;
}

/* The second write shows that no later writer has removed objects meanwhile. */
static bool fill_folder(struct keeper *keeper, uint64_t commit, struct error *error)
{
    struct cache_note *note = &keeper->cache.note;
    *note = (struct cache_note){.sink = note->sink};
    keeper->cache.commit = 0;
    keeper->cache.is_cache = true;
    if (!keeper_store_note(keeper, error) || !write_head(keeper, NULL, WRITER_RUNNING, error))
        return false;
    if (!restore_folder(keeper, error)) {
        error->kind = keeper->tenure.is_lost ? ERROR_TRANSIENT : error->kind;
        return false;
    }
    keeper->cache.commit = commit;
    keeper->cache.feed_id = keeper->tenure.head.feed_id;
    return write_head(keeper, NULL, WRITER_RUNNING, error);
}

static bool can_go_on(const struct keeper *keeper, const struct found_head *found,
                      bool (*is_whole)(struct spool spool))
{
    struct spool spool = keeper->settings.spool;
    return cache_is_of(&keeper->cache, &found->head) && keeper->cache.commit >= found->checkpoint.commit &&
           cache_is_whole(spool) && (is_whole == NULL || is_whole(spool));
}

/* After a crash the note is one image behind. But files are recorded only once the head has had them. */
static bool has_delivered_more(const struct keeper *keeper, const struct found_head *found)
{
    struct delivery_record record;
    bool has_more = delivery_record_load(&record, keeper->settings.spool, &(struct error){0}) &&
                    !keeper_is_apart(keeper) && record.delivered[0] != '\0' &&
                    !format_of(&found->checkpoint.format)->makes_tables &&
                    !file_name_is_known(&found->checkpoint, record.delivered);
    delivery_record_free(&record);
    return has_more;
}

/* Only the folder knows of the rows that the sink has lost, so it stays, and its feed gets a gap. */
static bool note_older(struct keeper *keeper, struct error *error)
{
    struct delivery_record record;
    bool is_loaded = delivery_record_load(&record, keeper->settings.spool, error);
    if (is_loaded)
        keeper_refuse_older(keeper, record.delivered, &(struct error){0});
    delivery_record_free(&record);
    return is_loaded;
}

bool succession_take(struct keeper *keeper, struct found_head *found, bool (*is_whole)(struct spool spool),
                     struct error *error)
{
    struct tenure *tenure = &keeper->tenure;
    bool was_own = cache_is_of(&keeper->cache, &found->head);
    bool is_older =
        cache_is_ahead_of(&keeper->cache, &found->head) || (was_own && has_delivered_more(keeper, found));
    bool keeps_folder = is_older || can_go_on(keeper, found, is_whole);
    /* Where only the head has gone back, and nobody has acted on it, the folder mends it. */
    bool is_loss =
        is_older && !(keeper_is_apart(keeper) && found->head.writer.folder == keeper->cache.note.folder);
    tenure_follow(tenure, &found->head, text_copy(found->version));
    tenure->head.writer.folder = keeper->cache.note.folder;
    if ((is_loss && !note_older(keeper, error)) ||
        !(keeps_folder ? write_head(keeper, NULL, WRITER_RUNNING, error)
                       : fill_folder(keeper, found->checkpoint.commit, error)))
        return false;
    if (!is_older) {
        keeper->can_mend_folder = keeps_folder || !cache_has_own_loss(keeper->settings.spool);
        keeper->cache.note.number = tenure->head.image.number;
        keeper->cache.note.token = tenure->head.image.token;
        objects_know(&keeper->objects, &tenure->head.image);
    }
    if (keeps_folder)
        return true;
    if (!keeper_store_note(keeper, error))
        return false;
    if (was_own)
        log_info("%sthe state in %s was not whole, and is taken from the sink again", keeper->settings.label,
                 keeper->settings.spool.root);
    else
        log_info("%stook the feed over from %s, under the epoch %" PRIu64, keeper->settings.label,
                 found->head.writer.name, tenure->head.epoch);
    return true;
}

/* The feed goes on without a fence, so an earlier writer is shut out now. A sink may refuse that if there has
 * been no other. */
static bool fence_for_good(const struct keeper *keeper, bool was_own, struct error *error)
{
    const struct head_place *apart = &keeper->settings.apart;
    return !keeper_is_apart(keeper) ||
           apart->reach(keeper->settings.uri, apart->fence_name, keeper->user.must_stop, error) ||
           (was_own && error->kind != ERROR_TRANSIENT);
}

/* The head is left with a token that only this folder has. */
bool succession_end(struct keeper *keeper, bool was_own, struct error *error)
{
    if (!fence_for_good(keeper, was_own, error))
        return false;
    struct cache_note *note = &keeper->cache.note;
    note->next_token = keeper->settings.random_id() | 1;
    struct image image = {.number = note->number + 1, .token = note->next_token};
    if (!objects_survey(&keeper->objects, error) || !keeper_store_note(keeper, error) ||
        !write_head(keeper, &image, WRITER_SPOOLED, error))
        return false;
    objects_prune(&keeper->objects, &keeper->tenure.head.image);
    return true;
}
