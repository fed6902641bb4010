/* The configuration's [image] section. `serve` only checks it; the appliance image applies it at boot. */
#pragma once

#include "tools/serve/ini_file.h"

#define IMAGE_SECTION "image"

/* Adds a line NAME = VALUE for each of the section's entries. An error names the file and the line. */
bool image_settings_take(const struct ini_entries *entries, const char *path, bool port_takes_nic,
                         struct text_list *lines, struct error *error);
