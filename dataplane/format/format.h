/* A format of files. Each is one folder here and one line in table.c. */
#pragma once

#include "dataplane/format/reader.h"
#include "frontier/base/option.h"
#include "frontier/schema/file_name.h"
#include "frontier/schema/layout.h"

#define FORMAT_NUMBERS 16
#define FORMAT_COUNTERS 4

struct encoding;
struct file_writer;
struct run;

/* What a feed asks of its format. */
struct format_request {
    const struct text_list *options; /* NAME=VALUE, for option_fill */
    bool sends_messages;             /* its files are a spool, from which messages are made */
    bool is_export;
    bool diff;
    bool has_foreign_option; /* another format's. That is refused anyway, but this one may say why */
};

struct format_choice {
    struct file_format files;
    enum row_envelope messages;
};

struct format {
    const char *name;
    uint8_t number;     /* below FORMAT_NUMBERS. Checkpoints store it, so it never changes */
    const char *suffix; /* a dot and small letters */
    const char *help;   /* may be NULL */
    const struct option_spec *options;
    /* The names of what it counts in a workspace, up to the first NULL. Each starts with format_ and its own
     * name, and shows among a core's counters. */
    const char *counters[FORMAT_COUNTERS];
    bool compresses_itself; /* `compression` is for its recoder, is zstd by default, and adds no suffix */
    bool needs_types;       /* of columns. Its files are then named by layout_typed_schema_id */
    bool deletes_by_value;  /* it writes a change's `where`, and its readers apply that */
    bool makes_tables;      /* its files are a spool, from which a table stage keeps tables */
    /* NULL, or the error for a source that has to be scanned a second time. */
    const char *rescan_refusal;
    /* NULL, or the error for a feed that began with one source and gets another. With it, `has_source_column`
     * is set in a feed that begins with several. */
    const char *second_source_refusal;

    /* Checks the request, and fills in `files.settings` and `messages`, which start as zeros. */
    bool (*choose)(const struct format_request *request, struct format_choice *choice, struct error *error);
    /* What to give after --with for such files. */
    const char *(*describe)(const struct file_format *files);

    struct format_reader reader;

    /* The rest runs on the cores; see encoder.h. */

    /* Works out how a layout's rows are written. NULL if it is malformed. */
    void *(*open)(const struct layout *layout, const struct encoding *encoding);
    void (*close)(void *plan);
    /* Writes a run of rows, with run_each. False at a malformed one. */
    bool (*append)(struct run *run);
    /* May be NULL. Ends a file: puts what `held` holds back and any footer, and frees `held`. */
    void (*finish)(struct file_writer *file);
    /* May be NULL. Frees the buffers in its part of a workspace, which stays usable. */
    void (*trim)(void *scratch);
};

/* It ends in NULL. The first is the default. */
extern const struct format *const formats[];

/* NULL if this release has no such format. */
const struct format *format_of(const struct file_format *files);
const struct format *format_of_file(const struct file_name *name);
/* Whether each file starts with the columns' names. */
bool format_has_header(const struct file_format *files);
/* Says that a command cannot read this format, and returns false. */
bool format_refuse(const struct format *format, const char *command, struct error *error);
/* As file_name_parse, but only for the suffixes of these formats. A fault lasts until the thread's next call.
 */
const char *format_parse_path(const char *path, struct file_name *name);
