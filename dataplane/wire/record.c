#include "dataplane/wire/record.h"

void stream_mark_code(struct codec *codec, struct stream_mark *mark)
{
    codec_timestamp(codec, &mark->through);
    codec_u64(codec, &mark->log.position);
    codec_i64(codec, &mark->log.clock);
    codec_u32(codec, &mark->barrier);
    if (codec->output != NULL ? mark->log.token.length > 0 : codec->input.length > 0)
        codec_buffer(codec, &mark->log.token);
    codec->failed |= mark->through.wall > WALL_MAX || mark->log.clock > WALL_MAX;
}

void chunk_heading_code(struct codec *codec, struct chunk_heading *heading)
{
    codec_u64(codec, &heading->number);
    codec_i64(codec, &heading->wall);
    layout_code_typed(codec, &heading->layout);
    codec->failed |= heading->wall < 0 || heading->number == UINT64_MAX;
}
