/* The frame around each state file: an 8-byte tag, a 32-bit version, the body, and the XXH3 of all that. */
#pragma once

#include "frontier/bytes.h"
#include "frontier/error.h"

#define STATE_VERSION 3

void envelope_begin(struct buffer *output, const char tag[8]);
/* Returns the checksum. */
uint64_t envelope_end(struct buffer *output);
/* Takes the checksum off again. */
void envelope_reopen(struct buffer *output);
/* On failure the error's text is a clause to put after the file's name. */
bool envelope_open(struct slice file, const char tag[8], struct slice *body, struct error *error);
/* These two are for a file that envelope_open accepted. */
uint32_t envelope_version(struct slice file);
uint64_t envelope_checksum(struct slice file);
