/* Writes a small file that only its owner may read. */
#pragma once

/* Atomically and durably. It blocks, and returns 0 or a negative errno. */
int secret_file_replace(const char *path, const char *text);
