#include "drivers/source/mysql/position/place.h"

struct log_entry log_entry_after(const struct gtid_set *executed, const struct binlog_gtid *gtid)
{
    const struct gtid_origin *domain = gtid_is_mariadb(gtid) ? gtid_set_find(executed, gtid) : NULL;
    struct log_entry entry = {.gtid = *gtid};
    if (domain != NULL)
        entry.before = gtid_origin_last(domain);
    return entry;
}

void log_place_advance(struct log_place *self, uint64_t steps)
{
    while (steps > 0) {
        struct gtid_run *run = &self->itinerary.items[self->run];
        bool is_open = self->run + 1 == self->itinerary.count;
        /* The last step is taken alone, for what comes before it. */
        uint64_t count = LESSER(GREATER(steps - 1, 1), is_open ? UINT64_MAX : run->count);
        if (steps == 1)
            self->last = log_entry_after(&self->executed, &run->first);
        gtid_set_add(&self->executed, &run->first, count);
        run->first.number += count;
        self->position += count;
        steps -= count;
        if (!is_open && (run->count -= count) == 0)
            self->run++;
    }
}

void log_place_clear_itinerary(struct log_place *self)
{
    VECTOR_FREE(self->itinerary);
    self->run = 0;
}

bool log_place_plan(struct log_place *self, const struct binlog_gtid *gtid)
{
    if (self->itinerary.count > 0) {
        struct gtid_run *run = &self->itinerary.items[self->itinerary.count - 1];
        struct binlog_gtid next = run->first;
        next.number += run->count;
        if (gtid_equal(&next, gtid)) {
            run->count++;
            return true;
        }
    }
    if (self->itinerary.count == ITINERARY_RUNS_MAX)
        return false;
    *VECTOR_PUSH(self->itinerary) = (struct gtid_run){*gtid, 1};
    return true;
}

static void code_entry(struct codec *codec, struct log_entry *entry)
{
    gtid_code(codec, &entry->gtid);
    if (gtid_is_mariadb(&entry->gtid))
        gtid_code(codec, &entry->before);
}

static void code_place(struct codec *codec, struct log_place *self)
{
    codec_u64(codec, &self->position);
    gtid_set_code(codec, &self->executed);
    code_entry(codec, &self->last);
    CODEC_EACH (codec, run, self->itinerary) {
        gtid_code(codec, &run->first);
        codec_u64(codec, &run->count);
        codec->failed |= run->count == 0;
    }
    codec_i64(codec, &self->ceiling);
    codec_u64(codec, &self->server);
    CODEC_EACH (codec, prepared, self->prepared) {
        codec_u64(codec, &prepared->name);
        code_entry(codec, &prepared->entry);
    }
    codec_end_fields(codec);
}

void log_place_store(struct log_place *self, struct buffer *token)
{
    struct log_place rest = *self;
    if (self->run > 0) {
        rest.itinerary.items += self->run;
        rest.itinerary.count -= self->run;
    }
    token->length = 0;
    struct codec codec = codec_writer(token);
    code_place(&codec, &rest);
}

bool log_place_load(struct log_place *self, struct slice token, uint64_t position)
{
    *self = (struct log_place){0};
    struct codec codec = codec_reader(token);
    code_place(&codec, self);
    if (!codec_finished(&codec) || position < self->position ||
        (position > self->position && self->itinerary.count == 0))
        return false;
    log_place_advance(self, position - self->position);
    return true;
}

void log_place_free(struct log_place *self)
{
    gtid_set_free(&self->executed);
    VECTOR_FREE(self->itinerary);
    VECTOR_FREE(self->prepared);
    *self = (struct log_place){0};
}
