/* The library reads the option files itself, but passes over `ssl-mode` in silence, and goes on without TLS
 * in spite of the others. So what they demand of TLS is read here too. */
#pragma once

#include "drivers/source/mysql/connection/url.h"

/* The URL's mode, or if it leaves that out, the one that the option files ask for. */
bool option_files_find_ssl_mode(const struct mysql_url *url, enum ssl_mode *mode, struct error *error);
