/* gen://?rows=N[&tables=T][&skew=S][&rate=R][&seed=S]: a deterministic, resumable log of inserted orders. */
#pragma once

#include "drivers/source/source.h"

extern const struct source_driver generator_driver;
