#include "frontier/checkpoint.h"

#include "frontier/envelope.h"

#define TAG "TIDEMARK"

void checkpoint_init(struct checkpoint *checkpoint)
{
    *checkpoint = (struct checkpoint){.spans = frontier_create()};
}

void checkpoint_clear_files(struct checkpoint *checkpoint)
{
    VECTOR_EACH (file, checkpoint->files) {
        free(file->staged_name);
        free(file->final_path);
    }
    VECTOR_FREE(checkpoint->files);
}

void checkpoint_free(struct checkpoint *checkpoint)
{
    VECTOR_EACH (source, checkpoint->sources) {
        free(source->name);
        VECTOR_FREE(source->chunks);
    }
    VECTOR_FREE(checkpoint->sources);
    VECTOR_FREE(checkpoint->holes);
    checkpoint_clear_files(checkpoint);
    frontier_destroy(checkpoint->spans);
    checkpoint->spans = NULL;
}

static void code_source(struct codec *codec, struct source_checkpoint *source)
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
}

static void code_form(struct codec *codec, struct line_form *form)
{
    CODEC_ENUM(codec, form->format, FORMAT_CSV);
    codec_bool(codec, &form->is_bare);
    codec_bool(codec, &form->has_header);
    codec_bool(codec, &form->has_source_column);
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
        code_source(codec, source);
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
        code_form(codec, &checkpoint->form);
}

void checkpoint_encode(struct checkpoint *checkpoint, struct buffer *file)
{
    envelope_begin(file, TAG);
    struct codec codec = codec_writer(file);
    code_checkpoint(&codec, checkpoint, STATE_VERSION);
    envelope_end(file);
}

bool checkpoint_decode(struct checkpoint *checkpoint, struct slice file, struct error *error)
{
    struct slice body;
    if (!envelope_open(file, TAG, &body, error))
        return false;
    struct codec codec = codec_reader(body);
    code_checkpoint(&codec, checkpoint, envelope_version(file));
    return codec_finished(&codec) ||
           error_set(error, ERROR_FATAL, "is not a checkpoint; restore the whole sink from a backup");
}

int64_t checkpoint_resolvable(const struct checkpoint *checkpoint)
{
    int64_t wall = frontier_minimum(checkpoint->spans).wall;
    VECTOR_EACH (source, checkpoint->sources)
        if (source->scanning)
            wall = LESSER(wall, source->hole_start);
    /* Holes of several sources overlap, so stepping out of one can land in another. */
    for (int64_t before = -1; before != wall;) {
        before = wall;
        VECTOR_EACH (hole, checkpoint->holes)
            if (hole->start < wall && wall < hole->end)
                wall = hole->start;
    }
    return wall == NEVER || wall <= checkpoint->start ? 0 : wall;
}

void checkpoint_resolve(struct checkpoint *checkpoint, int64_t wall)
{
    INVARIANT(wall > checkpoint->resolved);
    checkpoint->resolved = wall;
    for (size_t index = checkpoint->holes.count; index-- > 0;)
        if (checkpoint->holes.items[index].end <= wall)
            VECTOR_REMOVE(checkpoint->holes, index);
}
