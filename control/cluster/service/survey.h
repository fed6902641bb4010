/* A question about the whole cluster: `status`, `overview`, `feed.list`, or `spans` of all feeds. It is put
 * to each node that is up, and their answers are joined. It needs no etcd. */
#pragma once

#include "control/cluster/service/desk.h"

bool survey_answers(const json_t *request);
/* Borrows the desk. */
struct open_request *survey_start(struct desk *desk, const json_t *request, int64_t now_ns);
