/* Reads an INI file with inih, however its editor ended lines, indented or quoted. */
#pragma once

#include "frontier/base/error.h"

struct ini_entry {
    char *section; /* both in lower case, with an underscore for each dash or run of spaces */
    char *name;
    char *value;
    unsigned line;
};

struct ini_entries {
    struct ini_entry *items;
    size_t count;
};

/* Free the entries either way. An error names the file and the line. */
bool ini_file_read(const char *path, struct ini_entries *entries, struct error *error);
void ini_entries_free(struct ini_entries *entries);
