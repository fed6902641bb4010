/* An alteration goes through these stages, and passes at once through those that have nobody to ask:
 *
 *   QUEUED     An earlier one of its feed is not over.
 *   NAMING     The relays say which tables its names stand for.
 *   CHECKING   They try the altered settings.
 *   COMPARING  Those that refused try the present ones. A fault that the feed has anyway is no reason to
 *              refuse, or a feed with two could never be mended.
 *   TRYING     It is in effect, and waits to hear from what could not be asked; see jobs/trial.h.
 *
 * Invariant: nothing is changed before TRYING. */
#include "control/appliance/alterations.h"

#include "control/api/json_fields.h"
#include "control/appliance/inquiry.h"
#include "control/appliance/verbs.h"

#define QUEUED_MAX 64
#define TRIAL_PATIENCE_NS (10 * SECOND)
#define POLL_INTERVAL_NS (50 * MILLISECOND)

enum stage {
    STAGE_QUEUED,
    STAGE_NAMING,
    STAGE_CHECKING,
    STAGE_COMPARING,
    STAGE_TRYING,
    STAGE_OVER,
};

struct alteration {
    struct registry *registry;
    json_t *request;
    struct job *job; /* which may be gone, unless the registry still has it */
    enum stage stage;
    struct table_edits edits;
    struct job_spec altered;
    struct inquiry inquiry;
    struct inquiry checked;     /* the one of CHECKING, from then on */
    struct text_list unchecked; /* sources */
    bool has_trial;
    int64_t deadline_ns; /* of TRYING; 0 before that */
    struct error error;
};

static void alteration_free(struct alteration *self)
{
    json_decref(self->request);
    table_edits_free(&self->edits);
    job_spec_free(&self->altered);
    inquiry_close(&self->inquiry);
    inquiry_close(&self->checked);
    text_list_free(&self->unchecked);
    free(self);
}

/* Whether it changes nothing but these fields, each of which has a space on both sides. */
static bool changes_only(const struct alteration *self, const char *fields)
{
    const char *field = NULL;
    json_t *value = NULL;
    bool has_others = false;
    json_object_foreach (self->request, field, value) {
        char *word = text_format(" %s ", field);
        has_others |= strstr(" version verb name client call ", word) == NULL &&
                      strstr(fields, word) == NULL && (!json_is_array(value) || json_array_size(value) > 0);
        free(word);
    }
    return !has_others;
}

static bool changes_only_flushing(const struct alteration *self)
{
    const json_t *options = json_object_get(self->request, "options");
    return changes_only(self, " options ") && json_array_size(options) == 1 &&
           strncmp(json_string_value(json_array_get(options, 0)), "async_flush", strlen("async_flush")) == 0;
}

static enum stage begin_naming(struct alteration *self, int64_t now_ns)
{
    const struct job_spec *spec = &self->job->record.spec;
    if (!table_edits_read(&self->edits, self->request, &self->error))
        return STAGE_OVER;
    struct text_list names = table_edits_names(&self->edits, &spec->tables, &spec->excluded);
    inquiry_open(&self->inquiry, self->job, spec, names.count > 0 ? &spec->sources : &(struct text_list){0},
                 now_ns);
    self->inquiry.names = names;
    return STAGE_NAMING;
}

static const struct source_task *find_task(const struct job *job, const char *source)
{
    for (size_t index = 0; job->feed != NULL && index < job->feed->tasks.count; index++)
        if (strcmp(job->feed->source_names.items[index], source) == 0)
            return &job->feed->tasks.items[index];
    return NULL;
}

/* The catalog of a source that keeps up is as good as its word. */
static struct table_meanings gather_meanings(struct alteration *self)
{
    const struct text_list *names = &self->inquiry.names;
    struct table_meanings meanings = {
        .is_whole = json_array_size(json_object_get(self->request, "add_sources")) == 0};
    VECTOR_EACH (reply, self->inquiry.replies) {
        const struct text_list *topics = &reply->answer.topics;
        if (reply->state == REPLY_SOUND && topics->count == names->count) {
            for (size_t index = 0; index < names->count; index++)
                if (topics->items[index][0] != '\0')
                    table_meanings_add(&meanings, names->items[index], topics->items[index]);
            continue;
        }
        struct text_list known = inquiry_known_topics(&self->inquiry, self->job, reply->source);
        table_meanings_guess(&meanings, names, &known);
        meanings.is_whole &= reply->state != REPLY_MISSING &&
                             inquiry_finds_caught_up(&self->inquiry, self->job, reply->source);
        text_list_free(&known);
    }
    return meanings;
}

static enum stage begin_checking(struct alteration *self, int64_t now_ns)
{
    const struct job *job = self->job;
    struct table_meanings meanings = gather_meanings(self);
    self->altered = job_spec_copy(&job->record.spec);
    bool is_sound = job_spec_alter(&self->altered, self->request, &meanings, &self->error) &&
                    verbs_check_alteration(self->registry, job, &self->altered, &self->error);
    json_decref(meanings.topics);
    if (!is_sound)
        return STAGE_OVER;
    bool concerns_all = inquiry_is_needed(job, &self->altered);
    struct text_list sources = {0};
    VECTOR_EACH (source, self->altered.sources)
        if (concerns_all || !text_list_has(&job->record.spec.sources, *source))
            text_list_add(&sources, *source);
    inquiry_close(&self->inquiry);
    inquiry_open(&self->inquiry, job, &self->altered, &sources, now_ns);
    self->inquiry.added_tables = text_list_copy(&self->edits.added);
    text_list_free(&sources);
    return STAGE_CHECKING;
}

static enum stage begin_comparing(struct alteration *self, int64_t now_ns)
{
    const struct job_spec *spec = &self->job->record.spec;
    struct text_list sources = {0};
    self->checked = self->inquiry;
    VECTOR_EACH (reply, self->checked.replies) {
        if (reply->state == REPLY_REFUSED && text_list_has(&spec->sources, reply->source))
            text_list_add(&sources, reply->source);
        if (reply->state > REPLY_REFUSED)
            text_list_add(&self->unchecked, reply->source);
    }
    inquiry_open(&self->inquiry, self->job, spec, &sources, now_ns);
    text_list_free(&sources);
    return STAGE_COMPARING;
}

static bool was_broken_before(const struct alteration *self, const struct reply *refusal)
{
    VECTOR_EACH (reply, self->inquiry.replies)
        if (strcmp(reply->source, refusal->source) == 0 && reply->state == REPLY_REFUSED)
            return strcmp(reply->answer.outcome.text, refusal->answer.outcome.text) == 0 ||
                   changes_only(self, " drop_tables drop_sources ");
    return false;
}

static enum stage refuse(struct alteration *self, enum error_kind kind, const char *source, const char *text)
{
    bool is_named = source[0] != '\0';
    error_set(&self->error, kind, "the feed is not changed%s: %s%s%s%s",
              strstr(text, RESCAN_REMEDY) != NULL ? " (to change this, pause it, alter it, and rescan it)"
                                                  : "",
              is_named ? "source " : "", source, is_named ? ": " : "", text);
    return STAGE_OVER;
}

/* A feed that was not running well has nothing to go back to, and a slot that is released stays so. */
static struct trial plan_trial(const struct alteration *self)
{
    const struct job_record *record = &self->job->record;
    struct trial trial = {.lasts = changes_only(self, " add_tables add_sources options "),
                          .awaits_sink = record->state == JOB_RUNNING &&
                                         strcmp(record->spec.sink_uri, self->altered.sink_uri) != 0,
                          .is_awaited = true};
    bool continues = trial.lasts && trial_is_open(&record->trial);
    bool has_run = false;
    VECTOR_EACH (slot, record->slots)
        has_run |= slot->is_used;
    if (!has_run || record->error.kind != ERROR_NONE ||
        json_array_size(json_object_get(self->request, "drop_sources")) > 0 ||
        (self->unchecked.count == 0 && !trial.awaits_sink && !continues))
        return (struct trial){0};
    trial.before = job_spec_copy(continues ? &record->trial.before : &record->spec);
    trial.sources = text_list_copy(&self->unchecked);
    for (size_t index = 0; continues && index < record->trial.sources.count; index++)
        text_list_add(&trial.sources, record->trial.sources.items[index]);
    text_list_drop_repeats(&trial.sources);
    return trial;
}

static enum stage begin_trying(struct alteration *self, int64_t now_ns)
{
    VECTOR_EACH (reply, self->checked.replies)
        if (reply->state == REPLY_REFUSED && !was_broken_before(self, reply))
            return refuse(self, reply->answer.outcome.kind, reply->source, reply->answer.outcome.text);
    /* Other feeds may have taken the room meanwhile. */
    if (!verbs_check_alteration(self->registry, self->job, &self->altered, &self->error))
        return STAGE_OVER;
    job_set_trial(self->job, plan_trial(self));
    self->has_trial = trial_is_open(&self->job->record.trial);
    job_alter(self->job, self->altered, changes_only_flushing(self));
    self->altered = (struct job_spec){0};
    self->deadline_ns = now_ns + TRIAL_PATIENCE_NS;
    return verbs_store(self->job, &self->error) ? STAGE_TRYING : STAGE_OVER;
}

static bool expects_verdict(const struct alteration *self)
{
    const struct job *job = self->job;
    const struct trial *trial = &job->record.trial;
    if (job->record.state != JOB_RUNNING || !trial_is_open(trial))
        return false;
    bool is_restarting = job_is_settling(job) && !job_stands_by(job);
    VECTOR_EACH (reply, self->checked.replies) {
        const struct source_task *task = reply->state == REPLY_TOO_OLD ? find_task(job, reply->source) : NULL;
        if (reply->state == REPLY_TOO_OLD && text_list_has(&trial->sources, reply->source) &&
            (is_restarting || task == NULL || task->error.kind != ERROR_TRANSIENT))
            return true;
    }
    return trial->awaits_sink &&
           (is_restarting || job_spool_status(&job->spool)->error.kind != ERROR_TRANSIENT);
}

static enum stage end_trying(struct alteration *self)
{
    const struct trial *trial = &self->job->record.trial;
    if (trial->refusal != NULL)
        refuse(self, ERROR_FATAL, "", trial->refusal);
    VECTOR_EACH (reply, self->checked.replies)
        if (self->has_trial && !text_list_has(&trial->sources, reply->source))
            text_list_remove(&self->unchecked, reply->source);
    return STAGE_OVER;
}

static enum stage step(struct alteration *self, int64_t now_ns)
{
    if (self->stage == STAGE_QUEUED)
        return begin_naming(self, now_ns);
    if (self->stage == STAGE_TRYING)
        return expects_verdict(self) && now_ns < self->deadline_ns ? STAGE_TRYING : end_trying(self);
    if (!inquiry_poll(&self->inquiry, self->job, self->registry->reviewers, now_ns))
        return self->stage;
    return self->stage == STAGE_NAMING     ? begin_checking(self, now_ns)
           : self->stage == STAGE_CHECKING ? begin_comparing(self, now_ns)
                                           : begin_trying(self, now_ns);
}

static bool has_its_job(struct alteration *self)
{
    struct job *job = self->stage == STAGE_TRYING
                          ? registry_require(self->registry, self->request, "name", &self->error)
                          : verbs_require_live_job(self->registry, self->request, &self->error);
    return job != NULL &&
           (job == self->job ||
            error_set(&self->error, ERROR_FATAL, "the feed was replaced meanwhile; alter the new one"));
}

/* Returns whether it is over. */
static bool advance(struct alteration *self, int64_t now_ns)
{
    json_t *result = NULL;
    if (has_its_job(self)) {
        for (enum stage last = STAGE_OVER; self->stage != last && self->stage != STAGE_OVER;) {
            last = self->stage;
            self->stage = step(self, now_ns);
        }
        if (self->stage != STAGE_OVER)
            return false;
        if (self->deadline_ns != 0)
            job_note_answer(self->job);
        result = self->error.kind == ERROR_NONE ? verbs_view_job(self->job) : NULL;
    }
    if (result != NULL)
        json_object_set_new(result, "unchecked_sources", json_texts(&self->unchecked));
    switchboard_answer(self->registry->switchboard, self->request, result, &self->error);
    return true;
}

static bool has_turn(const struct alterations *self, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++)
        if (self->queue.items[earlier]->job == self->queue.items[index]->job)
            return false;
    return true;
}

unsigned alterations_poll(struct alterations *self, int64_t now_ns)
{
    unsigned work = 0;
    for (size_t index = 0; index < self->queue.count;) {
        if (!has_turn(self, index) || !advance(self->queue.items[index], now_ns)) {
            index++;
            continue;
        }
        alteration_free(self->queue.items[index]);
        VECTOR_REMOVE(self->queue, index);
        work++;
    }
    return work;
}

int64_t alterations_prepare_sleep(const struct alterations *self, struct wait_set *set)
{
    VECTOR_EACH (alteration, self->queue)
        inquiry_prepare_sleep(&(*alteration)->inquiry, set);
    return self->queue.count > 0 ? POLL_INTERVAL_NS : NEVER;
}

void alterations_free(struct alterations *self)
{
    VECTOR_EACH (alteration, self->queue)
        alteration_free(*alteration);
    VECTOR_FREE(self->queue);
}

static json_t *alter(void *context, const json_t *request, struct error *error)
{
    struct alterations *self = context;
    struct job *job = verbs_require_live_job(self->registry, request, error);
    if (job == NULL)
        return NULL;
    if (job->settings->state_folder == NULL && json_array_size(json_object_get(request, "add_sources")) > 0) {
        error_set(
            error, ERROR_FATAL,
            "`tidemark run` has only the sources that it was given; start it again with another --source");
        return NULL;
    }
    if (self->queue.count == QUEUED_MAX) {
        error_set(error, ERROR_FATAL, "%d alterations are being checked; try again when they are over",
                  QUEUED_MAX);
        return NULL;
    }
    struct alteration *alteration = *VECTOR_PUSH(self->queue) = NEW(struct alteration);
    alteration->registry = self->registry;
    alteration->request = json_incref((json_t *)request);
    alteration->job = job;
    return ANSWER_FOLLOWS;
}

const struct verb alteration_verbs[] = {{"feed.alter", alter}, {0}};
