#include "control/spread/crew.h"

#define ANSWER_PATIENCE_NS (5 * SECOND)
#define RETRY_DELAY_NS (100 * MILLISECOND)

static void member_free(struct member *member)
{
    free(member->name);
    free(member->trouble);
    json_decref(member->view);
    json_decref(member->view_taken);
    json_decref(member->tables);
}

void crew_free(struct crew *self)
{
    switchboard_forget(self->switchboard, self);
    VECTOR_EACH (member, self->members)
        member_free(member);
    VECTOR_EACH (report, self->reports)
        part_report_free(report);
    VECTOR_FREE(self->members);
    VECTOR_FREE(self->reports);
}

void crew_dismiss(struct crew *self)
{
    for (; self->parts > 0; self->parts--) {
        self->members.items[self->parts - 1].call = 0;
        self->members.items[self->parts - 1].has_answered = false;
    }
}

void crew_add(struct crew *self, char *name, bool retires)
{
    (void)VECTOR_PUSH(self->members);
    (void)VECTOR_PUSH(self->reports);
    size_t last = self->members.count - 1;
    size_t place = retires ? last : self->parts++;
    self->members.items[last] = self->members.items[place];
    self->reports.items[last] = self->reports.items[place];
    self->members.items[place] = (struct member){.name = name};
    self->reports.items[place] = (struct part_report){0};
}

bool crew_sweep(struct crew *self)
{
    size_t count = self->members.count;
    for (size_t index = count; index-- > self->parts;)
        if (self->members.items[index].has_answered && self->reports.items[index].revision == 0) {
            member_free(&self->members.items[index]);
            part_report_free(&self->reports.items[index]);
            VECTOR_REMOVE(self->members, index);
            VECTOR_REMOVE(self->reports, index);
        }
    return self->members.count < count;
}

static void note_trouble(struct crew *self, size_t index, const char *text)
{
    struct member *member = &self->members.items[index];
    free(member->trouble);
    member->trouble = text_copy(text);
    member->has_answered = false;
    member->call = 0;
    part_report_free(&self->reports.items[index]);
    self->reports.items[index] = (struct part_report){0};
}

static void keep_if_given(json_t **kept, json_t *given)
{
    if (given == NULL)
        return;
    json_decref(*kept);
    *kept = json_incref(given);
}

static void take_answer(void *crew, uint64_t call, json_t *result, const struct error *error)
{
    struct crew *self = crew;
    size_t index = 0;
    while (index < self->members.count && self->members.items[index].call != call)
        index++;
    if (index == self->members.count)
        return;
    self->has_news = true;
    if (result == NULL) {
        note_trouble(self, index, error->text);
        return;
    }
    struct member *member = &self->members.items[index];
    free(member->trouble);
    member->trouble = NULL;
    member->has_answered = true;
    member->call = 0;
    member->has_new_tables |= json_object_get(result, "tables") != NULL;
    keep_if_given(&member->view, json_object_get(result, "view"));
    keep_if_given(&member->tables, json_object_get(result, "tables"));
    part_report_free(&self->reports.items[index]);
    self->reports.items[index] = part_report_read(result);
}

bool crew_may_call(struct crew *self, size_t index, int64_t interval_ns, int64_t now_ns)
{
    const struct member *member = &self->members.items[index];
    if (member->call != 0 && now_ns - member->called_ns >= ANSWER_PATIENCE_NS)
        note_trouble(self, index, "its node does not answer");
    for (size_t other = self->parts; index < self->parts && other < self->members.count; other++)
        if (strcmp(self->members.items[other].name, member->name) == 0)
            return false;
    return member->call == 0 &&
           now_ns - member->called_ns >=
               (member->trouble != NULL ? GREATER(interval_ns, RETRY_DELAY_NS) : interval_ns);
}

void crew_call(struct crew *self, size_t index, const char *verb, json_t *request, int64_t now_ns)
{
    struct member *member = &self->members.items[index];
    member->call = ++self->last_call;
    member->called_ns = now_ns;
    json_object_update_new(request, json_pack("{ss so}", "verb", verb, "name", json_text(member->name)));
    switchboard_ask(self->switchboard, request, (struct asker){take_answer, self, member->call});
}

bool crew_is_current(const struct crew *self, size_t part, uint64_t revision)
{
    const struct member *member = &self->members.items[part];
    return member->has_answered && self->reports.items[part].revision == revision &&
           (uint64_t)field_integer(member->view, "revision") == revision;
}

bool crew_has_settled(const struct crew *self, uint64_t revision)
{
    for (size_t part = 0; part < self->parts; part++)
        if (!crew_is_current(self, part, revision) || self->reports.items[part].is_settling ||
            field_is_true(self->members.items[part].view, "is_settling"))
            return false;
    return true;
}
