#include "dataplane/encode/plan.h"

#include "dataplane/encode/scalar.h"

/* The envelope's field names and punctuation, and the timestamp. */
#define ENVELOPE_BOUND 160

struct plan *plan_create(const struct layout *layout, const char *source_name, bool diff)
{
    struct plan *plan = NEW(struct plan);
    VECTOR_COPY(plan->key, layout->key);
    plan->shown = layout->columns.count;
    plan->shown -= plan->shown > 0 && layout->columns.items[plan->shown - 1].name[0] == '\0';
    plan->with_before = diff || layout->key.count == 0;
    buffer_append_byte(&plan->ending, '"');
    if (source_name[0] != '\0') {
        buffer_append_text(&plan->ending, ",\"source\":");
        append_json_name(&plan->ending, slice_of(source_name, strlen(source_name)));
    }
    buffer_append_text(&plan->ending, "}\n");
    plan->fixed_bound = ENVELOPE_BOUND + plan->ending.length + 2 * layout->key.count * SCALAR_OVERHEAD_MAX;

    VECTOR_EACH (column, layout->columns) {
        struct planned_column *planned = VECTOR_PUSH(plan->columns);
        buffer_append_byte(&planned->label, ',');
        append_json_name(&planned->label, slice_of(column->name, strlen(column->name)));
        buffer_append_byte(&planned->label, ':');
        if (!shape_parse(&planned->shape, column->shape)) {
            plan_destroy(plan);
            return NULL;
        }
        plan->nested |= shape_is_nested(&planned->shape);
        plan->fixed_bound += 2 * (planned->label.length + SCALAR_OVERHEAD_MAX);
    }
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
    VECTOR_FREE(plan->key);
    buffer_free(&plan->ending);
    free(plan);
}
