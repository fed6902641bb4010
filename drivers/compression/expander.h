/* Reads a compressed file as an ordinary one. */
#pragma once

#include <stdio.h>

#include "frontier/base/bytes.h"
#include "frontier/schema/output.h"

/* Takes over `file`, which is returned as it is if there is no compression. Reading fails with EBADMSG where
 * the file is damaged or cut short; a checksum is tested only after its bytes have been read. */
FILE *expander_open(FILE *file, enum compression compression);

/* Expands what compressor_write_frame wrote, or copies plain bytes. False unless that gives exactly `length`.
 */
bool expand_frame(enum compression compression, struct slice frame, uint8_t *out, size_t length);
