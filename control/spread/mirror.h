/* Keeps a leader's record like that of an ordinary feed, from what its parts show: its slots, the rescans
 * that it still owes, an alteration's trial and its error. So verbs can judge it as any other, and new parts,
 * or the feed itself if it is gathered, go on from there. Each function returns whether there is something to
 * store. */
#pragma once

#include "control/jobs/job.h"
#include "control/spread/crew.h"
#include "control/spread/lineup.h"

/* Gives it a slot for each of the lineup's sources, by id. */
void mirror_lineup(struct job *leader, const struct lineup *lineup);
/* For the view of a part that has taken the leader's last order. */
bool mirror_part(struct job *leader, const struct lineup *lineup, uint32_t part, const json_t *view);
/* Once all parts have taken an order to run. */
bool mirror_trial(struct job *leader, const struct crew *crew);
/* Takes back the alteration that is to blame, if there is one, and otherwise stops a feed that runs. */
bool mirror_error(struct job *leader, const char *text, enum on_error on_error);
