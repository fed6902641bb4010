/* The statements that keep the feed's own publication. */
#pragma once

#include "drivers/source/postgres/connection/connection.h"

#define SINK_COMMENT_PREFIX "Tidemark's feed to "

bool publication_create(struct database *database);
bool publication_send_generated(struct database *database);
/* Whether that made this version of the publication, which is otherwise known as `before`. A crash can come
 * between the edit and the commit that stores its version. */
bool publication_has_own_edit(struct database *database, uint64_t before, uint64_t version);
/* Notes on the feed's own publication which sink it is for. A database that refuses that is left alone. */
bool publication_record_sink(struct database *database, const char *sink);
/* Adds or drops tables. One whose lock cannot be had soon is left for later, and clears `*complete`. */
bool publication_alter(struct database *database, const char *verb, const struct text_list *sql_names,
                       bool *complete);
/* Where there is one. */
bool publication_drop(struct database *database);
