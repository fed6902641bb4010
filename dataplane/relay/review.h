/* A relay's answer to `feed alter`: what names mean in its database, or whether other settings would work
 * there. It changes nothing. A review has a link of its own, so the feed's session goes on beside it. */
#pragma once

#include "dataplane/relay/concealer.h"
#include "dataplane/wire/link.h"

/* An appliance may be newer than its relay. */
bool review_options(const struct source_settings *settings, struct error *error);
/* Blocks for as long as the database does, or until the host gives up. */
void review_answer(const struct source_driver *driver, const char *url, const struct relay_privacy *privacy,
                   const struct review *review, struct source_host *host, struct link *link);
/* For a link that has no relay: waits for its one review, and answers that. */
void review_serve(const struct source_driver *driver, const char *url, const struct relay_privacy *privacy,
                  struct link *link);
