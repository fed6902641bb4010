#include "control/commit/layouts_file.h"

#include "frontier/base/state_file.h"

#define TAG "TIDEMLAY"

static void code_layouts(struct codec *codec, struct source_layouts *self)
{
    codec_text(codec, &self->source);
    codec_i64(codec, &self->wall);
    codec_buffer(codec, &self->layouts);
    codec_end_fields(codec);
}

struct buffer layouts_file_encode(struct source_layouts *self)
{
    struct buffer file = {0};
    state_file_begin(&file, TAG);
    struct codec codec = codec_writer(&file);
    code_layouts(&codec, self);
    state_file_end(&file);
    return file;
}

bool layouts_file_decode(struct source_layouts *self, struct slice file, struct error *error)
{
    struct slice body;
    if (!state_file_open(file, TAG, &body, error))
        return false;
    struct codec codec = codec_reader(body);
    code_layouts(&codec, self);
    return codec_finished(&codec) || error_set(error, ERROR_FATAL, "is damaged");
}

void source_layouts_free(struct source_layouts *self)
{
    free(self->source);
    buffer_free(&self->layouts);
}
