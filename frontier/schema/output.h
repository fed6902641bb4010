/* What a feed's files and messages look like. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define FORMAT_SETTINGS 14

enum row_envelope {
    ENVELOPE_WRAPPED,
    ENVELOPE_BARE,
    ENVELOPE_ROW,      /* only for messages */
    ENVELOPE_KEY_ONLY, /* likewise */
};

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZSTD,
};

/* The format of a sink's files, for good. All zeros is the default format with its default options. */
struct file_format {
    uint8_t number;                    /* see struct format */
    uint8_t settings[FORMAT_SETTINGS]; /* only the format knows what they mean */
    bool has_source_column;
};

/* As far as options decide them. */
static inline bool file_format_equal(struct file_format a, struct file_format b)
{
    return a.number == b.number && memcmp(a.settings, b.settings, sizeof a.settings) == 0;
}

static inline const char *envelope_name(enum row_envelope envelope)
{
    static const char *const names[] = {"wrapped", "bare", "row", "key_only"};
    return names[envelope];
}

static inline const char *compression_suffix(enum compression compression)
{
    return compression == COMPRESSION_GZIP ? ".gz" : compression == COMPRESSION_ZSTD ? ".zst" : "";
}
