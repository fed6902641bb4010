#include "control/jobs/trial.h"

#include "control/api/json_fields.h"

void trial_free(struct trial *self)
{
    job_spec_free(&self->before);
    text_list_free(&self->sources);
    free(self->refusal);
    *self = (struct trial){0};
}

bool trial_follow(struct trial *self, const struct feed *feed, const struct job_spool *spool)
{
    if (!trial_is_open(self))
        return false;
    for (size_t index = 0; index < feed->tasks.count; index++) {
        const struct task_session *session = &feed->tasks.items[index].session;
        if (session->has_caught_up || session->has_adopted_catalog)
            text_list_remove(&self->sources, feed->source_names.items[index]);
    }
    self->awaits_sink &= !job_spool_has_connected(spool);
    if (self->sources.count > 0 || self->awaits_sink)
        return false;
    trial_free(self);
    return true;
}

static bool is_to_blame(const struct trial *self, const struct feed *feed, const struct job_spool *spool)
{
    for (size_t index = 0; index < feed->tasks.count; index++)
        if (feed->tasks.items[index].error.kind == ERROR_FATAL &&
            text_list_has(&self->sources, feed->source_names.items[index]))
            return true;
    return self->awaits_sink && job_spool_status(spool)->error.kind == ERROR_FATAL;
}

static void take_back(struct trial *self, const struct error *error, struct job_spec *before)
{
    char *refusal =
        self->is_awaited
            ? text_copy(error->text)
            : text_format("what `feed alter` could not check was refused, and is taken back; alter "
                          "the feed again, or clear this with `feed resume`: %s",
                          error->text);
    *before = self->before;
    self->before = (struct job_spec){0};
    trial_free(self);
    self->refusal = refusal;
}

bool trial_fail(struct trial *self, const struct feed *feed, const struct job_spool *spool,
                struct job_spec *before)
{
    if (!trial_is_open(self) || feed->error.kind == ERROR_NONE || !is_to_blame(self, feed, spool))
        return false;
    take_back(self, &feed->error, before);
    return true;
}

bool trial_fail_takeover(struct trial *self, const struct error *error, struct job_spec *before)
{
    if (!trial_is_open(self) || !self->awaits_sink)
        return false;
    take_back(self, error, before);
    return true;
}

/* A source's error starts with its name. */
bool trial_fail_elsewhere(struct trial *self, const struct error *error, struct job_spec *before)
{
    bool is_blamed = self->awaits_sink;
    VECTOR_EACH (source, self->sources) {
        char *label = text_format("source %s: ", *source);
        is_blamed |= strncmp(error->text, label, strlen(label)) == 0;
        free(label);
    }
    if (!trial_is_open(self) || !is_blamed)
        return false;
    take_back(self, error, before);
    return true;
}

json_t *trial_json(const struct trial *self)
{
    if (self->refusal != NULL)
        return json_pack("{so}", "refusal", json_text(self->refusal));
    if (!trial_is_open(self) || !self->lasts)
        return NULL;
    return json_pack("{so so}", "before", job_spec_whole_json(&self->before), "sources",
                     json_texts(&self->sources));
}

bool trial_read(struct trial *self, const json_t *object, struct error *error)
{
    const json_t *before = json_object_get(object, "before");
    const char *refusal = field_text(object, "refusal");
    *self =
        (struct trial){.lasts = before != NULL, .refusal = refusal[0] != '\0' ? text_copy(refusal) : NULL};
    return before == NULL || (job_spec_read(&self->before, before, error) &&
                              json_read_texts(object, "sources", &self->sources, error));
}
