#include "dataplane/wire/claim.h"

#include "dataplane/wire/message.h"

#define NAME_OFFSET (CLAIM_SIZE - CLAIMED_NAME_MAX)

bool claim_send(struct channel *channel, const struct claim *claim)
{
    uint8_t frame[CLAIM_SIZE] = {claim->version};
    store_le64(frame + 1, claim->instance);
    store_le64(frame + 9, (uint64_t)claim->age_ns);
    memcpy(frame + NAME_OFFSET, claim->source, strnlen(claim->source, CLAIMED_NAME_MAX));
    return channel->write(channel, frame, sizeof frame) == sizeof frame;
}

bool answer_send(struct channel *channel, struct answer answer)
{
    uint8_t frame[ANSWER_SIZE] = {answer.version, (uint8_t)answer.verdict};
    store_le32(frame + 2, answer.endpoint.address);
    store_le16(frame + 6, answer.endpoint.port);
    store_le16(frame + 8, answer.datagram_max);
    return channel->write(channel, frame, sizeof frame) == sizeof frame;
}

bool node_list_send(struct channel *channel, const char *nodes)
{
    size_t length = strlen(nodes);
    INVARIANT(length <= NODE_LIST_MAX);
    struct answer answer = {
        .verdict = VERDICT_NODES, .datagram_max = (uint16_t)length, .version = LINK_VERSION_OF_CLUSTERS};
    return answer_send(channel, answer) && channel->write(channel, nodes, length) == (ssize_t)length;
}

static enum greeting_state receive(struct channel *channel, struct greeting *greeting, size_t size)
{
    while (greeting->length < size) {
        ssize_t length = channel->read(channel, greeting->bytes + greeting->length, size - greeting->length);
        if (length <= 0)
            return length < 0 ? GREETING_CUT_OFF : GREETING_PARTIAL;
        greeting->length += (size_t)length;
        if (greeting->bytes[0] < LINK_VERSION_OLDEST)
            return GREETING_FOREIGN;
    }
    return GREETING_WHOLE;
}

enum greeting_state claim_receive(struct channel *channel, struct greeting *greeting, struct claim *claim)
{
    enum greeting_state state = receive(channel, greeting, CLAIM_SIZE);
    if (state != GREETING_WHOLE)
        return state;
    *claim = (struct claim){.version = greeting->bytes[0],
                            .instance = load_le64(greeting->bytes + 1),
                            .age_ns = (int64_t)load_le64(greeting->bytes + 9)};
    memcpy(claim->source, greeting->bytes + NAME_OFFSET, CLAIMED_NAME_MAX);
    return claim->age_ns >= 0 ? GREETING_WHOLE : GREETING_FOREIGN;
}

enum greeting_state answer_receive(struct channel *channel, struct greeting *greeting, struct answer *answer)
{
    enum greeting_state state = receive(channel, greeting, ANSWER_SIZE);
    if (state != GREETING_WHOLE)
        return state;
    const uint8_t *frame = greeting->bytes;
    *answer = (struct answer){.verdict = (enum verdict)frame[1],
                              .endpoint = {.address = load_le32(frame + 2), .port = load_le16(frame + 6)},
                              .datagram_max = load_le16(frame + 8),
                              .version = frame[0]};
    size_t mtu = answer->datagram_max + IP_UDP_HEADERS_SIZE;
    bool is_sound = frame[1] == VERDICT_ACCEPTED ? mtu >= MTU_MIN && mtu <= MTU_MAX
                    : frame[1] == VERDICT_NODES  ? answer->datagram_max <= NODE_LIST_MAX
                                                 : frame[1] < VERDICT_OTHER_VERSION;
    return is_sound && answer->version <= LINK_VERSION ? GREETING_WHOLE : GREETING_FOREIGN;
}
