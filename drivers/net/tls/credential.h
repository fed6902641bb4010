/* What a relay needs to join an appliance, as one line of text: tidemark1:IDENTITY:SECRET@HOST:PORT. */
#pragma once

#include "drivers/net/tls/tls.h"

char *credential_format(const struct tls_key *key, const char *appliance);
/* Space around the line does not count. The caller frees `*appliance`. */
bool credential_parse(const char *text, struct tls_key *key, char **appliance);

char *hex_format(const uint8_t *bytes, size_t length);
/* The text must be exactly so many bytes. */
bool hex_parse(const char *text, uint8_t *bytes, size_t length);
