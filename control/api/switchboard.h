/* Takes each request to the verb that answers it, and the answer back to whoever asked. In a cluster, a
 * router sees each request first, and may take it to other nodes. It does no I/O. */
#pragma once

#include "control/api/verbs.h"

struct asker {
    /* Called once, perhaps before the question has returned. It borrows the result, which is NULL for the
     * error. */
    void (*take)(void *context, uint64_t tag, json_t *result, const struct error *error);
    void *context;
    uint64_t tag;
};

struct open_call {
    uint64_t number;
    struct asker asker;
};

struct switchboard {
    const struct verb_table *tables;
    size_t table_count;
    /* Answers as a verb does. NULL outside a cluster. */
    json_t *(*route)(void *router, const json_t *request, struct error *error);
    json_t *(*describe_cluster)(void *router); /* likewise NULL */
    void *router;
    VECTOR(struct open_call) calls;
    uint64_t last_call;
};

/* Those who still wait get no answer. */
void switchboard_free(struct switchboard *self);

/* Takes over the request, which has a "verb", and numbers it in the field "call". In a cluster, one with a
 * "name" goes to the node that has that job, or stays here if none has. */
void switchboard_ask(struct switchboard *self, json_t *request, struct asker asker);
/* The same, for this process alone. */
void switchboard_ask_here(struct switchboard *self, json_t *request, struct asker asker);
/* After a verb has said ANSWER_FOLLOWS to this request. Takes over the result, which is NULL for the error.
 */
void switchboard_answer(struct switchboard *self, const json_t *request, json_t *result,
                        const struct error *error);
/* Adds the field "cluster" to a status, if there is one. */
void switchboard_add_cluster(const struct switchboard *self, json_t *status);
/* Askers with this context get no more answers. */
void switchboard_forget(struct switchboard *self, const void *context);
