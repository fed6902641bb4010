#include "control/api/switchboard.h"

#include "control/api/json_fields.h"
#include "frontier/base/bytes.h"

void switchboard_free(struct switchboard *self)
{
    VECTOR_FREE(self->calls);
}

static json_t *dispatch(void *context, const json_t *request, struct error *error)
{
    const struct switchboard *self = context;
    const char *name = json_require_text(request, "verb", error);
    if (name == NULL)
        return NULL;
    struct buffer known = {0};
    for (const struct verb_table *table = self->tables; table < self->tables + self->table_count; table++)
        for (const struct verb *verb = table->verbs; verb != NULL && verb->name != NULL; verb++) {
            if (strcmp(verb->name, name) == 0) {
                buffer_free(&known);
                return verb->answer(table->context, request, error);
            }
            buffer_printf(&known, " %s", verb->name);
        }
    if (strncmp(name, "node.", strlen("node.")) == 0 && self->route == NULL)
        error_set(error, ERROR_FATAL,
                  "this process is in no cluster; for `serve`, add [cluster] to its configuration");
    else
        error_set(error, ERROR_USAGE, "this process has no verb \"%.64s\"; it has:%s", name,
                  buffer_text(&known));
    buffer_free(&known);
    return NULL;
}

static void place_call(struct switchboard *self, json_t *request, struct asker asker, bool is_routed)
{
    *VECTOR_PUSH(self->calls) = (struct open_call){++self->last_call, asker};
    json_object_set_new(request, "call", json_count(self->last_call));
    struct error error = {0};
    json_t *result = is_routed ? self->route(self->router, request, &error) : dispatch(self, request, &error);
    if (result != ANSWER_FOLLOWS)
        switchboard_answer(self, request, result, &error);
    json_decref(request);
}

void switchboard_ask(struct switchboard *self, json_t *request, struct asker asker)
{
    place_call(self, request, asker, self->route != NULL);
}

void switchboard_ask_here(struct switchboard *self, json_t *request, struct asker asker)
{
    place_call(self, request, asker, false);
}

void switchboard_answer(struct switchboard *self, const json_t *request, json_t *result,
                        const struct error *error)
{
    uint64_t number = (uint64_t)json_integer_value(json_object_get(request, "call"));
    for (size_t index = self->calls.count; index-- > 0;)
        if (self->calls.items[index].number == number) {
            struct asker asker = self->calls.items[index].asker;
            VECTOR_REMOVE(self->calls, index);
            asker.take(asker.context, asker.tag, result, error);
            break;
        }
    json_decref(result);
}

void switchboard_forget(struct switchboard *self, const void *context)
{
    for (size_t index = self->calls.count; index-- > 0;)
        if (self->calls.items[index].asker.context == context)
            VECTOR_REMOVE(self->calls, index);
}

void switchboard_add_cluster(const struct switchboard *self, json_t *status)
{
    if (self->describe_cluster != NULL)
        json_object_set_new(status, "cluster", self->describe_cluster(self->router));
}
