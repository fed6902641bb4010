#include "control/iceberg/avro.h"

#include "drivers/system/clock.h"

#define MAGIC "Obj\x01"
#define SYNC_SIZE 16

static struct slice take(struct avro *self, uint64_t length)
{
    self->failed |= length > self->input.length;
    if (self->failed)
        return slice_of("", 0);
    struct slice taken = slice_of(self->input.data, length);
    self->input = slice_after(self->input, length);
    return taken;
}

void avro_long(struct avro *self, int64_t *value)
{
    if (self->output != NULL) {
        uint64_t zigzag = (uint64_t)*value << 1 ^ (*value < 0 ? UINT64_MAX : 0);
        for (; zigzag >= 0x80; zigzag >>= 7)
            buffer_append_byte(self->output, (uint8_t)(zigzag | 0x80));
        buffer_append_byte(self->output, (uint8_t)zigzag);
        return;
    }
    uint64_t zigzag = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; byte >= 0x80 && shift < 64; shift += 7) {
        byte = *take(self, 1).data;
        zigzag |= (uint64_t)(byte & 0x7f) << shift;
    }
    self->failed |= byte >= 0x80;
    *value = self->failed ? 0 : (int64_t)(zigzag >> 1 ^ (0 - (zigzag & 1)));
}

void avro_bool(struct avro *self, bool *value)
{
    if (self->output != NULL)
        buffer_append_byte(self->output, *value);
    else
        *value = *take(self, 1).data != 0;
}

void avro_bytes(struct avro *self, struct slice *bytes)
{
    int64_t length = (int64_t)bytes->length;
    avro_long(self, &length);
    if (self->output != NULL)
        buffer_append(self->output, bytes->data, bytes->length);
    else
        *bytes = take(self, (uint64_t)length);
}

void avro_text(struct avro *self, char **text)
{
    const char *given = self->output != NULL && *text != NULL ? *text : "";
    struct slice bytes = slice_of(given, strlen(given));
    avro_bytes(self, &bytes);
    if (self->output != NULL)
        return;
    *text = memory_zeroed(bytes.length + 1, 1);
    memcpy(*text, bytes.data, bytes.length);
    self->failed |= strlen(*text) != bytes.length;
}

bool avro_present(struct avro *self, bool is_present)
{
    int64_t branch = is_present;
    avro_long(self, &branch);
    self->failed |= branch != 0 && branch != 1;
    return branch == 1;
}

void avro_optional_long(struct avro *self, int64_t *value)
{
    if (avro_present(self, *value >= 0))
        avro_long(self, value);
    else
        *value = -1;
}

void avro_optional_text(struct avro *self, char **text)
{
    if (avro_present(self, *text != NULL))
        avro_text(self, text);
}

size_t avro_array_begin(struct avro *self, size_t count)
{
    int64_t coded = (int64_t)count;
    avro_long(self, &coded);
    self->failed |= self->output == NULL && (uint64_t)coded > self->input.length;
    return self->failed ? 0 : (size_t)coded;
}

void avro_array_end(struct avro *self, size_t count)
{
    if (count > 0 && avro_array_begin(self, 0) != 0)
        self->failed = true;
}

static void put_text(struct avro *self, const char *text)
{
    struct slice bytes = slice_of(text, strlen(text));
    avro_bytes(self, &bytes);
}

void avro_file_write(const char *schema, const struct text_list *header, size_t count, struct slice records,
                     struct buffer *file)
{
    struct avro self = {.output = file};
    const char *own[] = {"avro.schema", schema, "avro.codec", "null"};
    uint64_t sync[] = {random_id(), random_id()};
    buffer_append_text(file, MAGIC);
    size_t pairs = avro_array_begin(&self, (COUNT_OF(own) + header->count) / 2);
    for (size_t index = 0; index < COUNT_OF(own); index++)
        put_text(&self, own[index]);
    VECTOR_EACH (text, *header)
        put_text(&self, *text);
    avro_array_end(&self, pairs);
    buffer_append(file, sync, SYNC_SIZE);
    if (count > 0) {
        avro_array_begin(&self, count);
        avro_bytes(&self, &records);
        buffer_append(file, sync, SYNC_SIZE);
    }
}

static bool is_text(struct slice bytes, const char *text)
{
    return slice_equal(bytes, slice_of(text, strlen(text)));
}

enum avro_file avro_file_open(struct slice file, const char *schema, struct avro *records, size_t *count)
{
    struct avro self = {.input = file};
    bool has_magic = is_text(take(&self, strlen(MAGIC)), MAGIC);
    unsigned matches = 0;
    size_t pairs = avro_array_begin(&self, 0);
    for (size_t index = 0; index < pairs; index++) {
        struct slice name = {0};
        struct slice value = {0};
        avro_bytes(&self, &name);
        avro_bytes(&self, &value);
        matches += (is_text(name, "avro.schema") && is_text(value, schema)) ||
                   (is_text(name, "avro.codec") && is_text(value, "null"));
    }
    avro_array_end(&self, pairs);
    struct slice sync = take(&self, SYNC_SIZE);
    *records = (struct avro){0};
    *count = 0;
    if (!has_magic || self.failed)
        return AVRO_FILE_DAMAGED;
    if (matches != 2)
        return AVRO_FILE_FOREIGN;
    if (self.input.length == 0)
        return AVRO_FILE_OK;
    *count = avro_array_begin(&self, 0);
    avro_bytes(&self, &records->input);
    return !self.failed && slice_equal(self.input, sync) ? AVRO_FILE_OK : AVRO_FILE_DAMAGED;
}
