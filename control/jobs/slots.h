/* The sources in which a feed has, or had, a slot. A forgotten slot would fill its database's disk, so the
 * wish to release one is stored, and tried until the source's relay has confirmed it.
 *
 *   HELD ──► RELEASING ──► RELEASED ──► HELD, if the source is added again
 *     └──── never used ───────▲
 */
#pragma once

#include <jansson.h>

#include "control/jobs/job_settings.h"

enum slot_state {
    SLOT_HELD,
    SLOT_RELEASING, /* as soon as its relay can be reached */
    SLOT_RELEASED,
    SLOT_STATES,
};

struct slot {
    char *source;
    uint32_t id;
    enum slot_state state;
    bool is_used;            /* a relay was told to start, so the source may have it */
    uint64_t retained_bytes; /* of log, as last measured */
    int64_t measured_wall;   /* 0 if it never was */
    /* Not stored. */
    uint64_t used_serial; /* in a cluster, of the first record that has its use */
    struct link *link;    /* while no task has it */
    bool drop_sent;
    int64_t retry_at_ns;
    struct measuring {
        int64_t due_ns; /* 0 until its feed has stopped */
        bool is_asked;
        bool has_catalog;
        struct buffer catalog;
    } measuring; /* see held_logs.h */
};

struct slots {
    struct slot *items;
    size_t count;
    uint64_t feed_id; /* after which they are named */
};

void slots_free(struct slots *self);
json_t *slots_json(const struct slots *self);
/* Adds them. */
bool slots_read(struct slots *self, const json_t *array);
/* NULL if there is none. */
struct slot *slots_find(const struct slots *self, const char *source);
bool slots_are_releasing(const struct slots *self);
/* Whether some may be in use under another id than this. */
bool slots_are_of_another_feed(const struct slots *self, uint64_t feed_id);

/* Holds one for each source of a feed that was just opened. They come first, in its order. */
void slots_hold(struct slots *self, const struct feed *feed);
/* Adds those that only the sink knows, as after a restore of the appliance's state. */
void slots_recall(struct slots *self, const struct sink_folder *sink);
/* Before the feed is polled: notes which are about to be used. Returns whether that is to be stored. */
bool slots_note_use(struct slots *self, const struct feed *feed);
/* Marks for release all but those of these sources, which may be NULL. */
void slots_release(struct slots *self, const struct text_list *kept);
/* Stops trying to release them. */
void slots_abandon(struct slots *self);

/* Where there is no supply, the links of a feed that has stopped serve its next run. */
void slots_keep_links(struct slots *self, struct feed *feed);
/* A link for this source: a new one, or without a supply the one that was kept. NULL if there is none. */
struct link *slots_take_link(struct slots *self, struct link_supply *supply, const char *source);

struct release_context {
    const struct job_settings *settings;
    const char *feed_name;
    const char *root;        /* of the folder with the feed's state */
    const struct feed *feed; /* whose sources are left alone; may be NULL */
    bool has_changed;        /* set when there is something to store */
};

/* It lets the relay find the right database, and the slot in it. Empty if the sink no longer has it. */
struct catalog slots_read_catalog(const struct slots *self, const struct slot *slot,
                                  const struct release_context *context);
/* Asks relays to release what is marked. Returns the work done. */
unsigned slots_poll(struct slots *self, struct release_context *context, int64_t now_ns);
/* Adds what to sleep on, and returns the longest sleep. */
int64_t slots_prepare_sleep(const struct slots *self, struct wait_set *set);
