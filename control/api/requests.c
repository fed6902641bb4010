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

json_t *request_parse(struct slice line, struct error *error)
{
    json_error_t problem;
    json_t *request = json_loadb((const char *)line.data, line.length, JSON_REJECT_DUPLICATES, &problem);
    if (!json_is_object(request))
        error_set(error, ERROR_USAGE, "a request is one JSON object on one line: %s",
                  request == NULL ? problem.text : "this is a list");
    else if (json_integer_value(json_object_get(request, "version")) != CONTROL_VERSION)
        error_set(error, ERROR_USAGE,
                  "this socket speaks version %d; send \"version\":%d, or use its own release's CLI",
                  CONTROL_VERSION, CONTROL_VERSION);
    else
        return request;
    json_decref(request);
    return NULL;
}
