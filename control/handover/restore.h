/* Fills a state folder from the image in its sink. */
#pragma once

#include "control/handover/keeper.h"

/* Replaces all that the folder has by the tenure's image. Files that are right already stay. What the sink
 * has lost of the image becomes the spool's loss. The caller sees to the cache's note. */
bool restore_folder(struct keeper *keeper, struct error *error);
