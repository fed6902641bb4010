/* An alteration that took effect before all could check it: a relay was away or too old, or the sink has
 * other settings. If one of those then stops the feed, the alteration is taken back, and the feed goes on. */
#pragma once

#include "control/jobs/job_spool.h"

/* All zeros is none. */
struct trial {
    struct job_spec before;   /* has no name unless the trial is open */
    struct text_list sources; /* that have yet to run with the alteration */
    bool awaits_sink;
    bool is_awaited; /* whoever asked for it has no answer yet */
    /* It stays open after that answer, and is stored. Only one that withholds nothing may: what an operator
     * was told is dropped must not come back. */
    bool lasts;
    char *refusal; /* why the last was taken back, until someone has seen that; or NULL */
};

static inline bool trial_is_open(const struct trial *self)
{
    return self->before.name != NULL;
}

void trial_free(struct trial *self);
/* For a run that began with the alteration. Returns whether that has ended the trial. */
bool trial_follow(struct trial *self, const struct feed *feed, const struct job_spool *spool);
/* For such a run that has stopped. If it is the alteration's fault, this ends the trial and gives the
 * specification to go back to. */
bool trial_fail(struct trial *self, const struct feed *feed, const struct job_spool *spool,
                struct job_spec *before);
/* The same for a feed that could not be opened, as its takeover has failed. */
bool trial_fail_takeover(struct trial *self, const struct error *error, struct job_spec *before);
/* And for a spread feed, one of whose parts has stopped. */
bool trial_fail_elsewhere(struct trial *self, const struct error *error, struct job_spec *before);

/* NULL if there is nothing to store. */
json_t *trial_json(const struct trial *self);
/* Takes NULL. */
bool trial_read(struct trial *self, const json_t *object, struct error *error);
