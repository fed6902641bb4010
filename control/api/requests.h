/* The control socket's protocol: one line of JSON in, one line out. It does no I/O.
 *   {"version":1,"verb":"feed.show","name":"orders"}
 *   {"version":1,"ok":true,"result":...}   or   {"version":1,"ok":false,"kind":"usage","error":"..."} */
#pragma once

#include "control/api/verbs.h"
#include "frontier/base/bytes.h"

#define CONTROL_VERSION 1
#define REQUEST_SIZE_MAX MIB
/* Set in a request that one node of a cluster has passed to another. */
#define FORWARDED_FIELD "forwarded"
/* Set in a request that is not worth waiting for while its feed moves. */
#define HURRIED_FIELD "hurried"

/* NULL, with an error, unless the line is a request of this version. */
json_t *request_parse(struct slice line, struct error *error);
/* Takes over the result. */
void request_grant(json_t *result, struct buffer *answer);
void request_refuse(const struct error *error, struct buffer *answer);
/* Takes over the value. */
void append_json_line(struct buffer *output, json_t *value);
