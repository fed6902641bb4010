#include "control/spread/gathering.h"

#include "drivers/system/clock.h"

#define SEAL "{\"sealed\":true}"
/* A part that still runs writes its head now and then. */
#define SEALING_TRIES_MAX 20

static bool write_head(struct gathered_part *part, bool *is_refused, struct error *error)
{
    part->head.turn++;
    struct buffer file = head_encode(&part->head);
    bool has_answered =
        store_swap(part->store, HEAD_PATH, buffer_slice(&file), &part->version, is_refused, error);
    buffer_free(&file);
    return has_answered;
}

static bool read_head(struct gathered_part *part, struct error *error)
{
    head_free(&part->head);
    free(part->version);
    return head_read(&part->head, &part->version, part->store, error) &&
           (part->version != NULL ||
            error_set(error, ERROR_FATAL,
                      "%s/" HEAD_PATH " is missing; restore it, or let the feed run as it was until its part "
                      "has written it again",
                      store_uri(part->store)));
}

/* To its writer it looks like a takeover. */
static bool seal_head(struct gathered_part *part, struct error *error)
{
    for (unsigned tries = 0; part->head.lineup.length == 0; tries++) {
        if (tries == SEALING_TRIES_MAX)
            return error_set(error, ERROR_TRANSIENT, "%s/" HEAD_PATH " keeps changing",
                             store_uri(part->store));
        bool is_refused = false;
        part->head.epoch++;
        part->head.writer.id = random_id();
        part->head.writer.state = WRITER_GONE;
        buffer_append_text(&part->head.lineup, SEAL);
        if (!write_head(part, &is_refused, error) || (is_refused && !read_head(part, error)))
            return false;
    }
    return true;
}

static bool read_part(struct gathering *self, uint32_t number, bool seals, struct error *error)
{
    char *folder = lineup_part_folder(self->lineup, number);
    struct gathered_part *part = VECTOR_PUSH(self->parts);
    part->store = store_within(self->sink, folder);
    free(folder);
    checkpoint_init(&part->checkpoint);
    if (!read_head(part, error) || (seals && !seal_head(part, error)))
        return false;
    const struct image *image = &part->head.image;
    if (!checkpoint_decode(&part->checkpoint, buffer_slice(&image->checkpoint), error) ||
        !delivery_record_decode(&part->record, buffer_slice(&image->record), error))
        return error_set(error, ERROR_FATAL, "the state in %s/" HEAD_PATH " %s", store_uri(part->store),
                         error->text);
    return part->checkpoint.feed_id == self->lineup->feed_id ||
           error_set(error, ERROR_FATAL,
                     "%s/" HEAD_PATH " is of another feed; restore the prefix from a backup",
                     store_uri(part->store));
}

static const char *later_path(const char *one, const char *other)
{
    return other != NULL && strcmp(other, one) > 0 ? other : one;
}

static void add_part(struct gathering *self, const struct gathered_part *part)
{
    struct checkpoint *whole = &self->whole;
    const struct checkpoint *own = &part->checkpoint;
    whole->partition_format = own->partition_format;
    whole->format = own->format;
    whole->is_export = own->is_export;
    whole->cursor = own->cursor;
    whole->epoch = GREATER(whole->epoch, own->epoch);
    whole->commit = GREATER(whole->commit, own->commit);
    whole->start = GREATER(whole->start, own->start);
    whole->resolved = GREATER(whole->resolved, own->resolved);
    whole->complete = GREATER(whole->complete, own->complete);
    whole->behind_wall = GREATER(whole->behind_wall, own->behind_wall);
    whole->published_rows += own->published_rows;
    whole->published_bytes += own->published_bytes;
    VECTOR_EACH (hole, own->holes)
        *VECTOR_PUSH(whole->holes) = *hole;
    self->place = part->record.place[0] != '\0' ? part->record.place : self->place;
    self->delivered = later_path(later_path(self->delivered, own->last_path), part->record.delivered);
}

/* Its part may not have run since it was added. */
static void take_source(struct gathering *self, const struct lineup_source *listed)
{
    uint32_t id = (uint32_t)self->whole.sources.count;
    struct source_checkpoint *source = VECTOR_PUSH(self->whole.sources);
    struct checkpoint *own = self->parts.count > 0 ? &self->parts.items[listed->part].checkpoint : NULL;
    if (own == NULL || id >= own->sources.count || strcmp(own->sources.items[id].name, listed->name) != 0) {
        *source = (struct source_checkpoint){.id = id, .name = text_copy(listed->name)};
        return;
    }
    *source = own->sources.items[id];
    own->sources.items[id] = (struct source_checkpoint){0};
    self->has_begun |= source->begun;
    struct timed_span part;
    for (struct span rest = source_span(id); frontier_next(own->spans, &rest, &part);)
        frontier_track(self->whole.spans, part.span, part.time);
}

/* Only a part that has found the sink restored moves its names ahead of the other parts' sources. */
static void note_restore(struct checkpoint *whole)
{
    VECTOR_EACH (source, whole->sources) {
        int64_t high_water = frontier_least_in(whole->spans, source_span(source->id)).wall;
        if (source->begun && (whole->behind_wall != 0 || high_water < GREATER(whole->start, whole->resolved)))
            checkpoint_note_loss_of(source, "the sink was restored from a backup; " RESCAN_REMEDY);
    }
}

bool gathering_read(struct gathering *self, struct store *sink, const struct lineup *lineup, bool seals,
                    struct error *error)
{
    *self = (struct gathering){.sink = sink, .lineup = lineup, .place = "", .delivered = ""};
    checkpoint_init(&self->whole);
    self->whole.feed_id = lineup->feed_id;
    self->whole.commit = 1;
    for (uint32_t part = 0; part < lineup->parts; part++)
        if (!read_part(self, part, seals, error))
            return false;
    VECTOR_EACH (part, self->parts)
        add_part(self, part);
    VECTOR_EACH (source, lineup->sources)
        take_source(self, source);
    note_restore(&self->whole);
    return true;
}

void gathering_free(struct gathering *self)
{
    VECTOR_EACH (part, self->parts) {
        store_close(part->store);
        head_free(&part->head);
        free(part->version);
        checkpoint_free(&part->checkpoint);
        delivery_record_free(&part->record);
    }
    VECTOR_FREE(self->parts);
    checkpoint_free(&self->whole);
}

typedef bool take_bytes(void *context, struct slice bytes, struct error *error);

/* Sets `is_sound` if the sink has given the right bytes. */
static bool fetch(const struct gathered_part *part, const struct image_file *file, take_bytes *take,
                  void *context, bool *is_sound, struct error *error)
{
    if (file->object[0] == '\0') {
        *is_sound = true; /* as the head is */
        return take(context, slice_of(part->head.image.small.data + file->offset, file->bytes), error);
    }
    char *path = text_format(KEPT_FOLDER "/%s", file->object);
    int64_t size = -1;
    bool is_read = store_size(part->store, path, &size, error);
    bool is_there = size >= (int64_t)(file->offset + file->bytes);
    struct hasher *hasher = hasher_start(0);
    struct buffer block = {0};
    for (uint64_t done = 0; is_read && is_there && done < file->bytes; done += STORE_PART_SIZE) {
        block.length = 0;
        is_read = store_read(part->store, path, file->offset + done,
                             LESSER(file->bytes - done, STORE_PART_SIZE), &block, error) &&
                  take(context, buffer_slice(&block), error);
        hasher_add(hasher, buffer_slice(&block));
    }
    *is_sound = hasher_finish(hasher) == file->checksum && is_there;
    buffer_free(&block);
    free(path);
    return is_read;
}

static bool add_to_buffer(void *buffer, struct slice bytes, struct error *error)
{
    (void)error;
    buffer_append(buffer, bytes.data, bytes.length);
    return true;
}

static bool add_to_object(void *writer, struct slice bytes, struct error *error)
{
    return store_writer_add(writer, bytes, error);
}

bool gathering_fetch_catalog(const struct gathering *self, uint32_t source, struct buffer *file,
                             struct error *error)
{
    if (!self->whole.sources.items[source].begun)
        return true;
    const struct gathered_part *part = &self->parts.items[self->lineup->sources.items[source].part];
    char *name = catalog_file_name(&self->whole.sources.items[source]);
    char *path = text_format(STATE_FOLDER "/%s", name);
    const struct image_file *kept = image_files_find(&part->head.image.files, path);
    size_t start = file->length;
    bool is_sound = false;
    bool is_read = kept == NULL || fetch(part, kept, add_to_buffer, file, &is_sound, error);
    file->length = is_sound ? file->length : start;
    free(path);
    free(name);
    return is_read;
}

static bool publish_file(struct gathering *self, const struct gathered_part *part,
                         const struct image_file *file, struct error *error)
{
    struct store_writer *writer = store_writer_open(self->sink, file->path);
    bool is_sound = false;
    bool is_done = fetch(part, file, add_to_object, writer, &is_sound, error) &&
                   (!is_sound || store_writer_finish(writer, error));
    store_writer_close(writer);
    if (!is_done || is_sound)
        return is_done;
    char *reason =
        text_format("%s has lost the feed's %s, so rows are lost; keep lifecycle rules and clean-up "
                    "jobs out of its " STATE_FOLDER ", and " RESCAN_REMEDY,
                    store_uri(self->sink), file->path);
    checkpoint_note_loss(&self->whole, reason);
    free(reason);
    return self->has_lost_files = true;
}

/* A part's files appear in order, so the newest that is there speaks for all before it. */
static bool publish_part(struct gathering *self, const struct gathered_part *part, struct error *error)
{
    const struct image_files *files = &part->head.image.files;
    size_t next = files->count;
    for (; next > 0 && is_published_path(files->items[next - 1].path); next--) {
        int64_t bytes = -1;
        if (!store_size(self->sink, files->items[next - 1].path, &bytes, error))
            return false;
        if (bytes == (int64_t)files->items[next - 1].bytes)
            break;
    }
    for (; next < files->count; next++) {
        const struct image_file *file = &files->items[next];
        bool is_withheld =
            is_resolved_path(file->path) && (part->checkpoint.node != 0 || self->has_lost_files);
        if (!is_withheld && !publish_file(self, part, file, error))
            return false;
    }
    return true;
}

bool gathering_publish(struct gathering *self, struct error *error)
{
    VECTOR_EACH (part, self->parts)
        if (!publish_part(self, part, error))
            return false;
    return true;
}

/* What stays only costs money. */
void gathering_clear_away(struct gathering *self)
{
    struct error ignored;
    VECTOR_EACH (part, self->parts) {
        struct text_list objects = {0};
        VECTOR_EACH (file, part->head.image.files)
            if (file->object[0] != '\0')
                text_list_add(&objects, file->object);
        if (self->lineup->generation != 0) {
            store_list(part->store, KEPT_FOLDER, &objects, NULL, &ignored);
            image_free(&part->head.image);
            write_head(part, &(bool){false}, &ignored);
        }
        text_list_drop_repeats(&objects);
        VECTOR_EACH (object, objects) {
            char *path = text_format(KEPT_FOLDER "/%s", *object);
            store_remove(part->store, path, &ignored);
            free(path);
        }
        text_list_free(&objects);
    }
}
