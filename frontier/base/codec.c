#include "frontier/base/codec.h"

struct codec codec_writer(struct buffer *output)
{
    return (struct codec){.output = output};
}

struct codec codec_reader(struct slice input)
{
    return (struct codec){.input = input};
}

bool codec_finished(const struct codec *codec)
{
    return !codec->failed && codec->input.length == 0;
}

static struct slice take(struct codec *codec, size_t length)
{
    codec->failed |= length > codec->input.length;
    if (codec->failed || length == 0)
        return slice_of("", 0);
    struct slice taken = slice_of(codec->input.data, length);
    codec->input = slice_after(codec->input, length);
    return taken;
}

static uint64_t integer(struct codec *codec, uint64_t value, size_t width)
{
    uint8_t bytes[8] = {0};
    if (codec->output != NULL) {
        store_le64(bytes, value);
        buffer_append(codec->output, bytes, width);
        return value;
    }
    struct slice taken = take(codec, width);
    memcpy(bytes, taken.data, taken.length);
    return load_le64(bytes);
}

unsigned codec_small(struct codec *codec, unsigned value, unsigned last)
{
    value = (unsigned)integer(codec, value, 1);
    codec->failed |= value > last;
    return value > last ? 0 : value;
}

size_t codec_count(struct codec *codec, size_t count)
{
    return integer(codec, count, 4);
}

void codec_bool(struct codec *codec, bool *value)
{
    *value = codec_small(codec, *value, 1);
}

void codec_u8(struct codec *codec, uint8_t *value)
{
    *value = (uint8_t)integer(codec, *value, 1);
}

void codec_u32(struct codec *codec, uint32_t *value)
{
    *value = (uint32_t)integer(codec, *value, 4);
}

void codec_u64(struct codec *codec, uint64_t *value)
{
    *value = integer(codec, *value, 8);
}

void codec_i64(struct codec *codec, int64_t *value)
{
    *value = (int64_t)integer(codec, (uint64_t)*value, 8);
}

void codec_buffer(struct codec *codec, struct buffer *bytes)
{
    size_t length = codec_count(codec, bytes->length);
    if (codec->output != NULL)
        buffer_append(codec->output, bytes->data, length);
    else
        buffer_assign(bytes, take(codec, length));
}

void codec_text(struct codec *codec, char **text)
{
    struct buffer bytes = {0};
    if (codec->output != NULL && *text != NULL)
        bytes = (struct buffer){.data = (uint8_t *)*text, .length = strlen(*text)};
    codec_buffer(codec, &bytes);
    if (codec->output == NULL) {
        *text = text_copy(buffer_text(&bytes));
        codec->failed |= strlen(*text) != bytes.length;
        buffer_free(&bytes);
    }
}

void codec_text_list(struct codec *codec, struct text_list *list)
{
    CODEC_EACH (codec, text, *list)
        codec_text(codec, text);
}

void codec_timestamp(struct codec *codec, struct timestamp *time)
{
    codec_i64(codec, &time->wall);
    codec_u64(codec, &time->logical);
}

void codec_span(struct codec *codec, struct span *span)
{
    codec_u64(codec, &span->start);
    codec_u64(codec, &span->end);
    codec->failed |= span->start >= span->end;
}

void codec_span_set(struct codec *codec, struct span_set *set)
{
    CODEC_EACH (codec, span, *set) {
        codec_span(codec, span);
        codec->failed |= span > set->items && span[-1].end >= span->start;
    }
}

static uint8_t next_tag(const struct codec *codec)
{
    return codec->failed || codec->input.length == 0 ? 0 : codec->input.data[0];
}

static struct slice take_field(struct codec *codec)
{
    take(codec, 1);
    return take(codec, codec_count(codec, 0));
}

static void pass_fields_below(struct codec *codec, unsigned tag)
{
    while (next_tag(codec) != 0 && next_tag(codec) < tag) {
        take_field(codec);
        codec->met_unknown = true;
        codec->failed |= !codec->skips_unknown;
    }
}

struct codec_field codec_open_field(struct codec *codec, uint8_t tag, bool is_present)
{
    if (codec->output != NULL) {
        if (is_present) {
            codec_u8(codec, &tag);
            codec_count(codec, 0);
        }
        return (struct codec_field){.is_open = is_present, .body_offset = codec->output->length};
    }
    pass_fields_below(codec, tag);
    if (next_tag(codec) != tag)
        return (struct codec_field){0};
    struct slice body = take_field(codec);
    struct codec_field field = {.is_open = true, .rest = codec->input};
    codec->input = body;
    return field;
}

void codec_close_field(struct codec *codec, struct codec_field *field)
{
    field->is_open = false;
    if (codec->output != NULL) {
        store_le32(codec->output->data + field->body_offset - sizeof(uint32_t),
                   (uint32_t)(codec->output->length - field->body_offset));
        return;
    }
    codec->failed |= codec->input.length > 0;
    codec->input = field->rest;
}

void codec_end_fields(struct codec *codec)
{
    if (codec->output == NULL)
        pass_fields_below(codec, UINT8_MAX + 1);
    codec_small(codec, 0, 0);
}
