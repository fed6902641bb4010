#include "control/spread/memo.h"

#include <inttypes.h>

#include "control/handover/cache.h"
#include "control/spread/mirror.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/units.h"

/* The head of an ordinary feed knows its writer by the state folder. */
static uint64_t make_id(const struct job *job)
{
    char *sink = sink_label(job->record.spec.sink);
    struct cache cache = cache_examine((struct spool){job->settings->platform->disk, job->root}, sink);
    uint64_t id = cache.note.folder != 0 ? cache.note.folder : random_id() | 1;
    cache_note_free(&cache.note);
    free(sink);
    return id;
}

static void call_up_parts(struct memo *self)
{
    for (uint32_t part = 0; part < lineup_part_count(&self->lineup); part++)
        crew_add(&self->crew, lineup_part_name(&self->lineup, self->job->record.spec.name, part), false);
}

void memo_load(struct memo *self, struct job *job)
{
    const json_t *stored = job->record.spread;
    uint64_t id = strtoull(field_text(stored, "id"), NULL, 16);
    enum course course = course_named(field_text(stored, "course"));
    *self = (struct memo){.job = job,
                          .id = id != 0 ? id : make_id(job),
                          .course = course < COURSE_RETIRE ? course : COURSE_PAUSE,
                          .crew.switchboard = job->settings->switchboard,
                          .must_store = id == 0};
    /* The head has it too. */
    if (!lineup_read(&self->lineup, json_object_get(stored, "lineup")))
        lineup_free(&self->lineup);
    call_up_parts(self);
    EACH_ELEMENT (name, json_object_get(stored, "retiring"))
        if (json_is_string(name))
            crew_add(&self->crew, text_copy(json_string_value(name)), true);
}

void memo_free(struct memo *self)
{
    crew_free(&self->crew);
    lineup_free(&self->lineup);
}

void memo_revise(struct memo *self)
{
    self->job->record.revision++;
    self->must_store = true;
}

/* The spool that a feed had before it was spread is of no more use. */
void memo_adopt(struct memo *self, struct lineup lineup)
{
    struct job_record *record = &self->job->record;
    bool has_other_parts = lineup.generation != self->lineup.generation;
    bool is_news = has_other_parts || lineup.sources.count != self->lineup.sources.count;
    lineup_free(&self->lineup);
    self->lineup = lineup;
    record->progress.resolved = GREATER(record->progress.resolved, lineup.published);
    if (is_news && lineup.generation != 0)
        mirror_lineup(self->job, &lineup);
    if (is_news)
        memo_revise(self);
    if (!has_other_parts)
        return;
    crew_dismiss(&self->crew);
    call_up_parts(self);
    self->job->settings->platform->remove_spool(self->job->folder);
    if (lineup.generation != 0)
        log_info("feed %s has %" PRIu32 " part%s", record->spec.name, lineup.parts, plural(lineup.parts));
}

void memo_store_if_changed(struct memo *self)
{
    if (!self->must_store)
        return;
    json_t *retiring = json_array();
    for (size_t index = self->crew.parts; index < self->crew.members.count; index++)
        json_array_append_new(retiring, json_text(self->crew.members.items[index].name));
    json_decref(self->job->record.spread);
    self->job->record.spread =
        json_pack("{so so ss so}", "id", json_sprintf("%016" PRIx64, self->id), "lineup",
                  lineup_json(&self->lineup), "course", course_name(self->course), "retiring", retiring);
    struct error error;
    self->must_store = !job_store(self->job, &error);
    if (self->must_store && !self->has_failed_to_store)
        log_warning("feed %s: %s", self->job->record.spec.name, error.text);
    self->has_failed_to_store = self->must_store;
}

bool memo_is_stored(const struct memo *self)
{
    const struct job *job = self->job;
    return !self->must_store && (job->settings->cluster == NULL || job->shared_serial >= job->record.serial);
}
