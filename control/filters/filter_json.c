#include "control/filters/filter_json.h"

#include <jansson.h>

static unsigned index_of(const char *name, const char *const *names, unsigned count)
{
    unsigned index = 0;
    while (index < count && strcmp(name, names[index]) != 0)
        index++;
    return index;
}

static bool parse_condition(struct box *box, json_t *object)
{
    const char *column = NULL;
    const char *type = NULL;
    const char *comparison = NULL;
    json_t *value = NULL;
    if (json_unpack(object, "{s:s, s:s, s:s, s:o !}", "column", &column, "type", &type, "op", &comparison,
                    "value", &value) != 0)
        return false;
    struct condition condition = {(char *)column, index_of(type, compared_type_names, COMPARED_TYPES),
                                  index_of(comparison, comparison_names, COMPARISONS),
                                  (char *)json_string_value(value)};
    box_add(box, condition);
    return condition.type < COMPARED_TYPES && condition.comparison < COMPARISONS &&
           (json_is_string(value) || json_is_null(value));
}

bool row_filter_parse(struct row_filter *filter, struct slice json)
{
    json_t *root = json_loadb((const char *)json.data, json.length, 0, NULL);
    *filter = (struct row_filter){.is_outside = json_object_get(root, "not_in") != NULL};
    const json_t *boxes = json_object_get(root, filter->is_outside ? "not_in" : "in");
    bool is_sound = json_object_size(root) == 1 && json_is_array(boxes);
    for (size_t index = 0; is_sound && index < json_array_size(boxes); index++) {
        const json_t *conditions = json_array_get(boxes, index);
        struct box *box = VECTOR_PUSH(filter->region);
        is_sound = json_is_array(conditions);
        for (size_t place = 0; is_sound && place < json_array_size(conditions); place++)
            is_sound = parse_condition(box, json_array_get(conditions, place));
    }
    json_decref(root);
    return is_sound;
}
