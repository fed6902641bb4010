#include "control/sinks/tables/table_state.h"

#include <errno.h>

static void code_waiting(struct codec *codec, struct waiting_file *file)
{
    codec_text(codec, &file->name);
    codec_u64(codec, &file->bytes);
    codec_i64(codec, &file->least_wall);
    codec_i64(codec, &file->greatest_wall);
    codec_bool(codec, &file->is_scan);
    codec_text(codec, &file->source);
    codec_u64(codec, &file->schema);
}

static void code_pending(struct codec *codec, struct pending_file *file)
{
    codec_text(codec, &file->path);
    codec_text(codec, &file->source);
    codec_u64(codec, &file->bytes);
    CODEC_EACH (codec, run, file->runs) {
        codec_u64(codec, &run->end);
        codec_i64(codec, &run->wall);
    }
    codec->failed |= file->runs.count == 0;
}

void table_state_code(struct codec *codec, struct table_state *self)
{
    codec_i64(codec, &self->applied);
    for (size_t index = 0; index < UUID_TEXT_SIZE - 1; index++)
        codec_u8(codec, (uint8_t *)&self->mark.uuid[index]);
    codec_i64(codec, &self->mark.sequence_number);
    codec_i64(codec, &self->lost_through);
    CODEC_EACH (codec, file, self->waiting)
        code_waiting(codec, file);
    CODEC_EACH (codec, file, self->pending)
        code_pending(codec, file);
    CODEC_EACH (codec, truncation, self->truncations) {
        codec_text(codec, &truncation->source);
        codec_timestamp(codec, &truncation->time);
    }
    CODEC_EACH (codec, deletion, self->deletions) {
        codec_text(codec, &deletion->source);
        codec_i64(codec, &deletion->wall);
        codec_buffer(codec, &deletion->where);
    }
    CODEC_EACH (codec, hold, self->holds) {
        codec_text(codec, &hold->source);
        codec_i64(codec, &hold->from);
        codec_i64(codec, &hold->until);
    }
}

void table_state_drop_spent(struct table_state *self)
{
    size_t kept = 0;
    VECTOR_EACH (file, self->waiting)
        if (file->is_spent) {
            *VECTOR_PUSH(self->spent) = file->name;
            free(file->source);
        } else {
            self->waiting.items[kept++] = *file;
        }
    self->waiting.count = kept;
}

/* Keeps the items that have a wall of at least this. */
static void forget_below(struct table_state *self, int64_t wall)
{
    VECTOR_EACH (file, self->waiting)
        file->is_spent |= file->greatest_wall < wall || wall == NEVER;
    table_state_drop_spent(self);
    for (size_t index = self->pending.count; index-- > 0;) {
        struct pending_file *file = &self->pending.items[index];
        if (wall == NEVER || file->runs.items[0].wall < wall) {
            free(file->path);
            free(file->source);
            VECTOR_FREE(file->runs);
            VECTOR_REMOVE(self->pending, index);
        }
    }
    for (size_t index = self->truncations.count; index-- > 0;)
        if (self->truncations.items[index].time.wall < wall) {
            free(self->truncations.items[index].source);
            VECTOR_REMOVE(self->truncations, index);
        }
    for (size_t index = self->deletions.count; index-- > 0;)
        if (self->deletions.items[index].wall < wall) {
            free(self->deletions.items[index].source);
            buffer_free(&self->deletions.items[index].where);
            VECTOR_REMOVE(self->deletions, index);
        }
    for (size_t index = self->holds.count; index-- > 0;)
        if (self->holds.items[index].until < wall || wall == NEVER) {
            free(self->holds.items[index].source);
            VECTOR_REMOVE(self->holds, index);
        }
}

void table_state_apply(struct table_state *self, int64_t wall)
{
    self->applied = GREATER(self->applied, wall);
    forget_below(self, wall);
    columns_forget_before(&self->columns, wall);
}

void table_state_free(struct table_state *self)
{
    forget_below(self, NEVER);
    VECTOR_FREE(self->waiting);
    VECTOR_FREE(self->pending);
    VECTOR_FREE(self->truncations);
    VECTOR_FREE(self->deletions);
    VECTOR_FREE(self->holds);
    text_list_free(&self->spent);
    columns_free(&self->columns);
    free(self->topic);
}

struct timestamp table_state_truncation(const struct table_state *self, const char *source, int64_t wall)
{
    struct timestamp last = {0};
    VECTOR_EACH (truncation, self->truncations)
        if (truncation->time.wall < wall && timestamp_less(last, truncation->time) &&
            strcmp(truncation->source, source) == 0)
            last = truncation->time;
    return last;
}

bool table_state_is_emptied(const struct table_state *self, const struct stage_context *context,
                            int64_t after, int64_t before)
{
    VECTOR_EACH (mapping, self->columns.mappings)
        if (mapping == columns_mapping_before(&self->columns, mapping->source, NEVER) && !mapping->is_gone &&
            stage_has_source(context, mapping->source) &&
            table_state_truncation(self, mapping->source, before).wall <= after)
            return false;
    VECTOR_EACH (truncation, self->truncations)
        if (after < truncation->time.wall && truncation->time.wall < before)
            return true;
    return false;
}

const struct hold *table_state_hold_at(const struct table_state *self, int64_t wall)
{
    VECTOR_EACH (hold, self->holds)
        if (hold->from < wall && wall <= hold->until)
            return hold;
    return NULL;
}

bool table_state_is_divided_at(const struct table_state *self, int64_t wall)
{
    VECTOR_EACH (file, self->pending)
        VECTOR_EACH (run, file->runs)
            if ((run->wall < wall) != (file->runs.items[0].wall < wall))
                return true;
    return false;
}

bool table_state_has_news(const struct table_state *self, int64_t wall)
{
    bool has_news = false;
    VECTOR_EACH (file, self->waiting)
        has_news |= file->least_wall < wall;
    VECTOR_EACH (file, self->pending)
        has_news |= file->runs.items[0].wall < wall;
    VECTOR_EACH (truncation, self->truncations)
        has_news |= truncation->time.wall < wall;
    VECTOR_EACH (deletion, self->deletions)
        has_news |= deletion->wall < wall;
    VECTOR_EACH (mapping, self->columns.mappings)
        has_news |= self->applied <= mapping->since && mapping->since < wall;
    return has_news && self->applied < wall;
}

bool table_state_is_gone(const struct table_state *self)
{
    VECTOR_EACH (mapping, self->columns.mappings)
        if (!mapping->is_gone && mapping == columns_mapping_before(&self->columns, mapping->source, NEVER))
            return false;
    return true;
}

static void close_descriptor(int *descriptor)
{
    if (*descriptor >= 0)
        disk_run(&shared_disk, (struct disk_operation){.verb = DISK_CLOSE, .descriptor = *descriptor});
    free(descriptor);
}

struct change_file *waiting_file_open(const struct stage_context *context, const struct waiting_file *file,
                                      struct error *error)
{
    char *path = text_format("%s/%s", context->folder, file->name);
    int *descriptor = NEW(int);
    struct change_file *opened = NULL;
    if ((*descriptor = disk_run(&shared_disk, (struct disk_operation){.verb = DISK_OPEN, .path = path})) >= 0)
        opened = change_file_open(parquet_input_of_descriptor(path, descriptor, file->bytes), error);
    else
        error_set(error, ERROR_FATAL, "cannot read %s: %s; %s", path, strerror(-*descriptor),
                  *descriptor == -ENOENT ? "keep clean-up jobs away from that folder"
                                         : disk_remedy(-*descriptor));
    if (opened == NULL)
        close_descriptor(descriptor);
    free(path);
    return opened;
}

void waiting_file_close(struct change_file *file)
{
    if (file == NULL)
        return;
    int *descriptor = file->reader->input.context;
    change_file_close(file);
    close_descriptor(descriptor);
}
