/* A leader's inquiry, put to its parts. */
#pragma once

#include "control/jobs/job.h"

/* Sends `part.review` to each part that has some of the sources. It adds those to a copy of the request. */
struct delegation *delegation_open(const struct job *leader, const json_t *request,
                                   const struct text_list *sources);
/* Takes NULL. */
void delegation_close(struct delegation *self);
bool delegation_is_over(const struct delegation *self);
/* What its part has answered for this source; NULL if nothing. */
const json_t *delegation_reply(const struct delegation *self, const char *source);
