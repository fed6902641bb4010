#include "control/appliance/inquiry.h"

#include "control/appliance/delegation.h"

#define PATIENCE_NS (10 * SECOND)
#define DELEGATION_LEEWAY_NS (2 * SECOND)
#define AWAITED_MAX 32 /* each takes a copy of its source's catalog */

static void read_options(const struct job *job, const struct job_spec *spec, struct feed_options *options)
{
    struct error ignored;
    job_spec_options(spec, job->settings->default_options, options, &ignored);
}

void inquiry_open(struct inquiry *self, const struct job *job, const struct job_spec *spec,
                  const struct text_list *sources, int64_t now_ns)
{
    *self = (struct inquiry){.deadline_ns = now_ns + PATIENCE_NS};
    read_options(job, spec, &self->options);
    if (job->leader != NULL)
        self->spec = job_spec_whole_json(spec);
    VECTOR_EACH (source, *sources)
        VECTOR_PUSH(self->replies)->source = text_copy(*source);
}

void inquiry_close(struct inquiry *self)
{
    VECTOR_EACH (reply, self->replies) {
        link_destroy(reply->link);
        review_answer_free(&reply->answer);
        free(reply->source);
    }
    VECTOR_FREE(self->replies);
    if (self->has_checkpoint)
        checkpoint_free(&self->checkpoint);
    text_list_free(&self->names);
    text_list_free(&self->added_tables);
    options_free(&self->options);
    json_decref(self->spec);
    delegation_close(self->delegation);
    *self = (struct inquiry){0};
}

bool inquiry_open_for_leader(struct inquiry *self, const struct job *part, const json_t *request,
                             int64_t now_ns, struct error *error)
{
    struct job_spec spec;
    struct text_list sources = {0};
    bool is_sound = job_spec_read(&spec, json_object_get(request, "feed"), error) &&
                    json_read_texts(request, "sources", &sources, error);
    if (is_sound)
        inquiry_open(self, part, &spec, &sources, now_ns);
    job_spec_free(&spec);
    text_list_free(&sources);
    return is_sound && json_read_texts(request, "names", &self->names, error) &&
           json_read_texts(request, "added_tables", &self->added_tables, error);
}

/* What the feed has stored of a source. One that is new has no checkpoint, and an empty catalog. */
struct recollection {
    const struct checkpoint *checkpoint;
    const struct source_checkpoint *source;
    const struct catalog *catalog; /* NULL for `loaded` */
    struct catalog loaded;
};

static struct recollection recall(struct inquiry *self, const struct job *job, const char *name)
{
    struct error ignored;
    struct sink_folder sink = {.disk = job->settings->platform->disk, .root = job->root};
    if (job->feed == NULL && !self->has_checkpoint) {
        checkpoint_init(&self->checkpoint);
        self->has_checkpoint = true;
        if (!folder_load_checkpoint(&sink, &self->checkpoint, &ignored)) {
            checkpoint_free(&self->checkpoint);
            checkpoint_init(&self->checkpoint);
        }
    }
    struct recollection found = {.checkpoint =
                                     job->feed != NULL ? &job->feed->ledger.checkpoint : &self->checkpoint};
    VECTOR_EACH (source, found.checkpoint->sources)
        if (strcmp(source->name, name) == 0)
            found.source = source;
    if (found.source != NULL && job->feed != NULL) {
        found.catalog = ledger_catalog(&job->feed->ledger, found.source->id);
    } else if (found.source != NULL && !folder_load_catalog(&sink, found.source, &found.loaded, &ignored)) {
        catalog_free(&found.loaded);
        found.loaded = (struct catalog){0};
    }
    return found;
}

static const struct catalog *catalog_of(const struct recollection *found)
{
    return found->catalog != NULL ? found->catalog : &found->loaded;
}

struct text_list inquiry_known_topics(struct inquiry *self, const struct job *job, const char *source)
{
    struct text_list topics = {0};
    if (self->delegation != NULL) {
        json_read_texts(delegation_reply(self->delegation, source), "known", &topics, &(struct error){0});
        return topics;
    }
    struct recollection found = recall(self, job, source);
    VECTOR_EACH (table, catalog_of(&found)->tables)
        text_list_add(&topics, table->topic);
    VECTOR_EACH (table, catalog_of(&found)->set_aside)
        text_list_add(&topics, table->topic);
    catalog_free(&found.loaded);
    return topics;
}

bool inquiry_finds_caught_up(const struct inquiry *self, const struct job *job, const char *source)
{
    if (self->delegation != NULL)
        return field_is_true(delegation_reply(self->delegation, source), "has_caught_up");
    for (size_t index = 0; job->feed != NULL && index < job->feed->tasks.count; index++)
        if (strcmp(job->feed->source_names.items[index], source) == 0)
            return job->feed->tasks.items[index].state == TASK_RUNNING &&
                   job->feed->tasks.items[index].session.has_caught_up;
    return false;
}

json_t *inquiry_replies_json(struct inquiry *self, const struct job *part)
{
    json_t *replies = json_object();
    VECTOR_EACH (reply, self->replies) {
        bool must_guess = self->names.count > 0 && reply->answer.topics.count != self->names.count;
        struct text_list known =
            must_guess ? inquiry_known_topics(self, part, reply->source) : (struct text_list){0};
        json_object_set_new_nocheck(replies, reply->source,
                                    json_pack("{si sb so so so sb}", "state", (int)reply->state, "is_misuse",
                                              reply->answer.outcome.kind == ERROR_USAGE, "text",
                                              json_text_or_null(reply->answer.outcome.text), "topics",
                                              json_texts(&reply->answer.topics), "known", json_texts(&known),
                                              "has_caught_up",
                                              inquiry_finds_caught_up(self, part, reply->source)));
        text_list_free(&known);
    }
    return json_pack("{so}", "replies", replies);
}

static void read_reply(struct reply *reply, const json_t *object)
{
    int64_t state = field_integer(object, "state");
    reply->state = state > REPLY_AWAITED && state <= REPLY_TOO_OLD ? (enum reply_state)state : REPLY_MISSING;
    reply->answer.outcome.kind = field_is_true(object, "is_misuse") ? ERROR_USAGE : ERROR_FATAL;
    reply->answer.outcome.text = text_copy(field_text(object, "text"));
    json_read_texts(object, "topics", &reply->answer.topics, &(struct error){0});
}

static bool poll_parts(struct inquiry *self, const struct job *leader, int64_t now_ns)
{
    if (self->delegation == NULL) {
        struct text_list sources = {0};
        VECTOR_EACH (reply, self->replies)
            text_list_add(&sources, reply->source);
        json_t *request = json_pack("{sO so so}", "feed", self->spec, "names", json_texts(&self->names),
                                    "added_tables", json_texts(&self->added_tables));
        self->delegation = delegation_open(leader, request, &sources);
        json_decref(request);
        text_list_free(&sources);
    }
    if (!delegation_is_over(self->delegation) && now_ns < self->deadline_ns + DELEGATION_LEEWAY_NS)
        return false;
    VECTOR_EACH (reply, self->replies)
        if (reply->state == REPLY_UNASKED)
            read_reply(reply, delegation_reply(self->delegation, reply->source));
    return true;
}

static void ask(struct inquiry *self, const struct job *job, struct reply *reply)
{
    struct recollection found = recall(self, job, reply->source);
    const struct source_checkpoint *source = found.source;
    bool has_gap = source != NULL && (source->gap != NULL || source->dropped);
    struct review review = {
        .source = {.feed_id = found.checkpoint->feed_id,
                   .source_id = source != NULL ? source->id : (uint32_t)found.checkpoint->sources.count,
                   .settings = self->options.source,
                   .catalog = catalog_of(&found)->driver,
                   .has_gap = has_gap},
        .names = self->names,
        .change = {self->added_tables, .may_rescan = has_gap || job->record.state != JOB_RUNNING}};
    review.source.settings.cursor = (struct timestamp){0}; /* a source that joins late has none */
    link_send(reply->link, &(struct message){.kind = MESSAGE_REVIEW, .review = review});
    reply->state = REPLY_AWAITED;
    catalog_free(&found.loaded);
}

static void listen_to(struct reply *reply)
{
    for (struct message message; reply->state == REPLY_AWAITED && link_receive(reply->link, &message);) {
        if (message.kind != MESSAGE_REVIEWED) {
            message_free(&message);
            continue;
        }
        enum error_kind kind = message.reviewed.outcome.kind;
        reply->answer = message.reviewed;
        reply->state = kind == ERROR_NONE                           ? REPLY_SOUND
                       : kind == ERROR_FATAL || kind == ERROR_USAGE ? REPLY_REFUSED
                                                                    : REPLY_MISSING;
    }
    if (reply->state == REPLY_AWAITED && reply->link->broken)
        reply->state = REPLY_MISSING;
}

bool inquiry_poll(struct inquiry *self, const struct job *job, struct link_supply *links, int64_t now_ns)
{
    if (self->delegation != NULL || (self->spec != NULL && job->leader != NULL))
        return poll_parts(self, job, now_ns);
    size_t awaited = 0;
    bool is_over = true;
    VECTOR_EACH (reply, self->replies) {
        if (reply->state == REPLY_UNASKED) {
            unsigned version = links != NULL ? links->version_of(links, reply->source) : 0;
            if (version < LINK_VERSION_OF_REVIEWS)
                reply->state = version == 0 ? REPLY_MISSING : REPLY_TOO_OLD;
            else if (awaited < AWAITED_MAX && (reply->link = links->take(links, reply->source)) != NULL)
                ask(self, job, reply);
        }
        listen_to(reply);
        if (reply->state <= REPLY_AWAITED && now_ns >= self->deadline_ns)
            reply->state = REPLY_MISSING;
        if (reply->state > REPLY_AWAITED) {
            link_destroy(reply->link);
            reply->link = NULL;
        }
        awaited += reply->state == REPLY_AWAITED;
        is_over &= reply->state > REPLY_AWAITED;
    }
    return is_over;
}

void inquiry_prepare_sleep(const struct inquiry *self, struct wait_set *set)
{
    VECTOR_EACH (reply, self->replies)
        if (reply->link != NULL)
            link_prepare_sleep(reply->link, set);
}

/* All that a relay would be told, but for the settings that only pace it. */
static struct buffer encode_settings(const struct job *job, const struct job_spec *spec)
{
    struct feed_options options;
    read_options(job, spec, &options);
    struct message message = {.kind = MESSAGE_REVIEW, .review.source.settings = options.source};
    struct source_settings *settings = &message.review.source.settings;
    settings->end_time = settings->heartbeat_ns = settings->slice_ns = 0;
    settings->chunk_bytes = settings->max_row_bytes = settings->scan_connections = 1;
    struct buffer bytes = {0};
    struct codec codec = codec_writer(&bytes);
    message_code(&codec, &message, LINK_VERSION);
    options_free(&options);
    return bytes;
}

bool inquiry_is_needed(const struct job *job, const struct job_spec *altered)
{
    struct buffer before = encode_settings(job, &job->record.spec);
    struct buffer after = encode_settings(job, altered);
    bool differs = !slice_equal(buffer_slice(&before), buffer_slice(&after));
    buffer_free(&before);
    buffer_free(&after);
    return differs;
}
