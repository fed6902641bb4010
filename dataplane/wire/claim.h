/* What opens a control link, after TLS and before any message: the relay claims a source, and the appliance
 * answers. An accepted link is a spare until a second answer says that a feed has taken it.
 * Both frames have a fixed size and start with a version, so no reader takes a byte too many. The claim has
 * the newest that the relay speaks, and the answers have the one that the link will use.
 * In between, a node of a cluster sends the addresses of all its nodes, and again when those change. */
#pragma once

#include "drivers/net/port/port.h"
#include "drivers/system/channel.h"

#define CLAIMED_NAME_MAX 128
#define CLAIM_SIZE (17 + CLAIMED_NAME_MAX)
#define ANSWER_SIZE 10
#define NODE_LIST_MAX 16000 /* bytes; with its frame it fits one TLS record */

struct claim {
    uint8_t version;
    uint64_t instance; /* random, for each start of a relay */
    int64_t age_ns;    /* since that start; no two clocks have to agree */
    char source[CLAIMED_NAME_MAX + 1];
};

enum verdict {
    VERDICT_ACCEPTED, /* endpoint: the appliance's port; datagram_max */
    VERDICT_TAKEN,
    VERDICT_FOREIGN_SOURCE,
    VERDICT_FENCED, /* endpoint: the newer relay */
    VERDICT_OTHER_VERSION,
    VERDICT_NODES, /* datagram_max: the length of the list that follows */
};

struct answer {
    enum verdict verdict;
    struct endpoint endpoint;
    uint16_t datagram_max;
    uint8_t version;
};

/* A frame that is being read. All zeros is an empty one. */
struct greeting {
    uint8_t bytes[CLAIM_SIZE];
    size_t length;
};

enum greeting_state {
    GREETING_PARTIAL,
    GREETING_WHOLE,
    GREETING_CUT_OFF,
    GREETING_FOREIGN, /* malformed, or of a version that this end does not speak */
};

/* Nothing else waits to be written at that time, so a frame goes out whole or the link is broken. */
bool claim_send(struct channel *channel, const struct claim *claim);
bool answer_send(struct channel *channel, struct answer answer);
/* Each is HOST:PORT, with commas between, and the sender is first. */
bool node_list_send(struct channel *channel, const char *nodes);

enum greeting_state claim_receive(struct channel *channel, struct greeting *greeting, struct claim *claim);
enum greeting_state answer_receive(struct channel *channel, struct greeting *greeting, struct answer *answer);
