#include "tools/host/findings.h"

#include <jansson.h>
#include <stdarg.h>

#include "control/api/json_fields.h"

static const char *const verdict_names[] = {"ok", "warning", "failure"};

void findings_add(struct findings *self, enum finding_verdict verdict, const char *topic, const char *format,
                  ...)
{
    char text[sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *semicolon = verdict != VERDICT_OK ? strstr(text, "; ") : NULL;
    if (semicolon != NULL)
        *semicolon = '\0';
    *VECTOR_PUSH(*self) = (struct finding){verdict, topic, text_copy(text),
                                           semicolon != NULL ? text_copy(semicolon + 2) : NULL};
}

static void print_json(const struct findings *self)
{
    json_t *list = json_array();
    VECTOR_EACH (finding, *self)
        json_array_append_new(list,
                              json_pack("{ss ss so so?}", "verdict", verdict_names[finding->verdict], "topic",
                                        finding->topic, "text", json_text(finding->text), "remedy",
                                        finding->remedy != NULL ? json_text(finding->remedy) : NULL));
    json_dumpf(list, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(list);
}

void findings_print(const struct findings *self, bool as_json)
{
    if (as_json) {
        print_json(self);
        return;
    }
    VECTOR_EACH (finding, *self) {
        printf("%-9s%-15s%s\n", verdict_names[finding->verdict], finding->topic, finding->text);
        if (finding->remedy != NULL)
            printf("%24sremedy: %s\n", "", finding->remedy);
    }
}

size_t findings_failures(const struct findings *self)
{
    size_t failures = 0;
    VECTOR_EACH (finding, *self)
        failures += finding->verdict == VERDICT_FAILURE;
    return failures;
}

void findings_free(struct findings *self)
{
    VECTOR_EACH (finding, *self) {
        free(finding->text);
        free(finding->remedy);
    }
    VECTOR_FREE(*self);
}
