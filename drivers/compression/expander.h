/* Reads a compressed file as an ordinary one. */
#pragma once

#include <stdio.h>

#include "frontier/schema/output.h"

/* Takes over `file`, which is returned as it is if there is no compression. Reading fails with EBADMSG where
 * the file is damaged or cut short; a checksum is tested only after its bytes have been read. */
FILE *expander_open(FILE *file, enum compression compression);
