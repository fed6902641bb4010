#include "control/feed/old_relay.h"

/* An older relay tells of no table that is set aside, so each stays listed until that relay takes it. */
static void keep_set_aside(const struct source_task *self, struct source_state *state)
{
    VECTOR_EACH (aside, task_catalog(self)->set_aside) {
        bool has_rejoined = false;
        VECTOR_EACH (table, state->tables)
            has_rejoined |= strcmp(table->topic, aside->topic) == 0;
        if (!has_rejoined)
            aside_tables_add(&state->set_aside, aside->topic, slice_of(aside->reason, strlen(aside->reason)));
    }
}

/* A relay of the first release advises SQL that would undo what the DBA keeps from the feed. */
static void mend_old_remedy(char **text)
{
    static const char finding[] = "is published with a row filter or a column list;";
    struct buffer mended = {0};
    const char *rest = *text;
    for (const char *found; (found = strstr(rest, finding)) != NULL; rest = strchrnul(found, '\n'))
        buffer_printf(&mended, "%.*s%s its relay is too old for those, so upgrade it", (int)(found - rest),
                      rest, finding);
    buffer_append_text(&mended, rest);
    free(*text);
    *text = buffer_text(&mended);
}

void old_relay_mend_message(const struct source_task *self, struct message *message)
{
    if (message->kind == MESSAGE_FAILED)
        mend_old_remedy(&message->outcome.text);
    else if (message->kind == MESSAGE_NOTICE)
        mend_old_remedy(&message->notice.text);
    else if (message->kind == MESSAGE_BARRIER && message->barrier.has_catalog)
        keep_set_aside(self, &message->barrier.state);
}

static const char *need_of(const struct source_task *self)
{
    if (task_checkpoint(self)->gap != NULL)
        return "go on after a stored gap";
    if (table_rescan_is_owed(&self->table_rescan) && !self->rescan_owed)
        return "rescan single tables";
    if (task_format(self)->needs_types)
        return "give the types of columns, which this format needs";
    if (self->context->options->source.schema_change_policy == SCHEMA_CHANGE_MINIMAL)
        return "take schema_change_policy=minimal";
    return NULL;
}

void old_relay_check_fitness(struct source_task *self)
{
    const char *option = source_settings_beyond_version_1(&self->context->options->source);
    const char *need = need_of(self);
    if (option != NULL)
        error_set(&self->error, ERROR_FATAL,
                  "%sits relay is too old to take the option %.*s; upgrade that relay, and resume the feed",
                  self->label, (int)strcspn(option, "="), option);
    else if (need != NULL)
        error_set(&self->error, ERROR_FATAL,
                  "%sits relay is too old to %s; upgrade that relay, and resume the feed", self->label, need);
}
