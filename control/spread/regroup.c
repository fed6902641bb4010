#include "control/spread/regroup.h"

#include <inttypes.h>

#include "control/commit/adoption.h"
#include "control/handover/objects.h"
#include "dataplane/format/choice.h"
#include "drivers/system/clock.h"

/* All parts need one time below every row before any source is asked. A source whose clock is further behind
 * this machine's has its first stamps raised. */
#define CLOCK_LEEWAY_NS (60 * SECOND)

bool regroup_adopt(struct gathering *old, const struct feed_options *options, size_t sources,
                   int64_t now_wall, struct error *error)
{
    struct checkpoint *whole = &old->whole;
    whole->start = old->has_begun ? whole->start : 0;
    if (!adopt_options(whole, options, error) ||
        !format_adopt(&whole->format, options->file_format, !old->has_begun, sources, error))
        return false;
    if (!old->has_begun)
        whole->start = whole->cursor.wall != 0
                           ? whole->cursor.wall
                           : GREATER(LESSER(now_wall - CLOCK_LEEWAY_NS, options->source.end_time - 1), 1);
    return whole->sources.count <= SOURCES_MAX ||
           error_set(error, ERROR_FATAL, "a feed takes at most %d sources; divide them among feeds",
                     SOURCES_MAX);
}

/* One part's share of a gathering. With no lineup it is all. */
struct share {
    struct gathering *old;
    const struct lineup *next;
    uint32_t part;
    struct store *store; /* that has its head */
};

static bool has_source(const struct share *self, uint32_t id)
{
    return self->next == NULL || self->next->sources.items[id].part == self->part;
}

static uint32_t node_of(const struct share *self)
{
    return self->next != NULL ? FIRST_PART_NODE + self->part : 0;
}

/* It borrows all that it can from the whole. */
static struct buffer encode_checkpoint(const struct share *self)
{
    const struct checkpoint *whole = &self->old->whole;
    struct checkpoint own = *whole;
    own.node = node_of(self);
    own.spans = frontier_create();
    own.last_path = self->old->delivered[0] != '\0' ? (char *)self->old->delivered : NULL;
    own.published_rows = self->part == 0 ? whole->published_rows : 0;
    own.published_bytes = self->part == 0 ? whole->published_bytes : 0;
    VECTOR_COPY(own.sources, whole->sources);
    VECTOR_EACH (source, own.sources) {
        struct timed_span part;
        struct span rest = source_span(source->id);
        while (has_source(self, source->id) && frontier_next(whole->spans, &rest, &part))
            frontier_track(own.spans, part.span, part.time);
        source->dropped |= self->next == NULL && self->old->lineup->sources.items[source->id].is_dropped;
        if (!has_source(self, source->id))
            *source = (struct source_checkpoint){.id = source->id, .name = (char *)SOURCE_ELSEWHERE};
    }
    struct buffer file = {0};
    checkpoint_encode(&own, &file);
    VECTOR_FREE(own.sources);
    frontier_destroy(own.spans);
    return file;
}

static struct buffer encode_record(const struct share *self)
{
    const struct gathering *old = self->old;
    struct delivery_record record = {
        .sink = (char *)store_uri(old->sink),
        .place = (char *)old->place,
        .delivered = (char *)old->delivered,
        .resolved = self->next == NULL || old->has_lost_files ? old->lineup->published : old->whole.resolved,
        .is_of_cache = true,
        .node = node_of(self)};
    return delivery_record_encode(&record);
}

static bool add_catalog(const struct share *self, const struct source_checkpoint *source, struct image *image,
                        struct error *error)
{
    size_t offset = image->small.length;
    if (!gathering_fetch_catalog(self->old, source->id, &image->small, error))
        return false;
    size_t bytes = image->small.length - offset;
    char *name = catalog_file_name(source);
    if (bytes > 0)
        *VECTOR_PUSH(image->files) =
            (struct image_file){text_format(STATE_FOLDER "/%s", name), bytes,
                                bytes_hash(image->small.data + offset, bytes, 0), text_copy(""), offset};
    free(name);
    return true;
}

/* Of the files that are in the image itself, and are too large for that. */
static bool move_to_object(const struct share *self, struct image *image, size_t first, struct error *error)
{
    char *object = text_format("catalogs-%016" PRIx64, random_id());
    char *path = text_format(KEPT_FOLDER "/%s", object);
    bool is_put = store_put(self->store, path, buffer_slice(&image->small), error);
    for (size_t index = first; index < image->files.count; index++) {
        free(image->files.items[index].object);
        image->files.items[index].object = text_copy(object);
    }
    image->small.length = 0;
    free(path);
    free(object);
    return is_put;
}

static bool fill_image(const struct share *self, struct image *image, struct error *error)
{
    *image = (struct image){.number = 1,
                            .token = random_id() | 1,
                            .checkpoint = encode_checkpoint(self),
                            .record = encode_record(self)};
    const struct checkpoint *whole = &self->old->whole;
    size_t first = 0; /* of the files that are in no object */
    VECTOR_EACH (source, whole->sources) {
        if (has_source(self, source->id) && !add_catalog(self, source, image, error))
            return false;
        if (image->small.length <=
            (source->id + 1 < whole->sources.count ? STORE_PART_SIZE : HEAD_SMALL_SIZE))
            continue;
        if (!move_to_object(self, image, first, error))
            return false;
        first = image->files.count;
    }
    image_files_sort(&image->files);
    return true;
}

static bool write_part(const struct share *self, const struct head_writer *writer, struct error *error)
{
    struct head head = {.sink = (char *)store_uri(self->store),
                        .feed_id = self->next->feed_id,
                        .epoch = 1,
                        .writer = *writer};
    head.writer.state = WRITER_GONE;
    head.writer.mandate.term = 0; /* the part has terms of its own */
    bool is_written = fill_image(self, &head.image, error);
    struct buffer file = head_encode(&head);
    char *version = NULL;
    bool is_refused = false;
    is_written =
        is_written && store_swap(self->store, HEAD_PATH, buffer_slice(&file), &version, &is_refused, error) &&
        (!is_refused || error_set(error, ERROR_TRANSIENT, "%s is in use already", store_uri(self->store)));
    free(version);
    buffer_free(&file);
    image_free(&head.image);
    return is_written;
}

bool regroup_into_parts(struct gathering *old, const struct lineup *next, const struct head_writer *writer,
                        struct error *error)
{
    bool is_written = true;
    for (uint32_t part = 0; is_written && part < next->parts; part++) {
        char *folder = lineup_part_folder(next, part);
        struct share share = {old, next, part, store_within(old->sink, folder)};
        is_written = write_part(&share, writer, error);
        store_close(share.store);
        free(folder);
    }
    return is_written;
}

bool regroup_into_one(struct gathering *old, struct image *image, struct error *error)
{
    old->whole.start = old->has_begun ? old->whole.start : 0;
    return fill_image(&(struct share){.old = old, .store = old->sink}, image, error);
}
