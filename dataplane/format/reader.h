/* How `cat`, `verify` and `tail` take a format's files. A command refuses a format that lacks its part. */
#pragma once

#include <stdio.h>

#include "frontier/base/bytes.h"
#include "frontier/schema/output.h"

/* A row that has its columns alone. All zeros is ready. */
struct plain_row {
    struct buffer text; /* as it is in the file, with its line end */
    size_t fields;
    const char *fault; /* NULL if it is well formed */
};

/* What `tail` keeps while it prints a file. */
struct line_printer {
    enum row_envelope envelope;
    struct slice topic;  /* empty for a RESOLVED file */
    struct buffer label; /* the format's; empty at each file's start */
    struct buffer scratch;
};

struct format_reader {
    /* May be NULL. Takes over a file that can seek, and gives what the rest of these describe: its changes as
     * wrapped lines. Reading fails with EBADMSG where the file is damaged. */
    FILE *(*open_lines)(FILE *file, const char *name);

    /* For `cat`. */
    bool is_text; /* each row ends with a line break */
    char quote;   /* if not 0, a line break between two of these ends no row */

    /* For `verify`, one of these. It replays changes with a parser of its own, which shares nothing with the
     * encoder. Of plain rows it checks the form. */
    bool has_changes;                                    /* a line each, wrapped or bare */
    bool (*read_row)(struct plain_row *row, FILE *file); /* false at the file's end */
    /* With read_row. */
    const char *title;                                   /* in messages */
    bool (*has_header)(const struct file_format *files); /* whether the first row is one; may be NULL */

    /* For `tail`: appends a line, given with its end, so that it names its table. False if it is no row. The
     * default format prints every feed's RESOLVED files. */
    bool (*print_line)(struct line_printer *printer, struct slice line, struct buffer *output);
};
