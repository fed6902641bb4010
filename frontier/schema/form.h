/* The form that a feed gives its rows. */
#pragma once

#include <stdbool.h>

enum format {
    FORMAT_JSON,
    FORMAT_CSV,
};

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

/* What the lines of a sink's files look like, for good. All zeros is wrapped JSON. */
struct line_form {
    enum format format;
    bool is_bare;
    bool has_header;        /* each CSV file starts with the columns' names */
    bool has_source_column; /* each CSV row ends with its source's name */
};

/* As far as options decide them. */
static inline bool line_form_equal(struct line_form a, struct line_form b)
{
    return a.format == b.format && a.is_bare == b.is_bare && a.has_header == b.has_header;
}

static inline const char *line_form_options(struct line_form form)
{
    if (form.format == FORMAT_CSV)
        return form.has_header ? "format=csv --with csv_header=on" : "format=csv --with csv_header=off";
    return form.is_bare ? "format=json --with envelope=bare" : "format=json --with envelope=wrapped";
}

static inline const char *envelope_name(enum row_envelope envelope)
{
    static const char *const names[] = {"wrapped", "bare", "row", "key_only"};
    return names[envelope];
}

static inline const char *format_suffix(enum format format)
{
    return format == FORMAT_CSV ? ".csv" : ".ndjson";
}

static inline const char *compression_suffix(enum compression compression)
{
    return compression == COMPRESSION_GZIP ? ".gz" : compression == COMPRESSION_ZSTD ? ".zst" : "";
}
