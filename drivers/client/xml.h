/* As much of XML as AWS's answers need. */
#pragma once

#include "frontier/base/bytes.h"

/* Adds the text of each element of this name, in order. False if the document is not whole. */
bool xml_find_all(struct slice document, const char *element, struct text_list *texts);
/* The text of the first, or NULL. */
char *xml_find(struct slice document, const char *element);
