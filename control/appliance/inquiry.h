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
    json_t *spec;                  /* for a leader, whose parts do the asking */
    struct delegation *delegation; /* likewise, once they have been told to */
};

/* Asks about the settings of `spec`. The caller may then fill in the two lists. */
void inquiry_open(struct inquiry *self, const struct job *job, const struct job_spec *spec,
                  const struct text_list *sources, int64_t now_ns);
void inquiry_close(struct inquiry *self);
/* Returns whether every reply is in, or given up. */
bool inquiry_poll(struct inquiry *self, const struct job *job, struct link_supply *links, int64_t now_ns);
void inquiry_prepare_sleep(const struct inquiry *self, struct wait_set *set);

/* For a part, from its leader's `part.review`. Close it either way. */
bool inquiry_open_for_leader(struct inquiry *self, const struct job *part, const json_t *request,
                             int64_t now_ns, struct error *error);
json_t *inquiry_replies_json(struct inquiry *self, const struct job *part);

/* The feed has read the source's log to its end, so it knows of every table there. */
bool inquiry_finds_caught_up(const struct inquiry *self, const struct job *job, const char *source);
/* The topics of the tables that the feed takes from a source, or has set aside. */
struct text_list inquiry_known_topics(struct inquiry *self, const struct job *job, const char *source);
/* Whether a source could take one specification and refuse the other. */
bool inquiry_is_needed(const struct job *job, const struct job_spec *altered);
