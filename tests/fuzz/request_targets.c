/* What an operator writes: options, and requests on the control socket. */
#include "control/api/requests.h"
#include "control/api/switchboard.h"
#include "control/jobs/job_spec.h"
#include "tests/fuzz/targets.h"

static void check_options(const struct feed_options *options)
{
    INVARIANT(options->file_size > 0 && options->source.max_row_bytes > 0);
    INVARIANT(options->checkpoint_interval_ns > 0 && options->resolved_interval_ns >= 0);
    INVARIANT(options->source.cursor.wall >= 0 && options->source.end_time >= 0);
    INVARIANT(options->source.scan_connections >= 1 && options->source.scan_connections <= SCAN_LANES_MAX);
}

/* One assignment on each line. */
void fuzz_options(struct slice input)
{
    char *text = (char *)padded_copy(input, 1);
    struct error error = {0};
    struct feed_options options;
    options_init(&options);
    bool accepted = true;
    for (char *rest = text, *line; accepted && (line = strsep(&rest, "\n")) != NULL;)
        accepted = options_set(&options, line, &error);
    if (accepted && options_finish(&options, &error))
        check_options(&options);
    else
        INVARIANT(error.kind == ERROR_USAGE && error.text[0] != '\0');
    options_free(&options);
    free(text);
}

/* Reads a feed from the request, alters it by the request's "alter", and gives what would be stored. */
static json_t *describe_feed(void *context, const json_t *request, struct error *error)
{
    (void)context;
    struct job_spec spec = {0};
    struct feed_options options = {0};
    json_t *stored = NULL;
    if (job_spec_read(&spec, request, error) &&
        job_spec_alter(&spec, json_object_get(request, "alter"), &(struct table_meanings){0}, error) &&
        job_spec_options(&spec, NULL, &options, error)) {
        check_options(&options);
        stored = job_spec_json(&spec);
        job_spec_free(&spec);
        INVARIANT(job_spec_read(&spec, stored, error));
    }
    INVARIANT(stored != NULL || error->text[0] != '\0');
    options_free(&options);
    job_spec_free(&spec);
    return stored;
}

static void take_answer(void *answer, uint64_t tag, json_t *result, const struct error *error)
{
    (void)tag;
    if (result != NULL)
        request_grant(json_incref(result), answer);
    else
        request_refuse(error, answer);
}

void fuzz_request(struct slice input)
{
    static const struct verb verbs[] = {{"feed", describe_feed}, {0}};
    struct buffer answer = {0};
    struct switchboard switchboard = {.tables = &(struct verb_table){verbs, NULL}, .table_count = 1};
    struct error error;
    json_t *request = request_parse(input, &error);
    if (request != NULL)
        switchboard_ask(&switchboard, request, (struct asker){take_answer, &answer, 0});
    else
        request_refuse(&error, &answer);
    switchboard_free(&switchboard);
    INVARIANT(answer.length > 1 && answer.data[0] == '{' && answer.data[answer.length - 1] == '\n');
    expect_json_line(buffer_slice(&answer));
    buffer_free(&answer);
}
