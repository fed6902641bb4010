/* A message of the log in UTF-8; see connection/transcoder.h. */
#pragma once

#include "drivers/source/postgres/connection/transcoder.h"

/* Gives the message itself if it has no names or values, or is malformed. Otherwise the result lasts until
 * the next call. */
struct slice transcode_message(struct transcoder *transcoder, struct database *database,
                               struct slice message);
