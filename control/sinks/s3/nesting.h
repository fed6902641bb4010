/* Whoever reads a prefix takes every object below it, so no feed's prefix may lie in another's. */
#pragma once

#include "control/commit/folder/sink_folder.h"
#include "control/sinks/sink.h"

/* The small object by which a feed of files owns its prefix. */
#define OWNER_PATH STATE_FOLDER "/feed"

/* These are the sink kind's `overlap` and `check_apart`. */
enum overlap prefixes_overlap(const char *one, const char *other);
bool prefix_check_apart(const char *sink, const atomic_bool *must_stop, struct error *error);
