/* `run` takes its column rules from its flags, so a forgotten flag would publish a private column. */
#pragma once

#include "control/feed/feed.h"
#include "tools/cli/source_flags.h"

/* Refuses flags that lack a rule which the feed has run with, unless --drop-column-rule names that rule. */
bool kept_rules_check(const struct feed *feed, const struct source_flags *sources,
                      const struct arguments *arguments, struct error *error);
