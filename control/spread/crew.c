#include "control/spread/crew.h"

#include "control/api/json_fields.h"

/* A call to a node that has died may hang, long after the part has another. */
#define RECALL_DELAY_NS SECOND
#define ANSWER_PATIENCE_NS (5 * SECOND)
#define RETRY_DELAY_NS (100 * MILLISECOND)

static void member_free(struct crew_member *member)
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
        struct crew_member *member = &self->members.items[self->parts - 1];
        member->heard = member->calls;
        member->has_answered = false;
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
    self->members.items[place] = (struct crew_member){.name = name, .id = ++self->last_id};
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
    struct crew_member *member = &self->members.items[index];
    free(member->trouble);
    member->trouble = text_copy(text);
    member->has_answered = false;
    self->has_news = true;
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

static void take_answer(void *crew, uint64_t tag, json_t *result, const struct error *error)
{
    struct crew *self = crew;
    size_t index = 0;
    while (index < self->members.count && self->members.items[index].id != tag >> 32)
        index++;
    if (index == self->members.count || (int32_t)((uint32_t)tag - self->members.items[index].heard) <= 0)
        return;
    struct crew_member *member = &self->members.items[index];
    member->heard = (uint32_t)tag;
    member->awaited_ns = member->called_ns;
    self->has_news = true;
    if (result == NULL) {
        note_trouble(self, index, error->text);
        return;
    }
    free(member->trouble);
    member->trouble = NULL;
    member->has_answered = true;
    member->has_new_tables |= json_object_get(result, "tables") != NULL;
    keep_if_given(&member->view, json_object_get(result, "view"));
    keep_if_given(&member->tables, json_object_get(result, "tables"));
    part_report_free(&self->reports.items[index]);
    self->reports.items[index] = part_report_read(result);
}

bool crew_may_call(struct crew *self, size_t index, int64_t interval_ns, int64_t now_ns)
{
    const struct crew_member *member = &self->members.items[index];
    bool is_awaited = member->heard != member->calls;
    if (is_awaited && member->trouble == NULL && now_ns - member->awaited_ns >= ANSWER_PATIENCE_NS)
        note_trouble(self, index, "its node does not answer");
    for (size_t other = self->parts; index < self->parts && other < self->members.count; other++)
        if (strcmp(self->members.items[other].name, member->name) == 0)
            return false;
    int64_t least_ns = is_awaited ? RECALL_DELAY_NS : member->trouble != NULL ? RETRY_DELAY_NS : 0;
    return now_ns - member->called_ns >= GREATER(interval_ns, least_ns);
}

void crew_call(struct crew *self, size_t index, const char *verb, json_t *request, int64_t now_ns)
{
    struct crew_member *member = &self->members.items[index];
    member->awaited_ns = member->heard == member->calls ? now_ns : member->awaited_ns;
    member->calls++;
    member->called_ns = now_ns;
    json_object_update_new(request, json_pack("{ss so}", "verb", verb, "name", json_text(member->name)));
    switchboard_ask(self->switchboard, request,
                    (struct asker){take_answer, self, (uint64_t)member->id << 32 | member->calls});
}

bool crew_is_current(const struct crew *self, size_t part, uint64_t revision)
{
    const struct crew_member *member = &self->members.items[part];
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
