#include "control/appliance/inquiry.h"

#define PATIENCE_NS (10 * SECOND)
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
    *self = (struct inquiry){0};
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
    struct recollection found = recall(self, job, source);
    struct text_list topics = {0};
    VECTOR_EACH (table, catalog_of(&found)->tables)
        text_list_add(&topics, table->topic);
    VECTOR_EACH (table, catalog_of(&found)->set_aside)
        text_list_add(&topics, table->topic);
    catalog_free(&found.loaded);
    return topics;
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
