/* The order in which the control socket's lists are shown to people. */
#pragma once

#include "control/api/json_fields.h"

/* It borrows its items. */
struct json_list {
    const json_t **items;
    size_t count;
};

/* Feeds or sources, by their "rank". */
struct json_list worst_first(const json_t *ranked);
/* Those with a silent relay, those that lack one, those that are well, and those that are revoked. */
struct json_list keys_worst_first(const json_t *relays);
