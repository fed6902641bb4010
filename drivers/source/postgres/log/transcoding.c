#include "drivers/source/postgres/log/transcoding.h"

#include "drivers/source/postgres/log/pgoutput.h"
#include "frontier/schema/row.h"

/* All between the texts is copied as it is. */
struct rewriting {
    struct transcoder *transcoder;
    struct database *database;
    const uint8_t *copied;
};

static void copy_up_to(struct rewriting *self, const uint8_t *end)
{
    buffer_append(&self->transcoder->output, self->copied, (size_t)(end - self->copied));
    self->copied = end;
}

/* Returns where the text starts in the output. */
static size_t rewrite(struct rewriting *self, struct slice text)
{
    copy_up_to(self, text.data);
    size_t start = self->transcoder->output.length;
    transcoder_append(self->transcoder, self->database, text);
    self->copied += text.length;
    return start;
}

static void rewrite_name(struct rewriting *self, const char *name)
{
    rewrite(self, slice_of(name, strlen(name)));
}

static void rewrite_tuple(struct rewriting *self, struct slice tuple)
{
    struct buffer *output = &self->transcoder->output;
    for (size_t at = 2; at + 5 <= tuple.length;) {
        if (tuple.data[at++] != VALUE_TEXT)
            continue;
        size_t length = load_be32(tuple.data + at);
        if (length > tuple.length - (at += 4))
            return;
        size_t start = rewrite(self, slice_of(tuple.data + at, length));
        store_be32(output->data + start - 4, (uint32_t)(output->length - start));
        at += length;
    }
}

struct slice transcode_message(struct transcoder *transcoder, struct database *database, struct slice message)
{
    struct rewriting self = {transcoder, database, message.data};
    struct pgoutput_message parsed = {0};
    if (!pgoutput_parse(message, &parsed) ||
        (parsed.kind != PGOUTPUT_RELATION && parsed.old_row.length + parsed.new_row.length == 0))
        return message;
    transcoder->output.length = 0;
    if (parsed.kind == PGOUTPUT_RELATION) {
        rewrite_name(&self, parsed.schema);
        rewrite_name(&self, parsed.name);
        for (size_t column = 0; column < parsed.count; column++)
            rewrite_name(&self, pgoutput_next_column(&parsed.list).name);
    }
    rewrite_tuple(&self, parsed.old_row);
    rewrite_tuple(&self, parsed.new_row);
    copy_up_to(&self, message.data + message.length);
    return buffer_slice(&transcoder->output);
}
