#include "control/jobs/rule_lists.h"

#include "control/api/json_fields.h"
#include "drivers/source/column_rules.h"

bool rule_lists_read(struct rule_lists *self, const json_t *object, struct error *error)
{
    return json_read_texts(object, "excluded_columns", &self->excluded, error) &&
           json_read_texts(object, "hashed_columns", &self->hashed, error);
}

json_t *rule_lists_add_to(const struct rule_lists *self, json_t *object)
{
    json_object_set_new(object, "excluded_columns", json_texts(&self->excluded));
    json_object_set_new(object, "hashed_columns", json_texts(&self->hashed));
    return object;
}

struct rule_lists rule_lists_copy(const struct rule_lists *self)
{
    return (struct rule_lists){text_list_copy(&self->excluded), text_list_copy(&self->hashed)};
}

void rule_lists_free(struct rule_lists *self)
{
    text_list_free(&self->excluded);
    text_list_free(&self->hashed);
}

/* Returns whether it was there. */
static bool remove_rule(struct rule_lists *self, const char *written)
{
    bool was_there = false;
    while (text_list_remove(&self->excluded, written) || text_list_remove(&self->hashed, written))
        was_there = true;
    return was_there;
}

bool rule_lists_alter(struct rule_lists *self, const json_t *request, size_t *changes, struct error *error)
{
    const struct {
        const char *field;
        struct text_list *list; /* that gains the rule */
    } alterations[] = {
        {"drop_column_rules", NULL}, {"hash_columns", &self->hashed}, {"exclude_columns", &self->excluded}};
    bool valid = true;
    for (size_t index = 0; valid && index < COUNT_OF(alterations); index++) {
        struct text_list names = {0};
        valid = json_read_texts(request, alterations[index].field, &names, error);
        *changes += names.count;
        VECTOR_EACH (written, names) {
            bool was_there = remove_rule(self, *written);
            if (alterations[index].list != NULL)
                text_list_add(alterations[index].list, *written);
            else if (!was_there)
                valid = error_set(error, ERROR_FATAL,
                                  "the feed has no rule for %s; write it as `feed show` has it", *written);
        }
        text_list_free(&names);
    }
    return valid;
}

bool rule_lists_assign(const struct rule_lists *self, struct text_list *options, struct error *error)
{
    return column_rules_assign(options, TREATMENT_EXCLUDED, &self->excluded, error) &&
           column_rules_assign(options, TREATMENT_HASHED, &self->hashed, error);
}
