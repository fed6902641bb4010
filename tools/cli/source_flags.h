/* The --source flags of a command: [NAME=]URL. */
#pragma once

#include "tools/cli/command.h"

struct source_flags {
    struct text_list names; /* "" for a lone source without one */
    struct text_list urls;
    VECTOR(const struct source_driver *) drivers;
    struct source_settings settings; /* only the drivers' options, after source_flags_take_options */
    struct buffer hash_key;          /* after source_flags_take_hash_key; may be empty */
};

/* Free it either way. */
bool source_flags_parse(struct source_flags *sources, const struct arguments *arguments, struct error *error);
/* For a command whose --with takes nothing else. */
bool source_flags_take_options(struct source_flags *sources, const struct arguments *arguments,
                               struct error *error);
/* Reads any --hash-key-file, which --hash-column needs. */
bool source_flags_take_hash_key(struct source_flags *sources, const struct arguments *arguments,
                                struct error *error);
void source_flags_free(struct source_flags *sources);
/* Puts the source's name, if it has one, before the error's text. Returns false. */
bool source_flags_blame(const struct source_flags *sources, size_t index, struct error *error);

/* For a driver that is called outside a relay: it always waits, and notices go to the log. */
extern struct source_host foreground_host;
