/* The frame around each state file: an 8-byte tag, a 32-bit version, the body, and the XXH3 of all that. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/error.h"

#define STATE_VERSION 3
#define RESTORE_REMEDY                                                                                  \
    "restore the whole sink from a backup, or start a new feed in an empty folder and release the old " \
    "one's sources with `tidemark drop`"

void state_file_begin(struct buffer *output, const char tag[8]);
/* Returns the checksum. */
uint64_t state_file_end(struct buffer *output);
/* Takes the checksum off again. */
void state_file_reopen(struct buffer *output);
/* On failure the error's text is a clause to put after the file's name. */
bool state_file_open(struct slice file, const char tag[8], struct slice *body, struct error *error);
/* These two are for a file that state_file_open accepted. */
uint32_t state_file_version(struct slice file);
uint64_t state_file_checksum(struct slice file);
