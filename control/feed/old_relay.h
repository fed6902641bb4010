/* What a task makes up for, or refuses, when its relay speaks version 1 of the link. */
#pragma once

#include "control/feed/task.h"

static inline bool task_has_old_relay(const struct source_task *self)
{
    return self->link != NULL && self->link->version < 2;
}

/* Turns its message into what a newer relay would have sent. */
void old_relay_mend_message(const struct source_task *self, struct message *message);
/* Gives the task a fatal error if its next session needs what that relay lacks. */
void old_relay_check_fitness(struct source_task *self);
