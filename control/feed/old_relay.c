#include "control/feed/old_relay.h"

/* An older relay tells of no table that is set aside, so each stays listed until that relay takes it. */
static void keep_set_aside(const struct catalog *catalog, struct source_state *state)
{
    VECTOR_EACH (aside, catalog->set_aside) {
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

void old_relay_mend_message(struct message *message, const struct catalog *catalog)
{
    if (message->kind == MESSAGE_FAILED)
        mend_old_remedy(&message->outcome.text);
    else if (message->kind == MESSAGE_NOTICE)
        mend_old_remedy(&message->notice.text);
    else if (message->kind == MESSAGE_BARRIER && message->barrier.has_catalog)
        keep_set_aside(catalog, &message->barrier.state);
}
