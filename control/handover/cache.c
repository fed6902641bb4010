#include "control/handover/cache.h"

#include "control/spool/audit.h"
#include "control/spool/loss.h"
#include "frontier/base/state_file.h"

#define TAG "TIDEMCHE"

static void code_note(struct codec *codec, struct cache_note *note)
{
    codec_text(codec, &note->sink);
    codec_u64(codec, &note->folder);
    codec_u64(codec, &note->number);
    codec_u64(codec, &note->token);
    codec_u64(codec, &note->next_token);
    codec_bool(codec, &note->is_spooled);
    codec_end_fields(codec);
}

bool cache_note_decode(struct cache_note *note, struct slice file)
{
    struct slice body;
    if (!state_file_open(file, TAG, &body, &(struct error){0}))
        return false;
    struct codec codec = codec_reader(body);
    code_note(&codec, note);
    return codec_finished(&codec);
}

bool cache_note_store(struct cache_note *note, struct spool spool, struct error *error)
{
    struct buffer file = {0};
    state_file_begin(&file, TAG);
    struct codec codec = codec_writer(&file);
    code_note(&codec, note);
    state_file_end(&file);
    return spool_folder_replace(spool, CACHE_NOTE_PATH, file, error);
}

void cache_note_free(struct cache_note *note)
{
    free(note->sink);
    *note = (struct cache_note){0};
}

static struct sink_folder folder_of(struct spool spool)
{
    return (struct sink_folder){.disk = spool.disk, .root = spool.root};
}

struct cache cache_examine(struct spool spool, const char *sink)
{
    struct cache self = {0};
    struct sink_folder folder = folder_of(spool);
    struct checkpoint checkpoint;
    checkpoint_init(&checkpoint);
    self.is_damaged = !folder_load_checkpoint(&folder, &checkpoint, &(struct error){0});
    if (!self.is_damaged) {
        self.commit = checkpoint.commit;
        self.feed_id = checkpoint.feed_id;
        self.has_begun = checkpoint.start != 0;
    }
    checkpoint_free(&checkpoint);

    struct delivery_record record;
    self.is_cache = delivery_record_load(&record, spool, &(struct error){0}) && record.is_of_cache;
    delivery_record_free(&record);

    struct buffer file = {0};
    bool has_note = spool_folder_load(spool, CACHE_NOTE_PATH, &file) == 0 &&
                    cache_note_decode(&self.note, buffer_slice(&file));
    buffer_free(&file);
    if (has_note && strcmp(self.note.sink, sink) == 0) {
        self.is_cache = !self.note.is_spooled;
    } else {
        self.is_of_another_sink = has_note && (self.note.number != 0 || self.is_cache);
        cache_note_free(&self.note);
    }
    return self;
}

bool cache_is_of(const struct cache *self, const struct head *head)
{
    return head->writer.folder == self->note.folder && cache_note_has(&self->note, head->image.token);
}

bool cache_is_ahead_of(const struct cache *self, const struct head *head)
{
    return self->commit != 0 && self->feed_id == head->feed_id && head->image.number < self->note.number;
}

/* A copy may have been made while it was written. */
static bool has_own_state(struct spool spool)
{
    struct error ignored;
    struct sink_folder folder = folder_of(spool);
    struct checkpoint checkpoint;
    checkpoint_init(&checkpoint);
    struct buffer file = {0};
    bool has_all = folder_load_for_writing(&folder, &checkpoint, &file, &ignored) && !checkpoint.is_copy;
    buffer_free(&file);
    VECTOR_EACH (source, checkpoint.sources) {
        struct catalog catalog = {0};
        has_all =
            has_all && (source->gap != NULL || folder_load_catalog(&folder, source, &catalog, &ignored));
        catalog_free(&catalog);
    }
    checkpoint_free(&checkpoint);
    return has_all;
}

bool cache_has_own_loss(struct spool spool)
{
    struct spool_loss loss;
    if (!spool_loss_load(&loss, spool))
        return false;
    bool is_own = loss.newest_path[0] == '\0';
    spool_loss_free(&loss);
    return is_own;
}

bool cache_is_whole(struct spool spool)
{
    struct error ignored;
    struct delivery_record record;
    struct spooled_files files = {0};
    bool is_whole = delivery_record_load(&record, spool, &ignored) && record.sink[0] != '\0';
    /* A full disk may keep the audit from storing what it has found. */
    struct spool_loss loss = {0};
    is_whole =
        is_whole && (spool_audit(spool, 0, &record, &files, &ignored) || spool_loss_load(&loss, spool));
    spool_loss_free(&loss);
    spooled_files_free(&files);
    delivery_record_free(&record);
    return is_whole && !cache_has_own_loss(spool) && has_own_state(spool);
}
