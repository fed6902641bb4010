/* PostgreSQL 14 and later as a source: libpq, a logical slot, and pgoutput. */
#pragma once

#include "drivers/source/source.h"

extern const struct source_driver postgres_driver;
