#include "frontier/base/state_file.h"

#define TAG_SIZE 8
#define HEADER_SIZE (TAG_SIZE + 4)
#define CHECKSUM_SIZE 8

void state_file_begin(struct buffer *output, const char tag[8])
{
    uint8_t header[HEADER_SIZE];
    memcpy(header, tag, TAG_SIZE);
    store_le32(header + TAG_SIZE, STATE_VERSION);
    buffer_assign(output, slice_of(header, sizeof header));
}

uint64_t state_file_end(struct buffer *output)
{
    uint64_t checksum = bytes_hash(output->data, output->length, 0);
    store_le64(buffer_reserve(output, CHECKSUM_SIZE), checksum);
    output->length += CHECKSUM_SIZE;
    return checksum;
}

void state_file_reopen(struct buffer *output)
{
    output->length -= CHECKSUM_SIZE;
}

uint32_t state_file_version(struct slice file)
{
    return load_le32(file.data + TAG_SIZE);
}

uint64_t state_file_checksum(struct slice file)
{
    return load_le64(file.data + file.length - CHECKSUM_SIZE);
}

bool state_file_open(struct slice file, const char tag[8], struct slice *body, struct error *error)
{
    if (file.length < HEADER_SIZE + CHECKSUM_SIZE || memcmp(file.data, tag, TAG_SIZE) != 0 ||
        bytes_hash(file.data, file.length - CHECKSUM_SIZE, 0) != state_file_checksum(file))
        return error_set(error, ERROR_FATAL, "is damaged: its checksum does not match; " RESTORE_REMEDY);
    uint32_t version = state_file_version(file);
    if (version > STATE_VERSION)
        return error_set(
            error, ERROR_FATAL,
            "has format %u, and this release reads up to %u; use the newer tidemark that wrote it", version,
            STATE_VERSION);
    *body = slice_of(file.data + HEADER_SIZE, file.length - HEADER_SIZE - CHECKSUM_SIZE);
    return true;
}
