#include "dataplane/format/json/plan.h"

#include "dataplane/format/json/scalar.h"

/* The envelope's field names and punctuation, and the timestamp. */
#define ENVELOPE_BOUND 160

static struct step step_of(const struct buffer *text)
{
    struct step step = {0};
    if (text->length <= sizeof step.text)
        memcpy(step.text, text->data, step.length = (uint8_t)text->length);
    return step;
}

static struct step step_of_column(const struct plan *plan, size_t index)
{
    struct step step = step_of(&plan->columns.items[index].label);
    step.kind = plan->columns.items[index].shape.kind;
    step.column = (uint16_t)index;
    return step;
}

static bool plan_columns(struct plan *plan, const struct layout *layout)
{
    VECTOR_EACH (column, layout->columns) {
        struct planned_column *planned = VECTOR_PUSH(plan->columns);
        buffer_append_byte(&planned->label, ',');
        append_json_name(&planned->label, slice_of(column->name, strlen(column->name)));
        buffer_append_byte(&planned->label, ':');
        if (!shape_parse(&planned->shape, column->shape))
            return false;
        plan->nested |= shape_is_nested(&planned->shape);
        plan->fixed_bound += 2 * (planned->label.length + SCALAR_OVERHEAD_MAX);
    }
    return true;
}

struct plan *plan_create(const struct layout *layout, const char *source_name, bool diff)
{
    size_t steps = 1 + layout->columns.count + layout->key.count;
    struct plan *plan = memory_zeroed(1, sizeof *plan + steps * sizeof(struct step));
    plan->shown = layout_shown_columns(layout);
    plan->key_length = layout->key.count;
    plan->with_before = diff || layout->key.count == 0;
    plan->ending = NEW(struct buffer);
    buffer_append_byte(plan->ending, '"');
    if (source_name[0] != '\0') {
        buffer_append_text(plan->ending, ",\"source\":");
        append_json_name(plan->ending, slice_of(source_name, strlen(source_name)));
    }
    buffer_append_text(plan->ending, "}\n");
    plan->fixed_bound = ENVELOPE_BOUND + plan->ending->length + 2 * layout->key.count * SCALAR_OVERHEAD_MAX;
    if (!plan_columns(plan, layout)) {
        plan_destroy(plan);
        return NULL;
    }
    struct step *step = plan->steps;
    *step++ = step_of(plan->ending);
    for (size_t index = 0; index < plan->shown; index++)
        *step++ = step_of_column(plan, index);
    VECTOR_EACH (index, layout->key)
        *step++ = step_of_column(plan, *index);
    plan->is_quick = !plan->nested && plan->shown > 0 && plan->shown == plan->columns.count;
    return plan;
}

void plan_destroy(struct plan *plan)
{
    if (plan == NULL)
        return;
    VECTOR_EACH (column, plan->columns) {
        buffer_free(&column->label);
        shape_free(&column->shape);
    }
    VECTOR_FREE(plan->columns);
    buffer_free(plan->ending);
    free(plan->ending);
    free(plan);
}
