#include "tools/reader/row_output.h"

#include <stdio.h>

#include "dataplane/format/json/text.h"
#include "dataplane/format/parquet/change_schema.h"
#include "tools/reader/parser.h"

static void append_string(struct buffer *json, struct slice text)
{
    uint8_t *start = buffer_reserve(json, TEXT_EXPANSION_MAX * text.length + 2);
    uint8_t *out = start;
    *out++ = '"';
    for (const uint8_t *at = text.data; at < text.data + text.length;)
        out = text_escape_character(out, &at, text.data + text.length);
    *out++ = '"';
    json->length += (size_t)(out - start);
}

void json_append_name(struct buffer *json, struct slice name)
{
    append_string(json, name);
    buffer_append_byte(json, ':');
}

bool row_output_print(struct slice object, const char *source)
{
    fwrite_unlocked(object.data, 1, object.length - 1, stdout);
    if (source[0] != '\0') {
        struct buffer member = {0};
        buffer_printf(&member, "%s\"" SOURCE_NAME "\":", object.length > strlen("{}") ? "," : "");
        append_string(&member, slice_of_text(source));
        fwrite_unlocked(member.data, 1, member.length, stdout);
        buffer_free(&member);
    }
    fputs_unlocked("}\n", stdout);
    return !ferror_unlocked(stdout);
}
