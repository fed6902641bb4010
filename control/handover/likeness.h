/* Whether the feed that a sink holds is the one that a writer was asked to run. */
#pragma once

#include "control/handover/keeper.h"

/* It was made in this sink, is not spread, and is the folder's feed if that has one. */
bool likeness_check_feed(const struct keeper *keeper, const struct head *head, struct error *error);
/* It has the given sources and no others. NULL stands for any. */
bool likeness_check_sources(const struct keeper *keeper, const struct text_list *given,
                            const struct checkpoint *checkpoint, struct error *error);
