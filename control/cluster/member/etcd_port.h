/* How a member talks to etcd without waiting for it: errands go out, one at a time, and news comes back. */
#pragma once

#include "drivers/etcd/pairs.h"
#include "drivers/system/mailbox.h"

/* The keys that every node watches. */
#define ROSTER_PREFIX "cluster/"

enum errand_kind {
    ERRAND_GRANT,
    ERRAND_RENEW,
    ERRAND_REVOKE,
    ERRAND_COMMIT,
};

struct etcd_errand {
    struct letter letter;
    enum errand_kind kind;
    int64_t seconds; /* of a grant */
    int64_t lease;
    struct etcd_transaction transaction;
};

enum news_kind {
    NEWS_SNAPSHOT, /* all the pairs; changes follow it without a gap, until the next NEWS_AWAY */
    NEWS_CHANGES,
    NEWS_AWAY,
    /* Each errand ends in one of these. */
    NEWS_DONE,    /* after the changes that it made */
    NEWS_REFUSED, /* a condition did not hold, or the lease has expired */
    NEWS_UNKNOWN, /* it may have been done, or be done yet */
};

struct etcd_news {
    struct letter letter;
    enum news_kind kind;
    struct etcd_pairs pairs;
    int64_t lease;       /* that was granted */
    char *cause;         /* of NEWS_AWAY */
    bool needs_operator; /* trying again cannot mend that */
};

struct etcd_port {
    /* Takes it over. */
    void (*send)(struct etcd_port *self, struct etcd_errand *errand);
    /* NULL for none. The caller frees it. */
    struct etcd_news *(*receive)(struct etcd_port *self);
};

static inline void etcd_errand_destroy(struct etcd_errand *errand)
{
    etcd_transaction_free(&errand->transaction);
    free(errand);
}

static inline void etcd_news_destroy(struct etcd_news *news)
{
    etcd_pairs_free(&news->pairs);
    free(news->cause);
    free(news);
}
