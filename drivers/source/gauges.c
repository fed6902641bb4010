#include "drivers/source/gauges.h"

static bool is_valid(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    return length > 0 && length <= SOURCE_GAUGE_NAME_MAX && name[length] == '\0';
}

/* The count, if it has none of that name. */
static size_t index_of(const struct source_gauges *self, const char *name)
{
    size_t index = 0;
    while (index < self->count && strcmp(self->items[index].name, name) != 0)
        index++;
    return index;
}

void source_gauges_set(struct source_gauges *self, const char *name, int64_t value)
{
    size_t index = index_of(self, name);
    if (index == self->count) {
        INVARIANT(index < SOURCE_GAUGES_MAX && is_valid(name));
        memcpy(self->items[self->count++].name, name, strlen(name) + 1);
    }
    self->items[index].value = value;
}

void source_gauges_add(struct source_gauges *self, const struct source_gauges *other)
{
    for (const struct source_gauge *gauge = other->items; gauge < other->items + other->count; gauge++) {
        size_t index = index_of(self, gauge->name);
        uint64_t before = index < self->count ? (uint64_t)self->items[index].value : 0;
        if (index < SOURCE_GAUGES_MAX)
            source_gauges_set(self, gauge->name, (int64_t)(before + (uint64_t)gauge->value));
    }
}

void source_gauges_code(struct codec *codec, struct source_gauges *self)
{
    bool is_reading = codec->output == NULL;
    size_t count = codec_small(codec, (unsigned)self->count, SOURCE_GAUGES_MAX);
    for (size_t index = 0; index < count && !codec->failed; index++) {
        char *name = is_reading ? NULL : self->items[index].name;
        codec_text(codec, &name);
        codec_i64(codec, &self->items[index].value);
        if (!is_reading)
            continue;
        if (is_valid(name))
            source_gauges_set(self, name, self->items[index].value);
        codec->failed |= self->count != index + 1;
        free(name);
    }
}
