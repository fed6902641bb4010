/* One review, put to the relays of some of a job's sources. The job's feed is not disturbed. */
#pragma once

#include "control/jobs/job.h"

enum reply_state {
    REPLY_UNASKED,
    REPLY_AWAITED,
    REPLY_SOUND,
    REPLY_REFUSED,
    REPLY_MISSING, /* its relay or its database is away, or too slow */
    REPLY_TOO_OLD, /* its relay takes no reviews */
};

struct reply {
    char *source;
    enum reply_state state;
    struct link *link;
    struct review_answer answer;
};

/* All zeros is one that is over. */
struct inquiry {
    struct feed_options options;
    struct text_list names; /* to look up; without any, the options are checked */
    struct text_list added_tables;
    VECTOR(struct reply) replies;
    struct checkpoint checkpoint; /* as last loaded, for a job whose feed is closed */
    bool has_checkpoint;
    int64_t deadline_ns;
};

/* Asks about the settings of `spec`. The caller may then fill in the two lists. */
void inquiry_open(struct inquiry *self, const struct job *job, const struct job_spec *spec,
                  const struct text_list *sources, int64_t now_ns);
void inquiry_close(struct inquiry *self);
/* Returns whether every reply is in, or given up. */
bool inquiry_poll(struct inquiry *self, const struct job *job, struct link_supply *links, int64_t now_ns);
void inquiry_prepare_sleep(const struct inquiry *self, struct wait_set *set);

/* The topics of the tables that the feed takes from a source, or has set aside. */
struct text_list inquiry_known_topics(struct inquiry *self, const struct job *job, const char *source);
/* Whether a source could take one specification and refuse the other. */
bool inquiry_is_needed(const struct job *job, const struct job_spec *altered);
