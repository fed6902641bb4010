/* A job in the state folder: feeds/NAME.json, replaced whole at each change. */
#include <inttypes.h>

#include "control/api/json_fields.h"
#include "control/api/requests.h"
#include "control/jobs/job.h"
#include "drivers/net/tls/secret_file.h"
#include "drivers/system/log.h"

#define JOB_FILE_VERSION 1

static const char *const holding_names[HOLDING_STATES] = {"held", "releasing", "released"};

static char *folder_of(const struct appliance_settings *settings)
{
    return text_format("%s/" JOBS_FOLDER, settings->state_folder);
}

static char *path_of(const struct job *self)
{
    char *escaped = topic_of_table("public", self->spec.name);
    char *path = text_format("%s/" JOBS_FOLDER "/%s" JOB_FILE_SUFFIX, self->settings->state_folder, escaped);
    free(escaped);
    return path;
}

static json_t *encode(const struct job *self)
{
    json_t *holdings = json_array();
    VECTOR_EACH (holding, self->holdings)
        json_array_append_new(holdings, json_pack("{sb so si ss}", "used", holding->is_used, "source",
                                                  json_text(holding->source), "id", (int)holding->id, "state",
                                                  holding_names[holding->state]));
    char feed_id[24];
    snprintf(feed_id, sizeof feed_id, "%016" PRIx64, self->feed_id);
    json_t *spec = job_spec_json(&self->spec);
    json_object_set_new(spec, "sink", json_text(self->spec.sink_uri));
    return json_pack("{si so ss so ss so so sO? sb}", "version", JOB_FILE_VERSION, "feed", spec, "state",
                     job_state_name(self->state), "error",
                     json_text(self->error.kind != ERROR_NONE ? self->error.text : ""), "feed_id", feed_id,
                     "holdings", holdings, "rescans", json_texts(&self->rescans), "progress",
                     self->last_progress, "ephemeral", self->is_ephemeral);
}

/* Only its owner can read it, since a sink's settings may hold a password. */
bool job_store(const struct job *self, struct error *error)
{
    if (self->settings->state_folder == NULL)
        return true;
    struct buffer bytes = {0};
    append_json_line(&bytes, encode(self));
    char *path = path_of(self);
    int result = secret_file_replace(path, buffer_text(&bytes));
    if (result < 0)
        error_set(error, ERROR_FATAL, "cannot write %s: %s; %s", path, strerror(-result),
                  disk_remedy(-result));
    free(path);
    buffer_free(&bytes);
    return result == 0;
}

void job_store_or_warn(const struct job *self)
{
    struct error error;
    if (!job_store(self, &error))
        log_warning("feed %s: %s", self->spec.name, error.text);
}

void job_remove_file(const struct job *self)
{
    if (self->settings->state_folder == NULL)
        return;
    struct error error;
    struct disk *disk = disk_open_blocking();
    struct sequence sequence;
    sequence_init(&sequence, disk);
    sequence_remove(&sequence, path_of(self));
    sequence_sync_folder(&sequence, folder_of(self->settings));
    if (!sequence_finish(&sequence, &error))
        log_warning("feed %s: %s", self->spec.name, error.text);
    disk->destroy(disk);
}

static bool decode_holding(struct job *self, json_t *object)
{
    const char *source = NULL;
    const char *state_name = NULL;
    int id = 0;
    int used = 0;
    if (json_unpack(object, "{sb ss si ss}", "used", &used, "source", &source, "id", &id, "state",
                    &state_name) != 0)
        return false;
    for (enum holding_state state = 0; state < HOLDING_STATES; state++)
        if (strcmp(holding_names[state], state_name) == 0) {
            *VECTOR_PUSH(self->holdings) = (struct holding){
                .source = text_copy(source), .id = (uint32_t)id, .state = state, .is_used = used};
            return true;
        }
    return false;
}

static bool decode(struct job *self, json_t *file, struct error *error)
{
    const char *state = NULL;
    const char *error_text = NULL;
    const char *feed_id = NULL;
    json_t *holdings = NULL;
    json_t *progress = NULL;
    int ephemeral = 0;
    if (json_unpack(file, "{ss ss ss so so sb}", "state", &state, "error", &error_text, "feed_id", &feed_id,
                    "holdings", &holdings, "progress", &progress, "ephemeral", &ephemeral) != 0)
        return false;
    while (self->state < JOB_STATES && strcmp(job_state_name(self->state), state) != 0)
        self->state++;
    error_set(&self->error, error_text[0] != '\0' ? ERROR_FATAL : ERROR_NONE, "%s", error_text);
    self->feed_id = strtoull(feed_id, NULL, 16);
    self->last_progress = json_is_object(progress) ? json_incref(progress) : NULL;
    self->is_ephemeral = ephemeral;
    for (size_t index = 0; index < json_array_size(holdings); index++)
        if (!decode_holding(self, json_array_get(holdings, index)))
            return false;
    return self->state < JOB_STATES && json_read_texts(file, "rescans", &self->rescans, error);
}

struct job *job_load(const struct appliance_settings *settings, const char *file_name, struct error *error)
{
    char *path = text_format("%s/" JOBS_FOLDER "/%s", settings->state_folder, file_name);
    json_error_t problem;
    json_t *file = json_load_file(path, 0, &problem);
    json_int_t version = json_integer_value(json_object_get(file, "version"));
    struct job_spec spec = {0};
    struct job *self = NULL;
    if (version == JOB_FILE_VERSION && job_spec_read(&spec, json_object_get(file, "feed"), error))
        self = job_create(settings, spec, NULL);
    else
        job_spec_free(&spec);
    if (self != NULL && !decode(self, file, error)) {
        job_destroy(self);
        self = NULL;
    }
    /* The parser quotes the text near a fault, which may be the sink's. */
    char *quotation = file == NULL ? strstr(problem.text, " near '") : NULL;
    if (quotation != NULL)
        *quotation = '\0';
    if (version > JOB_FILE_VERSION)
        error_set(error, ERROR_FATAL,
                  "%s has format %lld, and this release reads up to %d; use the newer tidemark that wrote it",
                  path, version, JOB_FILE_VERSION);
    else if (self == NULL)
        error_set(error, ERROR_FATAL,
                  "%s is damaged%s%s; restore it, or remove it and create the feed again on the same sink, "
                  "from which it resumes",
                  path, file == NULL ? ": " : "", file == NULL ? problem.text : "");
    json_decref(file);
    free(path);
    return self;
}
