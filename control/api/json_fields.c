#include "control/api/json_fields.h"

#include "dataplane/format/json/text.h"

json_t *json_text(const char *text)
{
    const uint8_t *at = (const uint8_t *)text;
    const uint8_t *end = at + strlen(text);
    uint8_t *valid = memory_resize(NULL, 2 * strlen(text));
    uint8_t *out = valid;
    while (at < end) {
        if (*at < 0x80)
            *out++ = *at++;
        else
            out = text_embed_character(out, &at, end);
    }
    json_t *string = json_stringn((char *)valid, (size_t)(out - valid));
    free(valid);
    return string;
}

json_t *json_text_or_null(const char *text)
{
    return text != NULL ? json_text(text) : json_null();
}

json_t *json_texts(const struct text_list *texts)
{
    json_t *array = json_array();
    VECTOR_EACH (text, *texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

json_t *json_time(struct timestamp time)
{
    char text[TIMESTAMP_TEXT_SIZE];
    return time.wall == 0 || time.wall == NEVER ? json_null() : json_string(timestamp_format(time, text));
}

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)LESSER(count, INT64_MAX));
}

json_t *json_seconds(int64_t duration_ns)
{
    int64_t milliseconds = duration_ns / MILLISECOND;
    return duration_ns < 0 ? json_null() : json_real((double)milliseconds / 1000);
}

const char *field_text(const json_t *object, const char *field)
{
    const char *text = json_string_value(json_object_get(object, field));
    return text != NULL ? text : "";
}

double field_number(const json_t *object, const char *field)
{
    return json_number_value(json_object_get(object, field));
}

int64_t field_integer(const json_t *object, const char *field)
{
    return json_integer_value(json_object_get(object, field));
}

bool field_is_true(const json_t *object, const char *field)
{
    return json_is_true(json_object_get(object, field));
}

const char *json_require_text(const json_t *object, const char *field, struct error *error)
{
    const char *text = json_string_value(json_object_get(object, field));
    if (text != NULL && text[0] != '\0')
        return text;
    error_set(error, ERROR_USAGE, "\"%s\" is missing; give it as a string that is not empty", field);
    return NULL;
}

bool json_read_texts(const json_t *object, const char *field, struct text_list *texts, struct error *error)
{
    const json_t *array = json_object_get(object, field);
    bool valid = array == NULL || json_is_array(array);
    for (size_t index = 0; valid && index < json_array_size(array); index++) {
        const char *text = json_string_value(json_array_get(array, index));
        if ((valid = text != NULL && text[0] != '\0'))
            text_list_add(texts, text);
    }
    return valid ||
           error_set(error, ERROR_USAGE, "\"%s\" must be a list of strings that are not empty", field);
}
