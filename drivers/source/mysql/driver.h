/* MySQL and MariaDB, through their binary logs. */
#pragma once

#include "drivers/source/source.h"

extern const struct source_driver mysql_driver;
