#include "drivers/source/source.h"

/* Link version 1 has a fixed place for this one of the drivers' options. */
#define VERSION_1_OPTION "publication="

static bool is_of_version_1(const char *assignment)
{
    return strncmp(assignment, VERSION_1_OPTION, strlen(VERSION_1_OPTION)) == 0;
}

static void code_version_1_option(struct codec *codec, struct text_list *options)
{
    char *value = NULL;
    VECTOR_EACH (assignment, *options)
        if (is_of_version_1(*assignment))
            value = *assignment + strlen(VERSION_1_OPTION);
    codec_text(codec, &value);
    if (codec->output != NULL)
        return;
    if (value[0] != '\0')
        *VECTOR_PUSH(*options) = text_format(VERSION_1_OPTION "%s", value);
    free(value);
}

const char *source_settings_beyond_version_1(const struct source_settings *settings)
{
    VECTOR_EACH (assignment, settings->options)
        if (!is_of_version_1(*assignment))
            return *assignment;
    return NULL;
}

void source_settings_assign(struct source_settings *settings, const struct option_spec *option,
                            const char *assignment)
{
    VECTOR_EACH (earlier, settings->options)
        if (option_find(option, *earlier) == option) {
            text_list_remove(&settings->options, *earlier);
            break;
        }
    *VECTOR_PUSH(settings->options) = text_format("%s%s", option->name, assignment + strlen(option->name));
}

static void code_settings(struct codec *codec, struct source_settings *settings)
{
    codec_text_list(codec, &settings->tables);
    codec_text_list(codec, &settings->excluded);
    code_version_1_option(codec, &settings->options);
    CODEC_ENUM(codec, settings->initial_scan, INITIAL_SCAN_ONLY);
    /* A tagged field says if it is minimal. */
    enum schema_change_policy policy = settings->schema_change_policy == SCHEMA_CHANGE_MINIMAL
                                           ? SCHEMA_CHANGE_BACKFILL
                                           : settings->schema_change_policy;
    CODEC_ENUM(codec, policy, SCHEMA_CHANGE_STOP);
    if (codec->output == NULL)
        settings->schema_change_policy = policy;
    codec_bool(codec, &settings->diff);
    codec_bool(codec, &settings->rescan);
    codec_timestamp(codec, &settings->cursor);
    codec_i64(codec, &settings->end_time);
    codec_i64(codec, &settings->heartbeat_ns);
    codec_u64(codec, &settings->chunk_bytes);
    codec_u64(codec, &settings->max_row_bytes);
    codec_u32(codec, &settings->scan_connections);
    codec->failed |= settings->scan_connections == 0 || settings->scan_connections > SCAN_LANES_MAX;
}

void source_holds_free(struct source_holds *holds)
{
    VECTOR_EACH (hold, *holds) {
        free(hold->name);
        free(hold->sink);
    }
    VECTOR_FREE(*holds);
}

void source_settings_free(struct source_settings *settings)
{
    text_list_free(&settings->tables);
    text_list_free(&settings->excluded);
    text_list_free(&settings->options);
    text_list_free(&settings->rescanned_topics);
}

void source_start_code(struct codec *codec, struct source_start *start)
{
    codec_u64(codec, &start->feed_id);
    codec_u32(codec, &start->source_id);
    code_settings(codec, &start->settings);
    codec_u64(codec, &start->position);
    codec_buffer(codec, &start->catalog);
    codec_span_set(codec, &start->chunks);
}

void source_start_free(struct source_start *start)
{
    source_settings_free(&start->settings);
    buffer_free(&start->catalog);
    VECTOR_FREE(start->chunks);
    free(start->sink);
    buffer_free(&start->token);
}

void table_summaries_code(struct codec *codec, struct table_summaries *tables)
{
    CODEC_EACH (codec, table, *tables) {
        codec_u32(codec, &table->id);
        codec_bool(codec, &table->keyed);
        codec_text(codec, &table->topic);
        codec->failed |= table->id >= TABLES_MAX;
    }
}

void table_summaries_free(struct table_summaries *tables)
{
    VECTOR_EACH (table, *tables)
        free(table->topic);
    VECTOR_FREE(*tables);
}

void source_state_code(struct codec *codec, struct source_state *state)
{
    codec_buffer(codec, &state->catalog);
    table_summaries_code(codec, &state->tables);
    codec_bool(codec, &state->scanning);
    codec_u64(codec, &state->chunks_owed);
    codec_bool(codec, &state->ticks);
    codec_i64(codec, &state->time);
    codec_u64(codec, &state->position);
    codec->failed |= state->time > WALL_MAX;
}

void source_state_free(struct source_state *state)
{
    buffer_free(&state->catalog);
    buffer_free(&state->token);
    buffer_free(&state->layouts);
    table_summaries_free(&state->tables);
    aside_tables_free(&state->set_aside);
    VECTOR_FREE(state->incomplete);
    VECTOR_FREE(state->outline);
    *state = (struct source_state){0};
}

bool source_check_bounds(const struct source_settings *settings, int64_t now, struct error *error)
{
    char asked[TIMESTAMP_TEXT_SIZE];
    char earliest[TIMESTAMP_TEXT_SIZE];
    timestamp_format_iso(now, earliest);
    if (settings->cursor.wall != 0 && settings->cursor.wall < now)
        return error_set(
            error, ERROR_FATAL,
            "cursor %s is too old: a new feed can read this source's log only from now, %s; leave "
            "the cursor out to start with a scan, or resume the feed that holds the older log",
            timestamp_format_iso(settings->cursor.wall, asked), earliest);
    if (settings->end_time <= now)
        return error_set(error, ERROR_FATAL,
                         "the feed would end at %s, before it starts at %s; give a later end_time or --until",
                         timestamp_format_iso(settings->end_time, asked), earliest);
    return true;
}
