#include "control/spread/lineup.h"

#include <inttypes.h>

#include "control/api/json_fields.h"
#include "control/commit/folder/sink_folder.h"
#include "control/options/options.h"

#define LINEUP_VERSION 1
#define DIGITS "0123456789"

void lineup_free(struct lineup *self)
{
    VECTOR_EACH (source, self->sources)
        free(source->name);
    VECTOR_FREE(self->sources);
    json_decref(self->ids);
    *self = (struct lineup){0};
}

/* Copies the name. */
static void add_source(struct lineup *self, struct lineup_source source)
{
    if (self->ids == NULL)
        self->ids = json_object();
    json_object_set_new_nocheck(self->ids, source.name, json_count(self->sources.count));
    source.name = text_copy(source.name);
    *VECTOR_PUSH(self->sources) = source;
}

struct lineup lineup_copy(const struct lineup *self)
{
    struct lineup copy = *self;
    copy.sources.items = NULL;
    copy.sources.count = 0;
    copy.ids = NULL;
    VECTOR_EACH (source, self->sources)
        add_source(&copy, *source);
    return copy;
}

json_t *lineup_json(const struct lineup *self)
{
    json_t *sources = json_array();
    VECTOR_EACH (source, self->sources)
        json_array_append_new(sources, json_pack("[oibb]", json_text(source->name), (int)source->part,
                                                 source->is_dropped, source->has_begun));
    return json_pack("{si so so si sb si sI sI so}", "version", LINEUP_VERSION, "feed_id",
                     json_sprintf("%016" PRIx64, self->feed_id), "generation", json_count(self->generation),
                     "parts", (int)self->parts, "regrouping", self->is_regrouping, "partition_format",
                     (int)self->partition_format, "announced", (json_int_t)self->announced, "published",
                     (json_int_t)self->published, "sources", sources);
}

static bool read_source(struct lineup *self, const json_t *entry)
{
    const char *name = NULL;
    int part = 0;
    int is_dropped = 0;
    int has_begun = 0;
    if (json_unpack((json_t *)entry, "[sibb]", &name, &part, &is_dropped, &has_begun) != 0 || part < 0 ||
        (uint32_t)part >= GREATER(self->parts, 1) || lineup_find(self, name) != NULL)
        return false;
    add_source(self, (struct lineup_source){(char *)name, (uint32_t)part, is_dropped, has_begun});
    return true;
}

bool lineup_read(struct lineup *self, const json_t *object)
{
    int64_t parts = field_integer(object, "parts");
    int64_t format = field_integer(object, "partition_format");
    *self = (struct lineup){.feed_id = strtoull(field_text(object, "feed_id"), NULL, 16),
                            .generation = (uint64_t)field_integer(object, "generation"),
                            .parts = (uint32_t)parts,
                            .is_regrouping = field_is_true(object, "regrouping"),
                            .partition_format = (enum partition_format)format,
                            .announced = field_integer(object, "announced"),
                            .published = field_integer(object, "published")};
    bool is_sound = field_integer(object, "version") == LINEUP_VERSION && parts >= 0 && parts <= PARTS_MAX &&
                    format >= 0 && format <= PARTITION_FLAT;
    EACH_ELEMENT (entry, json_object_get(object, "sources"))
        is_sound = is_sound && read_source(self, entry);
    return is_sound;
}

struct lineup lineup_of_checkpoint(const struct checkpoint *checkpoint)
{
    struct lineup self = {.feed_id = checkpoint->feed_id,
                          .parts = 1,
                          .is_regrouping = true,
                          .partition_format = checkpoint->partition_format,
                          .announced = checkpoint->resolved,
                          .published = checkpoint->resolved};
    VECTOR_EACH (source, checkpoint->sources)
        add_source(&self, (struct lineup_source){source->name, 0, source->dropped, source->begun});
    return self;
}

const struct lineup_source *lineup_find(const struct lineup *self, const char *name)
{
    const json_t *id = json_object_get(self->ids, name);
    return id != NULL ? &self->sources.items[json_integer_value(id)] : NULL;
}

/* Fills in how many each part has, and returns how many there are. */
static size_t count_sources(const struct lineup *self, size_t counts[PARTS_MAX])
{
    size_t total = 0;
    memset(counts, 0, PARTS_MAX * sizeof *counts);
    VECTOR_EACH (source, self->sources) {
        counts[source->part] += !source->is_dropped;
        total += !source->is_dropped;
    }
    return total;
}

bool lineup_has_just(const struct lineup *self, const struct text_list *sources)
{
    size_t counts[PARTS_MAX];
    VECTOR_EACH (name, *sources) {
        const struct lineup_source *source = lineup_find(self, *name);
        if (source == NULL || source->is_dropped)
            return false;
    }
    return count_sources(self, counts) == sources->count;
}

static uint32_t emptiest(const struct lineup *self, const size_t counts[PARTS_MAX])
{
    uint32_t found = 0;
    for (uint32_t part = 1; part < self->parts; part++)
        found = counts[part] < counts[found] ? part : found;
    return found;
}

void lineup_amend(struct lineup *self, const struct text_list *sources)
{
    struct text_list sorted = text_list_copy(sources);
    text_list_sort(&sorted);
    VECTOR_EACH (source, self->sources)
        source->is_dropped = !text_list_has_sorted(&sorted, source->name);
    text_list_free(&sorted);
    size_t counts[PARTS_MAX];
    count_sources(self, counts);
    VECTOR_EACH (name, *sources)
        if (lineup_find(self, *name) == NULL) {
            uint32_t part = emptiest(self, counts);
            add_source(self, (struct lineup_source){.name = *name, .part = part});
            counts[part]++;
        }
}

bool lineup_fits(const struct lineup *self, uint32_t nodes)
{
    size_t counts[PARTS_MAX];
    size_t total = count_sources(self, counts);
    return nodes > 1 && self->generation != 0 && !self->is_regrouping &&
           self->parts == LESSER(nodes, total) && counts[emptiest(self, counts)] > 0;
}

void lineup_deal(struct lineup *self, uint32_t nodes)
{
    size_t counts[PARTS_MAX];
    size_t total = count_sources(self, counts);
    self->parts = (uint32_t)CLAMPED(total, 1, nodes);
    uint32_t dealt = 0;
    VECTOR_EACH (source, self->sources)
        source->part = source->is_dropped ? 0 : dealt++ % self->parts;
}

char *lineup_part_folder(const struct lineup *self, uint32_t part)
{
    return self->generation != 0
               ? text_format(STATE_FOLDER "/parts/%" PRIu64 ".%" PRIu32, self->generation, part + 1)
               : text_copy("");
}

char *lineup_part_name(const struct lineup *self, const char *feed, uint32_t part)
{
    return text_format("%s#%" PRIu64 ".%" PRIu32, feed, self->generation, part + 1);
}

bool is_name_of_part(const char *name)
{
    const char *mark = strrchr(name, '#');
    const char *dot = mark != NULL ? mark + 1 + strspn(mark + 1, DIGITS) : NULL;
    return dot != NULL && dot > mark + 1 && dot[0] == '.' && dot[1] != '\0' &&
           dot[1 + strspn(dot + 1, DIGITS)] == '\0';
}
