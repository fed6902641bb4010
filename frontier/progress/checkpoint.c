#include "frontier/progress/checkpoint.h"

#include "frontier/base/state_file.h"

#define TAG "TIDEMARK"
#define FIRST_SETTINGS 2 /* of a format have a fixed place, and the rest a tagged field */

enum source_field {
    SOURCE_WITNESS = 1,
    SOURCE_GAP,
    SOURCE_KEEPS_NO_POSITION,
    SOURCE_TOKEN,
    SOURCE_SCAN_FOLLOWS_GAP,
    SOURCE_TABLE_HOLES,
    SOURCE_REACH,
};

enum feed_field {
    FEED_PUBLISHED = 1,
    FEED_BEHIND,
    FEED_IS_COPY,
    FEED_EPOCH,
    FEED_FORMAT_SETTINGS,
    FEED_COMPLETE,
    FEED_PUBLISHED_ROWS,
    FEED_NODE,
};

void log_mark_assign(struct log_mark *mark, const struct log_mark *other)
{
    mark->position = other->position;
    mark->clock = other->clock;
    if (other->token.length == 0)
        mark->token.length = 0;
    else if (mark->token.data != other->token.data)
        buffer_assign(&mark->token, buffer_slice(&other->token));
}

void log_mark_free(struct log_mark *mark)
{
    buffer_free(&mark->token);
}

void checkpoint_init(struct checkpoint *checkpoint)
{
    *checkpoint = (struct checkpoint){.spans = frontier_create()};
}

void committed_files_free(struct committed_files *files)
{
    VECTOR_EACH (file, *files) {
        free(file->staged_name);
        free(file->final_path);
    }
    VECTOR_FREE(*files);
}

void checkpoint_free(struct checkpoint *checkpoint)
{
    VECTOR_EACH (source, checkpoint->sources) {
        free(source->name);
        free(source->gap);
        log_mark_free(&source->mark);
        VECTOR_FREE(source->chunks);
        table_holes_free(&source->table_holes);
    }
    VECTOR_FREE(checkpoint->sources);
    VECTOR_FREE(checkpoint->holes);
    committed_files_free(&checkpoint->files);
    free(checkpoint->last_path);
    checkpoint->last_path = NULL;
    frontier_destroy(checkpoint->spans);
    checkpoint->spans = NULL;
}

void witness_code(struct codec *codec, struct witness *witness)
{
    codec_u64(codec, &witness->position);
    codec_u64(codec, &witness->digest);
}

static void code_source(struct codec *codec, struct source_checkpoint *source, uint32_t version)
{
    codec_u32(codec, &source->id);
    codec_text(codec, &source->name);
    codec_bool(codec, &source->begun);
    codec_bool(codec, &source->dropped);
    codec_bool(codec, &source->scanning);
    codec_i64(codec, &source->hole_start);
    codec_u64(codec, &source->mark.position);
    codec_i64(codec, &source->mark.clock);
    codec_span_set(codec, &source->chunks);
    codec_u64(codec, &source->catalog_commit);
    codec_u64(codec, &source->catalog_checksum);
    if (version < 3)
        return;
    CODEC_FIELD (codec, SOURCE_WITNESS, source->witness.digest != 0)
        witness_code(codec, &source->witness);
    CODEC_FIELD (codec, SOURCE_GAP, source->gap != NULL)
        codec_text(codec, &source->gap);
    CODEC_FIELD (codec, SOURCE_KEEPS_NO_POSITION, source->keeps_no_position)
        source->keeps_no_position = true;
    CODEC_FIELD (codec, SOURCE_TOKEN, source->mark.token.length > 0)
        codec_buffer(codec, &source->mark.token);
    CODEC_FIELD (codec, SOURCE_SCAN_FOLLOWS_GAP, source->scan_follows_gap)
        source->scan_follows_gap = true;
    CODEC_FIELD (codec, SOURCE_TABLE_HOLES, source->table_holes.count > 0)
        table_holes_code(codec, &source->table_holes);
    CODEC_FIELD (codec, SOURCE_REACH, source->reach.through.wall != 0) {
        codec_timestamp(codec, &source->reach.through);
        witness_code(codec, &source->reach.witness);
    }
    codec_end_fields(codec);
}

static void code_settings(struct codec *codec, struct file_format *format, size_t from, size_t to)
{
    for (size_t index = from; index < to; index++)
        codec_u8(codec, &format->settings[index]);
}

static void code_format(struct codec *codec, struct file_format *format)
{
    codec_u8(codec, &format->number);
    code_settings(codec, format, 0, FIRST_SETTINGS);
    codec_bool(codec, &format->has_source_column);
}

static bool has_later_settings(const struct file_format *format)
{
    static const uint8_t zeros[FORMAT_SETTINGS - FIRST_SETTINGS];
    return memcmp(format->settings + FIRST_SETTINGS, zeros, sizeof zeros) != 0;
}

static void code_checkpoint(struct codec *codec, struct checkpoint *checkpoint, uint32_t version)
{
    codec_u64(codec, &checkpoint->feed_id);
    codec_u64(codec, &checkpoint->commit);
    CODEC_ENUM(codec, checkpoint->partition_format, PARTITION_FLAT);
    codec_bool(codec, &checkpoint->is_export);
    codec_timestamp(codec, &checkpoint->cursor);
    codec_i64(codec, &checkpoint->start);
    codec_i64(codec, &checkpoint->resolved);
    frontier_code(codec, checkpoint->spans, span_of(0, UINT64_MAX));
    CODEC_EACH (codec, source, checkpoint->sources) {
        code_source(codec, source, version);
        codec->failed |= source->id != (size_t)(source - checkpoint->sources.items);
    }
    CODEC_EACH (codec, hole, checkpoint->holes) {
        codec_i64(codec, &hole->start);
        codec_i64(codec, &hole->end);
    }
    CODEC_EACH (codec, file, checkpoint->files) {
        codec_text(codec, &file->staged_name);
        codec_text(codec, &file->final_path);
        codec_u64(codec, &file->bytes);
        codec_u64(codec, &file->checksum);
    }
    if (version >= 2)
        code_format(codec, &checkpoint->format);
    if (version < 3)
        return;
    CODEC_FIELD (codec, FEED_PUBLISHED, checkpoint->last_path != NULL) {
        codec_u64(codec, &checkpoint->published_files);
        codec_text(codec, &checkpoint->last_path);
    }
    CODEC_FIELD (codec, FEED_BEHIND, checkpoint->behind_wall != 0)
        codec_i64(codec, &checkpoint->behind_wall);
    CODEC_FIELD (codec, FEED_IS_COPY, checkpoint->is_copy)
        checkpoint->is_copy = true;
    CODEC_FIELD (codec, FEED_EPOCH, checkpoint->epoch != 0)
        codec_u64(codec, &checkpoint->epoch);
    CODEC_FIELD (codec, FEED_FORMAT_SETTINGS, has_later_settings(&checkpoint->format))
        code_settings(codec, &checkpoint->format, FIRST_SETTINGS, FORMAT_SETTINGS);
    CODEC_FIELD (codec, FEED_COMPLETE, checkpoint->complete > checkpoint->resolved)
        codec_i64(codec, &checkpoint->complete);
    CODEC_FIELD (codec, FEED_PUBLISHED_ROWS, checkpoint->published_bytes != 0) {
        codec_u64(codec, &checkpoint->published_rows);
        codec_u64(codec, &checkpoint->published_bytes);
    }
    CODEC_FIELD (codec, FEED_NODE, checkpoint->node != 0)
        codec_u32(codec, &checkpoint->node);
    codec_end_fields(codec);
    codec_u64(codec, &checkpoint->identity); /* last, for checkpoint_set_identity */
}

void checkpoint_encode(struct checkpoint *checkpoint, struct buffer *file)
{
    state_file_begin(file, TAG);
    struct codec codec = codec_writer(file);
    code_checkpoint(&codec, checkpoint, STATE_VERSION);
    state_file_end(file);
}

void checkpoint_set_identity(struct buffer *file, uint64_t identity)
{
    state_file_reopen(file);
    store_le64(file->data + file->length - sizeof identity, identity);
    state_file_end(file);
}

bool checkpoint_decode(struct checkpoint *checkpoint, struct slice file, struct error *error)
{
    struct slice body;
    if (!state_file_open(file, TAG, &body, error))
        return false;
    struct codec codec = codec_reader(body);
    checkpoint->version = state_file_version(file);
    code_checkpoint(&codec, checkpoint, checkpoint->version);
    if (codec.met_unknown)
        return error_set(error, ERROR_FATAL,
                         "has a field that this release does not know; use the newer tidemark that wrote it");
    return codec_finished(&codec) ||
           error_set(error, ERROR_FATAL, "is not a checkpoint; restore the whole sink from a backup");
}

/* Holes of several sources overlap, so stepping out of one can land in another. */
int64_t holes_step_out(const struct hole *holes, size_t count, int64_t wall)
{
    for (int64_t before = -1; before != wall;) {
        before = wall;
        for (size_t index = 0; index < count; index++)
            if (holes[index].start < wall && wall < holes[index].end)
                wall = holes[index].start;
    }
    return wall;
}

int64_t checkpoint_resolvable(const struct checkpoint *checkpoint)
{
    int64_t wall = frontier_minimum(checkpoint->spans).wall;
    VECTOR_EACH (source, checkpoint->sources)
        if (source->scanning)
            wall = LESSER(wall, source->hole_start);
    wall = holes_step_out(checkpoint->holes.items, checkpoint->holes.count, wall);
    return wall == NEVER || wall <= checkpoint->start ? 0 : wall;
}

bool checkpoint_may_resolve(const struct checkpoint *checkpoint, int64_t wall)
{
    return wall > GREATER(checkpoint->resolved, checkpoint->start) &&
           wall <= checkpoint_resolvable(checkpoint) &&
           holes_step_out(checkpoint->holes.items, checkpoint->holes.count, wall) == wall;
}

bool checkpoint_lacks_whole_source(const struct source_checkpoint *source)
{
    VECTOR_EACH (hole, source->table_holes)
        if (hole->end == NEVER)
            return false;
    return source->scanning;
}

void checkpoint_resolve(struct checkpoint *checkpoint, int64_t wall)
{
    INVARIANT(wall > checkpoint->resolved);
    checkpoint->resolved = wall;
    for (size_t index = checkpoint->holes.count; index-- > 0;)
        if (checkpoint->holes.items[index].end <= wall)
            VECTOR_REMOVE(checkpoint->holes, index);
    VECTOR_EACH (source, checkpoint->sources)
        table_holes_forget(&source->table_holes, wall);
}

void checkpoint_note_gap(struct source_checkpoint *source, const char *reason)
{
    if (source->gap == NULL)
        source->gap = text_copy(reason);
}

void checkpoint_note_loss_of(struct source_checkpoint *source, const char *reason)
{
    checkpoint_note_gap(source, reason);
    source->scanning = true;
    source->hole_start = 0;
    table_holes_free(&source->table_holes);
}

void checkpoint_note_loss(struct checkpoint *checkpoint, const char *reason)
{
    VECTOR_EACH (source, checkpoint->sources)
        if (source->begun)
            checkpoint_note_loss_of(source, reason);
}

uint64_t checkpoint_release_position(const struct source_checkpoint *source)
{
    if (source->gap != NULL)
        return 0;
    return source->witness.digest != 0 ? LESSER(source->mark.position, source->witness.position)
                                       : source->mark.position;
}
