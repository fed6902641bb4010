#include "dataplane/wire/message.h"

#define WINDOW_MAX (256 * MIB)

/* A tag belongs to its kind of message, and is never given another meaning. */
enum start_field {
    START_WITNESS = 1,
    START_HAS_GAP,
    START_FAILURES,
    START_SINK,
    START_TOKEN,
    START_SOURCE_OPTIONS,
    START_RESCANNED_TOPICS,
    START_SET_ASIDE,
    START_FOLLOWS_GAP,
    START_MINIMAL_POLICY,
    START_DELETES_BY_VALUE,
    START_NEEDS_LAYOUTS,
    START_SLICE,
    START_EPOCH = 128, /* a session's own come after its source's */
};

enum barrier_field {
    BARRIER_WITNESS = 1,
    BARRIER_KEEPS_NO_POSITION,
    BARRIER_TOKEN,
    BARRIER_SET_ASIDE,
    BARRIER_LAYOUTS,
    BARRIER_INCOMPLETE,
    BARRIER_OUTLINE,
};

enum status_field {
    STATUS_GAUGES = 1,
    STATUS_AWAITS_TRANSACTIONS,
    STATUS_HASH_KEY_MARK,
};

static void code_assignment(struct codec *codec, struct assignment *assignment)
{
    CODEC_EACH (codec, route, assignment->routes) {
        codec_span(codec, &route->span);
        codec_u32(codec, &route->core);
        codec->failed |= route->core >= CORES_MAX;
    }
    codec->failed |= assignment->routes.count == 0;
    codec_u64(codec, &assignment->chunk_cores);
    codec_i64(codec, &assignment->clock);
}

static void code_start(struct codec *codec, struct session_start *start)
{
    source_start_code(codec, &start->source);
    if (codec->output == NULL)
        start->committed = frontier_create();
    frontier_code(codec, start->committed, source_span(start->source.source_id));
    CODEC_EACH (codec, endpoint, start->cores) {
        uint32_t port = endpoint->port;
        codec_u32(codec, &endpoint->address);
        codec_u32(codec, &port);
        endpoint->port = (uint16_t)port;
        for (size_t index = 0; index < sizeof endpoint->mac; index++)
            codec_u8(codec, &endpoint->mac[index]);
    }
    codec_u32(codec, &start->window);
    codec_i64(codec, &start->mark_interval_ns);
    codec->failed |= start->cores.count == 0 || start->cores.count > CORES_MAX ||
                     __builtin_popcount(start->window) != 1 || start->window > WINDOW_MAX;
    code_assignment(codec, &start->assignment);
}

static void code_status(struct codec *codec, struct relay_status *status)
{
    codec_u64(codec, &status->retained_bytes);
    codec_u64(codec, &status->rows);
    codec_i64(codec, &status->period_ns);
    CODEC_EACH (codec, load, status->loads) {
        codec_u64(codec, &load->key);
        codec_u64(codec, &load->rows);
        codec_u64(codec, &load->bytes);
    }
    codec_u64(codec, &status->retransmits);
}

static void code_outcome(struct codec *codec, struct outcome *outcome)
{
    CODEC_ENUM(codec, outcome->kind, ERROR_UNREADABLE);
    codec_text(codec, &outcome->text);
}

static void code_review(struct codec *codec, struct review *review)
{
    source_start_code(codec, &review->source);
    codec_text_list(codec, &review->names);
    codec_text_list(codec, &review->change.added_tables);
    codec_bool(codec, &review->change.may_rescan);
}

/* Each message starts with one flag, which only these kinds use. */
static bool *flag_of(struct message *message, bool *unused)
{
    switch (message->kind) {
    case MESSAGE_START:
        return &message->start.source.owes_scan;
    case MESSAGE_CLOSE:
        return &message->close.drops;
    case MESSAGE_BARRIER:
        return &message->barrier.has_catalog;
    case MESSAGE_NOTICE:
        return &message->notice.is_warning;
    default:
        return unused;
    }
}

static void code_fixed_part(struct codec *codec, struct message *message, unsigned version)
{
    CODEC_ENUM(codec, message->kind, version >= LINK_VERSION_OF_REVIEWS ? MESSAGE_MEASURE : MESSAGE_CLOSED);
    codec_u32(codec, &message->session);
    codec_bool(codec, flag_of(message, &(bool){false}));
    switch (message->kind) {
    case MESSAGE_START:
        code_start(codec, &message->start);
        break;
    case MESSAGE_BARRIER_DONE:
        code_assignment(codec, &message->barrier_done);
        break;
    case MESSAGE_RELEASE:
        codec_u64(codec, &message->release_position);
        break;
    case MESSAGE_RAISE:
        codec_i64(codec, &message->raise_wall);
        break;
    case MESSAGE_CLOSE:
        codec_u64(codec, &message->close.position);
        break;
    case MESSAGE_DROP:
    case MESSAGE_MEASURE:
        source_start_code(codec, &message->drop);
        break;
    case MESSAGE_BARRIER:
        codec_u32(codec, &message->barrier.number);
        CODEC_ENUM(codec, message->barrier.reason, BARRIER_EXHAUSTED);
        source_state_code(codec, &message->barrier.state);
        break;
    case MESSAGE_FAILED:
    case MESSAGE_CLOSED:
        code_outcome(codec, &message->outcome);
        break;
    case MESSAGE_REVIEW:
        code_review(codec, &message->review);
        break;
    case MESSAGE_REVIEWED:
        code_outcome(codec, &message->reviewed.outcome);
        codec_text_list(codec, &message->reviewed.topics);
        break;
    case MESSAGE_NOTICE:
        codec_small(codec, ERROR_NONE, ERROR_NONE);
        codec_text(codec, &message->notice.text);
        break;
    case MESSAGE_STATUS:
        code_status(codec, &message->status);
        break;
    case MESSAGE_PROBE:
    case MESSAGE_PAUSE:
        break;
    }
}

static void code_start_fields(struct codec *codec, struct source_start *start)
{
    CODEC_FIELD (codec, START_WITNESS, start->witness.digest != 0)
        witness_code(codec, &start->witness);
    CODEC_FIELD (codec, START_HAS_GAP, start->has_gap)
        start->has_gap = true;
    CODEC_FIELD (codec, START_FAILURES, start->failures != 0)
        codec_u32(codec, &start->failures);
    CODEC_FIELD (codec, START_SINK, start->sink != NULL)
        codec_text(codec, &start->sink);
    CODEC_FIELD (codec, START_TOKEN, start->token.length > 0)
        codec_buffer(codec, &start->token);
    CODEC_FIELD (codec, START_SOURCE_OPTIONS, source_settings_beyond_version_1(&start->settings) != NULL) {
        if (codec->output == NULL)
            text_list_free(&start->settings.options); /* the field repeats what the fixed part has */
        codec_text_list(codec, &start->settings.options);
    }
    CODEC_FIELD (codec, START_RESCANNED_TOPICS, start->settings.rescanned_topics.count > 0)
        codec_text_list(codec, &start->settings.rescanned_topics);
    CODEC_FIELD (codec, START_SET_ASIDE, start->set_aside_digest != 0)
        codec_u64(codec, &start->set_aside_digest);
    CODEC_FIELD (codec, START_FOLLOWS_GAP, start->follows_gap)
        start->follows_gap = true;
    CODEC_FIELD (codec, START_MINIMAL_POLICY, start->settings.schema_change_policy == SCHEMA_CHANGE_MINIMAL)
        start->settings.schema_change_policy = SCHEMA_CHANGE_MINIMAL;
    CODEC_FIELD (codec, START_DELETES_BY_VALUE, start->settings.deletes_by_value)
        start->settings.deletes_by_value = true;
    CODEC_FIELD (codec, START_NEEDS_LAYOUTS, start->settings.needs_layouts)
        start->settings.needs_layouts = true;
    CODEC_FIELD (codec, START_SLICE, start->settings.slice_ns != 0)
        codec_i64(codec, &start->settings.slice_ns);
}

static void code_session_fields(struct codec *codec, struct session_start *start)
{
    code_start_fields(codec, &start->source);
    CODEC_FIELD (codec, START_EPOCH, start->epoch != 0)
        codec_u64(codec, &start->epoch);
}

static void code_outline(struct codec *codec, struct scan_outline *outline)
{
    CODEC_EACH (codec, part, *outline) {
        codec_u32(codec, &part->table);
        codec_u64(codec, &part->chunks.start);
        codec_u64(codec, &part->chunks.end);
        codec->failed |= part->chunks.start >= part->chunks.end;
    }
}

static void code_state_fields(struct codec *codec, struct source_state *state)
{
    CODEC_FIELD (codec, BARRIER_WITNESS, state->witness.digest != 0)
        witness_code(codec, &state->witness);
    CODEC_FIELD (codec, BARRIER_KEEPS_NO_POSITION, state->keeps_no_position)
        state->keeps_no_position = true;
    CODEC_FIELD (codec, BARRIER_TOKEN, state->token.length > 0)
        codec_buffer(codec, &state->token);
    CODEC_FIELD (codec, BARRIER_SET_ASIDE, state->set_aside.count > 0)
        aside_tables_code(codec, &state->set_aside);
    CODEC_FIELD (codec, BARRIER_LAYOUTS, state->has_layouts) {
        state->has_layouts = true;
        codec_buffer(codec, &state->layouts);
    }
    CODEC_FIELD (codec, BARRIER_INCOMPLETE, state->names_incomplete) {
        state->names_incomplete = true;
        codec_span_set(codec, &state->incomplete);
    }
    CODEC_FIELD (codec, BARRIER_OUTLINE, state->outline.count > 0)
        code_outline(codec, &state->outline);
}

static void code_status_fields(struct codec *codec, struct relay_status *status)
{
    CODEC_FIELD (codec, STATUS_GAUGES, status->gauges.count > 0)
        source_gauges_code(codec, &status->gauges);
    CODEC_FIELD (codec, STATUS_AWAITS_TRANSACTIONS, status->awaits_transactions)
        status->awaits_transactions = true;
    CODEC_FIELD (codec, STATUS_HASH_KEY_MARK, status->hash_key_mark != 0)
        codec_u64(codec, &status->hash_key_mark);
}

void message_code(struct codec *codec, struct message *message, unsigned version)
{
    code_fixed_part(codec, message, version);
    if (version < 2)
        return;
    codec->skips_unknown = true;
    if (message->kind == MESSAGE_START)
        code_session_fields(codec, &message->start);
    else if (message->kind == MESSAGE_DROP || message->kind == MESSAGE_MEASURE)
        code_start_fields(codec, &message->drop);
    else if (message->kind == MESSAGE_REVIEW)
        code_start_fields(codec, &message->review.source);
    else if (message->kind == MESSAGE_BARRIER)
        code_state_fields(codec, &message->barrier.state);
    else if (message->kind == MESSAGE_STATUS)
        code_status_fields(codec, &message->status);
    codec_end_fields(codec);
}

void review_answer_free(struct review_answer *answer)
{
    free(answer->outcome.text);
    text_list_free(&answer->topics);
}

void message_free(struct message *message)
{
    switch (message->kind) {
    case MESSAGE_START:
        source_start_free(&message->start.source);
        frontier_destroy(message->start.committed);
        VECTOR_FREE(message->start.cores);
        VECTOR_FREE(message->start.assignment.routes);
        break;
    case MESSAGE_BARRIER_DONE:
        VECTOR_FREE(message->barrier_done.routes);
        break;
    case MESSAGE_DROP:
    case MESSAGE_MEASURE:
        source_start_free(&message->drop);
        break;
    case MESSAGE_BARRIER:
        source_state_free(&message->barrier.state);
        break;
    case MESSAGE_FAILED:
    case MESSAGE_CLOSED:
        free(message->outcome.text);
        break;
    case MESSAGE_NOTICE:
        free(message->notice.text);
        break;
    case MESSAGE_STATUS:
        VECTOR_FREE(message->status.loads);
        break;
    case MESSAGE_REVIEW:
        source_start_free(&message->review.source);
        text_list_free(&message->review.names);
        text_list_free(&message->review.change.added_tables);
        break;
    case MESSAGE_REVIEWED:
        review_answer_free(&message->reviewed);
        break;
    case MESSAGE_RELEASE:
    case MESSAGE_PROBE:
    case MESSAGE_RAISE:
    case MESSAGE_PAUSE:
    case MESSAGE_CLOSE:
        break;
    }
    memset(message, 0, sizeof *message);
}
