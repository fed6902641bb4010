/* node.list, node.drain, node.enable and node.remove. */
#pragma once

#include "control/cluster/service/desk.h"

bool node_verbs_answer(const json_t *request);
/* Borrows the desk. */
struct open_request *node_verb_start(struct desk *desk, const json_t *request, int64_t now_ns);
