#include "control/api/requests.h"

#include "control/api/json_fields.h"

static int append_bytes(const char *bytes, size_t length, void *output)
{
    buffer_append(output, bytes, length);
    return 0;
}

void append_json_line(struct buffer *output, json_t *value)
{
    json_dump_callback(value, append_bytes, output, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    buffer_append_byte(output, '\n');
    json_decref(value);
}

void request_grant(json_t *result, struct buffer *answer)
{
    append_json_line(answer,
                     json_pack("{si sb so}", "version", CONTROL_VERSION, "ok", true, "result", result));
}

void request_refuse(const struct error *error, struct buffer *answer)
{
    append_json_line(answer, json_pack("{si sb ss so}", "version", CONTROL_VERSION, "ok", false, "kind",
                                       error->kind == ERROR_USAGE ? "usage" : "failure", "error",
                                       json_text(error->text)));
}

static json_t *dispatch(const json_t *request, const struct verb_table *tables, size_t table_count,
                        struct error *error)
{
    if (json_integer_value(json_object_get(request, "version")) != CONTROL_VERSION) {
        error_set(error, ERROR_USAGE,
                  "this socket speaks version %d; send \"version\":%d, or use its own release's CLI",
                  CONTROL_VERSION, CONTROL_VERSION);
        return NULL;
    }
    const char *name = json_require_text(request, "verb", error);
    if (name == NULL)
        return NULL;
    struct buffer known = {0};
    for (const struct verb_table *table = tables; table < tables + table_count; table++)
        for (const struct verb *verb = table->verbs; verb != NULL && verb->name != NULL; verb++) {
            if (strcmp(verb->name, name) == 0) {
                buffer_free(&known);
                return verb->answer(table->context, request, error);
            }
            buffer_printf(&known, " %s", verb->name);
        }
    error_set(error, ERROR_USAGE, "this process has no verb \"%.64s\"; it has:%s", name, buffer_text(&known));
    buffer_free(&known);
    return NULL;
}

void request_answer(struct slice line, uint64_t client, const struct verb_table *tables, size_t table_count,
                    struct buffer *answer)
{
    struct error error = {0};
    json_error_t problem;
    json_t *request = json_loadb((const char *)line.data, line.length, JSON_REJECT_DUPLICATES, &problem);
    json_t *result = NULL;
    if (json_object_set_new(request, "client", json_count(client)) == 0)
        result = dispatch(request, tables, table_count, &error);
    else
        error_set(&error, ERROR_USAGE, "a request is one JSON object on one line: %s",
                  request == NULL ? problem.text : "this is a list");
    if (result == NULL)
        request_refuse(&error, answer);
    else if (result != ANSWER_FOLLOWS)
        request_grant(result, answer);
    json_decref(request);
}
