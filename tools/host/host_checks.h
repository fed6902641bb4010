/* The host's part of `doctor`. */
#pragma once

#include "tools/host/findings.h"
#include "tools/host/needs.h"

void check_host(const struct needs *needs, struct findings *findings);
void check_sink_folder(const char *folder, struct findings *findings);
