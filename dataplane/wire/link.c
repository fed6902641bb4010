#include "dataplane/wire/link.h"

#define FRAME_HEADER_SIZE 5
#define MESSAGE_SIZE_MAX (256 * MIB)
#define READ_SIZE (16 * KIB)

struct link *link_create(struct channel *channel, uint8_t version)
{
    struct link *link = NEW(struct link);
    link->channel = channel;
    link->version = version;
    return link;
}

void link_destroy(struct link *link)
{
    if (link == NULL)
        return;
    if (link->watch != NULL)
        link_watch_remove(link->watch, link->channel->descriptor);
    link->channel->destroy(link->channel);
    buffer_free(&link->incoming);
    buffer_free(&link->outgoing);
    free(link);
}

struct link *link_join(struct link *link, struct link_watch *watch)
{
    if (link_watch_add(watch, link->channel->descriptor, &link->is_quiet))
        link->watch = watch;
    return link;
}

static void flush(struct link *link)
{
    if (link->broken || link->outgoing.length == 0)
        return;
    ssize_t written = link->channel->write(link->channel, link->outgoing.data, link->outgoing.length);
    link->broken = written < 0;
    buffer_drop_front(&link->outgoing, written < 0 ? link->outgoing.length : (size_t)written);
}

void link_send(struct link *link, struct message *message)
{
    if (link->broken)
        return;
    size_t start = link->outgoing.length;
    buffer_append(&link->outgoing, (uint8_t[FRAME_HEADER_SIZE]){[4] = link->version}, FRAME_HEADER_SIZE);
    struct codec codec = codec_writer(&link->outgoing);
    message_code(&codec, message, link->version);
    store_le32(link->outgoing.data + start, (uint32_t)(link->outgoing.length - start - FRAME_HEADER_SIZE));
    flush(link);
}

static bool has_whole_frame(const struct link *link)
{
    return link->incoming.length >= FRAME_HEADER_SIZE &&
           link->incoming.length - FRAME_HEADER_SIZE >= load_le32(link->incoming.data);
}

static bool needs_more_bytes(struct link *link)
{
    if (link->incoming.length >= FRAME_HEADER_SIZE)
        link->broken |=
            load_le32(link->incoming.data) > MESSAGE_SIZE_MAX || link->incoming.data[4] != link->version;
    return !link->broken && !has_whole_frame(link);
}

bool link_receive(struct link *link, struct message *message)
{
    flush(link);
    while (needs_more_bytes(link)) {
        if (link->is_quiet)
            return false;
        ssize_t length =
            link->channel->read(link->channel, buffer_reserve(&link->incoming, READ_SIZE), READ_SIZE);
        link->broken = length < 0;
        link->is_quiet = length == 0 && link->watch != NULL;
        if (length <= 0)
            return false;
        link->incoming.length += (size_t)length;
    }
    if (link->broken)
        return false;
    size_t length = load_le32(link->incoming.data);
    struct codec codec = codec_reader(slice_of(link->incoming.data + FRAME_HEADER_SIZE, length));
    *message = (struct message){0};
    message_code(&codec, message, link->version);
    buffer_drop_front(&link->incoming, FRAME_HEADER_SIZE + length);
    link->broken = !codec_finished(&codec);
    if (link->broken)
        message_free(message);
    return !link->broken;
}

void link_prepare_sleep(const struct link *link, struct wait_set *set)
{
    /* A message that is already read makes no descriptor readable; being writable ends the sleep instead. */
    bool has_work = link->outgoing.length > 0 || has_whole_frame(link);
    if (!link->broken && (has_work || !link->is_quiet))
        wait_set_add(set, link->channel->descriptor,
                     (short)((link->is_quiet ? 0 : POLLIN) | (has_work ? POLLOUT : 0)));
}
