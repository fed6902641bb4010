/* Picks a source's driver by its URL. */
#pragma once

#include "drivers/source/source.h"

/* NULL, with an error, if the scheme is unknown or the URL is malformed. The error never quotes the URL. */
const struct source_driver *source_driver_for(const char *url, struct error *error);
