/* What a login uses: the URL's settings, laid over those of the option files. */
#pragma once

#include <mysql.h>

#include "drivers/source/mysql/connection/url.h"

/* Gives them to a handle that has yet to connect, and says what it must find of TLS once it has. */
bool login_options_apply(MYSQL *handle, const struct mysql_url *url, const struct mysql_host *address,
                         enum ssl_mode *ssl_mode, struct error *error);
