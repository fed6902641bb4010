/* Uploads several files at once, and makes them visible one by one in name order. A large file goes up as
 * parts that nobody sees until its turn has come and they are completed. */
#pragma once

#include "control/sinks/destination.h"
#include "drivers/client/s3/s3.h"

#define UPLOAD_LANES 4

/* `follows_a_stop` means that an earlier process may have got part of the way with the first files. It
 * retries by itself, and so fails only when the delivery has stopped. */
bool upload_files(struct destination_host *delivery, struct s3_client *const clients[UPLOAD_LANES],
                  const struct spooled_files *files, bool follows_a_stop);
