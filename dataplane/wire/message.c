#include "dataplane/wire/message.h"

#define WINDOW_MAX (256 * MIB)

enum message_field {
    FIELD_WITNESS = 1,
    FIELD_HAS_GAP,
    FIELD_FAILURES,
    FIELD_SINK,
    FIELD_KEEPS_NO_POSITION,
};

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
}

static void code_routes(struct codec *codec, struct placement *routes)
{
    CODEC_EACH (codec, route, *routes) {
        codec_span(codec, &route->span);
        codec_u32(codec, &route->core);
        codec->failed |= route->core >= CORES_MAX;
    }
    codec->failed |= routes->count == 0;
}

static void code_fixed_part(struct codec *codec, struct message *message)
{
    CODEC_ENUM(codec, message->kind, MESSAGE_CLOSED);
    codec_u32(codec, &message->session);
    codec_bool(codec, &message->flag);
    switch (message->kind) {
    case MESSAGE_START:
        code_start(codec, &message->start);
        __attribute__((fallthrough));
    case MESSAGE_BARRIER_DONE:
        code_routes(codec, &message->routes);
        codec_u64(codec, &message->chunk_cores);
        __attribute__((fallthrough));
    case MESSAGE_RAISE:
        codec_i64(codec, &message->wall);
        break;
    case MESSAGE_RELEASE:
    case MESSAGE_CLOSE:
        codec_u64(codec, &message->position);
        break;
    case MESSAGE_PROBE:
    case MESSAGE_PAUSE:
        break;
    case MESSAGE_BARRIER:
        codec_u32(codec, &message->barrier);
        CODEC_ENUM(codec, message->reason, BARRIER_EXHAUSTED);
        source_state_code(codec, &message->state);
        break;
    case MESSAGE_FAILED:
    case MESSAGE_NOTICE:
    case MESSAGE_CLOSED:
        CODEC_ENUM(codec, message->failure, ERROR_UNREADABLE);
        codec_text(codec, &message->text);
        break;
    case MESSAGE_STATUS:
        codec_u64(codec, &message->retained_bytes);
        codec_u64(codec, &message->rows);
        codec_i64(codec, &message->wall);
        CODEC_EACH (codec, load, message->loads) {
            codec_u64(codec, &load->key);
            codec_u64(codec, &load->rows);
            codec_u64(codec, &load->bytes);
        }
        /* An older relay ends its message before this. */
        if (codec->output != NULL || codec->input.length > 0)
            codec_u64(codec, &message->retransmits);
        break;
    case MESSAGE_DROP:
        source_start_code(codec, &message->start.source);
        break;
    }
}

static void code_fields(struct codec *codec, struct message *message)
{
    struct source_start *start = &message->start.source;
    struct witness *witness = message->kind == MESSAGE_BARRIER ? &message->state.witness : &start->witness;
    codec->skips_unknown = true;
    CODEC_FIELD (codec, FIELD_WITNESS, witness->digest != 0)
        witness_code(codec, witness);
    CODEC_FIELD (codec, FIELD_HAS_GAP, start->has_gap)
        start->has_gap = true;
    CODEC_FIELD (codec, FIELD_FAILURES, start->failures != 0)
        codec_u32(codec, &start->failures);
    CODEC_FIELD (codec, FIELD_SINK, start->sink != NULL)
        codec_text(codec, &start->sink);
    CODEC_FIELD (codec, FIELD_KEEPS_NO_POSITION, message->state.keeps_no_position)
        message->state.keeps_no_position = true;
    codec_end_fields(codec);
}

void message_code(struct codec *codec, struct message *message, unsigned version)
{
    code_fixed_part(codec, message);
    if (version >= 2)
        code_fields(codec, message);
}

void message_free(struct message *message)
{
    free(message->text);
    VECTOR_FREE(message->routes);
    VECTOR_FREE(message->loads);
    source_state_free(&message->state);
    source_start_free(&message->start.source);
    frontier_destroy(message->start.committed);
    VECTOR_FREE(message->start.cores);
    *message = (struct message){0};
}
