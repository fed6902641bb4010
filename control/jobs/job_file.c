#include "control/jobs/job_file.h"

#include <inttypes.h>

#include "control/api/json_fields.h"
#include "control/api/requests.h"
#include "control/api/views.h"
#include "drivers/system/log.h"

/* A job is stored under the lowest version whose readers would run it rightly. */
#define JOB_FILE_VERSION 3
#define VERSION_WITHOUT_PARTS 2
#define VERSION_WITHOUT_RULES 1

void job_record_free(struct job_record *record)
{
    job_spec_free(&record->spec);
    slots_free(&record->slots);
    text_list_free(&record->rescans);
    owed_tables_free(&record->table_rescans);
    trial_free(&record->trial);
    aside_report_free(&record->set_aside);
    json_decref(record->spread);
}

static char *path_of(const struct job_settings *settings, const char *name)
{
    char *escaped = topic_of_table("public", name);
    char *path = text_format("%s/" JOBS_FOLDER "/%s" JOB_FILE_SUFFIX, settings->state_folder, escaped);
    free(escaped);
    return path;
}

static int version_of(const struct job_record *self)
{
    if (job_record_leads(self) || self->spec.part_of != NULL)
        return JOB_FILE_VERSION;
    return rule_lists_are_empty(&self->spec.column_rules) ? VERSION_WITHOUT_RULES : VERSION_WITHOUT_PARTS;
}

static json_t *encode(const struct job_record *self)
{
    char feed_id[24];
    snprintf(feed_id, sizeof feed_id, "%016" PRIx64, self->slots.feed_id);
    json_t *spec = job_spec_whole_json(&self->spec);
    json_t *slots = slots_json(&self->slots);
    json_t *file = json_pack(
        "{si so ss so ss so so so so? sb}", "version", version_of(self), "feed", spec, "state",
        job_state_name(self->state), "error",
        json_text(self->error.kind != ERROR_NONE ? self->error.text : ""), "feed_id", feed_id, "holdings",
        slots, "rescans", json_texts(&self->rescans), "table_rescans", owed_tables_json(&self->table_rescans),
        "progress", self->has_run ? view_progress(&self->progress) : NULL, "ephemeral", self->is_ephemeral);
    if (self->sink_complete != 0)
        json_object_set_new(file, "sink_complete", json_integer(self->sink_complete));
    if (self->set_aside.total > 0)
        json_object_update_new(file, view_set_aside(&self->set_aside));
    if (self->is_kept)
        json_object_set_new(file, "kept", json_true());
    if (self->state_id != 0)
        json_object_set_new(file, "state_id", json_count(self->state_id));
    if (self->term != 0 || self->serial != 0)
        json_object_update_new(
            file, json_pack("{so so}", "term", json_count(self->term), "serial", json_count(self->serial)));
    if (version_of(self) == JOB_FILE_VERSION)
        json_object_update_new(file, json_pack("{sO? so so sb sb}", "spread", self->spread, "revision",
                                               json_count(self->revision), "rescan_revision",
                                               json_count(self->rescan_revision), "abandons", self->abandons,
                                               "discarded", self->is_discarded));
    json_t *trial = trial_json(&self->trial);
    if (trial != NULL)
        json_object_set_new(file, "trial", trial);
    return file;
}

char *job_record_text(const struct job_record *record)
{
    struct buffer bytes = {0};
    append_json_line(&bytes, encode(record));
    return buffer_text(&bytes);
}

/* Only its owner can read it, since a sink's settings may hold a password. */
bool job_file_store(const struct job_settings *settings, const struct job_record *self, struct error *error)
{
    if (settings->state_folder == NULL)
        return true;
    char *text = job_record_text(self);
    char *path = path_of(settings, self->spec.name);
    int result = settings->platform->replace_secret(path, text);
    if (result < 0)
        error_set(error, ERROR_FATAL, "cannot write %s: %s; %s", path, strerror(-result),
                  disk_remedy(-result));
    free(path);
    free(text);
    return result == 0;
}

void job_file_remove(const struct job_settings *settings, const char *name)
{
    if (settings->state_folder == NULL)
        return;
    struct error error;
    struct sequence sequence;
    sequence_init(&sequence, settings->platform->disk);
    sequence_remove(&sequence, path_of(settings, name));
    sequence_sync_folder(&sequence, text_format("%s/" JOBS_FOLDER, settings->state_folder));
    if (!sequence_finish(&sequence, &error))
        log_warning("feed %s: %s", name, error.text);
}

static bool decode(struct job_record *self, json_t *file, struct error *error)
{
    const char *state = NULL;
    const char *error_text = NULL;
    const char *feed_id = NULL;
    json_t *slots = NULL;
    json_t *progress = NULL;
    int ephemeral = 0;
    if (json_unpack(file, "{ss ss ss so so sb}", "state", &state, "error", &error_text, "feed_id", &feed_id,
                    "holdings", &slots, "progress", &progress, "ephemeral", &ephemeral) != 0)
        return false;
    while (self->state < JOB_STATES && strcmp(job_state_name(self->state), state) != 0)
        self->state++;
    error_set(&self->error, error_text[0] != '\0' ? ERROR_FATAL : ERROR_NONE, "%s", error_text);
    self->slots.feed_id = strtoull(feed_id, NULL, 16);
    self->has_run = json_is_object(progress);
    self->progress = progress_of_view(progress);
    self->set_aside = set_aside_of_view(file);
    self->sink_complete = json_integer_value(json_object_get(file, "sink_complete"));
    self->is_ephemeral = ephemeral;
    self->is_kept = field_is_true(file, "kept");
    self->state_id = (uint64_t)json_integer_value(json_object_get(file, "state_id"));
    self->term = (uint64_t)json_integer_value(json_object_get(file, "term"));
    self->serial = (uint64_t)json_integer_value(json_object_get(file, "serial"));
    json_t *spread = json_object_get(file, "spread");
    self->spread = json_is_object(spread) ? json_incref(spread) : NULL;
    self->revision = (uint64_t)field_integer(file, "revision");
    self->rescan_revision = (uint64_t)field_integer(file, "rescan_revision");
    self->abandons = field_is_true(file, "abandons");
    self->is_discarded = field_is_true(file, "discarded");
    return self->state < JOB_STATES && slots_read(&self->slots, slots) &&
           json_read_texts(file, "rescans", &self->rescans, error) &&
           trial_read(&self->trial, json_object_get(file, "trial"), error) &&
           owed_tables_read(&self->table_rescans, json_object_get(file, "table_rescans"));
}

static bool refuse_damaged(const char *place, const char *fault, struct error *error)
{
    return error_set(
        error, ERROR_FATAL,
        "%s is damaged%s%s; restore it, or remove it and create the feed again on the same sink, "
        "from which it resumes",
        place, fault != NULL ? ": " : "", fault != NULL ? fault : "");
}

bool job_record_parse(struct job_record *record, struct slice text, const char *place, struct error *error)
{
    json_error_t problem;
    json_t *file = json_loadb(text.length > 0 ? (const char *)text.data : "", text.length, 0, &problem);
    json_int_t version = json_integer_value(json_object_get(file, "version"));
    *record = (struct job_record){0};
    bool is_loaded = version >= VERSION_WITHOUT_RULES && version <= JOB_FILE_VERSION &&
                     job_spec_read(&record->spec, json_object_get(file, "feed"), error) &&
                     decode(record, file, error);
    /* The parser quotes the text near a fault, which may be the sink's. */
    char *quotation = file == NULL ? strstr(problem.text, " near '") : NULL;
    if (quotation != NULL)
        *quotation = '\0';
    if (version > JOB_FILE_VERSION)
        error_set(error, ERROR_FATAL,
                  "%s has format %lld, and this release reads up to %d; use the newer tidemark that wrote it",
                  place, version, JOB_FILE_VERSION);
    else if (!is_loaded)
        refuse_damaged(place, file == NULL ? problem.text : NULL, error);
    json_decref(file);
    return is_loaded;
}

bool job_file_load(const struct job_settings *settings, const char *file_name, struct job_record *record,
                   struct error *error)
{
    char *path = text_format("%s/" JOBS_FOLDER "/%s", settings->state_folder, file_name);
    struct disk *disk = settings->platform->disk;
    struct buffer bytes = {0};
    int result = disk->read_file(disk, path, &bytes);
    *record = (struct job_record){0};
    char *fault = result < 0 ? text_format("unable to open it: %s", strerror(-result)) : NULL;
    bool is_loaded = fault != NULL ? refuse_damaged(path, fault, error)
                                   : job_record_parse(record, buffer_slice(&bytes), path, error);
    free(fault);
    buffer_free(&bytes);
    free(path);
    return is_loaded;
}
