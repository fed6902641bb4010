/* lines://PATH: a source that exists only to prove that one takes a folder and a line in the table. Each line
 * of a file that only grows is a transaction. The position counts lines, and the token is the place in the
 * file. */
#pragma once

#include "drivers/source/source.h"

extern const struct source_driver lines_driver;
