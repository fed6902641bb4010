/* What the driver does outside a session; see struct source_driver. None of it changes anything. */
#pragma once

#include "drivers/source/source.h"

bool mysql_source_check(const char *url, const struct source_start *start, struct source_host *host,
                        struct error *error);
bool mysql_source_look_up(const char *url, const struct source_start *start, const struct text_list *names,
                          struct source_host *host, struct text_list *topics, struct error *error);
void mysql_source_advise(const char *url, const struct source_start *start, struct source_host *host);
